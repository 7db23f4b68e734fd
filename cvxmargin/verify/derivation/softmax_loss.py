"""The steps about softmax and cross-entropy as functions of the logits."""

from collections.abc import Iterator

import numpy as np

from ...base import logits as functions
from ...base.arrays import Array, rounding
from . import softmax_formulas as formulas
from .approximate import Approximate
from .result import Sides
from .softmax_points import Logits

# Along a direction with entries in [−1, 1], the loss's third and fourth derivatives are below 2 in size.
# These steps balance the resulting truncation error against rounding.
_FIRST_STEP, _SECOND_STEP = 2.0**-15, 2.0**-10


def _softmax(z: Array, error: Array | float = 0.0) -> Approximate:
    """The package's own softmax, of logits that may be off by `error`."""
    P = functions.softmax(z)
    share = rounding(z.shape[1]) * (1 + np.ptp(z, axis=1, keepdims=True)) + 2 * error
    return Approximate(P, P * share + np.finfo(float).tiny)


def _loss(z: Array, Y: Array) -> Approximate:
    """The package's own cross-entropy."""
    loss = functions.losses(functions.log_softmax(z), Y)
    return Approximate(loss, rounding(z.shape[1]) * (loss + abs(z).max(axis=1)))


def distribution(p: Logits, rng: np.random.Generator) -> Iterator[Sides]:
    P = formulas.softmax(p.z)
    yield p.each(P.sum(axis=1), 1)
    yield p.each(0, P, relation="≤")
    yield p.each(_softmax(p.z), P)


def shift(p: Logits, rng: np.random.Generator) -> Iterator[Sides]:
    z = formulas.shifted(p.z, 100 * rng.normal(size=(len(p.z), 1)))
    yield p.each(_softmax(z.value, z.error.max(axis=1, keepdims=True)), _softmax(p.z))


def cross_entropy(p: Logits, rng: np.random.Generator) -> Iterator[Sides]:
    yield p.each(_loss(p.z, p.Y), formulas.cross_entropy(p.z, p.Y))


def gradient(p: Logits, rng: np.random.Generator) -> Iterator[Sides]:
    v, h = rng.uniform(-1, 1, p.z.shape), _FIRST_STEP
    difference = (_loss(p.z + h * v, p.Y) - _loss(p.z - h * v, p.Y)) / (2 * h)
    yield p.each(difference, (formulas.gradient(p.z, p.Y) * v).sum(axis=1), allowance=h**2 / 3)


def hessian(p: Logits, rng: np.random.Generator) -> Iterator[Sides]:
    v, h = rng.uniform(-1, 1, p.z.shape), _SECOND_STEP
    difference = (_loss(p.z + h * v, p.Y) - 2 * _loss(p.z, p.Y) + _loss(p.z - h * v, p.Y)) / h**2
    yield p.each(difference, (formulas.hessian_times(p.z, v) * v).sum(axis=1), allowance=h**2 / 6)


def convexity(p: Logits, rng: np.random.Generator) -> Iterator[Sides]:
    v, P = rng.normal(size=p.z.shape), _softmax(p.z)
    curvature, deviation = (formulas.hessian_times(p.z, v) * v).sum(axis=1), v - (P * v).sum(axis=1)[:, None]
    yield p.each(curvature, (P * deviation * deviation).sum(axis=1))
    yield p.each(0, curvature, relation="≤")


def conjugate(p: Logits, rng: np.random.Generator) -> Iterator[Sides]:
    best, other = functions.softmax(p.z), rng.dirichlet(np.ones(p.z.shape[1]), len(p.z))
    for distance in (0, 1e-3, 1):
        P = (1 - distance) * best + distance * other
        value = (Approximate(p.z) * P).sum(axis=1) + formulas.entropy(P)
        yield p.each(value, formulas.logsumexp(p.z), relation="≤" if distance else "=")
