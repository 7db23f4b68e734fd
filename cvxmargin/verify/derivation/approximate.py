"""Floats that carry a bound on their rounding error, so that each formula works out its own tolerance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base.arrays import EPSILON, Array, rounding


@dataclass(frozen=True, eq=False)
class Approximate:
    """`value` ± `error`, entry by entry. A plain number or array counts as exact."""

    value: Any  # a float or an array of them
    error: Any = 0.0

    __array_ufunc__ = None  # makes numpy hand `array * self` over to this class

    def __add__(self, other: Any) -> "Approximate":
        other = approximate(other)
        return _rounded(self.value + other.value, self.error + other.error)

    def __mul__(self, other: Any) -> "Approximate":
        other = approximate(other)
        error = self.error * (abs(other.value) + other.error) + abs(self.value) * other.error
        return _rounded(self.value * other.value, error)

    def __truediv__(self, other: Any) -> "Approximate":
        other = approximate(other)
        quotient = self.value / other.value
        return _rounded(quotient, (self.error + abs(quotient) * other.error) / abs(other.value))

    def __neg__(self) -> "Approximate":
        return Approximate(-self.value, self.error)

    def __sub__(self, other: Any) -> "Approximate":
        return self + -other

    def __rsub__(self, other: Any) -> "Approximate":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def __getitem__(self, index: Any) -> "Approximate":
        return Approximate(self.value[index], self.errors[index])

    @property
    def errors(self) -> Array:
        """`error` in the shape of `value`."""
        return np.broadcast_to(self.error, np.shape(self.value))

    def sum(self, axis: int | None = None) -> "Approximate":
        terms = self.value.size if axis is None else self.value.shape[axis]
        return Approximate(self.value.sum(axis), self.errors.sum(axis) + rounding(terms) * abs(self.value).sum(axis))

    def exp(self) -> "Approximate":
        value = np.exp(self.value)
        return _rounded(value, value * np.expm1(self.error + EPSILON) + np.finfo(float).tiny)

    def log(self) -> "Approximate":
        return _rounded(np.log(self.value), self.error / self.value + EPSILON)


def approximate(value: Any) -> Approximate:
    return value if isinstance(value, Approximate) else Approximate(value)


def greatest(values: Approximate) -> Approximate:
    top = values.value.max()
    return Approximate(top, (values.value - top + values.error).max())


def least(values: Approximate) -> Approximate:
    return -greatest(-values)


def _rounded(value: Array, error: Array) -> Approximate:
    return Approximate(value, error + EPSILON * abs(value))
