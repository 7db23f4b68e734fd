"""One step of the active-set method: the best move of the working samples while the others stay at their bounds.

With residuals rᵢ = yᵢ − w·xᵢ − ridgeᵢαᵢ, the move δ solves (K + ridge)δ + b = r and Σ δᵢ = 0 on the working
samples. Subtracting the first sample from the others removes b. When dependent rows make the equations
inconsistent, the move is a ray: it leaves w as it is, and raises the dual until a bound stops it.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..base import limits
from ..base.arrays import EPSILON, Array, dense, product, rounding
from ..base.linalg import Cholesky, row_reduce, solve_triangular, weighted_gram, with_ones
from ..models.svm import SVMProblem

_ORTHOGONAL_WORK = 2e8  # past this many operations, a wide face takes the cheaper and less accurate Gram matrix
_FEW_ROWS = 50  # so few cost nothing to take one by one, which is the more accurate way


class Move(NamedTuple):
    alpha: Array
    w: Array = None  # given when it is known more accurately than Σ δᵢxᵢ
    is_ray: bool = False


def best_move(problem: SVMProblem, rows: Array, residual: Array, noise: Array) -> Move:
    """The move of `rows`, whose residuals are uncertain by `noise`."""
    n, d, linear = len(rows), problem.X.shape[1], problem.kernel is None
    if linear and problem.squared_hinge and n > 2 * d + (2 if problem.is_exact else _FEW_ROWS):
        return _through_features(problem, rows, residual)
    if problem.fit_intercept:
        residual, noise = residual[1:] - residual[0], noise[1:] + noise[0]
    if problem.is_exact:
        move = _by_elimination(_gram(problem, rows)[0], residual)
    elif linear and (n > 2 * d or n * d * min(n, d) <= _ORTHOGONAL_WORK) and n * d <= limits.DENSE_ENTRIES // 4:
        move = _by_projection(problem, rows, residual, noise)
    else:
        move = _by_cholesky(*_gram(problem, rows), residual, noise)
    return move._replace(alpha=np.append(-move.alpha.sum(), move.alpha)) if problem.fit_intercept else move


def _gram(problem: SVMProblem, rows: Array) -> tuple[Array, Array]:
    """The matrix of the equations, and the scale of the rounding in its diagonal."""
    if problem.is_exact:
        _require_exact_size(len(rows))
    K = problem.space.gram(rows, rows)
    if problem.squared_hinge:
        K[np.diag_indices_from(K)] += problem.ridge[rows]
    if not problem.fit_intercept:
        return K, K.diagonal()
    return (K[1:, 1:] - K[1:, :1]) - (K[:1, 1:] - K[0, 0]), K.diagonal()[1:] + K[0, 0]


def require_exact_face(problem: SVMProblem, free: int) -> None:
    """Refuse this many free samples if even the smaller system that `best_move` can choose is past the limit."""
    _require_exact_size(min(free, problem.X.shape[1]) if problem.kernel is None and problem.squared_hinge else free)


def _require_exact_size(size: int) -> None:
    remedy = "solve in floating point and call bounds(solution), or use fewer samples or features"
    limits.require_at_most(size, limits.EXACT_RANK, "unknowns in one exact linear system", remedy)


def _by_elimination(G: Array, residual: Array) -> Move:
    reduced, pivots = row_reduce(np.column_stack([G, residual]))
    delta = 0 * residual
    if len(G) not in pivots:
        delta[pivots] = reduced[:, -1]
        return Move(delta)
    # Column j of the reduced matrix writes sample j in terms of the pivot samples.
    pivots, combinations = pivots[:-1], reduced[:-1, :-1]
    gain = residual - product(combinations.T, residual[pivots])
    j = abs(gain).argmax()
    delta[j] += 1 if gain[j] > 0 else -1
    delta[pivots] = -delta[j] * combinations[:, j]
    return Move(delta, is_ray=True)


def _by_cholesky(G: Array, sizes: Array, residual: Array, noise: Array) -> Move:
    cholesky = Cholesky.of(G, sizes)
    basis, rest = np.split(cholesky.order, [cholesky.rank])
    if rest.size:
        square, below = np.split(cholesky.lower, [cholesky.rank])
        combinations = solve_triangular(square, below.T, transposed=True)
        gain = residual[rest] - residual[basis] @ combinations
        doubt = noise + rounding(len(G)) * abs(residual).max()
        gain[abs(gain) <= doubt[rest] + doubt[basis] @ abs(combinations)] = 0
        if gain.any():
            delta = np.empty_like(residual)
            delta[basis], delta[rest] = -combinations @ gain, gain
            return Move(delta, is_ray=True)
    return Move(cholesky.solve(residual))


def _by_projection(problem: SVMProblem, rows: Array, residual: Array, noise: Array) -> Move:
    """Works on the samples themselves, since their Gram matrix would square the condition number."""
    Z = dense(problem.space.X[rows])
    if problem.squared_hinge:
        Z = np.hstack([Z, np.diag(np.sqrt(problem.ridge[rows]))])
    scale = abs(Z).max(axis=0)
    scale[scale == 0] = 1
    if problem.fit_intercept:
        Z = Z[1:] - Z[0]
    # Rank is judged with every feature at unit size, so that a small feature is not mistaken for rounding.
    Q, R, _ = _pivoted_qr(Z / scale)
    span = Q[:, abs(R.diagonal()) > 4 * EPSILON * np.sqrt(Z.size)]
    coefficients = span.T @ residual
    if span.shape[1] < len(Z):
        outside = residual - span @ coefficients
        if abs(outside).max() > noise.max() + rounding(Z.size) * abs(residual).max():
            return Move(outside - span @ (span.T @ outside), np.zeros(problem.X.shape[1]), is_ray=True)
    if not span.size:
        return Move(np.zeros(len(Z)))
    # The least change in w that meets the equations. Taking large features first keeps the small ones' digits.
    order = np.argsort(-abs(Z).max(axis=0))
    Q, R, pivots = _pivoted_qr((Z.T @ span)[order])
    half = solve_triangular(R.T, coefficients[pivots])
    change = np.empty(Z.shape[1])
    change[order] = Q @ half
    return Move(span[:, pivots] @ solve_triangular(R.T, half, transposed=True), change[: problem.X.shape[1]])


def _pivoted_qr(A: Array) -> tuple[Array, Array, Array]:
    """A[:, pivots] = QR. Only the upper triangle of R is meant."""
    packed, pivots, reflectors, _, _ = lapack.dgeqp3(A, lwork=64 * (A.shape[1] + 1))
    k = min(A.shape)
    return lapack.dorgqr(packed[:, :k], reflectors, lwork=64 * k)[0], packed[:k], pivots - 1


def _through_features(problem: SVMProblem, rows: Array, residual: Array) -> Move:
    """The squared hinge has many working samples, but its step is a ridge regression with d + 1 unknowns."""
    X, d, weights = problem.space.X[rows], problem.X.shape[1], 1 / problem.ridge[rows]
    A = with_ones(X) if problem.fit_intercept else X
    if problem.is_exact:
        _require_exact_size(A.shape[1])
    H = product(A.T * weights, A) if problem.is_exact else weighted_gram(A, weights)
    H[np.diag_indices(d)] += 1
    solve = (lambda pull: _by_elimination(H, pull).alpha) if problem.is_exact else Cholesky.of(H).solve
    delta, change, penalised = weights * residual, 0 * H[0], np.arange(A.shape[1]) < d
    for _ in range(1 if problem.is_exact else 3):  # δ cancels at a large C, and each pass wins back its digits
        correction = solve(product(A.T, delta) - change * penalised)
        delta, change = delta - weights * product(A, correction), change + correction
    return Move(delta, change[:d])
