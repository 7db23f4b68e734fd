"""`check` and `recover`, for both families."""

from dataclasses import fields
from typing import Any, overload

import numpy as np

from ..base import limits
from ..base.arrays import Array, frozen
from ..base.errors import InputError, KKTError
from ..base.inputs import read_positive
from ..base.numbers import printable
from ..base.tolerances import RELATIVE
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem
from . import softmax, softmax_claim, svm, svm_claim
from .points import SoftmaxPoint, SVMPoint
from .report import Report
from .solution import SoftmaxSolution, SVMSolution


def check(problem: SVMProblem | SoftmaxProblem, point: Any, tolerance: float | None = None) -> Report:
    """Recompute every optimality condition, and the duality gap, from the problem's own data.

    Parameters
    ----------
    problem : SVMProblem or SoftmaxProblem
    point : SVMPoint, SoftmaxPoint or a solution
    tolerance : float, optional
        The residual allowed, as a share of each condition's own scale. The default is 1e-9, or none at
        all for an SVM point that is written in fractions.

    Examples
    --------
    >>> import cvxmargin as cm
    >>> problem = cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1)
    >>> check(problem, cm.SVMPoint(lam=[0.28, 1, 1, 0.28])).ok
    True
    >>> check(problem, cm.SVMPoint(lam=[0.28, 1, 1, 0.28], b=-0.8)).failed
    ['slackness_margin', 'slackness_xi']
    """
    return _judge(problem, as_point(problem, point), tolerance)[2]


@overload
def recover(problem: SVMProblem, point: Any, tolerance: float | None = None) -> SVMSolution: ...
@overload
def recover(problem: SoftmaxProblem, point: Any, tolerance: float | None = None) -> SoftmaxSolution: ...
def recover(problem: Any, point: Any, tolerance: float | None = None) -> SVMSolution | SoftmaxSolution:
    """Check a point and, only if it passes, give w* and b*. The parameters are those of `check`.

    Raises
    ------
    KKTError
        If a condition fails. It carries the report.

    Examples
    --------
    >>> import cvxmargin as cm
    >>> problem = cm.SVMProblem([[0], [1], ["5/4"]], [-1, 1, 1], C=1)
    >>> solution = recover(problem, cm.SVMPoint(lam=["1", "1", "0"]))
    >>> print(solution.w[0], solution.b, *solution.b_interval)
    1 -1/8 -1/4 0
    """
    problem, claim, report = _judge(problem, as_point(problem, point), tolerance)
    if not report.ok:
        raise KKTError(f"{report.verdict()} Print this error's report to see by how much.", report)
    if (standard := _standard_form(problem, claim)) is not None:
        _, standard_claim, standard_report = _judge(problem, standard, tolerance)
        if standard_report.ok:  # it can fall just outside a tolerance that the given point was just inside
            claim, report = standard_claim, standard_report
    lam, mu, xi = claim.lam, _nonnegative(claim.mu), _nonnegative(claim.xi)
    if isinstance(problem, SoftmaxProblem):
        W, b, P = frozen(claim.W), frozen(claim.b), _nonnegative(claim.P)
        return SoftmaxSolution(problem, W, b, frozen(lam), mu, xi, P, report.primal, report, "given")
    b, low, high = (printable(value + 0) for value in (claim.b, *claim.b_interval))
    w, lam = frozen(claim.w), _nonnegative(lam)
    return SVMSolution(problem, w, b, (low, high), lam, mu, xi, report.primal, report, "given", claim.squared_norm)


def require_problem(problem: Any) -> None:
    if not isinstance(problem, SVMProblem | SoftmaxProblem):
        raise InputError(f"the problem is a {type(problem).__name__}; give an SVMProblem or a SoftmaxProblem")


def as_point(problem: Any, point: Any) -> Any:
    """The point itself, or the point that a solution holds."""
    require_problem(problem)
    kind, solution = (SVMPoint, SVMSolution) if isinstance(problem, SVMProblem) else (SoftmaxPoint, SoftmaxSolution)
    if isinstance(point, solution):
        return kind(**{field.name: getattr(point, field.name) for field in fields(kind)})
    if not isinstance(point, kind):
        raise InputError(f"the point is a {type(point).__name__}; give {kind.__name__}(lam=...) or a solution")
    return point


def _judge(problem: Any, point: Any, tolerance: float | None) -> tuple[Any, Any, Report]:
    """The problem in the arithmetic that the point calls for, the completed claim, and the report on it."""
    relative = RELATIVE if tolerance is None else 0 if tolerance == 0 else float(read_positive(tolerance, "tolerance"))
    with np.errstate(all="ignore"):  # an overflow or a NaN fails its condition
        if isinstance(problem, SoftmaxProblem):
            completed = softmax_claim.complete(problem, point)
            return problem, completed, softmax.report(problem, completed, relative)
        if point._written and not tolerance and problem.has_rational_answer:
            limits.require_exact(problem.X.shape, problem.kernel is not None, "give the point as floats")
            problem = problem.in_fractions
        else:
            problem = problem.in_floats
        claim = svm_claim.complete(problem, point, relative)
        return problem, claim, svm.report(problem, claim)


def _standard_form(problem: Any, claim: Any) -> Any:
    """Of the optimal answers equivalent to this one, the one that a solution holds. None if it is that already."""
    if isinstance(problem, SVMProblem):
        low, high = claim.b_interval
        centred = abs(claim.b - (low + high) / 2) <= claim.tolerances.least_noise
        return None if centred and (claim.lam >= 0).all() else SVMPoint(_nonnegative(claim.lam), w=claim.w)
    W, b = (part - part.mean(axis=-1, keepdims=True) for part in (claim.W, claim.b))
    if all(abs(new - old).max() <= RELATIVE * abs(old).max() for new, old in ((W, claim.W), (b, claim.b))):
        return None
    return SoftmaxPoint(claim.lam, claim.mu, claim.xi, claim.P, W, b)


def _nonnegative(values: Array) -> Array:
    return None if values is None else frozen(values if values.dtype == object else np.maximum(values, 0) + 0.0)
