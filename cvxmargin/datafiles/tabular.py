"""The samples of a table."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..base import limits
from ..base.errors import InputError
from ..base.numbers import to_float
from .cells import NumberReader, decimal_mark
from .columns import describe, name_of
from .dataset import Dataset
from .samples import Samples
from .table import SUMMARIES, Table

_FEWEST_COUNTED = 5  # a shorter run such as 1, 2, 3 is common in a textbook exercise
_MARK = re.compile("[.,．]")
_IDENTIFIER = re.compile(r"(.*[ _.])?id|index|no\.?|nr\.?|row|#|编号|序号|学号", re.IGNORECASE)


def number_reader(table: Table, columns: list[int], decimal: str | None, exact: bool) -> NumberReader:
    """A reader for the decimal mark that the user gave or that the features show."""
    if decimal is None and table.delimiter is not None:
        rows = (row for row in table if len(row.cells) == table.width and _MARK.search("".join(row.cells)))
        cells = ((row.line, row.cells[j]) for row in rows for j in columns if _MARK.search(row.cells[j]))
        decimal = decimal_mark(cells, plain_points=table.delimiter != ";")
    return NumberReader(decimal or ".", exact)


def read_table(table: Table, columns: list[int], label: int | None, samples: Samples, warnings: list[str]) -> Dataset:
    """Read the chosen columns of every row."""
    label_place = "" if label is None else f", {describe(table, label)}"

    def place(position: int) -> str:
        return describe(table, columns[position])

    kept = []  # the samples' positions among all the rows
    totals = []
    for position, (line, cells, _) in enumerate(table):
        if len(cells) != table.width:
            fault = f"line {line}: the table has {table.width:,} columns, but this row has {len(cells):,}"
            if len(cells) > table.width:
                raise InputError(f"{fault}; put quotes around any cell that holds the delimiter, and check --delimiter")
            samples.skip(fault)
        elif samples.add(line, "" if label is None else cells[label], label_place, [cells[j] for j in columns], place):
            kept.append(position)
            if label != 0 and cells[0].lower() in SUMMARIES:
                totals.append(line)
            if len(samples.values) > limits.DENSE_ENTRIES:
                limits.require_dense(len(kept), len(columns), "the table")
    labels = samples.labels(warnings)
    X = np.asarray(samples.values, dtype=object if samples.reader.exact else float).reshape(len(kept), len(columns))
    if samples.training:
        floats = np.vectorize(to_float, otypes=[float])(X) if samples.reader.exact else X
        with np.errstate(all="ignore"):
            warnings += _counters(table, columns, floats, np.array(kept))
            totals += [samples.lines[-1]] * _ends_with_sums(floats, labels)
        if totals:
            warnings.append(f"line {totals[0]} looks like a total but was read as a sample; delete any such rows")
    return Dataset(
        X,
        labels,
        np.array(samples.lines),
        feature_names=tuple(name_of(table, j) for j in columns) if table.names else None,
        label_name=name_of(table, label) if table.names and label is not None else None,
        columns=tuple(columns),
        dropped=samples.dropped,
        label_column=label,
        column_count=table.width,
    )


def _counters(table: Table, columns: list[int], X: Any, positions: Any) -> Iterator[str]:
    """A warning for each feature that only numbers the rows. Data sorted by class is separable by such a column."""
    for column, values in zip(columns, X.T, strict=True):
        if len(values) < 2 or not np.all(values == np.round(values)):
            continue
        steps = np.diff(np.sort(values))
        counts = np.all(steps == 1) or np.array_equal(np.diff(values), np.diff(positions))
        named = _IDENTIFIER.fullmatch(name_of(table, column)) and np.all(steps > 0)
        if named or (counts and len(values) >= _FEWEST_COUNTED):
            yield f"{describe(table, column)} looks like a row counter, not a feature; leave it out with --features"


def _ends_with_sums(X: Any, labels: Any) -> bool:
    alone = len(X) >= _FEWEST_COUNTED and labels[-1] not in labels[:-1]
    return bool(alone and X[-1].any() and np.allclose(X[:-1].sum(axis=0), X[-1], atol=0))
