"""Completing a claimed softmax answer: whatever is missing gets the value most favourable to the claim."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import special

from ..base.arrays import Array, rounding
from ..base.errors import InputError
from ..base.linalg import Cholesky
from ..base.logits import log_probabilities, losses, shortfall
from ..base.tolerances import EPSILON
from ..models.curvature import Hessian, design, probability_change
from ..models.softmax import SoftmaxProblem
from .points import SoftmaxPoint
from .tolerances import multiplier_scale, score_noise

RecoverW: TypeAlias = Callable[[SoftmaxProblem, Array], Array]
RecoverB: TypeAlias = Callable[[SoftmaxProblem, Array, Array], Array]

_CORRECTED_PARAMETERS = 3_000  # the correction of W factorises the Hessian


@dataclass(frozen=True)
class Tolerances:
    """What counts as zero in each unit: a share of its own scale, plus rounding."""

    W: Array
    total: float  # for Σ λᵢ
    lam: Array
    lam_from_P: Array
    mu: Array
    P: float
    loss: Array
    gap: float


@dataclass(frozen=True)
class Claim:
    """A point with nothing missing, and what the data says about it."""

    problem: SoftmaxProblem
    relative: float
    lam: Array
    mu: Array
    xi: Array
    P: Array
    W: Array
    b: Array
    log_softmax: Array
    loss: Array
    magnitudes: Array  # the size of the terms in each logit

    @cached_property
    def softmax(self) -> Array:
        return np.exp(self.log_softmax)

    @cached_property
    def noise(self) -> Array:
        """The rounding error in each sample's logits, as a column."""
        return score_noise(self.problem.space.terms, self.magnitudes, self.b).max(axis=1, keepdims=True)

    @cached_property
    def divergence(self) -> Array:
        """KL(Pᵢ ‖ softmax(zᵢ)), from log softmax so that an underflow does no harm."""
        P = self.P.clip(0)
        return (special.xlogy(P, P) - P * self.log_softmax - P + self.softmax).sum(axis=1).clip(0)

    @cached_property
    def within(self) -> Tolerances:
        problem, relative, lam, noise = self.problem, self.relative, self.lam, self.noise
        Y, C, space, largest = problem.Y, problem.costs[:, None], problem.space, abs(lam).max()
        # How far λ moves for a unit change in the logits, and so what their rounding does to it.
        sensitivity = 2 * C * self.softmax * -np.expm1(self.log_softmax)
        lam_noise = rounding(len(Y)) * abs(lam) + noise * sensitivity
        lam_tolerance = relative * (multiplier_scale(problem, lam) + sensitivity) + lam_noise
        W_scale = np.minimum(
            largest * space.column_sizes[:, None], math.inf if problem.infinite_C else abs(self.W).max()
        )
        return Tolerances(
            W=relative * W_scale + space.weight_sizes(lam_noise).max(axis=1, keepdims=True),
            total=relative * largest + lam_noise.sum(axis=0).max(),
            lam=lam_tolerance,
            lam_from_P=lam_tolerance + 4 * EPSILON * C * (Y + abs(self.P)),
            mu=relative * problem.costs,
            P=relative + rounding(Y.shape[1]),
            loss=relative * self.loss + noise[:, 0],
            gap=relative + 4 * noise[problem.counted].max(),
        )


def complete(
    problem: SoftmaxProblem, point: SoftmaxPoint, relative: float, recover_W: RecoverW, recover_b: RecoverB
) -> Claim:
    (m, K), d, Y, C, space = problem.Y.shape, problem.X.shape[1], problem.Y, problem.costs[:, None], problem.space
    lam, mu, xi, P, W, b = point.shaped(problem.X, lam=(m, K), mu=(m,), xi=(m,), probabilities=(m, K), W=(d, K), b=(K,))
    if b is None and not problem.fit_intercept:
        b = np.zeros(K)
    if lam is None and P is None and (W is None or b is None):
        raise InputError("the point says too little to be checked; give lam, or probabilities, or both W and b")
    if lam is None and P is not None:
        lam = C * shortfall(Y, P)
    P_is_given = P is not None
    if P is None and lam is not None:
        P = Y - np.divide(lam, C, out=np.zeros_like(lam), where=C > 0)

    if W is None or b is None:
        P_near = np.nan_to_num(P.clip(0, 1))
        fitted_W = W if W is not None else recover_W(problem, lam) * (not problem.infinite_C)
        offset = recover_b(problem, P_near, space.X @ fitted_W) if problem.fit_intercept else np.zeros(K)
        W, offset = (W, offset) if W is not None else _corrected(problem, lam, P_near, fitted_W, offset)
        b = (offset - space.shift(W)).astype(float) if b is None else b
    offset = (b + space.shift(W)).astype(float)
    scores, sizes = space.scores(W)
    log_softmax = log_probabilities(scores + offset)
    if lam is None:
        P = np.exp(log_softmax)
        lam = C * shortfall(Y, P)
    elif not P_is_given:
        P = np.where(C > 0, P, np.exp(log_softmax))
    loss, magnitudes = losses(log_softmax, Y), sizes + 2 * space.shift_size(W) + abs(offset) + 1
    mu, xi = problem.costs if mu is None else mu, loss if xi is None else xi
    return Claim(problem, relative, lam, mu, xi, P, W, b, log_softmax, loss, magnitudes)


def common_part(rows: Array, P: Array, costs: Array) -> Array:
    """The vector that every row is, up to a constant. An entry counts in proportion to its probability."""
    C = costs[:, None]
    pairs = (C * P).T @ P * (1 - np.eye(P.shape[1]))
    return Cholesky.of(np.diag(pairs.sum(axis=1)) - pairs).solve((C * probability_change(P, rows)).sum(axis=0))


def _corrected(problem: SoftmaxProblem, lam: Array, P: Array, W: Array, offset: Array) -> tuple[Array, Array]:
    """Xᵀλ loses digits when it cancels, and log P gives them back. Without a penalty, that fit gives all of W."""
    if not problem.infinite_C and W.size > _CORRECTED_PARAMETERS:
        return W, offset
    space, C, d, A = problem.space, problem.costs[:, None], len(W), design(problem)
    hessian, log_P, fitted_W, fitted_offset = Hessian(problem, A, P), np.log(np.where(P > 0, P, 1)), W, offset
    for _ in range(2):  # the second pass removes the rounding of the first
        step = hessian.solve(A.T @ (C * probability_change(P, log_P - space.X @ fitted_W - fitted_offset)))
        fitted_W, fitted_offset = fitted_W + step[:d], fitted_offset + step[d:].sum(axis=0)
    allowance = rounding(len(P)) * space.weight_sizes(abs(lam) + C * P * (1 - P)).max(axis=1, keepdims=True)
    return (fitted_W, fitted_offset) if problem.infinite_C or (abs(fitted_W - W) <= allowance).all() else (W, offset)
