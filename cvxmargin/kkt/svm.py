"""The KKT conditions of the SVM, and its duality gap. Each is stated once, for floats and fractions alike."""

import math
from collections.abc import Iterator

import numpy as np

from ..base.arrays import EPSILON, Array, frozen, rounding
from ..base.display import Formula
from ..base.numbers import Number, printable
from ..models.svm import SVMProblem
from .report import Condition, Report, Samples, measure, relative_gap
from .svm_claim import Claim

FORMULAS = {
    "stationarity_w": Formula("w = Σ λᵢyᵢxᵢ", r"w = \sum_i \lambda_i y_i x_i"),
    "stationarity_b": Formula("Σ λᵢyᵢ = 0", r"\sum_i \lambda_i y_i = 0"),
    "stationarity_xi": Formula("Cᵢ − λᵢ − μᵢ = 0", r"C_i - \lambda_i - \mu_i = 0"),
    "primal_margin": Formula("yᵢf(xᵢ) − 1 + ξᵢ ≥ 0", r"y_i f(x_i) - 1 + \xi_i \ge 0"),
    "primal_xi": Formula("ξᵢ ≥ 0", r"\xi_i \ge 0"),
    "dual_lam": Formula("λᵢ ≥ 0", r"\lambda_i \ge 0"),
    "dual_mu": Formula("μᵢ ≥ 0", r"\mu_i \ge 0"),
    "slackness_margin": Formula("λᵢ(yᵢf(xᵢ) − 1 + ξᵢ) = 0", r"\lambda_i(y_i f(x_i) - 1 + \xi_i) = 0"),
    "slackness_xi": Formula("μᵢξᵢ = 0", r"\mu_i\xi_i = 0"),
}
_SQUARED = {"stationarity_xi": Formula("2Cᵢξᵢ − λᵢ − μᵢ = 0", r"2C_i\xi_i - \lambda_i - \mu_i = 0")}
_HARD = {"primal_xi": Formula("ξᵢ = 0", r"\xi_i = 0")}
_NO_INTERCEPT = {"stationarity_b": Formula("b = 0", "b = 0")}
_POSITIONS = np.array(["outside", "on the margin", "inside", "misclassified"], dtype=object)


def violations(problem: SVMProblem, claim: Claim) -> Iterator[tuple[str, Array, Array]]:
    """Each condition's name, how far the claim is from meeting it, and how far it may be."""
    y, C, tolerance = problem.y, problem.costs, claim.tolerances
    lam, mu, xi = claim.lam, claim.mu, claim.xi
    surplus = claim.margin - 1 + xi
    imbalance = lam @ y

    if claim.w is not None:
        # Σ λᵢyᵢxᵢ is summed over centred samples, which changes nothing as long as Σ λᵢyᵢ = 0.
        uncentring = 0 if abs(imbalance) <= tolerance.balance else imbalance * problem.space.centre
        yield "stationarity_w", abs(claim.w - claim.implied_w - uncentring), claim.w_tolerance
    if problem.fit_intercept:
        yield "stationarity_b", abs(imbalance), tolerance.balance
    elif claim.b != 0:
        yield "stationarity_b", abs(claim.b), 0
    if mu is not None:
        yield "stationarity_xi", abs((2 * C * xi if problem.squared_hinge else C) - lam - mu), tolerance.mu

    yield "primal_margin", -surplus, tolerance.margin
    yield "primal_xi", -xi if mu is not None else abs(xi) * problem.counted, tolerance.margin
    yield "dual_lam", np.where(problem.counted | (mu is not None), -lam, abs(lam)), tolerance.lam
    if mu is not None:
        yield "dual_mu", -mu, tolerance.mu

    yield "slackness_margin", *_product(lam, tolerance.lam, surplus, tolerance.margin)
    if mu is not None:
        yield "slackness_xi", *_product(mu, tolerance.mu, xi, tolerance.margin)


def _product(a: Array, a_tolerance: Array, b: Array, b_tolerance: Array) -> tuple[Array, Array]:
    """A product counts as zero when one of its factors does."""
    if a.dtype == object:
        return abs(a * b), 0
    return abs(a * b), np.maximum(abs(a) * b_tolerance, abs(b) * a_tolerance)


def primal_value(problem: SVMProblem, claim: Claim) -> Number:
    """The objective at (w, b), with the least slack that is feasible."""
    short = problem.counted & ~(claim.margin >= 1)
    slack = 1 - claim.margin[short]
    if not problem.infinite_C:
        return claim.squared_norm / 2 + problem.costs[short] @ (slack * slack if problem.squared_hinge else slack)
    least_margin = 1 - slack.max(initial=0)  # dividing (w, b) by it meets every hard constraint
    return claim.squared_norm / 2 / least_margin**2 if least_margin > 0 else math.inf


def dual_value(problem: SVMProblem, claim: Claim) -> Number:
    """The dual objective at a feasible λ: clipped to its box, with the heavier class scaled down to balance."""
    y, space = problem.y, problem.space
    lam = np.clip(claim.lam, 0, problem.caps)
    positive, negative = lam[y > 0].sum(), lam[y < 0].sum()
    if problem.fit_intercept and abs(positive - negative) > (0 if problem.is_exact else rounding(len(y)) * positive):
        lam = np.where(y > 0, lam * min(1, negative / (positive or 1)), lam * min(1, positive / (negative or 1)))
    if (lam != claim.lam).any():
        squared_norm = space.squared_norm(space.weights_of(lam * y))
    else:
        squared_norm = claim.squared_norm if claim.w is None else claim.implied_w @ claim.implied_w
    return lam.sum() - squared_norm / 2 - ((problem.ridge * lam) @ lam / 2 if problem.squared_hinge else 0)


def report(problem: SVMProblem, claim: Claim) -> Report:
    primal, dual = primal_value(problem, claim), dual_value(problem, claim)
    primal, dual = map(printable if problem.is_exact else float, (primal, dual))
    conditions = tuple(_condition(problem, *violation) for violation in violations(problem, claim))
    gap, unseen = relative_gap(primal, dual), 0.0
    if problem.kernel is not None and not problem.is_exact and primal > 0:
        # Both objectives use the same rounded kernel values, whose errors add up in ‖w‖² like a random walk.
        unseen = float(EPSILON / 2 * (claim.lam * problem.space.diagonal) @ claim.lam / primal)
    return Report(conditions, primal, dual, gap, _samples(problem, claim), problem.is_exact, unseen)


def _condition(problem: SVMProblem, name: str, violation: Array, tolerance: Array) -> Condition:
    variant = _HARD if problem.infinite_C else _SQUARED if problem.squared_hinge else {}
    formula = (FORMULAS | variant | ({} if problem.fit_intercept else _NO_INTERCEPT))[name]
    places = {"stationarity_w": problem.source.feature, "stationarity_b": None}
    return measure(name, formula, violation, tolerance, places.get(name, problem.source.sample))


def _samples(problem: SVMProblem, claim: Claim) -> Samples:
    margin, tolerance = claim.margin, claim.tolerances.margin
    wrong = np.where(problem.y > 0, margin <= 0, margin < 0)  # f(x) = 0 predicts the negative class
    position = _POSITIONS[np.select([wrong, margin < 1 - tolerance, margin <= 1 + tolerance], [3, 2, 1], 0)]
    columns = {"label": problem.labels, "margin": margin, "lam": claim.lam, "mu": claim.mu, "xi": claim.xi}
    columns = {name: frozen(column) for name, column in columns.items() if column is not None}
    return Samples(columns | {"position": frozen(position)}, problem.source.lines)
