"""The linear system on the free unknowns: their best move while the others stay at their bounds.

With residuals rⱼ, the move δ solves (K + ridge)δ + offset = r, and keeps the equalities. Subtracting each equality's
anchor from its other members removes the offsets. When dependent rows make the equations inconsistent, the move is
a ray: it leaves w as it is, and raises the dual until a bound stops it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..base import limits
from ..base.arrays import Array, Matrix, dense, product, rounding
from ..base.linalg import Cholesky, solve_semidefinite, solve_triangular, weighted_gram
from ..base.tolerances import NOISE, TIE
from ..models.boxqp import BoxQP, Face
from ..models.space import LinearSpace
from .curvature import Curvature, is_large

_ORTHOGONAL_WORK = 2e8  # past this many operations, a wide face takes the cheaper and less accurate Gram matrix
_FEW_ROWS = 50  # so few cost nothing to take one by one, which is the more accurate way


class Move(NamedTuple):
    alpha: Array
    w: Array | None = None  # given when it is known more accurately than Σ δⱼxⱼ
    is_ray: bool = False


def best_move(qp: BoxQP, rows: Array, face: Face, residual: Array, noise: Array) -> Move:
    """The move of `rows`, which make up `face`, and whose residuals are uncertain by `noise`."""
    n, d, linear = len(rows), qp.space.X.shape[1], isinstance(qp.space, LinearSpace)
    if _is_ridge_regression(qp, rows) and n > 2 * d + (2 if qp.is_exact else _FEW_ROWS):
        return _through_features(qp, rows, residual)
    if not qp.is_exact and is_large(qp, n) and not (linear and n > 2 * d and n * d <= limits.DENSE_ENTRIES // 4):
        return _by_conjugate_gradients(qp, rows, residual, noise)
    residual, noise = face.reduce(residual), face.reduce(noise, +1)
    affordable = (n > 2 * d or n * d * min(n, d) <= _ORTHOGONAL_WORK) and n * d <= limits.DENSE_ENTRIES // 4
    if linear and affordable and not qp.is_exact:
        move = _by_projection(qp, rows, face, residual, noise)
    else:
        if qp.is_exact:
            _require_exact_size(n)
        K = qp.gram(rows)
        delta, is_ray = solve_semidefinite(
            face.reduce(face.reduce(K).T), residual, noise, face.reduce(K.diagonal(), +1)
        )
        move = Move(delta, None, is_ray)
    return move._replace(alpha=face.expand(move.alpha))


def _by_conjugate_gradients(qp: BoxQP, rows: Array, residual: Array, noise: Array) -> Move:
    """A trace of ridge turns a ray into a long step, which a bound stops just the same."""
    members = [members[rows] for members, _ in qp.equalities if members[rows].any()]
    flags = np.array(members, float).reshape(-1, len(rows)).T
    solve = Curvature(qp, rows).solver(qp.ridge[rows] + TIE * qp.space.squared_radius, flags)
    return Move(solve(residual, np.zeros(len(members)), noise.min() / 2)[0])


def _is_ridge_regression(qp: BoxQP, rows: Array) -> bool:
    return isinstance(qp.space, LinearSpace) and qp.has_ridge and bool(qp.ridge[rows].all())


def require_exact_face(qp: BoxQP, free: Array) -> None:
    """Refuse these free unknowns if even the smaller system that `best_move` can choose is past the limit."""
    _require_exact_size(min(len(free), qp.space.X.shape[1]) if _is_ridge_regression(qp, free) else len(free))


def _require_exact_size(size: int) -> None:
    remedy = "solve in floating point and call bounds(solution), or use fewer samples or features"
    limits.require_at_most(size, limits.EXACT_RANK, "unknowns in one exact linear system", remedy)


def _by_projection(qp: BoxQP, rows: Array, face: Face, residual: Array, noise: Array) -> Move:
    """Works on the samples themselves, since their Gram matrix would square the condition number."""
    Z, d = dense(qp.space.X[qp.samples(rows)]), qp.space.X.shape[1]
    if qp.has_ridge:
        Z = np.hstack([Z, np.diag(np.sqrt(qp.ridge[rows]))])
    scale = abs(Z).max(axis=0)
    scale[scale == 0] = 1
    Z = face.reduce(Z)
    # Rank is judged with every feature at unit size, so that a small feature is not mistaken for rounding.
    Q, R, _ = _pivoted_qr(Z / scale)
    span = Q[:, abs(R.diagonal()) > NOISE * np.sqrt(Z.size)]
    del Q, R, scale  # each is as large as the samples
    coefficients = span.T @ residual
    if span.shape[1] < len(Z):
        outside = residual - span @ coefficients
        if abs(outside).max() > noise.max() + rounding(Z.size) * abs(residual).max():
            return Move(outside - span @ (span.T @ outside), np.zeros(d), is_ray=True)
    if not span.size:
        return Move(np.zeros(len(Z)))
    # The least change in w that meets the equations. Taking large features first keeps the small ones' digits.
    order = np.argsort(-abs(Z).max(axis=0))
    Q, R, pivots = _pivoted_qr((Z.T @ span)[order])
    half = solve_triangular(R.T, coefficients[pivots])
    change = np.empty(Z.shape[1])
    change[order] = Q @ half
    return Move(span[:, pivots] @ solve_triangular(R.T, half, transposed=True), change[:d])


def _pivoted_qr(A: Array) -> tuple[Array, Array, Array]:
    """A[:, pivots] = QR. Only the upper triangle of R is meant."""
    k = min(A.shape)
    packed, pivots, reflectors, _, _ = lapack.dgeqp3(A, lwork=min(64, 3 + k // 4) * (A.shape[1] + 1))
    return lapack.dorgqr(packed[:, :k], reflectors, lwork=64 * k)[0], packed[:k], pivots - 1


def design(qp: BoxQP, rows: Array | None = None) -> Matrix:
    """The samples of these unknowns, with a column of flags for each equality. It acts on w, then the offsets."""
    chosen = slice(None) if rows is None else rows
    samples = qp.rows if rows is None else qp.samples(rows)
    X = qp.space.X if samples is None else qp.space.X[samples]
    flags = [members[chosen, None] for members, _ in qp.equalities if members[chosen].any()]
    if not flags:
        return X
    if not isinstance(X, np.ndarray):
        return sparse.csr_array(sparse.hstack([X, *flags], dtype=float))
    A = np.empty((len(X), X.shape[1] + len(flags)), X.dtype)
    A[:, : X.shape[1]], A[:, X.shape[1] :] = X, 1 * np.hstack(flags)
    return A


def _through_features(qp: BoxQP, rows: Array, residual: Array) -> Move:
    """A squared loss has many working unknowns, but its step is a ridge regression with one unknown a feature."""
    A, d, weights = design(qp, rows), qp.space.X.shape[1], 1 / qp.ridge[rows]
    if qp.is_exact:
        _require_exact_size(A.shape[1])
    H = product(A.T * weights, A) if qp.is_exact else weighted_gram(A, weights)
    H[np.diag_indices(d)] += 1
    solve = (lambda pull: solve_semidefinite(H, pull, pull)[0]) if qp.is_exact else Cholesky.of(H).solve
    delta, change, penalised = weights * residual, 0 * H[0], np.arange(A.shape[1]) < d
    for _ in range(1 if qp.is_exact else 3):  # δ cancels at a large C, and each pass wins back its digits
        correction = solve(product(A.T, delta) - change * penalised)
        delta, change = delta - weights * product(A, correction), change + correction
    return Move(delta, change[:d])
