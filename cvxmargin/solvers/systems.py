"""The Newton system of a `BoxQP`, in terms of the features or of the samples, whichever is smaller.

A method that uses it keeps weights, which give each unknown a fitted value w·φ(x) + offset. An unknown of stiffness κ
changes by κ times its residual less the change in its fitted value. The step makes w = Σ αⱼφ(xⱼ) and the
equalities hold.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..base import limits
from ..base.arrays import Array, Matrix, dense
from ..base.linalg import positive_inverse, weighted_gram
from ..models.boxqp import BoxQP
from ..models.space import LinearSpace
from .curvature import Curvature, is_large, is_sparse
from .faces import design

# Takes the residuals, or None for zeros, and gives the changes in α, in the weights and in the fitted values.
Step: TypeAlias = Callable[[Array | None], tuple[Array, Array, Array]]

_MANY_WORDS = 1_000  # past this many sparse features, conjugate gradients on the samples beat a factorisation
_DENSE_COPY = 2_000_000  # entries; a smaller sparse matrix is quicker to use as a dense one


class FeatureSystem:
    """The weights are w, then the offsets."""

    def __init__(self, qp: BoxQP) -> None:
        d = qp.space.X.shape[1]
        self.size = d + len(qp.equalities)
        limits.require_dense(self.size, self.size, "the Newton system", 'use fewer features, or method="primal"')
        self.A: Matrix = design(qp)
        if not isinstance(self.A, np.ndarray) and np.prod(self.A.shape) <= _DENSE_COPY:
            self.A = self.A.toarray()
        self.penalised = 1.0 * (np.arange(self.size) < d)
        self._offsets = 1 - self.penalised
        self.totals = np.append(np.zeros(d), [total for _, total in qp.equalities])

    def linearise(
        self, stiffness: Array | float, alpha: Array, weights: Array, free: Array | None = None, slack: float = 0
    ) -> Step:
        """Only the `free` unknowns change. `slack` lets an equality give way to its offset."""
        A, shrinking = self.A, self.penalised * weights + self.totals
        rows = A if free is None else A.compress(free, axis=0) if isinstance(A, np.ndarray) else A[free]
        if isinstance(stiffness, np.ndarray):
            H = weighted_gram(rows, stiffness if free is None else stiffness[free])
        else:
            H = dense(rows.T @ rows) * stiffness
        np.einsum("ii->i", H)[:] += self.penalised + slack * self._offsets
        inverse = positive_inverse(H)

        def step(residual: Array | None) -> tuple[Array, Array, Array]:
            change = inverse((alpha if residual is None else residual * stiffness + alpha) @ A - shrinking)
            fitted = A @ change
            return fitted[:0] if residual is None else (residual - fitted) * stiffness, change, fitted

        return step

    def rise(self, weights: Array, change: Array, fitted_change: Array) -> tuple[float, float]:
        """The first and second derivative of ½‖w‖² + Σ total · offset along a change."""
        penalised = self.penalised * change
        return float(weights @ penalised + self.totals @ change), float(change @ penalised)


class SampleSystem:
    """The weights are the β of w = Σ βⱼφ(xⱼ), which meets α only in the end, then the offsets."""

    def __init__(self, qp: BoxQP, curvature: Curvature | None = None) -> None:
        self.count, self.size = len(qp.target), len(qp.target) + len(qp.equalities)
        self.K = curvature or Curvature(qp, np.arange(self.count))
        self.members = np.array([members for members, _ in qp.equalities], float).reshape(-1, self.count).T
        self.totals = np.array([total for _, total in qp.equalities], float)

    def linearise(
        self, stiffness: Array | float, alpha: Array, weights: Array, free: Array | None = None, slack: float = 0
    ) -> Step:
        rows, lag = slice(None) if free is None else free, alpha - weights[: self.count]
        solve = (self.K if free is None else self.K.part(free)).solver(
            np.broadcast_to(1 / stiffness, self.count)[rows], self.members[rows], slack
        )
        lagging, missing = self.K.times(lag), self.totals - alpha @ self.members

        def step(residual: Array | None) -> tuple[Array, Array, Array]:
            rhs, change = (-lagging if residual is None else residual - lagging)[rows], np.zeros(self.count)
            change[rows], offsets = solve(rhs, missing, self.K.inexact * abs(rhs).max(initial=0))
            # With no residual the two terms can cancel, so their sum is multiplied afresh.
            return change, np.append(change + lag, offsets), self.K.times(change + lag) + self.members @ offsets

        return step

    def rise(self, weights: Array, change: Array, fitted_change: Array) -> tuple[float, float]:
        offsets = change[self.count :]
        scores = fitted_change - self.members @ offsets
        return float(weights[: self.count] @ scores + self.totals @ offsets), float(change[: self.count] @ scores)


System: TypeAlias = FeatureSystem | SampleSystem


def by_features(qp: BoxQP) -> bool:
    n, d = int(qp.movable.sum()), qp.space.X.shape[1]
    return isinstance(qp.space, LinearSpace) and d < n and not (is_sparse(qp) and d > _MANY_WORDS and is_large(qp, n))


def system_of(qp: BoxQP) -> System:
    return FeatureSystem(qp) if by_features(qp) else SampleSystem(qp)
