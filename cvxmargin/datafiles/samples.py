"""Collecting samples row by row, in the same way for every kind of file."""

import re
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ..base import limits
from ..base.arrays import Array, Matrix
from ..base.errors import InputError
from ..base.numbers import Number, quoted
from ..models.source import Source
from .cells import NumberReader, UnusableCell, decimal_mark, folded, label_of, listed, split_list
from .request import Request
from .table import Table

_LARGEST_INTEGER = 2**63 - 1
_MARK = re.compile("[.,．]")


@dataclass(frozen=True)
class Dataset:
    """The samples of one file."""

    X: Matrix  # floats, sparse for a LIBSVM file; in exact mode, dense fractions
    labels: Any  # an array of integers, floats or text; None if the model or the file has none
    lines: Array  # each sample's line in the file, or its row in the sheet, counted from 1
    source: Source
    dropped: int
    warnings: list[str]


class Samples:
    """The numbers, labels and lines read so far. It applies ``--classes`` and ``--drop-missing``."""

    def __init__(self, request: Request, training: bool, warnings: list[str]) -> None:
        self.request, self.training, self.warnings = request, training, warnings
        self.values: Any = [] if request.exact else array("d")
        self._reader = NumberReader(".", request.exact)
        self._lines, self._dropped = array("q"), 0
        self._cells: list[str] = []  # each sample's label, as written
        self._seen: dict[str, tuple[str, Number | str | None, int]] = {}  # a label as written, its value, first line
        items = [] if request.classes is None else split_list(request.classes, "--classes")
        self._classes = {folded(label_of(item)): item for item in items}

    def of_table(self, table: Table, columns: list[int], label: int | None) -> Dataset:
        """Read the chosen columns of every row."""
        rows = (row for row in table if len(row.cells) == table.width and _MARK.search("".join(row.cells)))
        numeric = [*columns, label] if self.request.targets == "numbers" and label is not None else columns
        marked = ((row.line, row.cells[j]) for row in rows for j in numeric if _MARK.search(row.cells[j]))
        given = self.request.layout.decimal
        self._reader.mark = given or (decimal_mark(marked, table.delimiter != ";") if table.delimiter else ".")
        label_place = "" if label is None else f", {table.describe(label)}"
        places = [table.describe(j) for j in columns]
        for line, cells, _ in table:
            if len(cells) == table.width:
                chosen = [cells[j] for j in columns]
                self.add(line, "" if label is None else cells[label], label_place, chosen, places.__getitem__)
                if len(self.values) > limits.DENSE_ENTRIES:
                    limits.require_dense(len(self._lines), len(columns), "the table")
                continue
            fault = f"line {line}: the table has {table.width:,} columns, but this row has {len(cells):,}"
            if len(cells) > table.width:
                raise InputError(f"{fault}; put quotes around any cell that holds the delimiter, and check --delimiter")
            self._skip(fault)
        if self._reader.remark and not given:
            self.warnings.append(self._reader.remark)
        return self.dataset(
            np.asarray(self.values, dtype=object if self.request.exact else float).reshape(-1, len(columns)),
            feature_names=tuple(map(table.name, columns)) if table.names else None,
            label_name=table.name(label) if table.names and label is not None else None,
            columns=tuple(columns),
            label_column=label,
            column_count=table.width,
        )

    def dataset(self, X: Matrix, **source: Any) -> Dataset:
        lines = np.array(self._lines)
        return Dataset(X, self._labels(), lines, Source(**source, lines=lines), self._dropped, self.warnings)

    def add(self, line: int, label: str, label_place: str, cells: list[str], place: Callable[[int], str]) -> bool:
        """Take one sample unless it is to be left out. `place` describes the position of a cell."""
        try:
            if label not in self._seen:
                self._seen[label] = label, self._label(label, f"line {line}{label_place}"), line
            label, value, _ = self._seen[label]  # one string serves all the samples of a class
            if self._classes and folded(value) not in self._classes:
                return False
            self.values.extend(self._reader.plain_floats(cells) or [*self._numbers(line, cells, place)])
        except UnusableCell as error:
            self._skip(str(error))
            return False
        self._lines.append(line)
        self._cells.append(label)
        if self.request.exact:
            require_exact_size(len(self.values))
        return True

    def _skip(self, fault: str) -> None:
        if not self.request.drop_missing:
            raise InputError(f"{fault}; mend it, or use --drop-missing to skip such rows")
        self._dropped += 1

    def _numbers(self, line: int, cells: list[str], place: Callable[[int], str]) -> Iterator[Number]:
        for position, cell in enumerate(cells):
            try:
                yield self._reader.number(cell)
            except InputError as error:
                raise type(error)(f"line {line}, {place(position)}: {error}") from None

    def _label(self, cell: str, place: str) -> Number | str | None:
        targets = self.request.targets
        try:
            return self._reader.number(cell) if targets == "numbers" else label_of(cell, self._reader.mark)
        except InputError as error:
            if self.training and targets != "none":
                raise type(error)(f"{place}: {error}") from None
            return None

    def _labels(self) -> Array | None:
        """The labels as an array. A file to predict does not need them, so there a fault is only a warning."""
        used = {cell: self._seen[cell][1:] for cell in dict.fromkeys(self._cells)}
        self._require_samples({folded(value) for value, _ in used.values()})
        if all(value is None for value, _ in used.values()) or (self.training and self.request.targets == "none"):
            return None
        if fault := _confusion(used):
            if self.training:
                raise InputError(fault)
            self.warnings.append(f"the labels were not used: {fault}")
            return None
        if self.request.targets == "numbers":
            return np.array([used[cell][0] for cell in self._cells])
        texts = [cell for cell, (value, _) in used.items() if isinstance(value, str)]
        if 0 < len(texts) < len(used):
            line = used[texts[0]][1]
            self.warnings.append(f"line {line}: the label {quoted(texts[0])} is text, but others are numbers")
        values = _of_one_type({cell: value for cell, (value, _) in used.items()})
        return np.array([values[cell] for cell in self._cells])

    def _require_samples(self, present: set[Any]) -> None:
        if self._dropped and not self._lines:
            raise InputError(f"all {self._dropped:,} rows have a missing value; omit --drop-missing to see where")
        if absent := [item for key, item in self._classes.items() if key not in present]:
            known = listed(list({value: cell for cell, value, _ in self._seen.values()}.values()))
            raise InputError(f"--classes: no usable row has the label {quoted(absent[0])}; choose from {known}")
        if not self._lines:
            raise InputError("there are no rows below the header; check the file and --header")


def require_exact_size(entries: int) -> None:
    limits.require_at_most(entries, limits.EXACT_ENTRIES, "numbers in exact mode", "use fewer rows, or omit --exact")


def _confusion(used: dict[str, tuple[Any, int]]) -> str | None:
    """Why these labels cannot name classes."""
    first: dict[Any, tuple[Any, int]] = {}
    for value, line in used.values():
        if value is None:
            return f"line {line} has no label; give one to every row or to none"
        other, other_line = first.setdefault(folded(value), (value, line))
        if other != value:
            return (
                f"the labels {quoted(other)} (line {other_line}) and {quoted(value)} (line {line}) differ only in "
                "letter case, width or a final period; spell them alike, or rename one if they are two classes"
            )
    return None


def _of_one_type(values: dict[str, Any]) -> dict[str, Any]:
    """Integers if all the labels are, else floats if those keep them apart, else text."""
    distinct = set(values.values())
    if all(isinstance(value, Fraction) and abs(value) <= _LARGEST_INTEGER for value in distinct):
        kind = int if all(value.denominator == 1 for value in distinct) else float
        if len(set(map(kind, distinct))) == len(distinct):
            return {cell: kind(value) for cell, value in values.items()}
    spelling = {value: cell for cell, value in reversed(values.items())}
    return {cell: value if isinstance(value, str) else spelling[value] for cell, value in values.items()}
