"""Numbers as they were typed: each has a value, and a range of numbers that round to it."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from ...base.arrays import Array, fractions
from ...base.errors import InputError
from ...base.inputs import as_array, floats, read_numbers
from ...base.numbers import show
from ..tolerances import COMPUTED_DIGITS, NEAR_HALF_UNITS, NEAR_MISS, SOLVER_ERROR
from .text import split_entries

_LONG_WHOLE = 100  # a whole number from here up has three digits, and may be rounded; 1 is not meant as 0.6
_SHOWN_LENGTH = 12
SHOWN_ENTRIES = 16


@dataclass(frozen=True, eq=False)
class Typed:
    """A vector of fractions, each standing for any number within its `radius`."""

    entries: Array
    value: Array
    radius: Array
    is_float: Array  # a float may have been computed, and is allowed the error of that
    solver_error: float  # for a solver's output, the share of its scale that each entry may be off by

    def __mul__(self, factor: Any) -> "Typed":
        return replace(self, value=self.value * factor, radius=self.radius * abs(factor))

    def __sub__(self, shift: int) -> "Typed":
        return replace(self, value=self.value - shift)

    def literally(self) -> "Typed":
        return replace(self, radius=0 * self.radius, solver_error=0)

    def loosely(self) -> "Typed":
        """Wide enough for a wrong last digit, or for a solver that stopped early."""
        wider = abs(self.value) * fractions(NEAR_MISS)
        if self.solver_error:
            return replace(self, radius=np.maximum(self.radius, wider), solver_error=float(NEAR_MISS))
        return replace(self, radius=np.maximum(self.radius, np.minimum(NEAR_HALF_UNITS * self.radius, wider)))

    def echo(self) -> list[str]:
        """The first entries, as they were typed unless that is long."""
        return [
            text
            if not isinstance(entry, Fraction) and len(text := str(entry).strip()) <= _SHOWN_LENGTH
            else show(value)
            for entry, value in zip(self.entries[:SHOWN_ENTRIES], self._shown_values(), strict=False)
        ]

    def _shown_values(self) -> Array:
        return floats(self.value) if self.solver_error else self.value


Answer: TypeAlias = dict[str, Typed]  # by the name of each part that was given


def read_entries(name: str, value: Any, size: int | None, remedy: str) -> Array:
    """The entries of a vector or of its text, each of the kind that it was given as. A `size` of None allows any."""
    value = split_entries(value, name, size) if isinstance(value, str) else value
    array = as_array(value, name)
    if not array.size and size is None:
        return np.array([], dtype=object)
    if array.squeeze().ndim > 1:
        raise InputError(f"{name} has shape {array.shape} but must be a vector; {remedy}")
    read_numbers(value, name)  # refuses what is no finite number, and says where
    if size is not None and array.size != size:
        raise InputError(f"{name} has shape {array.shape} but this problem needs ({size},); {remedy}")
    # A list keeps the kind of each entry, and an array of singles its short decimals.
    entries = array if hasattr(value, "dtype") else np.array(value, dtype=object)
    if any(isinstance(entry, bool | np.bool_) for entry in entries.flat):
        raise InputError(f"{name} holds True or False; give numbers")
    return np.array(list(entries.flat), dtype=object)


def as_typed(parts: dict[str, Array], scaleless: set[str]) -> Answer:
    """Give each entry its radius. The `scaleless` parts may be of any size, so only their own digits show a scale."""
    finest = _finest(np.concatenate(list(parts.values())))
    return {name: _typed(entries, finest, name in scaleless) for name, entries in parts.items()}


def _finest(entries: Array) -> Fraction:
    return min((unit for unit in map(_last_place, entries) if unit and unit < 1), default=Fraction(0))


def _typed(entries: Array, finest: Fraction, scaleless: bool) -> Typed:
    values, places = fractions(entries), [_last_place(entry) for entry in entries]
    # Trailing zeros are often dropped, so a whole number is taken to have the most decimals in the answer.
    for_zero = _finest(entries) if scaleless else finest
    units = [
        place if place is not None else 1 if abs(value) >= _LONG_WHOLE else finest if value else for_zero
        for place, value in zip(places, values, strict=True)
    ]
    if scaleless and not values.any():  # without one significant digit, nothing was rounded
        units = [0] * len(units)
    is_float = np.array([isinstance(entry, float | np.floating) for entry in entries], dtype=bool)
    long = 10 ** (COMPUTED_DIGITS - 1)
    computed = any(place and abs(value) >= long * place for place, value in zip(places, values, strict=True))
    # A single's shortest decimal may end in a digit that is finer than the single itself.
    spacings = [float(np.spacing(abs(entry))) if isinstance(entry, np.float32 | np.float16) else 0 for entry in entries]
    radius = np.maximum(fractions(units) / 2, fractions(spacings))
    return Typed(entries, values, radius, is_float, SOLVER_ERROR * computed)


def _last_place(entry: Any) -> Fraction | None:
    """The unit of the last printed digit. It is 0 for a fraction, and None for a whole number, which does not say."""
    if isinstance(entry, int) or (isinstance(entry, float | np.floating) and entry.is_integer()):
        return None
    if isinstance(entry, Fraction) or "/" in (text := str(entry).replace("−", "-").strip()):
        return Fraction(0)
    exponent = int(Decimal(text).as_tuple().exponent)
    # numpy prints 1.0 as "1.", which says no more than "1".
    return Fraction(10) ** exponent if exponent < 0 or "." in text.rstrip(".") else None
