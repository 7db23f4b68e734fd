"""The `Solver` of softmax regression: a cvxpy model may propose a start, and Newton's method finishes."""

from collections.abc import Iterator
from dataclasses import replace

from ..base.tolerances import RELATIVE
from ..kkt.points import SoftmaxPoint
from ..kkt.softmax import RULES
from ..kkt.softmax_rules import dual_value
from ..kkt.solution import Solution
from ..models.softmax import SoftmaxProblem
from .conic import credited, solved, solver_names, unit_of
from .newton import Position, refine, steps


def solve(problem: SoftmaxProblem, method: str, solver: str | None) -> Solution:
    if method == "fast":
        return replace(refine(problem, None), method=method)
    start, values = _answer(problem, method, solver)
    return credited(refine(problem, start), method, values)


def raw_point(problem: SoftmaxProblem, form: str, solver: str | None) -> SoftmaxPoint | None:
    return _answer(problem, form, solver)[0]


def _answer(problem: SoftmaxProblem, form: str, solver: str | None) -> tuple[SoftmaxPoint | None, tuple[float, ...]]:
    """The solver's answer as it is, with the model's optimal value and the true objective at that answer."""
    space, unit = problem.space, unit_of(problem)
    scaled, per_lam = problem.copy_with(X=space.X / unit, C=problem.C * unit**2), 1 if problem.infinite_C else unit**-2
    # The default backend of cvxpy 1.10 takes memory in the square of the samples to compile a row-wise logsumexp.
    if (model := solved(scaled, form, solver_names(solver)[0], backend="SCIPY")) is None:
        return None, ()
    if form == "primal":
        W, b = model.variables["W"].value / unit, model.variables["b"].value if problem.fit_intercept else 0
        mu = model.constraints["loss"].dual_value.clip(0) * per_lam
        point = SoftmaxPoint(mu=mu, xi=model.variables["xi"].value.clip(0), W=W, b=b - space.centre @ W)
    else:
        point = SoftmaxPoint(probabilities=model.variables["P"].value.clip(0))
    claim = RULES.complete(problem, point, RELATIVE)
    value = problem.objective(claim.W, claim.loss) if form == "primal" else dual_value(problem, claim)
    return SoftmaxPoint(claim.lam, claim.mu, claim.xi, claim.P, claim.W, claim.b), (model.cvxpy.value * per_lam, value)


def iterates(problem: SoftmaxProblem) -> Iterator[SoftmaxPoint]:
    for position, step in steps(Position.at(problem)):
        yield position.point(0 * step)
    yield position.point(step)


def work(problem: SoftmaxProblem) -> float:
    return problem.X.shape[0] * (min(problem.X.shape) * (len(problem.classes) - 1)) ** 2
