"""Arrays of balls. A ball is a midpoint and a radius, and arithmetic on balls encloses the exact result.

They are object arrays of FLINT's `arb`. Two habits keep a proof sound: only `arb.min` and `arb.max` choose between
balls, since a comparison of overlapping ones is false either way, and powers are products, since `**` gives NaN near 0.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq
from scipy import sparse

from ..base import limits
from ..base.arrays import Array

# What each step costs, in multiplications of two balls.
ENTRY_COST = 20  # making a ball of a datum, or taking its exponential
MATRIX_COST = 1 / 16  # one multiplication inside a product of two FLINT matrices

minimum, maximum = np.frompyfunc(arb.min, 2, 1), np.frompyfunc(arb.max, 2, 1)
midpoints = np.frompyfunc(arb.mid, 1, 1)


@dataclass
class Work:
    """Keeps each stage of a proof within the limit, and says how far the proof has come."""

    report: Callable[[str], None]

    def begin(self, products: float, stage: str) -> None:
        what = f"multiplications of balls for {stage}"
        limits.require_at_most(math.ceil(products), limits.BOUND_PRODUCTS, what, "use fewer samples or features")
        self.report(stage)


def _written(value: Any) -> Any:
    if isinstance(value, Fraction):
        return arb(fmpq(value.numerator, value.denominator))
    return arb(str(value))


def as_written(values: Any) -> Array:
    """Balls around data. As in exact mode, a float stands for its shortest decimal."""
    if (array := np.asarray(values)).dtype == object or not array.ndim:
        return np.frompyfunc(_written, 1, 1)(array)
    distinct, positions = np.unique(array, return_inverse=True)
    return np.frompyfunc(_written, 1, 1)(distinct)[positions].reshape(array.shape)


def points(values: Any) -> Array:
    """Balls of radius 0, for a proposed answer."""
    return np.frompyfunc(arb, 1, 1)(values)


def fraction(point: Any) -> Fraction:
    """The value of a ball of radius 0."""
    mantissa, exponent = map(int, point.man_exp())
    return mantissa * Fraction(2) ** exponent


def least(balls: Array) -> Any:
    return reduce(arb.min, balls)


def matrix_product(A: Array, B: Array) -> Array:
    entries = (arb_mat(*A.shape, A.ravel().tolist()) * arb_mat(*B.shape, B.ravel().tolist())).entries()
    return np.fromiter(entries, object, len(entries)).reshape(len(A), B.shape[1])


class Rows:
    """A dense or sparse matrix of data, as balls."""

    def __init__(self, X: Array, work: Work) -> None:
        self.shape, self._work = X.shape, work
        self._sparse = sparse.coo_array(X) if sparse.issparse(X) else None
        data = X.ravel() if self._sparse is None else self._sparse.data
        self._entries = np.empty(len(data), object)
        for part in self._parts(len(data), "reading X"):
            self._entries[part] = as_written(data[part])

    def _parts(self, count: int, stage: str, width: int = 1) -> Any:
        step = max(1, 100_000 // width)
        for start in range(0, count, step):
            self._work.report(f"{stage}, {start / count:.0%}")
            yield slice(start, start + step)

    def times(self, V: Array, transposed: bool = False) -> Array:
        """X V, or Xᵀ V, for a matrix V."""
        result = np.full((self.shape[transposed], V.shape[1]), arb(0))
        if self._sparse is None:
            X = self._entries.reshape(self.shape)
            X = X.T if transposed else X
            for part in self._parts(len(X), "multiplying by X", V.size):
                result[part] = X[part] @ V
            return result
        target, source = self._sparse.coords[:: -1 if transposed else 1]
        for part in self._parts(len(target), "multiplying by X", V.shape[1]):
            np.add.at(result, target[part], self._entries[part, None] * V[source[part]])
        return result

    def dense(self, rows: Array) -> Array:
        if self._sparse is None:
            return self._entries.reshape(self.shape)[rows]
        numbered = sparse.csr_array((np.arange(1, len(self._entries) + 1), self._sparse.coords), self.shape)
        return np.r_[[arb(0)], self._entries][numbered[rows].toarray()]
