"""A polynomial kernel's features, written out.

A kernel value is a product of two feature vectors, so it is the square of their size, and so is its rounding
error. For x near 1,000 and degree 3, that error is 100. The features themselves keep the lost digits.
"""

import math

import numpy as np

from ..base.arrays import Array, Matrix, blocks, dense
from ..kernels import Polynomial
from .space import LinearSpace

_ENTRIES = 30_000_000  # 240 MB of features; past this the kernel's values have to do


def can_write_out(kernel: Polynomial, shape: tuple[int, ...]) -> bool:
    return kernel.coef0 >= 0 and shape[0] * math.comb(shape[1] + kernel.degree, kernel.degree) <= _ENTRIES


def monomials(X: Matrix, kernel: Polynomial) -> Array:
    """Rows φ(x) with φ(x)·φ(z) = (gamma · x·z + coef0) ** degree, by the multinomial theorem."""
    factors = math.sqrt(kernel.gamma) * dense(X)
    if kernel.coef0:
        factors = np.column_stack([factors, np.full(len(factors), math.sqrt(kernel.coef0))])
    # Each monomial is extended only by its last factor and later ones, so that it arises once.
    features, last, repeats = factors, np.arange(factors.shape[1]), np.ones(factors.shape[1])
    for degree in range(2, kernel.degree + 1):
        parent, factor = np.nonzero(last[:, None] <= np.arange(factors.shape[1]))
        last, repeats = factor, np.where(last[parent] == factor, repeats[parent] + 1, 1)
        features = features[:, parent] * factors[:, factor] * np.sqrt(degree / repeats)
    return np.ascontiguousarray(features)


class MonomialSpace(LinearSpace):
    """The linear space of those features."""

    def __init__(self, X: Matrix, counted: Array, kernel: Polynomial, movable: bool, roundings: int) -> None:
        super().__init__(monomials(X, kernel), counted, movable, (1 + roundings) * kernel.degree)
        self.kernel = kernel

    def evaluate(self, new: Matrix, weights: Array) -> Array:
        parts = blocks(new.shape[0], len(weights))
        return np.concatenate([monomials(new[block], self.kernel) @ weights for block in parts])
