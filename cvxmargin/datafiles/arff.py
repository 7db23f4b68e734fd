"""Weka's ARFF files. scikit-learn's parser is used, since scipy's reads no sparse rows, strings or accented labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..base.errors import InputError
from ..base.limits import require_at_most
from . import limits
from .cells import tidy
from .delimited import Row
from .table import Table

# The parser rounds numbers, truncates integers and refuses dates, so it is told that all of them are text.
_TYPED = re.compile(r"""(@attribute ('.*'|".*"|\S+)) (numeric|real|integer|date)\b.*""", re.IGNORECASE)


def _content(lines: list[str]) -> Iterator[tuple[int, str]]:
    return ((line, text) for line, text in enumerate(map(str.strip, lines), 1) if text and not text.startswith("%"))


def is_arff(lines: list[str]) -> bool:
    return next(_content(lines), (0, ""))[1].lower().startswith("@relation")


@dataclass
class _ArffRows:
    lines: list[str]
    line: int = 0  # the last that the parser took

    def _fed(self) -> Iterator[str]:
        for line, text in _content(self.lines):
            self.line = line
            yield _TYPED.sub(r"\1 string", " ".join(text.split())) if text.startswith("@") else text

    def parsed(self) -> Iterator[Any]:
        """The names of the columns, then each row."""
        from sklearn.externals import _arff

        try:
            document = _arff.load(self._fed(), return_type=_arff.DENSE_GEN)
            yield [tidy(name) for name, _ in document["attributes"]]
            yield from document["data"]
        except (_arff.ArffException, ValueError, LookupError) as error:
            raise InputError(
                f"line {self.line} breaks the ARFF format or its @attribute lines; mend it, or save the data as CSV"
            ) from error

    def __iter__(self) -> Iterator[Row]:
        own = _ArffRows(self.lines)  # passes may overlap, and each has its own line
        rows = own.parsed()
        next(rows)
        return (Row(own.line, ["?" if cell is None else str(cell).strip() for cell in cells]) for cells in rows)


def table(lines: list[str]) -> Table:
    names = next(_ArffRows(lines).parsed())
    require_at_most(len(names), limits.COLUMNS, "columns", "use the LIBSVM format")
    return Table(_ArffRows(lines), None, names, len(names), len(names), range(1, len(lines) + 1))
