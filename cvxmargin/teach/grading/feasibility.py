"""Whether Ax = 0 has a solution with low ≤ x ≤ high."""

import numpy as np

from ...base.arrays import Array, fractions, is_rational
from ...base.inputs import floats
from ...base.linalg import row_reduce
from ...base.tolerances import DEPENDENT


def meets_null_space(A: Array, low: Array, high: Array) -> bool:
    """Decided exactly for a rational A, and to within rounding for floats."""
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
        stops: list[Array] = [(room[entering], entering, None)]
        for row in np.flatnonzero(column):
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
