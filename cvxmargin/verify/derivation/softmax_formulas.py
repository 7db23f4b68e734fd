"""Softmax regression's formulas, as a textbook writes them. The steps put each one to the test."""

import numpy as np
from scipy import special

from ...base.arrays import Array, rounding
from .approximate import Approximate
from .samples import Vector
from .softmax_points import Point

# One sample's logits z, one row each.


def logsumexp(z: Array) -> Approximate:
    value = special.logsumexp(z, axis=1)
    return Approximate(value, rounding(z.shape[1]) * (1 + abs(value)))


def softmax(z: Array) -> Approximate:
    return (z - logsumexp(z)[:, None]).exp()


def shifted(z: Array, shift: Array) -> Approximate:
    return Approximate(z) + shift


def cross_entropy(z: Array, Y: Array) -> Approximate:
    return logsumexp(z) - (Approximate(z) * Y).sum(axis=1)


def gradient(z: Array, Y: Array) -> Approximate:
    return softmax(z) - Y


def hessian_times(z: Array, v: Array) -> Approximate:
    P = softmax(z)
    return P * v - P * (P * v).sum(axis=1)[:, None]


def entropy(P: Array) -> Approximate:
    # The likeliest class's log P comes from the others, since 1 − P has lost its digits.
    top = np.arange(P.shape[1]) == P.argmax(axis=1, keepdims=True)
    others = np.where(top, 0, P)
    value = special.entr(others).sum(axis=1) - P[top] * np.log1p(-others.sum(axis=1))
    return Approximate(value, rounding(P.shape[1]) * value)


# The whole problem.


def penalty(W: Vector, p: Point) -> Approximate:
    return Approximate(0.0) if p.problem.infinite_C else W.dot(W) / 2


def objective(p: Point) -> Approximate:
    return penalty(p.W, p) + (p.C * p.losses).sum()


def lagrangian(p: Point) -> Approximate:
    return penalty(p.W, p) + (p.C * (entropy(p.P) - (p.shortfall * p.z).sum(axis=1))).sum()


def multipliers(p: Point) -> Approximate:
    return p.C[:, None] * p.shortfall


def weights(p: Point, lam: Approximate) -> Vector:
    return p.samples.combine(lam)


def dual(p: Point) -> Approximate:
    return (p.C * entropy(p.P)).sum() - penalty(weights(p, multipliers(p)), p)


def intercept_differences(log_ratio: Approximate, score_difference: Approximate) -> Approximate:
    return log_ratio - score_difference
