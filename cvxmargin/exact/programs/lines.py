"""The optimum of a parametric programme, as a straight line in t on each of a few intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from flint import fmpq

from ...base.arrays import from_fmpq
from ...base.numbers import Number, printable
from ...base.progress import progress
from .engine import why_no_optimum
from .pivots import Basis, follow, optimal_basis
from .qp import ParametricQP, Vector, as_rational
from .start import suggested_basis


@dataclass(frozen=True, eq=False)
class Line:
    """From `start` to `stop`, which may be infinite, (x, y) = `z` + t·`rate` is optimal."""

    start: Number
    stop: Number
    z: Vector
    rate: Vector


def lines(programme: ParametricQP, low: Number, high: Number, anchor: Fraction) -> list[Line]:
    """Consecutive lines from `low` to `high`, as far around `anchor` as there is an optimum."""
    start, hopeful = suggested_basis(programme.at(as_rational(anchor)))
    if (not hopeful and why_no_optimum(programme.at(as_rational(anchor)))) or (found := optimal_basis(start)) is None:
        return []
    sides: list[list[Line]] = [[], []]
    with progress("path") as report:
        for side, way, end in ((sides[0], -1, low), (sides[1], 1, high)):
            for line in onwards(programme, found[0], anchor, end, way):
                side.append(line)
                report(f"{len(sides[0]) + len(sides[1]):,} pieces")
    return sides[0][::-1] + sides[1] or [Line(anchor, anchor, found[1], [fmpq(0)] * len(found[1]))]


def onwards(programme: ParametricQP, basis: Basis, t: Fraction, end: Number, way: int = 1) -> Iterator[Line]:
    """The lines from t, where `basis` is optimal, towards `end`. `way` is 1 upwards and −1 downwards."""
    if t == end:
        return
    c, slope = programme.base.q + programme.base.b, [way * rate for rate in programme.q_rate + programme.b_rate]
    for segment in follow(basis, c, slope, as_rational(way * t)):
        reach: Number = min(math.inf if segment.stop is None else from_fmpq(segment.stop), way * end)
        near, far = printable(way * from_fmpq(segment.start)), printable(way * reach)
        rate = [way * rate for rate in segment.basis.z(segment.rates)]
        yield Line(min(near, far), max(near, far), segment.basis.z(segment.values), rate)
        if reach == way * end:
            return


def between(low: Number, high: Number) -> Fraction:
    """A number with few digits strictly between two others, which may be infinite."""
    if low == -math.inf:
        return Fraction(0 if high == math.inf else math.floor(high) - 1)
    if high == math.inf:
        return Fraction(math.floor(low) + 1)
    denominator = 2 ** (int(4 / (high - low)).bit_length())
    return Fraction(int((low + high) / 2 * denominator), denominator)
