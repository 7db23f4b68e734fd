"""The `Solver` of the multiclass SVM: a cvxpy model may propose a start, and the method of multipliers finishes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..base.errors import SolverError
from ..base.tolerances import EPSILON, GOOD_GAP, RELATIVE
from ..kkt.decide import Judgement, judge, solution_of
from ..kkt.multiclass import RULES
from ..kkt.multiclass_rules import dual_value, primal_value
from ..kkt.points import SVMPoint
from ..kkt.solution import Solution
from ..models.multiclass import MulticlassSVMProblem
from .conic import credited, solved, solver_names, unit_of
from .least_norm import least_norm_multiclass
from .multiclass_rounds import rounds

_ATTEMPTS = 4  # settled rounds that are checked; the first nearly always passes


def solve(problem: MulticlassSVMProblem, method: str, solver: str | None) -> Solution:
    if method == "fast":
        return replace(_refined(problem, None), method=method)
    start, values = _answer(problem, method, solver)
    try:
        return credited(_refined(problem, start), method, values)
    except SolverError:  # a poor start can be worse than none
        return credited(_refined(problem, None), method, values)


def _refined(problem: MulticlassSVMProblem, start: SVMPoint | None) -> Solution:
    judged: list[Judgement] = []
    for point, settled in rounds(problem, start):
        if settled:
            judged.append(_judged(problem, point))
            report = judged[-1].report
            if len(judged) == _ATTEMPTS or (report.ok and (report.gap or 0) <= max(GOOD_GAP, 4 * report.rounding)):
                break
    best = min(judged or [_judged(problem, point)], key=_badness)
    if not best.report.ok:
        raise SolverError(best.report.verdict().rstrip("."))
    solution = solution_of(best)
    if (shorter := least_norm_multiclass(solution)) is not None:
        again = _judged(problem, shorter)
        if again.report.ok and (again.report.gap or 0) <= max(GOOD_GAP, 4 * (best.report.gap or 0)):
            return solution_of(again)
    return solution


def _judged(problem: MulticlassSVMProblem, point: SVMPoint) -> Judgement:
    """At a large C, a margin that rounds to just under 1 is costly. Slightly longer W and b put it surely over."""
    plain = judge(problem, point)
    if (plain.report.gap or 0) <= GOOD_GAP:
        return plain
    longer = 1 + 3 * EPSILON * (plain.claim.magnitudes[point.lam.any(axis=1)].max(initial=0) + abs(point.b).max() / 2)
    return min(plain, judge(problem, replace(point, W=point.W * longer, b=point.b * longer)), key=_badness)


def _badness(judgement: Judgement) -> tuple[bool, float]:
    return not judgement.report.ok, float(judgement.report.gap or 0)


def raw_point(problem: MulticlassSVMProblem, form: str, solver: str | None) -> SVMPoint | None:
    return _answer(problem, form, solver)[0]


def _answer(problem: MulticlassSVMProblem, form: str, solver: str | None) -> tuple[SVMPoint | None, tuple[float, ...]]:
    """The solver's answer as it is, with the model's optimal value and the true objective at that answer."""
    space, unit = problem.space, unit_of(problem)
    scaled = problem.copy_with(X=space.X / unit, C=problem.C * unit**2)
    if (model := solved(scaled, form, solver_names(solver)[0])) is None:
        return None, ()
    if form == "primal":
        W, b = model.variables["W"].value / unit, model.variables["b"].value if problem.fit_intercept else 0
        lam = model.constraints["margin"].dual_value / unit**2
        xi = model.variables["xi"].value
        point = SVMPoint(lam * (1 - problem.Y), (lam * problem.Y).sum(axis=1), xi, W=W, b=b - space.centre @ W)
    else:
        lam = model.variables["lam"].value * (1 - problem.Y) / unit**2
        W = RULES.recover_W(problem, lam)
        b = model.constraints["balance"].dual_value if problem.fit_intercept else np.zeros(W.shape[1])
        point = SVMPoint(lam, W=W, b=b - b.mean() - space.centre @ W)
    claim = RULES.complete(problem, point, RELATIVE)
    value = primal_value(problem, claim) if form == "primal" else dual_value(problem, claim.lam)
    return replace(point, mu=claim.mu, xi=claim.xi), (model.cvxpy.value / unit**2, float(value))


def iterates(problem: MulticlassSVMProblem) -> Iterator[SVMPoint]:
    for point, settled in rounds(problem, None):
        yield point
        if settled:
            return


def work(problem: MulticlassSVMProblem) -> float:
    return (min(problem.X.shape) * len(problem.classes)) ** 3
