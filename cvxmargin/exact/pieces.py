"""The range of C over which one split of the samples stays optimal.

With the split fixed, the KKT equations are linear, so every quantity is affine in C. Here such a quantity
is a pair of columns, (value at 0, slope). The KKT inequalities then cut out an interval of C.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from ..base.arrays import Array, from_flint, from_fmpq, to_flint
from ..base.linalg import row_reduce
from ..base.numbers import Number
from ..models.svm import SVMProblem

# A split gives each sample one of these. They also index where it lies: inside, on the margin, outside.
CAPPED, FREE, ZERO = range(3)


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


class Stretch(NamedTuple):
    """A piece, with what is needed to join it to its neighbours."""

    piece: Piece
    scores: Any  # w·xᵢ, which is the same on two pieces unless w bends between them
    positions: Array
    next_split: Array  # a guess: every sample whose inequality ends the piece changes sides


class Splits:
    """Solves the KKT equations of any split. Whole columns stay in FLINT or in integers, as Fractions are slow."""

    def __init__(self, problem: SVMProblem) -> None:
        self.problem, self.linear = problem, problem.kernel is None
        self._rows = to_flint(problem.X if self.linear else problem.space.matrix)
        self._columns = self._rows.transpose()
        self._signed_weights = to_flint(problem.y * problem.sample_weight).entries()
        self._labels = to_flint(np.column_stack([problem.y, 0 * problem.y]))

    def stretch(self, split: Array, C: Fraction) -> Stretch | None:
        """The stretch of this split that holds C. None if the split is not optimal there, or is degenerate."""
        problem, y, weights = self.problem, self.problem.y, self.problem.sample_weight
        free, capped = np.flatnonzero(split == FREE), split == CAPPED
        if (solved := self._solve(free, capped)) is None:
            return None
        alpha, free_lam = solved
        w, scores = self._scores(alpha)
        kinks, denominator = _integers(self._labels - scores)  # the b at which each margin is 1

        # b lies above the kink of every bounded sample whose λᵢyᵢ can rise, and below that of every other one.
        bounded = np.flatnonzero((split != FREE) & problem.counted)
        rising = capped[bounded] == (y[bounded] < 0)
        below, above, pinching = bounded[rising], bounded[~rising], []
        low = high = kinks[free[0]] if free.size and problem.fit_intercept else 0 * kinks[0]
        if problem.fit_intercept and not free.size:
            just_past = list(zip(kinks @ [C.denominator, C.numerator], kinks[:, 1], strict=True))
            pinching = [max(below, key=just_past.__getitem__), min(above, key=just_past.__getitem__)]
            low, high = kinks[pinching]
        free_mu = np.column_stack([-free_lam[:, 0], weights[free] - free_lam[:, 1]])
        multipliers = _integers(to_flint(np.vstack([free_lam, free_mu])))[0] if free.size else kinks[:0]
        if not (multipliers != 0).any(axis=1).all():  # a sample that stays at a bound does not fix b
            return None
        start, stop, ending = _where_nonnegative(
            np.vstack([low - kinks[below], kinks[above] - high, multipliers, high - low])
        )
        if not start <= C <= stop:
            return None

        next_split = split.copy()
        entering, emptied, filled, pinched = np.split(ending, np.cumsum([len(bounded), len(free), len(free)]))
        next_split[free[emptied]], next_split[free[filled]] = ZERO, CAPPED
        next_split[pinching * pinched.item() if pinching else np.r_[below, above][entering]] = FREE
        positions = np.where((2 * kinks == low + high).all(axis=1), FREE, split)
        (constant, mixed), (_, square) = from_flint(w.transpose() * (w if self.linear else scores))
        b, norm = (low + high) * Fraction(1, 2 * denominator), np.array([constant, 2 * mixed, square])
        piece = Piece(start, stop, weights, capped, free, free_lam, from_flint(w) if self.linear else None, b, norm)
        return Stretch(piece, scores, positions, next_split)

    def _scores(self, alpha: Any) -> tuple[Any, Any]:
        weights = self._columns * alpha if self.linear else alpha
        return weights, self._rows * weights

    def _solve(self, free: Array, capped: Array) -> tuple[Any, Array] | None:
        """All αᵢ = λᵢyᵢ and the free λᵢ, from w·xᵢ + b = yᵢ on the free samples and Σ αᵢ = 0. None unless unique."""
        problem, n = self.problem, len(free)
        alpha, imbalance = fmpq_mat(len(capped), 2), fmpq(0)
        for i in np.flatnonzero(capped).tolist():
            alpha[i, 1] = self._signed_weights[i]
            imbalance += self._signed_weights[i] * int(problem.fit_intercept)
        if not n:
            return None if imbalance else (alpha, np.zeros((0, 2), object))
        scores = self._scores(alpha)[1]
        system = np.zeros((n + 1, n + 3), object)
        system[:n, :n], system[n, n] = problem.space.gram(free, free), 1 - problem.fit_intercept
        system[:n, n] = system[n, :n] = int(problem.fit_intercept)
        system[:n, -2], system[:, -1] = problem.y[free], [*(-scores[i, 1] for i in free.tolist()), -imbalance]
        reduced, pivots = row_reduce(system)
        if pivots != list(range(n + 1)):
            return None
        for i, row in zip(free.tolist(), to_flint(reduced[:n, -2:]).tolist(), strict=True):
            alpha[i, 0], alpha[i, 1] = row
        return alpha, reduced[:n, -2:] * problem.y[free, None]


def _integers(affine: Any) -> tuple[Array, int]:
    """A FLINT matrix as integers over one denominator."""
    numerators, denominator = affine.numer_denom()
    return np.array([int(value) for value in numerators.entries()], object).reshape(-1, 2), int(denominator)


def _where_nonnegative(affine: Array) -> tuple[Number, Number, Array]:
    """The interval of C > 0 on which every row is at least zero, and the rows that end it."""
    values, slopes = affine.T
    late, early = values < 0, slopes < 0
    ending = np.zeros(len(affine), bool)
    if (late & (slopes <= 0)).any():
        return math.inf, 0, ending
    starts, stops = ([fmpq(-value, slope) for value, slope in affine[rows]] for rows in (late, early))
    start, stop = max(starts, default=fmpq(0)), min(stops, default=None)
    ending[early] = [value == stop for value in stops]
    return from_fmpq(start), math.inf if stop is None else from_fmpq(stop), ending
