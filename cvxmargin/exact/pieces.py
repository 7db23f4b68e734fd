"""The range of C over which one split of the samples stays optimal.

With the split fixed, the KKT equations are linear, so every quantity is affine in C. Here such a quantity
is a pair of columns, (value at 0, slope). The KKT inequalities then cut out an interval of C.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from .._arrays import Array, product
from .._linalg import row_reduce
from .._numbers import Number
from ..models.svm import SVMProblem
from ..solvers.box import Box


@dataclass(frozen=True, eq=False)
class Piece:
    """The solution for `start` ≤ C ≤ `stop`. Only the free samples' λ are stored, which keeps a long path small."""

    start: Fraction
    stop: Number
    _weights: Array
    _capped: Array
    _free: Array
    _free_lam: Array
    _w: Array
    _b: Array
    _norm: Array  # the coefficients of 1, C and C² in ‖w‖²

    def lam(self, C: Fraction) -> Array:
        lam = np.full(len(self._capped), Fraction(0))
        lam[self._capped], lam[self._free] = C * self._weights[self._capped], _at(self._free_lam, C)
        return lam

    def w(self, C: Fraction) -> Array:
        return None if self._w is None else _at(self._w, C)

    def b(self, C: Fraction) -> Fraction:
        """The midpoint of the optimal interval."""
        return _at(self._b, C)

    def squared_norm(self, C: Fraction) -> Fraction:
        return self._norm[0] + C * (self._norm[1] + C * self._norm[2])


def _at(affine: Array, C: Fraction) -> Number:
    return affine[..., 0] + C * affine[..., 1]


def piece_through(box: Box, optimum: Array) -> tuple[Piece, Array]:
    """The piece that holds an optimal α with independent free samples, and the affine kinks yᵢ − w·xᵢ on it."""
    problem, space, y = box.problem, box.problem._space, box.problem.y
    can_rise, can_fall = optimum < box.high, optimum > box.low
    free, capped = np.flatnonzero(can_rise & can_fall), (optimum != 0) & ~(can_rise & can_fall)
    alpha = np.full((len(y), 2), Fraction(0))
    alpha[capped, 1] = y[capped] * problem.sample_weight[capped]
    if free.size:
        alpha[free] = _free_alpha(problem, free, alpha[:, 1])
    weights = space.weights_of(alpha)
    scores = space.scores(weights)[0]
    kinks = np.column_stack([y - scores[:, 0], -scores[:, 1]])

    # b lies above the kink of every sample that can rise, and below that of every sample that can fall.
    low = high = kinks[free[0]] if free.size and problem.fit_intercept else 0 * kinks[0]
    if problem.fit_intercept and not free.size:
        here = _at(kinks, problem.C)
        low, high = kinks[can_rise][here[can_rise].argmax()], kinks[can_fall][here[can_fall].argmin()]
    free_lam = alpha[free] * y[free, None]
    free_mu = np.column_stack([-free_lam[:, 0], problem.sample_weight[free] - free_lam[:, 1]])
    start, stop = _where_nonnegative(
        np.vstack([low - kinks[can_rise], kinks[can_fall] - high, high - low, free_lam, free_mu])
    )

    linear = problem.kernel is None
    (constant, mixed), (_, square) = product(weights.T, weights if linear else scores)
    w, norm = weights if linear else None, np.array([constant, 2 * mixed, square])
    return Piece(start, stop, problem.sample_weight, capped, free, free_lam, w, (low + high) / 2, norm), kinks


def _free_alpha(problem: SVMProblem, free: Array, capped_slope: Array) -> Array:
    """Solve w·xᵢ + b = yᵢ on the free samples, with Σ αᵢ = 0."""
    space, n = problem._space, len(free)
    system = np.full((n + 1, n + 3), Fraction(0))
    system[:n, :n], system[n, n] = space.gram(free, free), 1 - problem.fit_intercept
    system[:n, -2], system[:n, -1] = problem.y[free], -space.scores(space.weights_of(capped_slope))[0][free]
    if problem.fit_intercept:
        system[:n, n], system[n, :n], system[n, -1] = 1, 1, -capped_slope.sum()
    return row_reduce(system)[0][:n, -2:]


def _where_nonnegative(affine: Array) -> tuple[Fraction, Number]:
    """The interval of C > 0 on which every row is at least zero, given that some C > 0 is in it."""
    start = max((-value / slope for value, slope in affine if value < 0), default=Fraction(0))
    return start, min((-value / slope for value, slope in affine if slope < 0), default=math.inf)
