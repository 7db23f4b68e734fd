"""Sums with rational coefficients, written as a textbook would: 3/2 − 4C + C²/2."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

from ...base.arrays import Array
from ...base.display import Block, Displayed, Formula
from ...base.numbers import Number, show

NUMBER = Formula("", "")  # the symbol of a constant term
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SHOWN_ENTRIES = 12
_SHOWN_PIECES = 10


class Pieces(Displayed, tuple):
    """A tuple of a path's pieces, which prints them one below the other."""

    def display(self) -> Iterator[Block]:
        for piece in self[:_SHOWN_PIECES]:
            yield from piece.display()
        if len(self) > _SHOWN_PIECES:
            yield f"… and {len(self) - _SHOWN_PIECES:,} more. Print any one by its position."


def symbol(name: str) -> Formula:
    return Formula(name, rf"\mathit{{{''.join(c for c in name if c.isascii() and (c.isalnum() or c in '[],'))}}}")


def linear_sum(terms: Iterable[tuple[Fraction, Formula]]) -> Formula:
    """Coefficients times symbols. A fraction that is too long to read is shown as ≈ and its decimal value."""
    text = latex = ""
    for coefficient, symbol in terms:
        if coefficient:
            size, sign = _term(abs(coefficient), symbol), "−" if coefficient < 0 else "+"
            text += f" {sign} {size.text}" if text else sign.strip("+") + size.text
            latex += f" {sign.replace('−', '-')} {size.latex}" if latex else "-" * (coefficient < 0) + size.latex
    return Formula(text or "0", latex or "0")


def polynomial(coefficients: Iterable[Fraction], symbol: Formula) -> Formula:
    """A polynomial in one symbol, from its constant term up."""
    return linear_sum((coefficient, power(symbol, k)) for k, coefficient in enumerate(coefficients))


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


def power(symbol: Formula, k: int) -> Formula:
    if k < 2:
        return symbol if k else NUMBER
    return Formula(symbol.text + str(k).translate(_SUPERSCRIPTS), f"{{{symbol.latex}}}^{{{k}}}")


def _term(size: Fraction, symbol: Formula) -> Formula:
    if (shown := show(size)).startswith("≈"):
        digits, _, exponent = shown[1:].partition("e")
        scale = rf"\cdot 10^{{{int(exponent)}}}" if exponent else ""
        return Formula(
            f"({shown}){symbol.text}" if symbol.text else shown, rf"({{\approx}}{digits}{scale}){symbol.latex}"
        )
    p, q = size.numerator, size.denominator
    top = "" if p == 1 and symbol.text else str(p)
    gap = "·" * bool(top and len(symbol.text) > 1 and symbol.text[:2].isascii() and symbol.text[:2].isalpha())
    latex = rf"\frac{{{p}}}{{{q}}}" if q > 1 else top
    return Formula(f"{top}{gap}{symbol.text}" + f"/{q}" * (q > 1), f"{latex} {symbol.latex}".strip())
