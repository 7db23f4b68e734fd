"""Following a direction through the user's own expressions, to see whether the objective improves for ever."""

import numpy as np

from ...base.arrays import Array
from ...program.atoms.table import entry
from ...program.trees import kind
from .lifted import Lifted
from .tolerances import CONE_STRAY

_NEAR = (0, 0.5, 1, 2)  # multiples of the point's own size, within which an exponential does not yet underflow
_FAR = 10.0 ** np.arange(10, 101, 10)
_SEPARATE = 8  # so many variables are also followed one at a time


def falls_for_ever(lifted: Lifted, x: Array, direction: Array, levelling: bool = False) -> bool:
    """Whether the ray stays feasible and the objective falls along it. If `levelling`, it may stop far out."""
    direction, last = direction * max(1, abs(x[direction != 0]).max() / abs(direction).max()), None
    for distance in (*_NEAR, *_FAR):
        z = lifted.complete(x + distance * direction)
        fall = np.inf if last is None else lifted.cost @ (last - z)
        if not (fall > 0 or (fall == 0 and levelling and distance in _FAR)):
            return False
        allowed, last = CONE_STRAY * lifted.terms(z), z
        if not all(lifted.excess(rule, z, allowed) <= 1 for rule in lifted.rows):
            return False
    return True


def escape(lifted: Lifted, z: Array, levelling: bool) -> Array | None:
    """A direction outwards from z that shows that no point is optimal, as for exp(x) or a separable logistic loss."""
    if all(entry(node.atom).form and kind(node.atom) != "Power" for node in lifted.nodes):
        return None  # a linear or quadratic model attains its optimum
    x, places = z[: lifted.free], np.arange(lifted.free)
    parts = [x * (entries.start <= places) * (places < entries.stop) for _, entries in lifted.columns[:_SEPARATE]]
    directions = [x, *parts] if len(parts) > 1 else [x]
    return next((d for d in directions if d.any() and falls_for_ever(lifted, x, d, levelling)), None)
