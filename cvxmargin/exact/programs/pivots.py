"""Exact pivots on the KKT conditions of a convex programme.

With z = (x, y) the conditions read w = Mz + c, where w = (Px + Aᵀy + q, b − Ax). An inequality's pair is *signed*: it
needs zᵢ ≥ 0, wᵢ ≥ 0 and zᵢwᵢ = 0. The others need wᵢ = 0. A *basis* is a set of pairs with wᵢ = 0 whose equations
fix their zᵢ, while the other zᵢ are 0. A redundant equality or a direction without curvature just stays out of it.

`follow` keeps a basis optimal while c moves along a line. That gives a path. It also solves one programme: any basis
is optimal for some other c, and the line leads from there to the true one.
"""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq

from ...base.progress import progress
from .elimination import Factors
from .qp import ONE, ZERO, RationalQP, Row, Vector, negated, times, transpose


class Conditions:
    """The M and c of a programme, and which pairs are signed."""

    def __init__(self, qp: RationalQP) -> None:
        n = len(qp.q)
        pushes = ({n + i: entry for i, entry in column.items()} for column in transpose(qp.A, n))
        self.M = [row | push for row, push in zip(qp.P, pushes, strict=True)] + [negated(row) for row in qp.A]
        self.c = qp.q + qp.b
        self.signed = [False] * n + [not equal for equal in qp.equal]

    def block(self, pairs: Iterable[int]) -> dict[int, Row]:
        """The square part of M that these pairs pick out."""
        pairs = set(pairs)
        return {i: {j: entry for j, entry in self.M[i].items() if j in pairs} for i in sorted(pairs)}


@dataclass(frozen=True, eq=False)
class Basis:
    """The pairs whose zᵢ is solved for. The *value* of a pair is its zᵢ if it is a member, and its wᵢ if not."""

    conditions: Conditions
    members: frozenset[int]

    @cached_property
    def _factors(self) -> Factors:
        return Factors(self.conditions.block(self.members))

    @cached_property
    def own_values(self) -> Vector:
        return self.values(self.conditions.c)

    @property
    def unmet(self) -> list[fmpq]:
        """The values that keep this basis from being optimal."""
        return [value for i, value in enumerate(self.own_values) if self.is_unmet(i, value)]

    def values(self, c: Vector) -> Vector:
        solved = self._factors.solve({i: -c[i] for i in self.members if c[i]})
        values = [solved.get(i, ZERO) for i in range(len(c))]
        outside = [i for i in range(len(c)) if i not in self.members]
        for i, value in zip(outside, times((self.conditions.M[i] for i in outside), values), strict=True):
            values[i] = value + c[i]
        return values

    def z(self, values: Vector) -> Vector:
        return [value if i in self.members else ZERO for i, value in enumerate(values)]

    def is_unmet(self, i: int, value: fmpq) -> bool:
        return value < 0 if self.conditions.signed[i] else bool(value) and i not in self.members

    def driven(self, i: int) -> Vector:
        """How the values change as the other half of pair i rises from zero."""
        if i in self.members:
            return self.values([-ONE if j == i else ZERO for j in range(len(self.conditions.M))])
        return self.values([row.get(i, ZERO) for row in self.conditions.M])


@dataclass(frozen=True, eq=False)
class Segment:
    """From `start` to `stop` (None for no end) the basis is optimal, and its values are `values` + t·`rates`."""

    start: fmpq
    stop: fmpq | None
    basis: Basis
    values: Vector
    rates: Vector


def follow(basis: Basis, c: Vector, slope: Vector, t: fmpq) -> Iterator[Segment]:
    """Optimal bases for c + t·slope as t grows, from one that is optimal at `t`. Ends where there is no optimum.

    It cannot cycle. A pivot at a fixed t either lowers slope·z, or leaves z alone. Pivots of the second kind take the
    least index, which is the criss-cross rule and is finite because M is positive semidefinite.
    """
    signed, pivots = basis.conditions.signed, 0
    with progress("exact pivots") as report:
        while True:
            values, rates = basis.values(c), basis.values(slope)
            deadlines = {i: -values[i] / rate for i, rate in enumerate(rates) if basis.is_unmet(i, rate)}
            stop = min(deadlines.values(), default=None)
            if stop != t:
                yield Segment(t, stop, basis, values, rates)
            if stop is None:
                return
            t, first = stop, min(i for i, deadline in deadlines.items() if deadline == stop)
            change, swapped = basis.driven(first), {first}
            if not change[first]:  # no curvature: move, as the simplex method does, until another pair blocks the way
                way = 1 if rates[first] < 0 else -1
                room = [
                    (abs((values[i] + t * rates[i]) / step), signed[i], i)
                    for i, step in enumerate(change)
                    if basis.is_unmet(i, way * step)
                ]
                if not room:
                    return
                swapped.add(min(room)[2])
            basis, pivots = Basis(basis.conditions, basis.members ^ swapped), pivots + 1
            report(f"{pivots:,} so far")


def optimal_basis(basis: Basis) -> tuple[Basis, Vector] | None:
    """Pivot from any basis to an optimal one, and give it with its z. None if the programme has no optimum."""
    conditions, values = basis.conditions, basis.own_values
    if not (unmet := basis.unmet):
        return basis, basis.z(values)
    # At t = −1 these rates make the basis optimal. Uneven ones seldom tie, and a power of two keeps them short.
    worst, uneven = max(map(abs, unmet)), random.Random(0)
    unit = fmpq(2) ** (worst.p.bit_length() - worst.q.bit_length() - 15)
    rates = [ZERO] * len(values)
    for i, value in enumerate(values):
        if conditions.signed[i] and value <= 0:
            rates[i] = -unit * uneven.randrange(2**16, 2**17)
        elif basis.is_unmet(i, value):
            rates[i] = value
    pushed = times(conditions.M, basis.z(rates))
    slope = [(ZERO if i in basis.members else rate) - pushed[i] for i, rate in enumerate(rates)]
    for segment in follow(basis, conditions.c, slope, -ONE):
        if segment.stop is None or segment.stop >= 0:
            return segment.basis, segment.basis.z(segment.values)
    return None
