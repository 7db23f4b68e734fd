"""Exact arithmetic for a cvxpy model: its floats as rationals, and polynomials in its unknowns."""

from collections.abc import Iterable
from decimal import Decimal
from typing import TypeAlias

import numpy as np
from flint import fmpq

from ..base.arrays import Array

Monomial: TypeAlias = tuple[int, ...]  # the unknowns that are multiplied, in rising order; () is the number 1
PARAMETER = -1  # the parameter of a path, taken as one more unknown

_ROUNDED_DIGITS = 15  # nobody types this many digits, so such a float came from arithmetic such as 1/3
_SIMPLE = 10_000  # a random float is the nearest to a ratio of such numbers less than once in a billion


def read_floats(values: Array) -> tuple[Array, dict[float, fmpq]]:
    """Each finite float as its shortest decimal, or as a simple ratio if it is one rounded. Also gives those ratios."""
    result, nonzero = np.full(values.shape, fmpq(0)), values != 0
    distinct, places = np.unique(values[nonzero], return_inverse=True)
    read, ratios = np.empty(len(distinct), object), {}
    for i, (value, p, q) in enumerate(zip(distinct.tolist(), *_simple_ratios(abs(distinct)), strict=True)):
        decimal = Decimal(repr(value))
        read[i] = fmpq(*decimal.as_integer_ratio())
        if q and len(decimal.as_tuple().digits) >= _ROUNDED_DIGITS:
            read[i] = ratios[value] = fmpq(p if value > 0 else -p, q)
    result[nonzero] = read[places]
    return result, ratios


def _simple_ratios(values: Array) -> tuple[list[int], list[int]]:
    """The small p and q whose ratio rounds to each value, or zeros. Such a ratio ends the continued fraction."""
    found, rest = np.zeros((2, len(values))), values
    earlier, latest = np.eye(2)[::-1, :, None]
    with np.errstate(all="ignore"):
        while (latest <= _SIMPLE).all(axis=0).any():
            earlier, latest = latest, np.floor(rest) * latest + earlier
            hit = (latest <= _SIMPLE).all(axis=0) & (latest[0] / latest[1] == values)
            found[:, hit], rest = latest[:, hit], 1 / (rest - np.floor(rest))
    p, q = found.astype(int).tolist()
    return p, q


class Polynomial:
    """A sum of monomials with rational coefficients. It mixes with plain rationals in numpy's object arrays."""

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, fmpq]) -> None:
        self.terms = terms

    def __add__(self, other: "Entry") -> "Entry":
        return combination([(1, self), (1, other)])

    def __sub__(self, other: "Entry") -> "Entry":
        return combination([(1, self), (-1, other)])

    def __rsub__(self, other: "Entry") -> "Entry":
        return combination([(-1, self), (1, other)])

    def __mul__(self, other: "Entry") -> "Entry":
        return combination([(other, self)])

    def __neg__(self) -> "Entry":
        return self * -1

    __radd__, __rmul__ = __add__, __mul__


Entry: TypeAlias = Polynomial | fmpq  # one entry of an expression


def terms(entry: Entry) -> dict[Monomial, fmpq]:
    return entry.terms if isinstance(entry, Polynomial) else {(): fmpq(entry)} if entry else {}


def combination(products: Iterable[tuple[Entry, Entry]]) -> Entry:
    """The sum of the products of these pairs. It is a plain rational if no unknown is left in it."""
    total: dict[Monomial, fmpq] = {}
    for left, right in products:
        if not isinstance(right, Polynomial):
            left, right = right, left
        for factor, weight in left.terms.items() if isinstance(left, Polynomial) else [((), left)]:
            for monomial, value in terms(right).items():
                key = tuple(sorted(factor + monomial)) if factor else monomial
                total[key] = total[key] + weight * value if key in total else weight * value
    total = {monomial: value for monomial, value in total.items() if value}
    return Polynomial(total) if any(total) else total.get((), fmpq(0))
