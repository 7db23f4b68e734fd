"""What turns softmax regression's conditions and formulas into a check: the variants, the gap and the solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..base.arrays import Array, frozen, rounding
from ..base.logits import shortfall
from ..base.tolerances import EPSILON, EXISTENCE_STEP, RELATIVE
from ..models.curvature import Hessian, design
from ..models.softmax import SoftmaxProblem
from .points import SoftmaxPoint
from .report import Report, Samples, relative_gap
from .requirements import Requirement, measured, zero
from .softmax_claim import Claim, RecoverB, RecoverW, complete
from .solution import ScoresSolution, Shapes, clipped


def variants(problem: SoftmaxProblem, claim: Claim, plain: dict[str, Requirement]) -> dict[str, Requirement]:
    """The penalised problem's conditions, changed as this problem's options require."""
    conditions = dict(plain)
    if not problem.fit_intercept:  # there is no derivative in b, but a claim must not bring one
        conditions["stationarity_b"] = zero("b = 0", claim.b, 0)
        if not claim.b.any():
            del conditions["stationarity_b"]
    if problem.infinite_C:  # with no ½‖W‖², W drops out of its own derivative, and a minimiser need not exist
        conditions["stationarity_w"] = zero("Xᵀλ = 0", problem.space.weights_of(claim.lam), claim.within.W)
        conditions["existence"] = zero("the classes overlap", _newton_reach(problem, claim.softmax), EXISTENCE_STEP)
    return conditions


def _newton_reach(problem: SoftmaxProblem, Q: Array) -> float:
    """The most that a Newton step would change a difference of logits.

    Separated classes give a gradient as small as one likes, so a small gradient proves nothing. But a
    step below 1 leads to positive probabilities with Xᵀλ = 0, and those exist only if the classes overlap.
    """
    A = design(problem)
    hessian = Hessian(problem, A, np.nan_to_num(Q))
    if hessian.rank < Hessian(problem, A, np.full_like(Q, 1 / Q.shape[1])).rank:
        return math.inf
    step = hessian.solve(A.T @ (problem.costs[:, None] * shortfall(problem.Y, Q)))
    return float(np.ptp((A @ step)[problem.counted], axis=1).max())


def dual_value(problem: SoftmaxProblem, claim: Claim) -> float:
    """The dual objective at distributions near P, mixed with one constant distribution until Σ λᵢ = 0."""
    Y, C = problem.Y, problem.costs
    P = claim.P.clip(np.finfo(float).tiny)
    P = P / P.sum(axis=1, keepdims=True)
    lam = C[:, None] * shortfall(Y, P)
    if problem.fit_intercept and (abs(lam.sum(axis=0)) > rounding(len(Y)) * abs(lam).sum(axis=0)).any():
        share = (-lam.sum(axis=0) / (C @ P)).max()
        P = (1 - share) * P + (lam.sum(axis=0) + share * (C @ P)).clip(0) / C.sum()
        lam = C[:, None] * shortfall(Y, P)
    top = np.eye(P.shape[1], dtype=bool)[P.argmax(axis=1)]
    others = np.where(top, 0, P)  # the likeliest class's 1 − P has lost its digits, and these have not
    entropy = special.entr(others).sum(axis=1) - P[top] * np.log1p(-others.sum(axis=1))
    return float(C @ entropy - (0 if problem.infinite_C else (problem.space.weights_of(lam) ** 2).sum() / 2))


@dataclass(frozen=True)
class SoftmaxRules:
    """The `Rules` of softmax regression, from the functions in softmax.py."""

    conditions: Callable[[SoftmaxProblem, Claim], dict[str, Requirement]]
    recover_W: RecoverW
    recover_b: RecoverB
    solution_type: type[ScoresSolution]
    point_type: type[SoftmaxPoint] = SoftmaxPoint

    def complete(self, problem: SoftmaxProblem, point: SoftmaxPoint, relative: float) -> Claim:
        return complete(problem, point, relative, self.recover_W, self.recover_b)

    def report(self, problem: SoftmaxProblem, claim: Claim) -> Report:
        conditions = variants(problem, claim, self.conditions(problem, claim))
        primal, dual = problem.objective(claim.W, claim.loss), dual_value(problem, claim)
        moments = conditions["stationarity_w"]
        if problem.infinite_C and not np.all(moments.violation <= moments.tolerance):
            dual = 0.0  # P is far from feasible, and all that is known is that no loss is negative
        gap = relative_gap(primal, dual)
        conditions["duality_gap"] = zero("primal = dual", gap, claim.within.gap)
        # An error in a logit moves the primal by λ times as much.
        doubt = EPSILON * float((abs(claim.lam) * claim.magnitudes).sum()) / primal if 0 < primal < math.inf else 0
        columns = {
            "label": problem.labels,
            "predicted": problem.classes[claim.log_softmax.argmax(axis=1)],
            "probability": claim.softmax[np.arange(len(claim.P)), problem.class_index],
            "mu": claim.mu,
            "xi": claim.xi,
            "fenchel_young": claim.divergence,
        }
        samples = Samples({name: frozen(column) for name, column in columns.items()}, problem.source.lines)
        return Report(tuple(measured(conditions, problem.source)), primal, dual, gap + doubt, samples, rounding=doubt)

    def standard_form(self, problem: SoftmaxProblem, claim: Claim) -> SoftmaxPoint | None:
        """The same answer with b, and each row of W, summing to zero."""
        W, b = (part - part.mean(axis=-1, keepdims=True) for part in (claim.W, claim.b))
        if all(abs(new - old).max() <= RELATIVE * abs(old).max() for new, old in ((W, claim.W), (b, claim.b))):
            return None
        return SoftmaxPoint(claim.lam, claim.mu, claim.xi, claim.P, W, b)

    def solution(self, problem: SoftmaxProblem, claim: Claim, report: Report) -> ScoresSolution:
        parts: dict[str, Any] = {name: frozen(getattr(claim, name)) for name in ("W", "b", "lam")}
        parts |= {"mu": clipped(claim.mu), "xi": clipped(claim.xi), "probabilities": clipped(claim.P)}
        parts |= {"objective": report.primal, "offset_noise": claim.within.gap * (1 + abs(claim.b).max())}
        parts |= {"objective_noise": claim.within.gap * parts["objective"]}
        return self.solution_type(problem=problem, report=report, **parts)

    def shapes(self, problem: SoftmaxProblem) -> Shapes:
        (m, K), d = problem.Y.shape, problem.X.shape[1]
        return {"objective": (), "W": (d, K), "b": (K,), "lam": (m, K), "mu": (m,), "xi": (m,), "probabilities": (m, K)}
