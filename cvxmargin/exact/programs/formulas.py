"""How the pieces of a path print."""

import math
from collections.abc import Iterator
from fractions import Fraction

from ...base.arrays import Array
from ...base.display import Block, Displayed, Formula
from ...base.numbers import Number
from ...program.rational_formulas import NUMBER, linear_sum, polynomial

_SHOWN_ENTRIES = 12
_SHOWN_PIECES = 10


class Pieces(Displayed, tuple):
    """A tuple of a path's pieces, which prints them one below the other."""

    def display(self) -> Iterator[Block]:
        for piece in self[:_SHOWN_PIECES]:
            yield from piece.display()
        if len(self) > _SHOWN_PIECES:
            yield f"… and {len(self) - _SHOWN_PIECES:,} more. Print any one by its position."


def vector(constant: Array, rate: Array, symbol: Formula) -> Formula:
    """The entries of constant + symbol·rate, row by row."""
    pairs = zip(constant.flat[:_SHOWN_ENTRIES], rate.flat[:_SHOWN_ENTRIES], strict=True)
    entries = [polynomial(pair, symbol) for pair in pairs]
    if not constant.ndim:
        return entries[0]
    if (hidden := constant.size - _SHOWN_ENTRIES) > 0:
        entries.append(Formula(f"… {hidden:,} more", rf"\dots\text{{ {hidden:,} more}}"))
    return Formula(f"({', '.join(e.text for e in entries)})", "(" + r",\ ".join(e.latex for e in entries) + ")")


def interval(low: Number, high: Number, symbol: Formula) -> Formula:
    parts = [symbol] if high == math.inf else [symbol, linear_sum([(Fraction(high), NUMBER)])]
    parts = parts if low == -math.inf else [linear_sum([(Fraction(low), NUMBER)]), *parts]
    if len(parts) == 1:
        return Formula(f"every {symbol.text}", rf"\text{{every }}{symbol.latex}")
    return Formula(" ≤ ".join(part.text for part in parts), r" \le ".join(part.latex for part in parts))
