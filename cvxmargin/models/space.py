"""The samples as vectors: explicit rows for the linear kernel, inner products for the others.

Both spaces describe a weight vector by `weights`. These are w itself in the linear space, and the
signed multipliers αᵢ = λᵢyᵢ of w = Σ αᵢφ(xᵢ) in a kernel's.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..base import limits
from ..base.arrays import (
    Array,
    blocks,
    compact,
    dense,
    distinct_row_index,
    from_flint,
    is_rational,
    product,
    rounding,
    squared_row_norms,
    to_flint,
)
from ..base.errors import InputError
from ..base.linalg import Cholesky
from ..base.numbers import Number
from ..kernels import RBF, Kernel, Polynomial, Precomputed

_HELD_SAMPLES = 2_000  # up to here the whole kernel matrix is kept, at 32 MB
_LARGEST_KERNEL = 1e200  # leaves room to multiply by λ


class LinearSpace:
    """The rows of X, moved by `centre` when an intercept can absorb the shift."""

    def __init__(self, X: Array, counted: Array, movable: bool) -> None:
        self.X, self.counted = X, counted
        self.centre = np.zeros(X.shape[1], X.dtype)
        if is_rational(X):
            return
        low, high = _column_ranges(X if counted.all() else X[counted])
        if movable:
            # A column is moved only when it lies further from 0 than it is wide. The subtraction is then exact.
            nearest = np.clip(0, low, high)
            self.centre = np.where(abs(nearest) > high - low, nearest, 0)
        if self.centre.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            self.X = X - (ones @ sparse.csr_array(self.centre[None]) if sparse.issparse(X) else self.centre)
        self.column_sizes = np.maximum(abs(low - self.centre), abs(high - self.centre))

    @cached_property
    def squared_radius(self) -> float:
        return float(squared_row_norms(self.X)[self.counted].max())

    @cached_property
    def _flint(self) -> Any:
        return to_flint(self.X)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_flint"}  # FLINT's do not pickle

    def weights_of(self, alpha: Array) -> Array:
        """Σ αᵢxᵢ."""
        if is_rational(self.X):
            return from_flint(self._flint.transpose() * to_flint(alpha)).reshape(-1, *alpha.shape[1:])
        return self.X.T @ alpha

    def weight_sizes(self, alpha: Array) -> Array:
        """Σ |αᵢxᵢ|, the scale of the rounding in `weights_of`."""
        return sum(abs(rows).T @ abs(alpha[block]) for block, rows in self._blocks())

    def scores(self, weights: Array) -> tuple[Array, Array]:
        """w·xᵢ for every sample, and the scale of its rounding."""
        if is_rational(self.X):
            return from_flint(self._flint * to_flint(weights)).reshape(-1, *weights.shape[1:]), 0
        return self.X @ weights, np.concatenate([abs(rows) @ abs(weights) for _, rows in self._blocks()])

    def squared_norm(self, weights: Array, scores: Array | None = None) -> Number:
        return weights @ weights

    def gram(self, rows: Array, columns: Array) -> Array:
        limits.require_dense(len(rows), len(columns), "the samples' inner products")
        return product(self.X[rows], self.X[columns].T)

    def coordinates(self, rows: Array) -> Array:
        """One vector for each of `rows`, with the same linear dependences as those samples."""
        return compact(self.X[rows])

    def _blocks(self) -> list[tuple[slice, Array]]:
        if sparse.issparse(self.X):
            return [(slice(None), self.X)]
        return [(block, self.X[block]) for block in blocks(*self.X.shape)]


def _column_ranges(X: Array) -> tuple[Array, Array]:
    if sparse.issparse(X):
        return X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    return X.min(axis=0), X.max(axis=0)


class KernelSpace:
    """The samples φ(xᵢ), known through blocks of the kernel matrix."""

    def __init__(self, X: Array, counted: Array, kernel: Kernel) -> None:
        self.X, self.counted, self.kernel = X, counted, kernel
        self._everything = np.arange(X.shape[0])

    def against(self, new: Array, columns: Array) -> Array:
        """k(x, xⱼ) for each row x of `new` and each j in `columns`."""
        if isinstance(self.kernel, Precomputed):
            return dense(new[:, columns])
        return self.kernel._matrix(new, self.X[columns])

    @cached_property
    def matrix(self) -> Array:
        m = self.X.shape[0]
        limits.require_dense(m, m, "the kernel matrix", "use fewer samples, or the linear kernel")
        return dense(self.X) if isinstance(self.kernel, Precomputed) else self.against(self.X, self._everything)

    @cached_property
    def factor(self) -> Array:
        """Explicit features Φ with ΦΦᵀ = K."""
        factor = Cholesky.of(self.matrix).factor
        return factor if factor.size else np.zeros((len(factor), 1))

    @cached_property
    def diagonal(self) -> Array:
        """k(xᵢ, xᵢ)."""
        if isinstance(self.kernel, Polynomial):
            with np.errstate(over="ignore"):
                return self.kernel.of_products(squared_row_norms(self.X))
        return np.ones(self.X.shape[0]) if isinstance(self.kernel, RBF) else self.X.diagonal()

    @cached_property
    def squared_radius(self) -> float:
        if not abs(self.diagonal).max() <= _LARGEST_KERNEL:
            raise InputError("the kernel's values overflow; standardise X, or lower gamma or the degree")
        return float(self.diagonal[self.counted].max())

    def gram(self, rows: Array, columns: Array) -> Array:
        limits.require_dense(len(rows), len(columns), "a block of the kernel matrix")
        if self.X.shape[0] <= _HELD_SAMPLES or isinstance(self.kernel, Precomputed) or "matrix" in vars(self):
            return self.matrix[np.ix_(rows, columns)]
        return self.against(self.X[rows], columns)

    def weights_of(self, alpha: Array) -> Array:
        return alpha

    def scores(self, weights: Array) -> tuple[Array, Array]:
        """Σⱼ αⱼ k(xᵢ, xⱼ) for every sample, and the scale of its rounding."""
        used = np.unique(weights.nonzero()[0])
        if is_rational(self.X):
            return product(self.matrix[:, used], weights[used]), 0
        scores, sizes = np.zeros(len(weights)), np.zeros(len(weights))
        for block in blocks(len(weights), len(used)) if used.size else ():
            K = self.gram(self._everything[block], used)
            scores[block], sizes[block] = K @ weights[used], abs(K) @ abs(weights[used])
        return scores, sizes

    def squared_norm(self, weights: Array, scores: Array | None = None) -> Number:
        return weights @ (self.scores(weights)[0] if scores is None else scores)

    def coordinates(self, rows: Array) -> Array:
        """One vector for each of `rows`, with the same linear dependences as those samples."""
        if not isinstance(self.kernel, RBF):
            return self.gram(rows, rows)
        # Distinct points are independent in the RBF space, however singular their matrix looks in floats.
        copy_of = distinct_row_index(self.X[rows])
        return dense(sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), copy_of))))

    @property
    def may_be_indefinite(self) -> bool:
        return isinstance(self.kernel, Precomputed) or (isinstance(self.kernel, Polynomial) and self.kernel.coef0 < 0)

    def require_valid(self) -> None:
        """Refuse a kernel matrix that overflows, or that is no matrix of inner products."""
        if isinstance(self.kernel, Precomputed) and self.X.shape[0] != self.X.shape[1]:
            raise InputError(f"X has shape {self.X.shape}; a precomputed kernel matrix must be square")
        limits.require_at_most(
            self.X.shape[0], limits.KERNEL_SAMPLES, "samples with a kernel", "use fewer, or the linear kernel"
        )
        if self.squared_radius >= 0 and not self.may_be_indefinite:
            return
        K = self.matrix
        noise = rounding(len(K)) * abs(K).max()
        if not (skew := abs(K - K.T)).max() <= noise:
            i, j = np.unravel_index(skew.argmax(), K.shape)
            raise InputError(
                f"the kernel matrix is not symmetric: K[{i}, {j}] differs from K[{j}, {i}]; use (K + Kᵀ)/2"
            )
        # Each entry's rounding can move an eigenvalue, so the allowance grows with a row's length.
        allowance = rounding(len(K)) * abs(K).sum(axis=1).max()
        if allowance and linalg.lapack.dpotrf(K + allowance * np.eye(len(K)), overwrite_a=1)[1]:
            lowest = linalg.eigvalsh(K, subset_by_index=[0, 0])[0]
            raise InputError(
                f"the kernel matrix has the negative eigenvalue {lowest:.3g}, so the problem is not convex; "
                "use a positive semidefinite kernel, computed in double precision"
            )

    def require_provable(self) -> None:
        what = "samples in a kernel matrix that must be proved semidefinite"
        limits.require_at_most(self.X.shape[0], limits.PROVED_MATRIX_SAMPLES, what, "use fewer, or floating point")

    def prove_semidefinite(self) -> None:
        """A symmetric matrix has no negative eigenvalue when det(t + K) has no negative coefficient."""
        self.require_provable()
        K, remedy = (
            self.matrix,
            "give its entries as fractions, since rounded ones can lose that, or use floating point",
        )
        if (skew := np.argwhere(K != K.T)).size:
            i, j = skew[0]
            raise InputError(f"the kernel matrix is not exactly symmetric: K[{i}, {j}] is not K[{j}, {i}]; {remedy}")
        if any(coefficient < 0 for coefficient in (-to_flint(K)).charpoly().coeffs()):
            raise InputError(
                f"the kernel matrix has a negative eigenvalue, so it is not exactly semidefinite; {remedy}"
            )
