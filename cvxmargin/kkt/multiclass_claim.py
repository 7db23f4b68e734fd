"""Completing a claimed answer to the multiclass SVM: what is missing gets the value most favourable to the claim."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..base.arrays import Array, dense, rounding
from ..base.errors import InputError
from ..base.tolerances import EPSILON
from ..models.multiclass import MulticlassSVMProblem
from .points import SVMPoint
from .tolerances import Tolerances, multiplier_scale, score_noise

RecoverW: TypeAlias = Callable[[MulticlassSVMProblem, Array], Array]
RecoverB: TypeAlias = Callable[[MulticlassSVMProblem, Array, Array], tuple[Array, Array]]

_CORRECTED_ENTRIES = 4_000_000  # the correction of W is a dense least-squares problem


@dataclass(frozen=True)
class Claim:
    """A point with nothing missing, and what the data says about it."""

    lam: Array
    mu: Array
    xi: Array
    W: Array
    W_from_lam: Array
    b: Array
    middle_b: Array  # the middle of the optimal b
    b_range: Array  # how far each difference of two entries of b can range
    offset: Array  # b for the centred samples
    shortfalls: Array
    within: Tolerances
    magnitudes: Array  # for each sample, the size of what was rounded on the way to its shortfalls


def complete(
    problem: MulticlassSVMProblem, point: SVMPoint, relative: float, recover_W: RecoverW, recover_b: RecoverB
) -> Claim:
    if point.lam is None or any(part is not None for part in (point.w, point.rho, point.epsilon)):
        raise InputError("a point of the multiclass SVM has lam, and may have mu, xi, W and b; give only those")
    (m, K), d, space, C, exact = problem.Y.shape, problem.X.shape[1], problem.space, problem.costs, problem.is_exact
    lam, mu, xi, W, b = point.shaped(problem.X, lam=(m, K), mu=(m,), xi=(m,), W=(d, K), b=(K,))
    lam = np.ascontiguousarray(lam)
    alpha, summed, unspent = problem.alpha(lam), recover_W(problem, lam), C - lam.sum(axis=1)
    small = 0 if exact else relative * multiplier_scale(problem, lam)
    small_mu = 0 if exact else small + rounding(K) * C
    used = np.where(problem.Y, (unspent > small_mu)[:, None], lam > small)
    W_tolerance = np.zeros((d, K))
    if not exact:
        W_tolerance = relative * abs(summed) + small * space.squared_radius**0.5 + rounding(m) * W_sizes(problem, alpha)
    if W is None:
        W = summed if exact else _corrected(problem, used, summed, W_tolerance / 2)
    W = np.ascontiguousarray(W)  # the order in memory decides the last digit of a sum
    scores, sizes = space.scores(W)

    middle, b_range, shift = 0 * W[0], np.zeros((K, K)), space.shift(W)
    if problem.fit_intercept:
        middle, b_range = recover_b(problem, used, scores)
        middle = (middle - shift + np.sum(shift) / K).astype(W.dtype) if space.centre.any() else middle
    b = middle if b is None else b
    offset = (b + shift).astype(W.dtype)
    shortfalls, within, magnitudes = problem.shortfalls(scores + offset), Tolerances(), np.zeros(m)
    if not exact:
        sizes = (sizes + space.roundings * (sizes + abs(space.centre) @ abs(W)) / 2).max(axis=1)
        # W and b are no more accurate than the scores of the samples that tie between classes, which fix them.
        sizes = np.maximum(sizes, sizes[used.sum(axis=1) > 1].max(initial=0))
        magnitudes = sizes + abs(offset).max() + 1
        noise = 2 * score_noise(d, magnitudes, abs(b).max())
        total = small + rounding(m) * abs(alpha).sum(axis=0).max()
        within = Tolerances(W_tolerance, small, small_mu, total, small * space.squared_radius + noise, noise)
        if not abs(alpha.sum(axis=0)).max() <= total:  # only then does centring the samples change Xᵀα
            summed = summed + np.outer(space.centre, alpha.sum(axis=0))
    if xi is None:
        loss = shortfalls.max(axis=1)
        xi = np.where(loss > np.where(unspent > small_mu, within.margin, within.noise), loss, 0 * C)
    if mu is None:
        mu = unspent if exact else np.where(abs(unspent) <= K * EPSILON * C, 0, unspent)
    return Claim(lam, mu, xi, W, summed, b, middle, b_range, offset, shortfalls, within, magnitudes)


def W_sizes(problem: MulticlassSVMProblem, alpha: Array) -> Array:
    """For each feature, as a column, the size of the terms in Xᵀα, a sum that can cancel heavily."""
    space, weight = problem.space, abs(alpha).max(axis=1)
    sizes = space.weight_sizes(weight)
    return (sizes + space.roundings * (sizes + weight.sum() * abs(space.centre)) / 2)[:, None]


def _corrected(problem: MulticlassSVMProblem, used: Array, summed: Array, allowance: Array) -> Array:
    """Xᵀα loses digits when it cancels. The ties between a sample's used classes give them back."""
    K, first = used.shape[1], used.argmax(axis=1)
    samples, others = np.nonzero(used & (np.arange(K) != first[:, None]))
    if not (0 < len(samples) * summed.size <= _CORRECTED_ENTRIES and np.isfinite(allowance).all()):
        return summed
    X, pairs = dense(problem.space.X[samples]), np.eye(K)[others] - np.eye(K)[first[samples]]
    rows, targets = (X[:, :, None] * pairs[:, None, :]).reshape(len(X), -1), (pairs * problem.Y[samples]).sum(axis=1)
    W = summed
    for _ in range(2):  # the second pass removes the rounding of the first
        system = np.column_stack([rows * allowance.ravel(), targets - rows @ W.ravel()])
        if problem.fit_intercept:  # b takes up what it can
            system -= pairs @ np.linalg.lstsq(pairs, system)[0]
        W = W + allowance * np.linalg.lstsq(system[:, :-1], system[:, -1])[0].reshape(W.shape)
    return W if (abs(W - summed) <= allowance).all() else summed
