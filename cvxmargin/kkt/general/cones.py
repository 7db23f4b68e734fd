"""How far points lie outside a cone, in units of what each entry is allowed.

Every function takes the points and an array of allowances of the same shape. It returns one ratio for each
cone, which is at most 1 when moving the entries by their allowances brings the point inside.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import clarabel
import numpy as np
from scipy.special import xlogy

Excess: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

_EXPONENTS = (-60.0, 200.0)  # a ratio is sought between these powers of two
_BISECTIONS = 20  # which finds it to four digits


@dataclass(frozen=True)
class Cone:
    """A cone and its dual. One cone takes up the last `axes` axes of an array."""

    primal: Excess
    dual: Excess | None
    axes: int
    dual_text: str = ""
    for_clarabel: Callable[[np.ndarray], list[Any]] = lambda places: []

    def turned(self) -> "Cone | None":
        """The dual cone, or None if that is the whole space."""
        return replace(self, primal=self.dual, dual=self.primal) if self.dual else None


def _second_order(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    outside = np.linalg.norm(points[..., 1:], axis=-1) - points[..., 0]
    return outside / (allowed[..., 0] + np.linalg.norm(allowed[..., 1:], axis=-1))


def _semidefinite(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    root = np.sqrt(np.diagonal(allowed, axis1=-2, axis2=-1))
    scaled = (points + points.mT) / 2 / root[..., None] / root[..., None, :]
    finite = np.isfinite(scaled).all(axis=(-2, -1))
    return np.where(finite, -np.linalg.eigvalsh(np.nan_to_num(scaled, posinf=0, neginf=0))[..., 0], np.nan)


def _symmetric_semidefinite(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    return np.maximum(_semidefinite(points, allowed), (abs(points - points.mT) / allowed).max(axis=(-2, -1)))


def _triangle(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Semidefinite matrices as Clarabel keeps them: a triangle, with √2 times each entry off the diagonal."""
    size = _side(points)
    row, column = np.tril_indices(size)
    matrices, limits = np.zeros((2, len(points), size, size))
    matrices[:, row, column] = points * np.where(row == column, 1, np.sqrt(2))  # and the symmetric part is taken
    limits[:, row, column] = allowed
    return _semidefinite(matrices, limits)


def _side(triangles: np.ndarray) -> int:
    return int(np.sqrt(2 * triangles.shape[1]))


def _steps_to_enter(inside: Callable[[np.ndarray], np.ndarray], points: np.ndarray, step: np.ndarray) -> np.ndarray:
    low, high = (np.full(points.shape[:-1], exponent) for exponent in _EXPONENTS)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        entered = inside(points + 2 ** middle[..., None] * step)
        low, high = np.where(entered, low, middle), np.where(entered, middle, high)
    return np.where(inside(points), 0, 2**high)


def _rotated(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    def inside(moved: np.ndarray) -> np.ndarray:
        t, u, *x = moved.T
        return (t >= 0) & (u >= 0) & (2 * t * u >= np.square(x).sum(axis=0))

    return _steps_to_enter(inside, points, np.where(np.arange(points.shape[1]) < 2, allowed, 0))


def _exponential(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    def inside(moved: np.ndarray) -> np.ndarray:
        x, y, z = moved.T
        return (y >= 0) & (z >= 0) & (x <= xlogy(y, z) - xlogy(y, y))

    x, y, z = allowed.T
    # A step that is itself in the cone never leads out of it again.
    return _steps_to_enter(inside, points, np.column_stack([-x, np.minimum(y, z), z]))


def _dual_exponential(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    return _exponential(points[:, [1, 0, 2]] * [-1, -1, np.e], allowed[:, [1, 0, 2]])


def _power(alpha: np.ndarray, divisor: np.ndarray | float, points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    def inside(moved: np.ndarray) -> np.ndarray:
        bases = moved[:, :-1] / divisor
        return (bases >= 0).all(axis=1) & (np.prod(abs(bases) ** alpha, axis=1) >= abs(moved[:, -1]))

    return _steps_to_enter(inside, points, np.column_stack([allowed[:, :-1], np.zeros(len(points))]))


def _nonnegative(points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    return -points / allowed


def power(alpha: np.ndarray) -> Cone:
    """Rows (x, z) with Π xᵢ^αᵢ ≥ |z|."""

    def kinds(_: np.ndarray) -> list[Any]:
        return [clarabel.PowerConeT(a[0]) if len(a) == 2 else clarabel.GenPowerConeT(list(a), 1) for a in alpha]

    return Cone(partial(_power, alpha, 1.0), partial(_power, alpha, alpha), 1, "λ in the dual power cone", kinds)


ZERO = Cone(lambda points, allowed: abs(points) / allowed, None, 0, "", lambda rows: [clarabel.ZeroConeT(len(rows))])
NONNEGATIVE = Cone(_nonnegative, _nonnegative, 0, "λ ≥ 0", lambda rows: [clarabel.NonnegativeConeT(len(rows))])
SECOND_ORDER = Cone(
    _second_order,
    _second_order,
    1,
    "λ in the second-order cone",
    lambda rows: [clarabel.SecondOrderConeT(len(row)) for row in rows],
)
ROTATED = Cone(_rotated, _rotated, 1, "λ in the rotated second-order cone")
SEMIDEFINITE = Cone(_semidefinite, _symmetric_semidefinite, 2, "λ ⪰ 0")
TRIANGLE = Cone(_triangle, _triangle, 1, "", lambda rows: [clarabel.PSDTriangleConeT(_side(rows)) for _ in rows])
EXPONENTIAL = Cone(
    _exponential,
    _dual_exponential,
    1,
    "λ in the dual exponential cone",
    lambda rows: [clarabel.ExponentialConeT() for _ in rows],
)
