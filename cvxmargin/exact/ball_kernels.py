"""An SVM's kernel matrix in ball arithmetic, with one row for each unknown of its BoxQP."""

from functools import cached_property
from typing import Any

import numpy as np
from flint import arb
from scipy import linalg

from ..base.arrays import Array, Matrix, blocks
from ..base.tolerances import EPSILON
from ..kernels import RBF, Polynomial, Precomputed
from ..models.space import KernelSpace, Space
from .balls import ENTRY_COST, MATRIX_COST, Rows, Work, as_written, matrix_product, points


class BallKernel:
    """Blocks of K, its products with multipliers, and how far it is from semidefinite."""

    def __init__(self, space: Space, written: Matrix, rows: Array, support_size: int, work: Work) -> None:
        self.kernel, self.work = space.kernel if isinstance(space, KernelSpace) else None, work
        self.may_be_indefinite = isinstance(space, KernelSpace) and space.may_be_indefinite
        X = written[rows]
        if isinstance(self.kernel, Precomputed):
            self.features: Array = rows
        else:
            self.features = np.arange(X.shape[1]) if isinstance(X, np.ndarray) else np.unique(X.indices)
        X = X[:, self.features]
        self.m, self.d = X.shape
        self.everything = np.arange(self.m)
        products = (X.size + self.m) * ENTRY_COST
        if self.kernel is None:
            products += 3 * X.size
        elif self.may_be_indefinite:
            products += self.cost(self.m, self.m) + self.m**3 * MATRIX_COST
        else:
            products += self.cost(self.m, support_size)
        work.begin(products, "the kernel's values" if self.kernel else "the margins")
        self.X = Rows(X, work)

    def cost(self, rows: int, columns: int) -> float:
        features = 0 if isinstance(self.kernel, Precomputed) else self.d
        return rows * columns * (ENTRY_COST + features * MATRIX_COST) + (rows + columns) * features

    def block(self, rows: Array, columns: Array) -> Array:
        if isinstance(self.kernel, Precomputed):
            return self._symmetric[np.ix_(rows, columns)]
        A, B = self.X.dense(rows), self.X.dense(columns)
        products = matrix_product(A, B.T)
        if isinstance(self.kernel, Polynomial):
            return _power(products * as_written(self.kernel.gamma) + as_written(self.kernel.coef0), self.kernel.degree)
        if isinstance(self.kernel, RBF):
            distances = self._squared_norms[rows, None] + self._squared_norms[columns] - products - products
            return np.exp(distances * -as_written(self.kernel.gamma))
        return products

    @cached_property
    def _symmetric(self) -> Array:
        """The dual sees only this part of a matrix that rounding has left slightly skew."""
        K = self.X.dense(self.everything)
        return (K + K.T) / 2

    @cached_property
    def _squared_norms(self) -> Array:
        parts = (self.X.dense(self.everything[rows]) for rows in blocks(self.m, self.d))
        return np.concatenate([(part * part).sum(axis=1, initial=arb(0)) for part in parts])

    def times(self, alpha: Array, used: Array) -> Array:
        """K[:, used] α, for a matrix α with one row for each of `used`."""
        parts = []
        for rows in blocks(self.m, 4 * len(used) + self.d):
            self.work.report(f"the kernel's values, {rows.start / self.m:.0%}")
            parts.append(matrix_product(self.block(self.everything[rows], used), alpha))
        return np.concatenate(parts)

    def deficit(self, added: Any = 0) -> Any:
        """A small δ ≥ 0 for which K + `added` + δI is proved semidefinite."""
        K, identity = self.block(self.everything, self.everything) + added, np.eye(self.m)
        floats = K.astype(float)
        shift = -linalg.eigvalsh(floats, subset_by_index=[0, 0])[0]
        shift, step = max(shift, shift / 2), max(EPSILON * abs(floats).max(), np.finfo(float).tiny)
        while (factor := linalg.lapack.dpotrf(floats + shift * identity, lower=1))[1]:
            shift, step = shift + step, 2 * step
        self.work.report("proving the kernel matrix semidefinite")
        # K + shift I = LLᵀ + E, and no eigenvalue of E is larger than its Frobenius norm.
        L = points(factor[0])
        E = K + points(shift * identity) - matrix_product(L, L.T)
        return ((E * E).sum().upper().sqrt() + float(shift)).upper().max(arb(0))


def _power(base: Array, degree: int) -> Array:
    if degree == 1:
        return base
    half = _power(base, degree // 2)
    return half * half * base if degree % 2 else half * half
