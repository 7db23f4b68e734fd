"""Telling rows of data from headers, titles and notes."""

import re
from collections import Counter
from itertools import pairwise
from statistics import multimode

from ..base.errors import InputError
from ..base.numbers import quoted
from .cells import is_missing, is_number, is_text, plain
from .delimited import Row

_MANY_ROWS = 20  # among these a class with one sample is a surprise
LABEL_NAMES = frozenset({"label", "labels", "class", "target", "category", "species", "type", "标签", "类别"})


def extent(cells: list[str]) -> int:
    """The length of a row without the empty cells at its end."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell), 0)


def filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


class Shape:
    """What the rows of data look like, judged from the first rows that hold a number."""

    def __init__(self, sample: list[Row]) -> None:
        self.data = [row.cells for row in sample if not row.comment and any(map(is_number, row.cells))]
        if not self.data:
            raise InputError("no row holds a number in a cell of its own; give numeric features, and check --delimiter")
        self.width = max(multimode(map(extent, self.data)))
        self.length = max(multimode(map(len, self.data)))
        self.columns = [[cells[j] for cells in self.data if j < len(cells)] for j in range(self.width)]
        counts = [(sum(map(is_number, column)), sum(map(is_text, column))) for column in self.columns]
        self.numeric = [j for j, (numbers, texts) in enumerate(counts) if numbers >= max(texts, 1)]
        self.words = {j: set(self.columns[j]) for j, (numbers, texts) in enumerate(counts) if texts > numbers}

    def is_sound(self, row: Row) -> bool:
        """Whether a row is data beyond doubt."""
        complete = not row.comment and len(row.cells) >= self.width
        return complete and all(is_number(row.cells[j]) for j in self.numeric)

    def is_prose(self, row: Row) -> bool:
        """Whether a row holds no number, and is not a sample whose numbers are missing or mistyped."""
        cells = row.cells
        if any(map(is_number, cells)) or _is_unsplit(row):
            return False
        if row.comment:
            return True
        if len(cells) < self.width:
            return any(map(is_text, cells)) and not any(cells[-1] in words for words in self.words.values())
        if any(is_text(cells[j]) and cells[j] in words for j, words in self.words.items()):
            return False
        return self.has_units(row) or (filled(cells) == 1 and is_text(max(cells)))

    def has_units(self, row: Row) -> bool:
        """Whether a row has text where data has a number."""
        return any(is_text(row.cells[j]) for j in self.numeric if j < len(row.cells))

    def is_caption(self, row: Row) -> bool:
        """Whether a row is a comment, or too short for data and led by text where data has a number."""
        first = next(j for j, cell in enumerate(row.cells) if cell)
        short = extent(row.cells) < self.width and not _is_unsplit(row)
        return row.comment or (short and first in self.numeric and is_text(row.cells[first]))

    def header(self, row: Row) -> list[str] | None:
        """The names that a row gives to the columns, if it has one for each."""
        cells, last = row.cells, extent(row.cells)
        if len(cells) >= self.width and last <= max(self.width, self.length):
            return cells if filled(cells) > 1 or last == self.width else None
        first = self.columns[0]  # R and pandas print row names with nothing above them
        counted = any(first == [str(start + n) for n in range(len(first))] for start in (0, 1))
        subset = len(first) >= _MANY_ROWS and all(map(str.isdecimal, first))  # a filter or a shuffle keeps the numbers
        named = (subset or 0 in self.words) and len(set(first)) == len(first)
        return ["", *cells] if len(cells) == self.width - 1 > 1 and (counted or named) else None

    def doubt(self, cells: list[str]) -> str | None:
        """Why a first row that holds numbers may be a header all the same."""
        if len(self.data) < 2 or len(cells) < self.width:
            return None
        for j in self.numeric:
            if is_text(cells[j]):
                return f"column {j + 1} holds {quoted(cells[j])} above numbers"
        if cells == [str(j) for j in range(self.width)] and self.width > 2:
            return "it counts 0, 1, 2, … as pandas names columns"
        steps = {right - left for left, right in pairwise(v for v in map(_value, cells) if isinstance(v, float))}
        regular = len(steps) == 1 and 0 not in steps  # such as years or wavelengths
        for j in [*self.words, self.width - 1]:
            below = Counter(map(_value, self.columns[j][1:]))
            if is_missing(cells[j]) or _value(cells[j]) in below:
                continue
            many = len(self.data) >= _MANY_ROWS and 4 * len(below) <= len(self.data)
            repeated = many or (len(below) > 1 and min(below.values()) > 1)
            odd = (many or regular) if j in self.words else (regular and self.width > 2)
            if cells[j].lower() in LABEL_NAMES or (repeated and odd):
                return f"its {quoted(cells[j])} occurs nowhere else in column {j + 1}"
        return None


def _is_unsplit(row: Row) -> bool:
    """Whether a row is mostly numbers, typed with another delimiter than the rest."""
    parts = re.split(r"[\s,;|，]+", " ".join(row.cells).strip())
    return not row.comment and 2 * sum(map(is_number, parts)) > len(parts)


def _value(cell: str) -> float | str:
    text = plain(cell, ".") or plain(cell, ",")
    return cell.casefold() if text is None or "/" in text else float(text)
