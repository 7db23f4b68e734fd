"""Whether an optimal α is the only one.

Every optimal α gives the same w, and two of them can differ only where the residual is zero. So α is unique unless
some change δ ≠ 0 there leaves w and the equalities as they are, and moves no αⱼ out of its box.
"""

import numpy as np

from ..base.arrays import Array, fractions, is_rational
from ..base.linalg import row_reduce
from ..base.polyhedra import hull_holds_origin
from ..base.tolerances import DEPENDENT, RELATIVE
from ..models.boxqp import BoxQP
from .tolerances import multiplier_scale


def is_unique(qp: BoxQP, alpha: Array, tight: Array) -> bool:
    unknowns = np.flatnonzero(tight & qp.movable)
    if qp.has_ridge or not unknowns.size:  # a ridge makes the dual strictly concave
        return True
    negligible = 0 if qp.is_exact else RELATIVE * multiplier_scale(qp, alpha)
    at_low, at_high = (alpha <= qp.low + negligible)[unknowns], (alpha >= qp.high - negligible)[unknowns]
    return is_pinned(qp.vectors(unknowns), at_low, at_high)


def is_pinned(vectors: Array, at_low: Array, at_high: Array) -> bool:
    """Whether δ = 0 is the only change, within the box, that combines these rows to zero."""
    # Signed so that a bounded αⱼ can only move by a positive multiple of its vector.
    vectors = vectors * np.where(at_high, -1, 1)[:, None]
    free, bounded = vectors[~(at_low | at_high)].T, vectors[at_low | at_high].T
    if free.shape[1] > len(free):
        return False
    return not (_can_move_exactly if is_rational(vectors) else _can_move)(free, bounded)


def _can_move(free: Array, bounded: Array) -> bool:
    """Whether the `free` columns are dependent, or span a convex combination of the `bounded` ones."""
    from scipy.optimize import nnls

    sizes = abs(np.c_[free, bounded]).max(axis=1, keepdims=True)
    free, bounded = (part / np.where(sizes > 0, sizes, 1) for part in (free, bounded))
    if free.size:
        basis, singular_values, _ = np.linalg.svd(free, full_matrices=False)
        if singular_values[-1] <= DEPENDENT * singular_values[0]:
            return True
        bounded = bounded - basis @ (basis.T @ bounded)
    if not bounded.shape[1]:
        return False
    # Rounding is cleared first, or huge multiples of it could cancel anything.
    bounded[abs(bounded) <= DEPENDENT / 100] = 0
    system, target = np.vstack([bounded, np.ones(bounded.shape[1])]), np.r_[np.zeros(len(bounded)), 1]
    weights = nnls(system, target, maxiter=30 * sum(system.shape))[0]
    return bool(abs(system @ weights - target).max() <= DEPENDENT)


def _can_move_exactly(free: Array, bounded: Array) -> bool:
    count = free.shape[1]
    reduced, pivots = row_reduce(fractions(np.c_[free, bounded]))
    if pivots[:count] != list(range(count)):
        return True
    return bool(bounded.shape[1]) and hull_holds_origin(reduced[count:, count:])
