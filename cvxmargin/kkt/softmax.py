"""The KKT conditions of softmax regression, and its duality gap."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from ..base.arrays import EPSILON, Array, frozen, rounding
from ..base.display import Formula
from ..base.logits import shortfall
from ..base.tolerances import EXISTENCE_STEP
from ..models.curvature import Hessian, design
from ..models.softmax import SoftmaxProblem
from .report import Report, Samples, measure, relative_gap
from .softmax_claim import Claim
from .tolerances import multiplier_scale

FORMULAS = {
    "stationarity_w": Formula("W = Xᵀλ", r"W = X^\top\lambda"),
    "stationarity_b": Formula("Σ λᵢ = 0", r"\sum_i \lambda_i = 0"),
    "stationarity_xi": Formula("μᵢ = Cᵢ", r"\mu_i = C_i"),
    "stationarity_z": Formula("λᵢ = Cᵢ(Yᵢ − softmax(zᵢ))", r"\lambda_i = C_i(Y_i - \mathrm{softmax}(z_i))"),
    "primal_loss": Formula("ξᵢ ≥ lossᵢ", r"\xi_i \ge \mathrm{loss}_i"),
    "dual_lam": Formula("λᵢ = Cᵢ(Yᵢ − Pᵢ)", r"\lambda_i = C_i(Y_i - P_i)"),
    "dual_probabilities": Formula("Pᵢ ≥ 0, Σₖ Pᵢₖ = 1", r"P_i \ge 0,\ \sum_k P_{ik} = 1"),
    "dual_mu": Formula("μᵢ ≥ 0", r"\mu_i \ge 0"),
    "slackness_loss": Formula("μᵢ(ξᵢ − lossᵢ) = 0", r"\mu_i(\xi_i - \mathrm{loss}_i) = 0"),
    "fenchel_young": Formula("KL(Pᵢ ‖ softmax(zᵢ)) = 0", r"\mathrm{KL}(P_i \,\Vert\, \mathrm{softmax}(z_i)) = 0"),
    "duality_gap": Formula("primal = dual", r"\text{primal} = \text{dual}"),
    "existence": Formula("the classes overlap", r"\text{the classes overlap}"),
}
_NO_PENALTY = {"stationarity_w": Formula("Xᵀλ = 0", r"X^\top\lambda = 0")}
_NO_INTERCEPT = {"stationarity_b": Formula("b = 0", "b = 0")}


def violations(problem: SoftmaxProblem, claim: Claim, relative: float) -> Iterator[tuple[str, Array, Array]]:
    """Each condition's name, how far the claim is from meeting it, and how far it may be."""
    Y, C, space = problem.Y, problem.costs[:, None], problem.space
    lam, mu, xi, P, W, loss, noise = claim.lam, claim.mu, claim.xi, claim.P, claim.W, claim.loss, claim.noise
    Q = np.exp(claim.log_Q)
    largest, negligible = abs(lam).max(), relative * multiplier_scale(problem, lam)
    # How far λ moves for a unit change in the logits, and so what their rounding does to it.
    sensitivity = 2 * C * Q * -np.expm1(claim.log_Q)
    lam_noise = rounding(len(Y)) * abs(lam) + noise * sensitivity
    lam_tolerance = negligible + lam_noise + relative * sensitivity
    loss_tolerance = relative * loss + noise[:, 0]

    W_scale = np.minimum(largest * space.column_sizes[:, None], math.inf if problem.infinite_C else abs(W).max())
    W_tolerance = relative * W_scale + space.weight_sizes(lam_noise).max(axis=1, keepdims=True)
    yield "stationarity_w", abs(W * (not problem.infinite_C) - space.weights_of(lam)), W_tolerance
    if problem.fit_intercept:
        yield "stationarity_b", abs(lam.sum(axis=0)), relative * largest + lam_noise.sum(axis=0).max()
    elif claim.b.any():
        yield "stationarity_b", abs(claim.b), 0
    yield "stationarity_xi", abs(mu - problem.costs), relative * problem.costs
    yield "stationarity_z", abs(lam - C * shortfall(Y, Q)), lam_tolerance

    yield "primal_loss", loss - xi, loss_tolerance
    yield "dual_lam", abs(lam - C * (Y - P)), lam_tolerance + 4 * EPSILON * C * (Y + abs(P))
    excess = abs(P.sum(axis=1, keepdims=True) - 1)
    yield "dual_probabilities", np.maximum(-P, excess), relative + rounding(Y.shape[1])
    yield "dual_mu", -mu, 0

    yield "slackness_loss", abs(mu * (xi - loss)), abs(mu) * loss_tolerance
    yield "fenchel_young", fenchel_young(claim), loss_tolerance
    if problem.infinite_C:
        yield "existence", _newton_reach(problem, Q), EXISTENCE_STEP


def fenchel_young(claim: Claim) -> Array:
    """KL(Pᵢ ‖ softmax(zᵢ)), from log softmax so that an underflow does no harm."""
    P = claim.P.clip(0)
    return (special.xlogy(P, P) - P * claim.log_Q - P + np.exp(claim.log_Q)).sum(axis=1).clip(0)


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


def primal_value(problem: SoftmaxProblem, claim: Claim) -> float:
    return float((0 if problem.infinite_C else (claim.W**2).sum() / 2) + problem.costs @ claim.loss)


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


def report(problem: SoftmaxProblem, claim: Claim, relative: float) -> Report:
    formulas = FORMULAS | (_NO_PENALTY if problem.infinite_C else {}) | ({} if problem.fit_intercept else _NO_INTERCEPT)
    places = {"stationarity_w": problem.source.feature, "stationarity_b": None, "existence": None}
    conditions = [
        measure(name, formulas[name], violation, tolerance, places.get(name, problem.source.sample))
        for name, violation, tolerance in violations(problem, claim, relative)
    ]
    primal, dual = primal_value(problem, claim), dual_value(problem, claim)
    if problem.infinite_C and not conditions[0].holds:
        dual = 0.0  # P is far from feasible, and all that is known is that no loss is negative
    gap = relative_gap(primal, dual)
    allowed = relative + 4 * claim.noise[problem.counted].max()
    conditions.append(measure("duality_gap", formulas["duality_gap"], gap, allowed))
    columns = {
        "label": problem.labels,
        "predicted": problem.classes[claim.log_Q.argmax(axis=1)],
        "probability": np.exp(claim.log_Q[np.arange(len(claim.P)), problem.class_index]),
        "mu": claim.mu,
        "xi": claim.xi,
        "fenchel_young": fenchel_young(claim),
    }
    samples = Samples({name: frozen(column) for name, column in columns.items()}, problem.source.lines)
    return Report(tuple(conditions), primal, dual, gap, samples)
