"""Questions about a box that is cut by linear equations, answered exactly for fractions."""

import math
from bisect import bisect_left
from fractions import Fraction

import numpy as np

from .arrays import Array, fractions, is_rational, product, rounding
from .inputs import floats
from .linalg import row_reduce, solve_semidefinite
from .numbers import Number
from .tolerances import DEPENDENT, TIE

_FLOAT_STEPS = 200  # a dozen are usual; rounding can keep the last one from arriving
_STEP_BITS = 24  # an exact step length is cut to this many, or the digits would triple at each step


def crossing(start: Array, slope: Array, low: Array, high: Array, level: Number) -> Number:
    """The least t at which Σ clip(startⱼ + t·slopeⱼ, lowⱼ, highⱼ) reaches `level`, for positive slopes."""
    leaves, arrives = _reaching(low, start, slope), _reaching(high, start, slope)
    corners = np.unique(np.concatenate([leaves[leaves != -math.inf], arrives[arrives != math.inf]]))

    def reached(t: Number) -> bool:
        return bool(np.where(t <= leaves, low, np.where(t >= arrives, high, start + t * slope)).sum() >= level)

    first = bisect_left(corners, True, key=reached)
    before, after = np.concatenate([[-math.inf], corners, [math.inf]])[first : first + 2]
    waiting, arrived = leaves >= after, arrives <= before
    if not (moving := ~waiting & ~arrived).any():
        return before if first == 0 else after
    t = (level - low[waiting].sum() - high[arrived & ~waiting].sum() - start[moving].sum()) / slope[moving].sum()
    return min(max(t, before), after)


def _reaching(bound: Array, start: Array, slope: Array) -> Array:
    times, finite = bound.copy(), abs(bound) != math.inf  # a Fraction must not meet an infinity in arithmetic
    times[finite] = (bound[finite] - start[finite]) / slope[finite]
    return times


def shortest(V: Array, known: Array, low: Array, high: Array) -> Array:
    """The u of least norm that has low ≤ u ≤ high and Vᵀu = Vᵀknown. `known` is in the box, and V has full column rank.

    That u is clip(Vν, low, high) for the ν that maximises a concave, piecewise quadratic dual, which Newton's
    method finds in finitely many steps. If rounding keeps floats from finding it, the answer is `known`.
    """
    nu = 0 * V[0]
    if is_rational(V):
        with np.errstate(all="ignore"):  # floats suggest a start
            basis, triangle = np.linalg.qr(np.nan_to_num(floats(V)))
            rough = _ascend(basis, floats(known), floats(low), floats(high), np.zeros(len(nu)))[1]
        if np.isfinite(rough).all() and np.isfinite(triangle).all():
            nu = fractions(np.nan_to_num(np.linalg.lstsq(triangle, rough)[0]))
    return _ascend(V, known, low, high, nu)[0]


def _ascend(V: Array, known: Array, low: Array, high: Array, nu: Array) -> tuple[Array, Array]:
    exact, wanted, steps = is_rational(V), product(V.T, known), 0
    noise = 0 * nu if exact else rounding(len(V)) * (abs(V.T) @ abs(known)).max() + 0 * nu
    while exact or (steps := steps + 1) <= _FLOAT_STEPS:
        z = product(V, nu)
        u = np.clip(z, low, high)
        missing = wanted - product(V.T, u)
        if (abs(missing) <= noise).all():
            return u, nu
        reach = 0 if exact else TIE * abs(known).max()
        free = V[(low <= z + reach) & (z - reach <= high)]
        step = solve_semidefinite(product(free.T, free), missing, noise, np.ones(len(nu)))[0]
        change = product(V, step)
        moves = np.flatnonzero(abs(change) > (0 if exact else TIE * abs(change).max()))
        change = change[moves]
        ends = np.sort([_times(low[moves], change), _times(high[moves], change)], axis=0)
        level = missing @ step + change @ u[moves]
        length = crossing(z[moves] * change, change * change, ends[0], ends[1], level)
        if length == math.inf:  # rounding has put the level just past the last corner
            length = (np.where(change > 0, high[moves], low[moves]) - z[moves]) @ change / (change @ change)
        if not 0 < length < math.inf:
            break
        nu = nu + step * (_shortened(length, z[moves], change, low[moves], high[moves]) if exact else length)
    return known, nu


def _times(bound: Array, factor: Array) -> Array:
    return np.where(factor > 0, bound, -bound) * np.where(abs(bound) == math.inf, 1, abs(factor))


def _shortened(length: Number, z: Array, change: Array, low: Array, high: Array) -> Number:
    """A step that is nearly as long and has fewer digits, if it leaves the same entries at their bounds."""
    scale = Fraction(2) ** (
        _STEP_BITS - (ratio := Fraction(length)).numerator.bit_length() + ratio.denominator.bit_length()
    )
    short = math.floor(length * scale) / scale
    sides = [(z + t * change < high) * 1 + (z + t * change <= low) for t in (short, length)]
    return short if (sides[0] == sides[1]).all() else length


def hull_holds_origin(points: Array) -> bool:
    """Whether some convex combination of these columns of fractions is zero."""
    ones = np.ones(points.shape[1], int)  # the weights add up to a last unknown, which is fixed at 1
    system = fractions(np.vstack([np.c_[points, np.zeros(len(points), int)], np.r_[ones, -1]]))
    return meets_null_space(system, fractions(np.r_[0 * ones, 1]), fractions(np.r_[ones, 1]))


def meets_null_space(A: Array, low: Array, high: Array) -> bool:
    """Whether Ax = 0 for some x in a bounded box. Floats decide to within rounding."""
    if ((low <= 0) & (high >= 0)).all() or not A.any():
        return True
    return _exactly(row_reduce(A)[0], low, high) if is_rational(A) else _in_floats(A, floats(low), floats(high))


def _exactly(A: Array, low: Array, high: Array) -> bool:
    """Phase one of the simplex method with bounds. Bland's rule keeps it from cycling."""
    height, width = A.shape
    start = A @ low
    tableau = A * np.where(start > 0, -1, 1)[:, None]
    # x starts at `low`, and one artificial variable for each equation holds what is missing.
    x, room = fractions(np.r_[0 * low, abs(start)]), np.r_[high - low, abs(start)]
    basis = np.arange(width, width + height)
    while x[width:].any():
        gain = tableau[basis >= width].sum(axis=0)
        improving = np.flatnonzero(np.where(gain > 0, x[:width] < room[:width], (gain < 0) & (x[:width] > 0)))
        if not improving.size:
            return False
        entering = improving[0]
        sign, column = 1 if gain[entering] > 0 else -1, tableau[:, entering].copy()
        stops: list[tuple[Number, int, int | None]] = [(room[entering], entering, None)]
        for row in np.flatnonzero(column).tolist():
            variable, fall = basis[row], sign * column[row]
            if fall > 0 or variable < width:
                stops.append(((x[variable] - (0 if fall > 0 else room[variable])) / fall, variable, row))
        length, _, leaving = min(stops, key=lambda stop: stop[:2])
        x[basis] -= length * sign * column
        x[entering] += length * sign
        if leaving is not None:
            pivot_row = tableau[leaving] / column[leaving]
            tableau = tableau - np.outer(column, pivot_row)
            tableau[leaving], basis[leaving] = pivot_row, entering
    return True


def _in_floats(A: Array, low: Array, high: Array) -> bool:
    from scipy.optimize import linprog

    # With x = low + width·u and each equation in units of what u can do to it, the solver's tolerance is harmless.
    width, noise = high - low, DEPENDENT * abs(A) @ np.maximum(abs(low), abs(high))
    scale = abs(A) @ width + noise
    A, noise, scale = A[scale > 0], noise[scale > 0], scale[scale > 0]
    rows, start, noise = A * width / scale[:, None], A @ low / scale, noise / scale
    found = linprog(np.zeros(len(low)), np.r_[rows, -rows], np.r_[noise - start, noise + start], bounds=(0, 1))
    return bool(found.status == 0)
