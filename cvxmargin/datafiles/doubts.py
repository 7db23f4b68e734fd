"""Warnings about a table that was read, but perhaps not as its author meant it."""

import re
from collections.abc import Iterator

import numpy as np

from ..base.arrays import Array
from ..base.inputs import floats
from .samples import Dataset
from .table import SUMMARIES, Table

_FEWEST_COUNTED = 5  # a shorter run such as 1, 2, 3 is common in a textbook exercise
_IDENTIFIER = re.compile(r"(.*[ _.])?id|index|no\.?|nr\.?|row|#|编号|序号|学号", re.IGNORECASE)


def doubts(table: Table, data: Dataset) -> Iterator[str]:
    """Features that only number the rows, which separate data that is sorted by class, and rows of totals."""
    X, source = floats(data.X), data.source
    named_rows = table if 0 not in (*(source.columns or ()), source.label_column) else ()
    totals = [row.line for row in named_rows if row.cells[0].lower() in SUMMARIES and row.line in data.lines]
    with np.errstate(all="ignore"):
        for column, values in zip(source.columns or (), X.T, strict=True):
            if _counts_rows(table.name(column), values, data.lines):
                yield f"{table.describe(column)} looks like a row counter, not a feature; leave it out with --features"
        alone = len(X) >= _FEWEST_COUNTED and data.labels[-1] not in data.labels[:-1]
        if alone and X[-1].any() and np.allclose(X[:-1].sum(axis=0), X[-1], atol=0):
            totals.append(data.lines[-1])
    if totals:
        yield f"line {totals[0]} looks like a total but was read as a sample; delete any such rows"


def _counts_rows(name: str, values: Array, lines: Array) -> bool:
    if len(values) < 2 or not np.all(values == np.round(values)):
        return False
    steps = np.diff(np.sort(values))
    counts = np.all(steps == 1) or np.array_equal(np.diff(values), np.diff(lines))
    return bool((_IDENTIFIER.fullmatch(name) and np.all(steps > 0)) or (counts and len(values) >= _FEWEST_COUNTED))
