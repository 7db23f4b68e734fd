"""The routes from a problem to a checked solution: through the primal model, the dual model, or the fast solvers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import distinct_row_index
from ..base.errors import InputError, KKTError, SolverError
from ..base.linalg import blas_threads_for
from ..kkt.witnesses import raise_if_hulls_meet
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem
from . import conic, fast, newton
from .box import Proposal
from .refine import refine

_CLASSROOM_SAMPLES = 200  # up to here the cvxpy models take a blink
_CLASSROOM_ENTRIES = 100_000  # and so do they up to this many entries of X, times the classes


def _solve_automatically(problem: Any) -> Any:
    """The cvxpy primal for classroom sizes and the fast route beyond, then the other one if the first fails."""
    m, d = problem.X.shape
    small = m <= _CLASSROOM_SAMPLES and m * d * (len(problem.classes) - 1) <= _CLASSROOM_ENTRIES
    model = "primal" if getattr(problem, "kernel", None) is None else "dual"
    first, second = (model, "fast") if small else ("fast", model)
    try:
        return solve_by(problem, first)
    except SolverError as error:
        try:
            return solve_by(problem, second)
        except InputError:  # past the other route's limit
            raise error from None


def solve_by(problem: Any, method: str, solver: str | None = None) -> Any:
    if method == "auto":
        return _solve_automatically(problem)
    m, d = problem.X.shape
    width = m if getattr(problem, "kernel", None) else min(m, d) * (len(problem.classes) - 1)
    with np.errstate(all="ignore"), blas_threads_for(m * width**2):  # an overflow ends in a failed check
        try:
            solution = (_svm if isinstance(problem, SVMProblem) else _softmax)(problem, method, solver)
        except (KKTError, SolverError) as error:
            cause = error.report.verdict().rstrip(".") if isinstance(error, KKTError) else error
            raise SolverError(f"the {method} route found no verified answer ({cause}); {_remedy(problem)}") from error
    return replace(solution, method=method)


def _remedy(problem: Any) -> str:
    exactly = ", or solve with exact=True" * (isinstance(problem, SVMProblem) and problem.has_rational_answer)
    return f"standardise the features, use a {'finite' if problem.infinite_C else 'smaller'} C{exactly}"


def _softmax(problem: SoftmaxProblem, method: str, solver: str | None) -> Any:
    start = None if method == "fast" else conic.softmax_answer(problem, method, conic.solver_names(solver)[0])
    return newton.refine(problem, start)


def _svm(problem: SVMProblem, method: str, solver: str | None) -> Any:
    failure: Exception = SolverError("the solver gave up")
    for proposal in _proposals(problem, method, solver):
        try:
            return refine(problem, proposal)
        except (KKTError, SolverError) as error:
            failure = error
    raise failure


def _proposals(problem: SVMProblem, method: str, solver: str | None) -> Iterator[Proposal]:
    if problem.infinite_C and problem.kernel is not None:
        _raise_if_a_point_has_both_labels(problem)
    if method == "fast":
        yield from fast.proposals(problem)
    else:
        yield from (proposal for _, proposal in conic.svm_answers(problem, method, solver))
    if problem.infinite_C:  # from λ = 0, the refinement finds the margin or the point where the hulls meet
        yield Proposal(*np.zeros((2, len(problem.y))))


def _raise_if_a_point_has_both_labels(problem: SVMProblem) -> None:
    """The one way in which a rich kernel fails to separate, and one that its ill-conditioned matrix can hide."""
    rows = np.flatnonzero(problem.counted)
    point = distinct_row_index(problem.X[rows])
    positive = problem.y[rows] > 0
    if (shared := np.intersect1d(point[positive], point[~positive])).size:
        lam = np.zeros(len(problem.y))
        lam[[rows[side & (point == shared[0])][0] for side in (positive, ~positive)]] = 1
        raise_if_hulls_meet(problem, lam)


def raw_point(problem: Any, form: str, solver: str | None) -> Any:
    """The conic solver's answer, with no refinement and no check."""
    point: Any
    with np.errstate(all="ignore"):
        if isinstance(problem, SVMProblem):
            point = next((point for point, _ in conic.svm_answers(problem, form, solver, only_as_given=True)), None)
        else:
            point = conic.softmax_answer(problem, form, conic.solver_names(solver)[0])
    if problem.infinite_C:
        solve_by(problem, "fast")  # raises when there is no solution for the point to approximate
    if point is None:
        raise SolverError(
            "the solver gave no answer; leave refine=True, which can do without one, or try another solver"
        )
    return point
