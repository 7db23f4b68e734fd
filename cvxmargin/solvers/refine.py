"""From a solver's approximate λ to a checked SVM solution that is right to the last digits."""

import numpy as np

from .._arrays import EPSILON, Array
from .._errors import KKTError
from ..kkt import SVMSolution, recover
from ..kkt.points import SVMPoint
from ..models.svm import SVMProblem
from .active_set import ActiveSet
from .box import Box, Proposal

_ROUNDS = 3  # each one starts afresh from λ, which clears the rounding gathered on the way there
_GOOD_GAP = 1e-13  # a further round is not worth its time below this
_SUSPECT = 1e-11  # a λᵢ this near a bound, beside the largest, is tried at the bound; its margin then decides
_LARGEST_NUDGE = 1e-10  # stays well inside the check's tolerance


def refine(problem: SVMProblem, proposal: Proposal) -> SVMSolution:
    box = Box(problem)
    alpha, passed, failure = box.start(proposal), [], None
    for _ in range(_ROUNDS):
        state = ActiveSet(box, alpha).run()
        if (cleaned := _at_nearby_bounds(box, state)) is not None:
            state = ActiveSet(box, cleaned).run()
        alpha = box.balanced(state.alpha, abs(state.scores))
        try:
            passed.append(recover(problem, _point(box, state)))
        except KKTError as error:
            failure = error
        if passed and (len(passed) > 1 or passed[-1].report.gap <= _GOOD_GAP):
            break
    if failure and not passed:
        raise failure
    return min(passed, key=lambda solution: solution.report.gap)


def _at_nearby_bounds(box: Box, state: ActiveSet) -> Array:
    """α with its almost bounded entries at their bounds, or None if it has none."""
    alpha, reach = state.alpha, _SUSPECT * abs(state.alpha).max()
    nearest = np.where(alpha - box.low < box.high - alpha, box.low, box.high)
    suspect = (abs(alpha - nearest) <= reach) & (alpha != nearest)
    return box.balanced(np.where(suspect, nearest, alpha), 1.0 - suspect) if suspect.any() else None


def _point(box: Box, state: ActiveSet) -> SVMPoint:
    """With a large C, a margin that rounds to just under 1 costs C times that rounding. So it is put just over."""
    problem, lam, w, free = box.problem, abs(state.alpha), state.w, box.interior(state.alpha)
    if problem._boxed and free.any():
        error = EPSILON * (2 * state.sizes[free].max() + (0 if w is None else abs(problem._space.centre) @ abs(w)))
        if error * (problem._caps[free] - 2 * lam[free]).sum() > _GOOD_GAP * lam.sum():
            growth = 1 + min(4 * error, _LARGEST_NUDGE)
            if w is not None:
                w = w * growth
            elif (lam * growth <= problem._caps).all():
                lam = lam * growth
    return SVMPoint(lam, w=w)
