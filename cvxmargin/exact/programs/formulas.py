"""Sums with rational coefficients, written as a textbook would: 3/2 − 4C + C²/2."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from ...base.display import Formula
from ...base.numbers import show

NUMBER = Formula("", "")  # the symbol of a constant term
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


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


def polynomial(coefficients: Sequence[Fraction], symbol: Formula) -> Formula:
    """A polynomial in one symbol, from its constant term up."""
    return linear_sum((coefficient, power(symbol, k)) for k, coefficient in enumerate(coefficients))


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
