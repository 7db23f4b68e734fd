"""From a solver's approximate α to one that is right to the last digits."""

from collections.abc import Iterator

import numpy as np

from ..base.arrays import Array
from ..base.tolerances import NOISE, SUSPECT
from ..kkt.digits import summed_again
from ..models.boxqp import BoxQP
from ..models.space import LinearSpace
from .active_set import ActiveSet
from .proposal import Proposal

_ROUNDS = 3  # each one starts afresh from α, which clears the rounding gathered on the way there


def refinements(qp: BoxQP, proposal: Proposal) -> Iterator[ActiveSet]:
    """The optimum as the active-set method finds it, and again for as long as the caller is not content."""
    alpha = proposal.start(qp)
    for _ in range(_ROUNDS):
        state = ActiveSet(qp, alpha).run()
        if (cleaned := at_nearby_bounds(qp, state.alpha)) is not None:  # their residuals then decide
            state = ActiveSet(qp, cleaned).run()
        if isinstance(qp.space, LinearSpace) and state.w is not None and state.w.any():
            w = summed_again(qp, qp.space, state.alpha, state.w)  # the residuals fix w only along the free samples
            state = state if w is None else ActiveSet(qp, state.alpha, w).run()
        yield state
        alpha = qp.balanced(state.alpha, abs(state.scores))


def at_nearby_bounds(qp: BoxQP, alpha: Array) -> Array | None:
    """α with its almost bounded entries at their bounds, or None if it has none."""
    nearest = np.where(alpha - qp.low < qp.high - alpha, qp.low, qp.high)
    suspect = (abs(alpha - nearest) <= SUSPECT * abs(alpha).max()) & (alpha != nearest)
    # Where the optimum is α = 0, the largest entry is itself rounding.
    if not nearest.any() and (abs(alpha) * (qp.space.squared_radius + qp.ridge)).max() <= NOISE * qp.target_scale:
        suspect = alpha != 0
    return qp.balanced(np.where(suspect, nearest, alpha), 1.0 - suspect) if suspect.any() else None
