"""Vectors and square roots as people type them, and as Python and this package print them."""

import math
import re
import unicodedata
from fractions import Fraction

from ...base.errors import InputError
from ...base.limits import require_at_most
from ...base.numbers import quoted, to_fraction
from ..limits import ANSWER_CHARACTERS
from ..tolerances import ROOT_DIGITS

# Each pattern is replaced in turn, which leaves only plain numbers, brackets and separators.
_SPELLINGS = {
    r"[−–—]": "-",
    r"⁄": "/",
    r"[$≈]|\\left|\\right": "",
    r"^[^=]{0,20}=|^'|^any in|, among others$|(\^T|(?<=[)\]])T|')$|(np\.)?(array|float64)": "",
    r",\s?dtype=\w+": "",
    r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}": r"\1/\2",
    r"Fraction\((-?\d+), (\d+)\)": r"\1/\2",
    r"\s?/\s?": "/",
    r"(^|[(\[{,;]) ?([-+]) ": r"\1\2",  # only at the start of an entry, since "1 - 2" is a sum
}
_BRACKETS = str.maketrans("()[]{}<>⟨⟩", " " * 10)
_MIXED_NUMBER = re.compile(r"\d[¼-¾⅐-⅞]|\d[²³¹⁰-⁹]")  # Unicode's plain form of 1½ is 11/2, and of 2² is 22
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?[-. ]+[A-Za-z]{3}\b|^[A-Za-z]{3}-\d\d")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_ROOT = re.compile(r"([\d./]+?)?([*/]?)(?:√|\\?sqrt)([\d.]+|[({][\d./]+[)}])(?:/([\d.]+))?")


def _plain(text: str, name: str) -> str:
    require_at_most(len(text), ANSWER_CHARACTERS, f"characters in {name}", "give a list of numbers in Python")
    if _MIXED_NUMBER.search(text):
        raise InputError(f"{name} is {quoted(text)}; write a mixed number or a power as one fraction, like 3/2")
    if _DATE.match(text):
        raise InputError(f"{name} is {quoted(text)}, a date; type a fraction in a spreadsheet in brackets, like [1/2]")
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    for pattern, replacement in _SPELLINGS.items():
        text = re.sub(pattern, replacement, text).strip()
    return text


def split_entries(text: str, name: str, size: int | None) -> list[str]:
    """The entries of a typed vector. Commas are decimal marks only if that gives the `size` that is needed."""
    plain = _plain(text, name)
    if re.search(r"[\d)] ?\(|\) ?[/*\d]", plain):
        raise InputError(f"{name} is {quoted(text)}; multiply any factor into the entries, like (2/5, 1/5)")
    bare = plain.translate(_BRACKETS).strip(" ,;")
    by_comma, by_space = (re.split(marks, bare) if bare else [] for marks in (r" *[,;] *| +", r" *; *|,? +"))
    if len(by_space) != size or any(map(_THOUSANDS.fullmatch, by_space)):
        return by_comma
    return [entry.replace(",", ".") for entry in by_space]


def interval_ends(text: str, name: str) -> list[str] | None:
    """The two ends of an interval such as [-1, 0], or None if this is not one."""
    plain = _plain(text, name)
    if not (plain.startswith("[") and plain.endswith("]")) or len(split_entries(text, name, None)) < 2:
        return None
    ends = split_entries(text, name, 2)
    return ends if len(ends) == 2 else None


def root_expression(text: str, name: str) -> Fraction | None:
    """The value of text such as 2/sqrt(5) or 2√5/5, or None if it is not of that form."""
    plain = _plain(text, name).replace(" ", "").strip("[]")
    if len(plain) > ROOT_DIGITS or not (found := _ROOT.fullmatch(plain)):
        return None
    factor, operation, inside, divisor = found.groups()
    radicand, below = to_fraction(inside.strip("(){}")), to_fraction(divisor or 1) ** 2
    above = to_fraction(factor or 1) ** 2
    above, below = (above, below * radicand) if operation == "/" else (above * radicand, below)
    return square_root(above / below) if below else None


def square_root(value: Fraction) -> Fraction:
    """Exact for a rational root. Any other is cut short after `ROOT_DIGITS` digits."""
    scale = 10**ROOT_DIGITS
    return Fraction(math.isqrt(value.numerator * value.denominator * scale**2), value.denominator * scale)
