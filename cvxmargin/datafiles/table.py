"""Finding the table among a file's rows: its titles, header, body and footer."""

import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from ..base.errors import InputError
from ..base.numbers import quoted
from .cells import tidy
from .delimited import Row
from .limits import SAMPLED_ROWS
from .shape import Shape, extent, filled

_SAMPLE_CELLS = 200_000  # a wide table shows its shape in fewer rows
_FEWEST_SAMPLE_ROWS = 10
_FOOTER_ROWS = 20
SUMMARIES = frozenset(
    {"total", "totals", "grand total", "subtotal", "sum", "mean", "average", "avg", "median", "std", "count"}
    | {"summe", "gesamt", "mittelwert", "somme", "moyenne", "suma", "totale"}
    | {"合计", "总计", "小计", "总和", "平均", "平均值"}
)


@dataclass(frozen=True)
class Table:
    """A table, whose iteration gives the rows of data. A ragged row comes with the length that it has."""

    rows: Iterable[Row]
    delimiter: str | None  # None if the format itself sets the cells apart
    names: list[str] | None
    width: int
    padded_width: int  # Excel pads the header out to cover any notes beside the table
    body: range  # of lines
    label: int | None = None  # the column that the file itself sets apart for the labels

    def __iter__(self) -> Iterator[Row]:
        for row in self.rows:
            if row.line in self.body and not row.comment:
                yield row if len(row.cells) <= self.width else Row(row.line, self._trimmed(row.cells))

    def name(self, column: int) -> str:
        return (self.names and self.names[column]) or f"column {column + 1}"

    def describe(self, column: int) -> str:
        return f"column {quoted(self.names[column]) if self.names and self.names[column] else column + 1}"

    def _trimmed(self, cells: list[str]) -> list[str]:
        if len(cells) == self.padded_width or extent(cells) <= self.width:
            return cells[: self.width]
        if self.delimiter == "\t" and filled(cells) == self.width:  # aligned with runs of tabs
            return [cell for cell in cells if cell]
        return cells


def find_table(rows: Iterable[Row], delimiter: str | None, header: bool | None, warnings: list[str]) -> Table:
    """Locate the table. Every row that is left out, other than a comment, is named in a warning."""
    sample = _sample(rows)
    shape = Shape(sample)
    names, above, start = _head(sample, shape, delimiter, header)
    footer = _footer(rows, shape, start)
    for place, skipped in ("above", [row for row in above if not row.comment]), ("below", footer):
        if skipped:
            lines = f"lines {skipped[0].line} to {skipped[-1].line}" if skipped[1:] else f"line {skipped[0].line}"
            warnings.append(f"skipped {lines} {place} the data: {quoted(' '.join(filter(None, skipped[0].cells)))}")
    width = max(shape.width, extent(names or []))
    body = range(start, footer[0].line if footer else sys.maxsize)
    return Table(rows, delimiter, names and [tidy(name) for name in names[:width]], width, len(names or []), body)


def _sample(rows: Iterable[Row]) -> list[Row]:
    sample, count, cells = [], 0, 0
    for row in rows:
        sample.append(row)
        count, cells = count + (not row.comment), cells + len(row.cells)
        if count >= SAMPLED_ROWS or (count >= _FEWEST_SAMPLE_ROWS and cells > _SAMPLE_CELLS):
            break
    if not count:
        raise InputError("there is no data in it; give a file with one sample on each line")
    return sample


def _head(
    sample: list[Row], shape: Shape, delimiter: str | None, header: bool | None
) -> tuple[list[str] | None, list[Row], int]:
    """The names of the columns, the other rows above the data, and the line on which the data starts."""
    top = list(takewhile(lambda row: not shape.is_sound(row), sample))
    candidates = [row for row in top if shape.is_prose(row) and shape.header(row)] if header is not False else []
    # Of rows that name equally many columns, a title stands apart or is split into words, and units come second.
    lines = {row.line for row in sample}
    chosen = max(
        reversed(candidates) if delimiter == " " else candidates,
        key=lambda row: (not row.comment, len(set(row.cells) - {""}), row.line + 1 in lines),
        default=None,
    )

    def is_above(row: Row) -> bool:
        if chosen:  # between the header and the data come only units, not a sample with nothing but its label
            return row.line <= chosen.line or row.comment or (shape.is_prose(row) and shape.has_units(row))
        return shape.is_prose(row) or shape.is_caption(row)

    above = list(takewhile(is_above, top))
    first = sample[min(len(above), len(sample) - 1)]
    titles = [row for row in above if not row.comment]
    if chosen:
        return shape.header(chosen), [row for row in above if row is not chosen], first.line
    if header is not False and titles and filled(titles[-1].cells) > 1 and (header or delimiter != " "):
        raise InputError(
            f"line {titles[-1].line} has {extent(titles[-1].cells)} cells but the rows below have {shape.width}; name "
            "every column and quote any cell that holds the delimiter, or use --no-header if the line is a title"
        )
    if header or (header is None and first.cells == ["", *map(str, range(shape.width - 1))]):  # pandas, with its index
        if (names := shape.header(first)) is None:
            raise InputError(f"line {first.line} does not name all {shape.width} columns; mend it, or omit --header")
        return names, above, first.line + 1
    if header is None and (doubt := shape.doubt(first.cells)):
        raise InputError(f"line {first.line} may be a header or a sample: {doubt}; use --header or --no-header")
    return None, above, first.line


def _footer(rows: Iterable[Row], shape: Shape, start: int) -> list[Row]:
    """The notes and totals at the end. A word such as "total" that leads several rows is a class or a name."""

    def lead(row: Row) -> str:
        return next(filter(None, row.cells)).lower().rstrip(":： ")

    tail = deque((row for row in rows if row.line > start and not row.comment), maxlen=_FOOTER_ROWS)
    leads = Counter(map(lead, tail))

    def is_footer(row: Row) -> bool:
        if lead(row) in SUMMARIES:
            return leads[lead(row)] == 1 and sum(lead(other) == lead(row) for other in rows) == 1
        note = filled(row.cells) == 1 < shape.width or len(row.cells) != shape.length
        return note and shape.is_prose(row)

    return list(takewhile(is_footer, reversed(tail)))[::-1]
