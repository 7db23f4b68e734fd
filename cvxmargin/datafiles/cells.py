"""What one cell means: a number, a missing value or text."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..base.errors import InputError
from ..base.numbers import Number, quoted, to_float, to_fraction

_MISSING = frozenset(
    {"", "?", "na", "n/a", "<na>", "nan", "null"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # a spreadsheet's errors
)
_TO_ASCII = str.maketrans("０１２３４５６７８９．＋－／−–\u00a0\u202f\u2009’", "0123456789.+-/--''''")
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}


def _grammar(mark: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}']\d{{3}})+|\d+)"
    part = r"\.\d*" if mark == "." else r",\d+"  # numpy prints "2.", but "2," is the start of a list
    number = rf"[+-]?(?:{whole}(?:{part})?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"{number}|[+-]?(?:0|[1-9]\d*)/[1-9]\d*", re.ASCII)  # 01/02 is a date, not a fraction


_GRAMMARS = {mark: _grammar(mark) for mark in _OTHER_MARK}


class UnusableCell(InputError):
    """A cell that holds no number, so that ``--drop-missing`` may skip its row."""


def plain(cell: str, mark: str) -> str | None:
    """The number in a cell as Python writes it, or None if there is none with this decimal mark."""
    text = cell if cell.isascii() else cell.translate(_TO_ASCII)
    if not _GRAMMARS[mark].fullmatch(text):
        return None
    return text.replace("'", "").replace(_OTHER_MARK[mark], "").replace(mark, ".")


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return plain(cell, ".") is not None or plain(cell, ",") is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def tidy(text: str) -> str:
    """One spelling for texts that look the same on the screen."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\u200b", "").split()))


def listed(names: Sequence[object], most: int = 12) -> str:
    return ", ".join(map(quoted, names[:most])) + (f" and {len(names) - most:,} more" if names[most:] else "")


def split_list(text: str, option: str) -> list[str]:
    """The items of an option such as ``a,b``. An item that holds a comma is written in double quotes."""
    items = [item for item in next(csv.reader([tidy(text).replace("，", ",")], skipinitialspace=True), []) if item]
    if not items:
        raise InputError(f"{option} is empty; give a list such as {option} 1,2")
    return [item.strip() for item in items]


def decimal_mark(cells: Iterable[tuple[int, str]], plain_points: bool) -> str:
    """The decimal mark of the first (line, cell) that can be read in one way only.

    `plain_points` says that 1.234 needs no such evidence, since the file is not of a kind that has decimal commas.
    """
    doubtful = None
    for line, cell in cells:
        point, comma = plain(cell, "."), plain(cell, ",")
        if (point is None) != (comma is None):
            return "." if comma is None else ","
        if point != comma and doubtful is None and ("," in cell or not plain_points):
            doubtful = f"line {line}: {quoted(cell)} is {point} with --decimal point and {comma} with --decimal comma"
    if doubtful:
        raise InputError(f"{doubtful}, and no other number shows which is meant; give one of these options")
    return "."


@dataclass
class NumberReader:
    """Reads the numbers of one file, which all have the same decimal mark."""

    mark: str
    exact: bool
    remark: str | None = None  # on the first cell, such as 1,234, whose only mark was taken to separate thousands

    def number(self, cell: str) -> Number:
        text, rival = plain(cell, self.mark), plain(cell, _OTHER_MARK[self.mark])
        if text is None and rival is not None:
            raise InputError(
                f"{quoted(cell)} is not a number in a file with decimal {_MARK_NAMES[self.mark]}s; "
                f"retype it, or use --decimal {_MARK_NAMES[_OTHER_MARK[self.mark]]} if the file has those throughout"
            )
        if text is None:
            raise UnusableCell(_fault(cell))
        if rival is not None and _OTHER_MARK[self.mark] in cell and not self.remark:
            self.remark = f"{quoted(cell)} was read as {text}, with a thousands mark; --decimal confirms it"
        if self.exact:
            return to_fraction(text)
        value = to_float(to_fraction(text) if "/" in text else text)
        if not math.isfinite(value):
            raise InputError(f"{quoted(cell)} is too large for floating point; rescale it, or use --exact")
        return value

    def plain_floats(self, cells: list[str]) -> Sequence[Number] | None:
        """A whole row at the speed of `float`, or None if a cell needs the care of `number`."""
        joined = "".join(cells)
        if self.exact or "_" in joined or _OTHER_MARK[self.mark] in joined or not joined.isascii():
            return None
        if self.mark == "," and any(cell.endswith(",") for cell in cells):
            return None
        try:
            values = list(map(float, cells if self.mark == "." else [cell.replace(",", ".") for cell in cells]))
        except ValueError:
            return None
        return values if math.isfinite(sum(values)) else None


def label_of(cell: str, mark: str = ".") -> Fraction | str:
    """A label's value, which is the same for 1, +1 and 1.0."""
    if text := plain(cell, mark) or plain(cell, _OTHER_MARK[mark]):
        return to_fraction(text)
    if is_missing(tidy(cell)) or _is_formula(cell):
        raise UnusableCell(_fault(cell) if _is_formula(cell) else f"the label is missing ({quoted(cell)})")
    return tidy(cell)


def folded(label: object) -> object:
    """What is left of a label without the differences that are more likely slips than classes."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".") if isinstance(label, str) else label


def _is_formula(cell: str) -> bool:
    return cell.startswith("=") and len(cell) > 2


def _fault(cell: str) -> str:
    if _is_formula(cell):
        return f"the formula {quoted(cell)} has no saved value (a spreadsheet program stores one when it saves)"
    return f"{quoted(cell)} is not a number" if cell else "the cell is empty"
