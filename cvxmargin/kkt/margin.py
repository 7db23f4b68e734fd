"""What turns an SVM family's conditions and formulas into a check: the variants, the report and the solution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, frozen
from ..base.numbers import distance, printable
from ..base.tolerances import RELATIVE, TIE
from ..models.margin import MarginProblem
from .gap import objectives
from .margin_claim import Claim, RecoverOffset, RecoverWeights, complete
from .points import SVMPoint
from .report import Report, Samples
from .requirements import Requirement, measured, nonnegative, one_is_zero, zero
from .solution import MarginSolution, Shapes, clipped


def slack_conditions(claim: Claim, text: str, surplus: Array) -> dict[str, Requirement]:
    """The seven conditions on ξ, λ and μ that svm.py explains, for any margin constraint surplus ≥ 0."""
    C, lam, mu, xi, within = claim.C, claim.lam, claim.mu, claim.xi, claim.within
    return {
        "stationarity_xi": zero("Cᵢ − λᵢ − μᵢ = 0", C - lam - mu, within.mu),
        "primal_margin": nonnegative(f"{text} ≥ 0", surplus, within.margin),
        "primal_xi": nonnegative("ξᵢ ≥ 0", xi, within.margin),
        "dual_lam": nonnegative("λᵢ ≥ 0", lam, within.lam),
        "dual_mu": nonnegative("μᵢ ≥ 0", mu, within.mu),
        "slackness_margin": one_is_zero(f"λᵢ({text}) = 0", (lam, within.lam), (surplus, within.margin)),
        "slackness_xi": one_is_zero("μᵢξᵢ = 0", (mu, within.mu), (xi, within.margin)),
    }


def variants(problem: MarginProblem, claim: Claim, plain: dict[str, Requirement]) -> dict[str, Requirement]:
    """The soft margin's conditions, changed as this problem's options require."""
    conditions = dict(plain)
    if problem.kernel is not None:  # w is defined by λ, and is never written down
        del conditions["stationarity_w"]
    if not problem.fit_intercept:  # there is no derivative in b, but a claim must not bring one
        conditions["stationarity_b"] = zero("b = 0", claim.b, 0)
        if claim.b == 0:
            del conditions["stationarity_b"]
    if problem.squared_hinge:  # the derivative of Cᵢξᵢ² is 2Cᵢξᵢ, which the claim holds as its price
        stationarity = conditions["stationarity_xi"]
        conditions["stationarity_xi"] = stationarity._replace(text=stationarity.text.replace("Cᵢ", "2Cᵢξᵢ"))
    if problem.infinite_C:  # there is no slack, and so no μ, which was all that held a left-out sample's λ at 0
        conditions["primal_xi"] = zero("ξᵢ = 0", claim.xi * problem.counted, claim.within.margin)
        conditions["dual_lam"] = plain["dual_lam"]._replace(
            violation=np.where(problem.counted, -claim.lam, abs(claim.lam))
        )
        del conditions["stationarity_xi"], conditions["dual_mu"], conditions["slackness_xi"]
    return conditions


@dataclass(frozen=True)
class MarginRules:
    """The `Rules` of an SVM family, from the functions in its own file."""

    conditions: Callable[[Any, Claim], dict[str, Requirement]]
    recover_w: RecoverWeights
    recover: Mapping[str, RecoverOffset]  # b, and ρ or ε
    table: Callable[[Any, Claim], dict[str, Array]]
    solution_type: type[MarginSolution]
    point_type: type[SVMPoint] = SVMPoint

    def complete(self, problem: MarginProblem, point: SVMPoint, relative: float) -> Claim:
        return complete(problem, point, relative, self.recover_w, self.recover)

    def report(self, problem: MarginProblem, claim: Claim) -> Report:
        conditions = tuple(measured(variants(problem, claim, self.conditions(problem, claim)), problem.source))
        columns = {name: frozen(column) for name, column in self.table(problem, claim).items()}
        if problem.infinite_C:
            del columns["mu"]
        primal, dual, gap, rounding, _ = objectives(problem, claim)
        return Report(conditions, primal, dual, gap, Samples(columns, problem.source.lines), problem.is_exact, rounding)

    def standard_form(self, problem: MarginProblem, claim: Claim) -> SVMPoint | None:
        """The same answer with λ ≥ 0, and each offset in the middle of its interval."""
        noise = claim.within.least_noise
        centred = all(distance(claim.values[name], best.chosen) <= noise for name, best in claim.intervals.items())
        if centred and (claim.lam >= 0).all():
            return None
        return SVMPoint(clipped(claim.lam), w=claim.w if problem.kernel is None else None)

    def solution(self, problem: MarginProblem, claim: Claim, report: Report) -> MarginSolution:
        offsets: dict[str, Any] = {}
        for name, best in claim.intervals.items():
            offsets[name] = printable(claim.values[name] + 0)
            offsets[f"{name}_interval"] = printable(best.low + 0), printable(best.high + 0)
        noise = claim.within.noise + TIE / RELATIVE * claim.within.margin if claim.scales else 0
        most_noise = 2 * float(np.max(claim.within.noise * problem.like_lam(problem.counted)))
        prices = claim.C[claim.shortfall >= -most_noise] if problem.boxed else claim.lam  # of a unit of margin
        assert report.primal is not None
        return self.solution_type(
            problem=problem,
            lam=clipped(claim.lam),
            mu=None if problem.infinite_C else clipped(claim.mu),
            xi=clipped(claim.xi),
            objective=report.primal,
            report=report,
            weights=frozen(claim.w),
            squared_norm=claim.squared_norm,
            is_trivial=not (problem.qp.target_scale and claim.alpha.any()) and objectives(problem, claim).is_zero,
            tight=(abs(claim.shortfall) <= noise).ravel() | problem.qp.interior(claim.alpha),
            offset_noise=most_noise,
            objective_noise=most_noise * float(prices.sum()) if most_noise else 0,
            **offsets,
        )

    def shapes(self, problem: MarginProblem) -> Shapes:
        shapes: Shapes = {"objective": (), "w": problem.X.shape[1:] if problem.kernel is None else None}
        for name in self.recover:
            shapes |= {name: (), f"{name}_interval": (2,)}
        shape = problem.signs.shape
        return shapes | {"lam": shape, "mu": None if problem.infinite_C else shape, "xi": shape}
