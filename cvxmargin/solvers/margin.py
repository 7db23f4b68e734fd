"""The `Solver` of the SVM families: propose, refine on the `BoxQP`, and let the check decide."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..base.arrays import Array, distinct_row_index
from ..base.errors import KKTError, SolverError
from ..base.tolerances import GOOD_GAP
from ..kkt.decide import judge, solution_of
from ..kkt.digits import stretch
from ..kkt.gap import size_of_zero
from ..kkt.points import SVMPoint
from ..kkt.solution import MarginSolution, Solution
from ..kkt.witnesses import raise_if_hulls_meet
from ..models.margin import MarginProblem
from . import fast, interior, margin_models
from .active_set import Unbounded
from .conic import credited
from .least_norm import least_norm
from .proposal import Proposal
from .refine import refinements


def solve(problem: MarginProblem, method: str, solver: str | None) -> Solution:
    solution, values = any_optimum(problem, method, solver)
    solution = _shortest(problem, solution)
    if method == "fast":
        return replace(solution, method=method)
    return credited(solution, method, values, size_of_zero(problem.qp, solution.alpha) if solution.is_trivial else None)


def any_optimum(
    problem: MarginProblem, method: str, solver: str | None = None
) -> tuple[MarginSolution, tuple[float, ...]]:
    """A checked solution, and the values of the cvxpy model that it started from."""
    failure: Exception = SolverError("the solver gave up")
    for proposal, values in _proposals(problem, method, solver):
        try:
            return refined(problem, proposal), values
        except (KKTError, SolverError) as error:
            if isinstance(error, Unbounded) and problem.infinite_C:
                raise_if_hulls_meet(problem, abs(error.ray))
            failure = error
    raise failure


def _proposals(problem: MarginProblem, method: str, solver: str | None) -> Iterator[tuple[Proposal, tuple[float, ...]]]:
    if problem.infinite_C and problem.kernel is not None:
        _raise_if_a_point_has_both_labels(problem)
    if method == "fast":
        yield from ((proposal, ()) for proposal in fast.proposals(problem.qp))
    else:
        yield from ((answer.proposal, answer.values) for answer in margin_models.answers(problem, method, solver))
    if problem.infinite_C:  # from λ = 0, the refinement finds the margin or the point where the hulls meet
        yield Proposal(*np.zeros((2, len(problem.signs)))), ()


def _raise_if_a_point_has_both_labels(problem: MarginProblem) -> None:
    """The one way in which a rich kernel fails to separate, and one that its ill-conditioned matrix can hide."""
    rows = np.flatnonzero(problem.counted)
    point = distinct_row_index(problem.X[rows])
    positive = problem.signs[rows] > 0
    if (shared := np.intersect1d(point[positive], point[~positive])).size:
        lam = np.zeros(len(problem.signs))
        lam[[rows[side & (point == shared[0])][0] for side in (positive, ~positive)]] = 1
        raise_if_hulls_meet(problem, lam)


def refined(problem: MarginProblem, proposal: Proposal) -> MarginSolution:
    judged = []
    for state in refinements(problem.qp, proposal):
        judged.append(judge(problem, _point(problem, state.alpha, state.w)))
        passed = [judgement for judgement in judged if judgement.report.ok]
        report = judged[-1].report
        if len(passed) > 1 or (report.ok and (report.gap or 0) <= max(GOOD_GAP, 2 * report.rounding)):
            break
    best = min(passed, key=lambda judgement: judgement.report.gap or 0) if passed else judged[-1]
    if best.report.undecided:
        raise SolverError(f"rounding can move the objective by {best.report.gap:.2g} of itself")
    solution = solution_of(best)
    assert isinstance(solution, MarginSolution)
    return solution


def _point(problem: MarginProblem, alpha: Array, w: Array | None) -> SVMPoint:
    qp, lam = problem.qp, abs(alpha).reshape(problem.signs.shape)
    if w is not None:  # with a kernel, the check works w out again from λ
        return SVMPoint(lam, w=w * stretch(qp, alpha, w) if problem.kernel is None else None)
    longer = lam * stretch(qp, alpha, qp.weights(alpha)) if (lam < problem.like_lam(problem.caps)).all() else lam
    return SVMPoint(longer if (longer <= problem.like_lam(problem.caps)).all() else lam)


def _shortest(problem: MarginProblem, solution: MarginSolution) -> MarginSolution:
    """The solution with the optimal λ of least norm, unless rounding makes that a worse answer."""
    if (alpha := least_norm(problem.qp, solution.alpha, solution.tight)) is None:
        return solution
    judgement = judge(problem, SVMPoint(abs(alpha).reshape(problem.signs.shape), w=solution.w))
    gap, old_gap = judgement.report.gap or 0, solution.report.gap or 0
    if not (judgement.report.ok and gap <= max(GOOD_GAP, 4 * old_gap)):
        return solution
    shortest = solution_of(judgement)
    assert isinstance(shortest, MarginSolution)
    return shortest


def raw_point(problem: MarginProblem, form: str, solver: str | None) -> SVMPoint | None:
    return next((answer.point for answer in margin_models.answers(problem, form, solver, only_as_given=True)), None)


def iterates(problem: MarginProblem) -> Iterator[SVMPoint]:
    d = problem.X.shape[1]
    for iterate in interior.iterates(problem.qp):
        w = iterate.weights[:d] if iterate.weights is not None and iterate.has_w and problem.kernel is None else None
        yield SVMPoint(iterate.alpha.reshape(problem.signs.shape) * problem.signs, w=w)


def work(problem: MarginProblem) -> float:
    """A kernel's steps alternate between numpy's BLAS and scipy's, whose threads would only hold each other up."""
    n, d = problem.signs.size, problem.X.shape[1]
    return n * min(n, d) ** 2 if problem.kernel is None else 0
