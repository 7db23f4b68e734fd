"""The three shapes that an optimality condition takes: an equation, an inequality, and a product that vanishes."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ..base.arrays import Array, is_rational
from ..base.notation import formula
from ..base.numbers import Number
from ..models.source import Source
from .report import Condition, measure

Values: TypeAlias = Array | Number
Tolerance: TypeAlias = Array | float


class Requirement(NamedTuple):
    """A formula, how far a claim is from meeting it, and how far it may be. In fractions, the tolerance is 0."""

    text: str
    violation: Array
    tolerance: Tolerance


def zero(text: str, value: Values, tolerance: Tolerance) -> Requirement:
    return Requirement(text, np.asarray(abs(value)), tolerance)


def nonnegative(text: str, value: Values, tolerance: Tolerance) -> Requirement:
    return Requirement(text, np.asarray(-value), tolerance)


def one_is_zero(text: str, first: tuple[Values, Tolerance], second: tuple[Values, Tolerance]) -> Requirement:
    """A product counts as zero when one of its factors does. Each factor comes with its tolerance."""
    a, b = np.asarray(first[0]), np.asarray(second[0])
    return zero(text, a * b, 0 if is_rational(a) else np.maximum(abs(a) * second[1], abs(b) * first[1]))


def measured(requirements: dict[str, Requirement], source: Source) -> Iterator[Condition]:
    """Each requirement at its worst place, which is a feature for w, and otherwise a sample if there are several."""
    for name, (text, violation, tolerance) in requirements.items():
        single = name == "stationarity_b" or not violation.ndim
        place = None if single else source.feature if name == "stationarity_w" else source.sample
        yield measure(name, formula(text), violation, tolerance, place)
