"""Completing a claimed softmax answer: whatever is missing gets the value most favourable to the claim."""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, rounding
from ..base.errors import InputError
from ..base.linalg import Cholesky
from ..base.logits import log_probabilities, losses, shortfall
from ..models.curvature import Hessian, design, probability_change
from ..models.softmax import SoftmaxProblem
from .points import SoftmaxPoint
from .tolerances import score_noise

_CORRECTED_PARAMETERS = 3_000  # the correction of W factorises the Hessian


@dataclass(frozen=True)
class Claim:
    """A point with nothing missing, and what the data says about it."""

    lam: Array
    mu: Array
    xi: Array
    P: Array
    W: Array
    b: Array
    log_Q: Array  # log softmax(zᵢ)
    loss: Array
    noise: Array  # the rounding error in each sample's logits, as a column


def complete(problem: SoftmaxProblem, point: SoftmaxPoint) -> Claim:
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
        W, offset = _fit_logits(problem, lam, P, W)
        b = offset - space.centre @ W if b is None else b
    offset = (b + space.centre.astype(np.longdouble) @ W).astype(float)
    scores, sizes = space.scores(W)
    log_Q = log_probabilities(scores + offset)
    if lam is None:
        P = np.exp(log_Q)
        lam = C * shortfall(Y, P)
    elif not P_is_given:
        P = np.where(C > 0, P, np.exp(log_Q))
    loss, noise = losses(log_Q, Y), score_noise(problem, sizes, offset, b).max(axis=1, keepdims=True)
    return Claim(lam, problem.costs if mu is None else mu, loss if xi is None else xi, P, W, b, log_Q, loss, noise)


def _fit_logits(problem: SoftmaxProblem, lam: Array, P: Array, given_W: Array) -> tuple[Array, Array]:
    """W = Xᵀλ, and the centred b that brings the logits nearest to log P. Without a penalty, that fit gives W too."""
    space, C, d = problem.space, problem.costs[:, None], problem.X.shape[1]
    P = np.nan_to_num(P.clip(0, 1))
    log_P = np.log(np.where(P > 0, P, 1))

    def pull(W: Array, offset: Array) -> Array:
        # Each entry counts in proportion to its probability, so one that underflowed does not count at all.
        return C * probability_change(P, log_P - space.X @ W - offset)

    W = given_W if given_W is not None else space.weights_of(lam) * (not problem.infinite_C)
    offset = np.zeros(P.shape[1])
    if problem.fit_intercept:
        pairs = (C * P).T @ P * (1 - np.eye(len(offset)))
        offset = Cholesky.of(np.diag(pairs.sum(axis=1)) - pairs).solve(pull(W, offset).sum(axis=0))
    if given_W is None and (problem.infinite_C or W.size <= _CORRECTED_PARAMETERS):
        # Xᵀλ loses digits when it cancels, and log P gives them back.
        A = design(problem)
        hessian, fitted_W, fitted_offset = Hessian(problem, A, P), W, offset
        for _ in range(2):  # the second pass removes the rounding of the first
            step = hessian.solve(A.T @ pull(fitted_W, fitted_offset))
            fitted_W, fitted_offset = fitted_W + step[:d], fitted_offset + step[d:].sum(axis=0)
        allowance = rounding(len(P)) * space.weight_sizes(abs(lam) + C * P * (1 - P)).max(axis=1, keepdims=True)
        if problem.infinite_C or (abs(fitted_W - W) <= allowance).all():
            W, offset = fitted_W, fitted_offset
    return W, offset - offset.mean()
