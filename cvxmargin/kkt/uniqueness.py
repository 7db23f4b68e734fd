"""Whether an optimal λ is the only one.

Every optimal λ gives the same w, and two of them can differ only on the margin. So λ is unique unless
some change δ ≠ 0 there keeps Σ δᵢyᵢxᵢ = 0 and Σ δᵢyᵢ = 0, and moves no λᵢ out of its box.
"""

import numpy as np

from ..base.arrays import Array, fractions
from ..base.linalg import row_reduce
from ..base.tolerances import DEPENDENT, RELATIVE
from ..models.svm import SVMProblem
from .tolerances import multiplier_scale


def lam_is_unique(problem: SVMProblem, lam: Array, on_margin: Array) -> bool:
    rows = np.flatnonzero(on_margin & problem.counted)
    if problem.squared_hinge or not rows.size:  # the squared hinge makes the dual strictly concave
        return True
    negligible = 0 if problem.is_exact else RELATIVE * multiplier_scale(problem, lam)
    at_zero, at_cap = lam[rows] <= negligible, lam[rows] >= problem.caps[rows] - negligible
    vectors = problem.space.coordinates(rows)
    if problem.fit_intercept:
        vectors = np.c_[vectors - vectors[0], np.ones(len(rows), int)]
    # Signed so that a bounded λᵢ can only move by a positive multiple of its vector.
    vectors = vectors * (problem.y[rows] * np.where(at_cap, -1, 1))[:, None]
    free, bounded = vectors[~(at_zero | at_cap)].T, vectors[at_zero | at_cap].T
    if free.shape[1] > len(free):
        return False
    return not (_can_move_exactly if problem.is_exact else _can_move)(free, bounded)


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
    return bool(bounded.shape[1]) and _hull_holds_origin(reduced[count:, count:])


def _hull_holds_origin(points: Array) -> bool:
    """Phase one of the simplex method for Au = 0, Σ u = 1, u ≥ 0. Bland's rule keeps it from cycling."""
    height, width = points.shape
    tableau = fractions(np.vstack([np.c_[points, np.zeros(height, int)], np.ones(width + 1, int)]))
    basis = np.arange(width, width + height + 1)  # one artificial variable for each equation
    while (improving := np.flatnonzero(tableau[basis >= width, :-1].sum(axis=0) > 0)).size:
        column = tableau[:, improving[0]].copy()
        row = min(np.flatnonzero(column > 0), key=lambda i: (tableau[i, -1] / column[i], basis[i]))
        pivot_row = tableau[row] / column[row]
        tableau -= np.outer(column, pivot_row)
        tableau[row], basis[row] = pivot_row, improving[0]
    return bool(tableau[basis >= width, -1].sum() == 0)
