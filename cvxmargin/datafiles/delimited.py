"""Splitting lines of text into cells."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import multimode
from typing import NamedTuple

from ..base.errors import InputError
from ..base.limits import require_at_most
from . import limits
from .cells import is_number, is_text

MARKS = "\t;；|,，"  # on a tie the earlier wins, since a comma may also be a decimal mark
_SAMPLE_CHARACTERS = 2_000  # of each line; the start of a wide row shows its delimiter
_COMMENT = re.compile(r"\s*(#+( |$)|```)")
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool = False  # never data, but numpy writes its header as one


@dataclass(frozen=True)
class DelimitedRows:
    """The rows that are not empty. They are split anew on each pass, since cells take far more memory than lines."""

    lines: list[str]
    delimiter: str

    def __iter__(self) -> Iterator[Row]:
        index = 1 if _SEP_LINE.fullmatch(self.lines[0]) else 0
        while index < len(self.lines):
            line, length = self.lines[index], 1
            comment = _COMMENT.match(line)
            if comment or '"' not in line or self.delimiter == " ":
                cells = _split(line[comment.end() :] if comment else line, self.delimiter)
            else:
                cells, length = self._quoted_record(index)
            require_at_most(len(cells), limits.COLUMNS, "columns", "put one sample on a line, or use the LIBSVM format")
            if any(cells):
                yield Row(index + 1, cells, comment is not None)
            index += length

    def _quoted_record(self, start: int) -> tuple[list[str], int]:
        """The cells of a record that may hold quoted line breaks, and the number of its lines."""

        def reader(strict: bool) -> "csv._reader":  # type: ignore[name-defined]
            rest = (self.lines[index] + "\n" for index in range(start, len(self.lines)))
            return csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

        lenient = reader(strict=False)  # allows padding after a closing quote
        try:
            cells = next(lenient)
            spanned = self.lines[start : start + lenient.line_num]
            if cells[-1].endswith("\n") or len(spanned) > 1:
                next(reader(strict=True))
            # Two stray quotes make valid CSV, and would swallow the rows between them.
            if len(spanned) > 1 and all(line.count(self.delimiter) >= len(cells) - 1 > 0 for line in spanned if line):
                raise csv.Error
        except csv.Error:
            raise InputError(
                f'line {start + 1}: a quote (") opens a cell and is not closed; close or remove it'
            ) from None
        return [cell.strip() for cell in cells], len(spanned)


def _split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split() if delimiter == " " else list(map(str.strip, line.split(delimiter)))
    if delimiter == " ":
        line = " ".join(line.split())
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:  # a single cell is past csv's limit, so the line is one cell, and no row of data
        return [line]


class _Fit(NamedTuple):
    """How a delimiter splits the first lines."""

    numbers: int  # these two count the cells of the regular rows that hold a number
    texts: int
    width: int  # the commonest
    regular: int  # the rows of that width


def _fit(lines: list[str], delimiter: str) -> _Fit:
    rows = [cells for line in lines if len(cells := _split(line, delimiter)) > 1]
    data = [cells for cells in rows if any(map(is_number, cells))]
    width = max(multimode(map(len, data or rows)), default=0)
    body = [cell for cells in data if len(cells) == width for cell in cells]
    regular = sum(len(cells) == width for cells in rows)
    return _Fit(sum(map(is_number, body)), sum(map(is_text, body)), width, regular)


def find_delimiter(lines: list[str]) -> str:
    """The delimiter that sets the most numbers free. `csv.Sniffer` is misled by decimal commas and titles."""
    if declared := _SEP_LINE.fullmatch(lines[0]):
        return declared[1]
    content = (line[:_SAMPLE_CHARACTERS] for line in lines if line.strip() and not _COMMENT.match(line))
    sample = list(islice(content, limits.SAMPLED_ROWS))
    fits = {mark: _fit(sample, mark) for mark in MARKS}
    mark = max(fits, key=lambda mark: (fits[mark].numbers, fits[mark].regular))
    best, spaces = fits[mark], _fit(sample, " ")
    listed = mark == "," and 2 * sum(", " in line for line in sample) > len(sample)  # no decimal comma has a space
    if listed and best.numbers:
        return mark
    if mark == "," and best == spaces and best.numbers:
        raise InputError("commas and spaces split the rows equally well; use --delimiter comma or --delimiter space")
    return " " if _spaces_win(spaces, best, mark) else mark


def _spaces_win(spaces: _Fit, best: _Fit, mark: str) -> bool:
    """Spaces also occur inside cells, so they must do better than the best mark, and not by splitting "class 1"."""
    if spaces.numbers <= best.numbers:
        return spaces.numbers == best.numbers > 0 and spaces.regular > best.regular
    if mark == ",":  # which then is a decimal mark
        return spaces.texts * best.numbers <= best.texts * spaces.numbers or spaces.regular > best.regular
    return not best.numbers or spaces.texts < best.texts or spaces.regular > 2 * best.regular
