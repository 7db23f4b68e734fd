"""The second derivative of the softmax objective.

The parameters are one matrix: W, with b as a last row when there is an intercept. They act on the
centred samples.
"""

import numpy as np

from ..base import limits
from ..base.arrays import Array, blocks, dense
from ..base.linalg import Cholesky, with_ones
from .softmax import SoftmaxProblem


def design(problem: SoftmaxProblem) -> Array:
    """The centred samples, with a column of ones for the intercept."""
    return with_ones(problem.space.X) if problem.fit_intercept else problem.space.X


def penalised_rows(problem: SoftmaxProblem) -> Array:
    """A column that is 1 for each row of the parameters that the penalty covers."""
    return np.r_[np.full(problem.X.shape[1], 1.0 - problem.infinite_C), np.zeros(int(problem.fit_intercept))][:, None]


def probability_change(P: Array, logit_change: Array) -> Array:
    """The first-order change in softmax, (diag Pᵢ − PᵢPᵢᵀ) δzᵢ."""
    # Measured from the likeliest class, no term cancels when that class's probability rounds to 1.
    relative = logit_change - np.take_along_axis(logit_change, P.argmax(axis=1, keepdims=True), axis=1)
    return P * (relative - (P * relative).sum(axis=1, keepdims=True))


class Hessian:
    """The factorised Hessian at probabilities P, on the parameters whose rows sum to zero."""

    def __init__(self, problem: SoftmaxProblem, A: Array, P: Array) -> None:
        n, K = A.shape[1], P.shape[1]
        limits.require_dense(n * K, n * K, "the Hessian", "use a finite C, or fewer features or classes")
        weighted = P * np.sqrt(problem.costs)[:, None]
        H = np.zeros((K * n, K * n))
        for block in blocks(len(P), K * n // 8):
            samples = np.ascontiguousarray(dense(A[block]))
            spread = (weighted[block, :, None] * samples[:, None, :]).reshape(-1, K * n)
            H -= spread.T @ spread
        H = H.reshape(K, n, K, n)
        every, rows = np.arange(K), np.arange(n)
        # Pₖ(1 − Pₖ) is the sum of PₖPₗ over the other classes, which needs no subtraction.
        H[every, :, every, :] = 0
        H[every, :, every, :] = -H.sum(axis=2)
        H[:, rows, :, rows] += penalised_rows(problem)[:, :, None] * (np.eye(K) - 1 / K)
        # Shifting a row changes nothing, so one class is held still: the one with the most curvature.
        diagonal = H.reshape(K * n, K * n).diagonal().reshape(K, n)
        self._moving = (every[:, None] != diagonal.argmax(axis=0)).ravel()
        self._cholesky = Cholesky.of(H.reshape(K * n, K * n)[np.ix_(self._moving, self._moving)])
        self.rank = self._cholesky.rank

    def solve(self, gradient: Array) -> Array:
        step: Array = np.zeros(gradient.size)
        step[self._moving] = self._cholesky.solve(gradient.T.ravel()[self._moving])
        step = step.reshape(gradient.T.shape).T
        return step - step.mean(axis=1, keepdims=True)
