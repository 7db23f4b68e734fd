"""From a solver's approximate λ to a checked SVM solution that is right to the last digits."""

import numpy as np

from ..base.arrays import EPSILON, Array, dense
from ..base.errors import KKTError, SolverError
from ..base.linalg import accurate_product, with_ones
from ..base.tolerances import GOOD_GAP, WORST_GAP
from ..kkt import SVMSolution, recover
from ..kkt.points import SVMPoint
from ..kkt.tolerances import stretch
from ..models.svm import SVMProblem
from .active_set import ActiveSet
from .box import Box, Proposal

_ROUNDS = 3  # each one starts afresh from λ, which clears the rounding gathered on the way there
_SUSPECT = 1e-11  # a λᵢ this near a bound, beside the largest, is tried at the bound; its margin then decides
_CANCELLATION = 1e-11  # w is summed again when rounding could have changed it by more than this share
_ACCURATE_ENTRIES = 1_000_000  # that takes several dense copies of the support vectors


def refine(problem: SVMProblem, proposal: Proposal) -> SVMSolution:
    box = Box(problem)
    alpha, passed, failure = box.start(proposal), [], None
    for _ in range(_ROUNDS):
        state = ActiveSet(box, alpha).run()
        if (cleaned := _at_nearby_bounds(box, state)) is not None:
            state = ActiveSet(box, cleaned).run()
        if (w := _accurate_w(box, state)) is not None:
            state = ActiveSet(box, state.alpha, w).run()
        alpha = box.balanced(state.alpha, abs(state.scores))
        try:
            passed.append(recover(problem, _point(problem, state)))
        except KKTError as error:
            failure = error
        if passed and (len(passed) > 1 or passed[-1].report.gap <= GOOD_GAP):
            break
    if failure and not passed:
        raise failure
    best = min(passed, key=lambda solution: solution.report.gap)
    if not best.report.gap <= WORST_GAP:
        raise SolverError(f"rounding leaves a gap of {best.report.gap:.2g}")
    return best


def _at_nearby_bounds(box: Box, state: ActiveSet) -> Array:
    """α with its almost bounded entries at their bounds, or None if it has none."""
    alpha, reach = state.alpha, _SUSPECT * abs(state.alpha).max()
    nearest = np.where(alpha - box.low < box.high - alpha, box.low, box.high)
    suspect = (abs(alpha - nearest) <= reach) & (alpha != nearest)
    return box.balanced(np.where(suspect, nearest, alpha), 1.0 - suspect) if suspect.any() else None


def _accurate_w(box: Box, state: ActiveSet) -> Array:
    """Σ αᵢxᵢ in extra precision, or None if it is not needed. The margins fix w only along the free samples."""
    problem, alpha, w, space = box.problem, state.alpha, state.w, box.problem.space
    if w is None or EPSILON * abs(alpha).sum() * space.squared_radius**0.5 <= _CANCELLATION * abs(w).max():
        return None
    rows, free = np.flatnonzero(alpha), np.flatnonzero(box.interior(alpha))
    if rows.size * w.size > _ACCURATE_ENTRIES:
        return None
    w, imbalance = np.split(accurate_product(with_ones(dense(space.X[rows])), alpha[rows]), [-1])
    # What rounding leaves of Σ αᵢ belongs to a free sample.
    return w - imbalance * dense(space.X[free[:1]])[0] if problem.fit_intercept and free.size else w


def _point(problem: SVMProblem, state: ActiveSet) -> SVMPoint:
    lam = abs(state.alpha)
    factor = stretch(problem, lam, state.w, state.sizes)
    if state.w is not None:
        return SVMPoint(lam, w=state.w * factor)
    return SVMPoint(lam * factor if (lam * factor <= problem.caps).all() else lam)
