"""Numbers as they were typed: each has a value, and a range of numbers that round to it."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from ...base.arrays import Array, fractions
from ...base.errors import InputError
from ...base.inputs import as_array, read_numbers
from ...models.svm import SVMProblem

_LONG_WHOLE = 100  # a whole number from here up has three digits, and may be rounded; 1 is not meant as 0.6
_COMPUTED = Fraction(1, 10**12)  # nobody types a float that is this precise
_NEAR_UNITS = 10  # a near miss is off in its last digit alone: by at most this many half units,
_NEAR_SHARE = Fraction(1, 100)  # and by at most this share of itself


@dataclass(frozen=True, eq=False)
class Typed:
    """A vector of fractions, each standing for any number within its `radius`."""

    entries: Array
    value: Array
    radius: Array
    is_float: Array  # a float may have been computed, and is allowed the error of that

    def __mul__(self, factor: Any) -> "Typed":
        return replace(self, value=self.value * factor, radius=self.radius * abs(factor))

    def __sub__(self, shift: int) -> "Typed":
        return replace(self, value=self.value - shift)

    @property
    def is_computed(self) -> bool:
        return bool((self.is_float & (self.radius > 0) & (self.radius < _COMPUTED * abs(self.value))).any())

    def literally(self) -> "Typed":
        return replace(self, radius=0 * self.radius)

    def loosely(self) -> "Typed":
        wider = np.minimum(_NEAR_UNITS * self.radius, _NEAR_SHARE * abs(self.value))
        return replace(self, radius=np.maximum(self.radius, wider))


Answer: TypeAlias = dict[str, Typed]  # some of "w", "b" and "lam"


def read_answer(problem: SVMProblem, **given: Any) -> Answer:
    parts = {name: _entries(problem, name, value) for name, value in given.items() if value is not None}
    if not parts:
        raise InputError("there is no answer to grade; give w, b or lam, or more than one of them")
    # Trailing zeros are often dropped, so a whole number is taken to have the most decimals in the answer.
    units = (_last_place(entry) for entries in parts.values() for entry in entries)
    finest = min((unit for unit in units if unit and unit < 1), default=Fraction(0))
    return {name: _typed(entries, finest) for name, entries in parts.items()}


def _typed(entries: Array, finest: Fraction) -> Typed:
    values = fractions(entries)
    units = [
        (1 if abs(value) >= _LONG_WHOLE else finest) if (unit := _last_place(entry)) is None else unit
        for entry, value in zip(entries, values, strict=True)
    ]
    is_float = np.array([isinstance(entry, float | np.floating) for entry in entries])
    # A single's shortest decimal may end in a digit that is finer than the single itself.
    spacings = [float(np.spacing(abs(entry))) if isinstance(entry, np.float32 | np.float16) else 0 for entry in entries]
    return Typed(entries, values, np.maximum(fractions(units) / 2, fractions(spacings)), is_float)


def _entries(problem: SVMProblem, name: str, value: Any) -> Array:
    m, d = problem.X.shape
    if name == "w" and problem.kernel is not None:
        raise InputError("with a kernel, w lies in feature space and cannot be given; give lam and b")
    array = as_array(value, name)
    size, remedy = {
        "w": (d, "give one entry for each feature, and any bias that was folded into w as b"),
        "b": (1, "give one number"),
        "lam": (m, "give one entry for each sample, in order, with 0 for those that are no support vectors"),
    }[name]
    if array.size != size or array.squeeze().ndim > 1:
        raise InputError(f"{name} has shape {array.shape} but this problem needs ({size},); {remedy}")
    read_numbers(value, name)  # refuses what is no finite number, and says where
    # A list keeps the kind of each entry, and an array of singles its short decimals.
    entries = array if hasattr(value, "dtype") else np.array(value, dtype=object)
    if any(isinstance(entry, bool | np.bool_) for entry in entries.flat):
        raise InputError(f"{name} holds True or False; give numbers")
    return np.array(list(entries.flat), dtype=object)


def _last_place(entry: Any) -> Fraction | None:
    """The unit of the last printed digit. It is 0 for a fraction, and None for a whole number, which does not say."""
    if isinstance(entry, int) or (isinstance(entry, float | np.floating) and entry.is_integer()):
        return None
    if isinstance(entry, Fraction) or "/" in (text := str(entry).replace("−", "-")):
        return Fraction(0)
    exponent = int(Decimal(text).as_tuple().exponent)
    return Fraction(10) ** exponent if exponent < 0 or "." in text else None
