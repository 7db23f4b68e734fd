"""The values of b, ρ or ε that go with a given w."""

import math
from dataclasses import dataclass

from ..base.arrays import Array
from ..base.numbers import Number
from ..models.margin import MarginProblem


@dataclass(frozen=True)
class Interval:
    """Every optimal value, and the one that a solution holds. Sums and halves act on all three."""

    low: Number
    chosen: Number
    high: Number

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.chosen + other.chosen, self.high + other.high)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.chosen, -self.low)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __truediv__(self, divisor: int) -> "Interval":
        return Interval(self.low / divisor, self.chosen / divisor, self.high / divisor)

    def at_least(self, floor: Number) -> "Interval":
        return Interval(max(self.low, floor), max(self.chosen, floor), max(self.high, floor))


def agreed(values: Array) -> Interval | None:
    """The value that all of these have. None if they differ, or if there are none."""
    return Interval(values[0], values[0], values[0]) if values.size and (values == values[0]).all() else None


def least_primal(problem: MarginProblem, scores: Array, equality: int = 0) -> Interval:
    """The values of one offset that make the primal least. The midpoint is chosen, or the end that is finite."""
    low, high = problem.qp.best_offsets(problem.qp.on_unknowns(scores), equality)
    return Interval(low, high if low == -math.inf else low if high == math.inf else (low + high) / 2, high)
