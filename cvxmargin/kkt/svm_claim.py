"""Completing a claimed SVM answer: whatever is missing gets the value most favourable to the claim."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, dense
from ..base.errors import InputError
from ..base.numbers import Number
from ..base.tolerances import RELATIVE
from ..models.svm import SVMProblem
from .intercept import best_intercepts
from .points import SVMPoint
from .tolerances import Tolerances, multiplier_scale, score_noise, stretch, weight_tolerance

_CORRECTED_ENTRIES = 10_000_000  # the correction of w is a dense least-squares problem


@dataclass(frozen=True)
class Claim:
    """A point with nothing missing, and what the data says about it."""

    lam: Array
    mu: Array  # None for a hard margin
    xi: Array
    w: Array  # None with a kernel, like the next two
    implied_w: Array  # Σ λᵢyᵢxᵢ over the centred samples
    w_tolerance: Any
    b: Number
    b_interval: tuple[Number, Number]
    margin: Array  # yᵢf(xᵢ)
    squared_norm: Number  # ‖w‖²
    tolerances: Tolerances


def complete(problem: SVMProblem, point: SVMPoint, relative: float) -> Claim:
    (m, d), y, space, exact = problem.X.shape, problem.y, problem.space, problem.is_exact
    _require_applicable(problem, point)
    lam, mu, xi, w, b = point.shaped(problem.X, lam=(m,), mu=(m,), xi=(m,), w=(d,), b=())
    zero = 0 * problem.sample_weight[0]

    implied_w, w_tolerance, weights, shift = None, 0, lam * y, zero
    if problem.kernel is None:
        implied_w = space.weights_of(lam * y)
        w_tolerance = 0 if exact else weight_tolerance(problem, lam, implied_w, relative)
        if w is None:
            w = implied_w if exact else _corrected(problem, lam, implied_w, w_tolerance / 2, relative)
            if not exact and relative >= RELATIVE:
                w = w * stretch(problem, lam, w, space.scores(w)[1])
        weights = w
        shift = zero if exact else space.centre.astype(np.longdouble) @ w  # centring the samples moves b by this
    scores, sizes = space.scores(weights)
    if problem.fit_intercept and not exact:  # b is no more accurate than the free samples' scores, which fix it
        sizes = np.maximum(sizes, sizes[(lam > 0) & (lam < problem.caps)].max(initial=0))

    low, high = best_intercepts(problem, scores) if problem.fit_intercept else (zero, zero)
    number = (lambda value: value) if exact else float
    if b is None:
        b = number((low + high) / 2 - shift)
    offset = number(b + shift)
    margin = y * (scores + offset)
    tolerances = (
        Tolerances() if exact else Tolerances.of(problem, lam, score_noise(problem, sizes, offset, b), relative)
    )
    if high - low <= tolerances.least_noise:
        low = high = (low + high) / 2

    if mu is None and not problem.infinite_C:
        mu = problem.costs - lam if problem.boxed else 0 * problem.costs
    if xi is None:
        xi = _least_slack(problem, lam, margin, tolerances)
    interval = (number(low - shift), number(high - shift))
    norm = space.squared_norm(weights, scores)
    return Claim(lam, mu, xi, w, implied_w, w_tolerance, number(b), interval, margin, norm, tolerances)


def _require_applicable(problem: SVMProblem, point: SVMPoint) -> None:
    if point.lam is None:
        raise InputError("the point has no lam; give the multipliers, or judge w and b alone with grade")
    if point.w is not None and problem.kernel is not None:
        raise InputError("with a kernel, w lies in feature space and cannot be given; give lam without w")
    if point.mu is not None and problem.infinite_C:
        raise InputError("a hard margin has no slack constraints, and so no mu; leave mu out")


def _least_slack(problem: SVMProblem, lam: Array, margin: Array, tolerances: Tolerances) -> Array:
    shortfall, zeros = 1 - margin, 0 * problem.sample_weight
    hinge = np.where(shortfall > np.where(lam < problem.caps, tolerances.margin, tolerances.noise), shortfall, zeros)
    # Without an upper bound on λ, stationarity fixes ξ.
    return hinge if problem.boxed else np.where(problem.counted, problem.ridge * lam + zeros, hinge)


def _corrected(problem: SVMProblem, lam: Array, w: Array, allowance: Array, relative: float) -> Array:
    """Σ λᵢyᵢxᵢ loses digits when it cancels. The free samples' margin equations give them back."""
    negligible = relative * multiplier_scale(problem, lam)
    free = np.flatnonzero((lam > negligible) & (lam < problem.caps - negligible))
    if not 0 < free.size * w.size <= _CORRECTED_ENTRIES or not np.isfinite(allowance).all():
        return w
    rows, y = dense(problem.space.X[free]), problem.y[free]
    targets = y - y * problem.ridge[free] * lam[free]
    if problem.fit_intercept:
        rows, targets = rows - rows[0], targets - targets[0]
    corrected = w
    for _ in range(2):  # the second pass removes the rounding of the first
        corrected = corrected + allowance * np.linalg.lstsq(rows * allowance, targets - rows @ corrected)[0]
    return corrected if (abs(corrected - w) <= allowance).all() else w
