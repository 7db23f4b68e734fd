"""Following a direction through the user's own expressions, to see whether the objective improves for ever."""

import numpy as np

from ...base.arrays import Array
from ...program.trees import kind
from .lifted import Lifted
from .tolerances import CONE_STRAY

_NEAR = (0, 0.5, 1, 2)  # multiples of the point's own size, within which an exponential does not yet underflow
_FAR = 10.0 ** np.arange(10, 101, 10)
_SEPARATE = 8  # so many variables are also followed one at a time
_NEVER_FLAT = ("exp", "log", "log1p", "logistic", "log_det", "Power")


def falls_for_ever(lifted: Lifted, x: Array, direction: Array, watched: Array, levelling: bool = False) -> bool:
    """Whether the ray stays feasible, the objective never rises along it, and its terms `watched`·z fall.

    If `levelling`, they may stop falling far out.
    """
    direction = direction * max(1, abs(x[direction != 0]).max() / abs(direction).max())
    last = None
    for distance in (*_NEAR, *_FAR):
        z = lifted.complete(x + distance * direction)
        if last is not None:
            falls = watched @ (last - z) > 0 or (levelling and distance in _FAR)
            if not (falls and lifted.cost @ (last - z) >= 0):
                return False
        allowed, last = CONE_STRAY * lifted.terms(z), z
        if not all(lifted.excess(rule, z, allowed) <= 1 for rule in lifted.rows):
            return False
    return True


def escape(lifted: Lifted, z: Array, levelling: bool) -> Array | None:
    """A direction outwards from z that shows that no point is optimal, as for exp(x) or a separable logistic loss."""
    watched = np.zeros(len(z))
    for node in lifted.nodes:  # what falls here must fall from any point, which ‖(x, y)‖ − x does not
        if kind(node.atom) in _NEVER_FLAT and node.atom.args[0].is_affine():
            watched[node.entries] = lifted.cost[node.entries]
    x, places = z[: lifted.free], np.arange(lifted.free)
    parts = [x * (entries.start <= places) * (places < entries.stop) for _, entries in lifted.columns[:_SEPARATE]]
    directions = [d for d in ([x, *parts] if len(parts) > 1 else [x]) if d.any() and watched.any()]
    return next((d for d in directions if falls_for_ever(lifted, x, d, watched, levelling)), None)
