"""Warnings about training data that was read, but perhaps not as its author meant it."""

import re
from collections.abc import Iterator

import numpy as np

from ..base.arrays import Array
from ..base.inputs import floats
from ..base.numbers import quoted, visible
from .request import Request
from .samples import Dataset
from .shape import LABEL_NAMES
from .table import SUMMARIES, Table

_FEWEST_COUNTED = 5  # a shorter run such as 1, 2, 3 is common in a textbook exercise
_FEWEST_JUDGED = 15  # fewer values show no pattern that chance could not
_FEW_CLASSES = 10  # an exercise may have one sample for each of this many classes
_MOSTLY = 0.8  # an identifier may repeat, or be out of order, in the remaining share of the rows
_SERIAL = 100_000  # a smaller whole number is as likely a price or a count
_SURPRISE = 8  # measurements never repeat this many times less often than chance would have it
_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?id([ _.-].*)?|.*(serial|code|record|case|sample)[ _.]?(no\.?|number))|.*[a-z]I[dD]"
)
_COUNTER = re.compile(
    r"index|idx|no\.?|nr\.?|row|key|#|编号|序号|学号", re.IGNORECASE
)  # these may also name a measurement


def doubts(table: Table | None, data: Dataset, request: Request) -> Iterator[str]:
    X = floats(data.X) if table else None
    if table and X is not None:
        with np.errstate(all="ignore"):
            yield from _identifiers(table, X, data)
            yield from _totals(table, X, data)
    by_default = table if table and request.label is None and table.label is None else None
    if request.targets == "classes":
        yield from _label_column(by_default, X, data)
        yield from _stray_labels(data) if request.classes is None else ()
    elif request.targets == "none" and by_default and request.features is None and X is not None:
        for column, values in zip(data.source.columns or (), X.T, strict=True):
            last = column == by_default.width - 1 and len(X) >= _FEWEST_JUDGED and _could_be_classes(values)
            if last or by_default.name(column).lower() in LABEL_NAMES:
                yield f"{by_default.describe(column)} looks like a label but is a feature; --label sets it aside"


def _is_whole(values: Array) -> bool:
    return bool(np.all(values == np.round(values)))


def _could_be_classes(values: Array) -> bool:
    return _is_whole(values) and 2 <= len(np.unique(values)) <= min(_FEW_CLASSES, len(values) / 4)


def _identifiers(table: Table, X: Array, data: Dataset) -> Iterator[str]:
    """Data that is sorted by class is separable by a column that only numbers the rows."""
    for column, values in zip(data.source.columns or (), X.T, strict=True):
        name = table.names[column] if table.names else ""
        if len(values) > 1 and _is_whole(values) and _identifies(name, column == 0, values, data.lines):
            kind = "looks like a row counter or an identifier, not a feature"
            yield f"{table.describe(column)} {kind}; leave it out with --features"


def _identifies(name: str, first: bool, values: Array, lines: Array) -> bool:
    count, distinct, steps = len(values), np.unique(values), np.diff(values)
    mostly_distinct, span = len(distinct) >= _MOSTLY * count, distinct[-1] - distinct[0] + 1
    if _IDENTIFIER.fullmatch(name) or (_COUNTER.fullmatch(name) and mostly_distinct):
        return mostly_distinct or len(distinct) > _FEW_CLASSES
    if count >= _FEWEST_COUNTED and (len(distinct) == span == count or np.array_equal(steps, np.diff(lines))):
        return True
    if count < _FEWEST_JUDGED or distinct[0] < 0 or not mostly_distinct:
        return False
    by_chance = count - span * (1 - (1 - 1 / span) ** count)  # the repeats, if all values were equally likely
    if np.ptp(steps) > 0 and by_chance >= _SURPRISE * (count - len(distinct) + 1):
        return True
    serial = np.median(values) >= _SERIAL and np.mean(values % 10 == 0) < 1 / 2  # prices are round
    return first and not name and bool(serial or np.mean(steps > 0) >= _MOSTLY)


def _totals(table: Table, X: Array, data: Dataset) -> Iterator[str]:
    named_rows = table if 0 not in (*(data.source.columns or ()), data.source.label_column) else ()
    totals = [row.line for row in named_rows if row.cells[0].lower() in SUMMARIES and row.line in data.lines]
    alone = len(X) >= _FEWEST_COUNTED and (data.labels is None or data.labels[-1] not in data.labels[:-1])
    if alone and X[-1].any() and np.allclose(X[:-1].sum(axis=0), X[-1], atol=0):
        totals.append(data.lines[-1])
    if totals:
        yield f"line {totals[0]} looks like a total but was read as a sample; delete any such rows"


def _label_column(table: Table | None, X: Array | None, data: Dataset) -> Iterator[str]:
    """Labels that look like measurements. `table` is given if its last column was taken for want of an option."""
    classes, counts = np.unique(data.labels, return_counts=True)
    kind, source = data.labels.dtype.kind, data.source
    measured = len(classes) > (2 if kind == "f" else max(_FEW_CLASSES, len(data.labels) / 2))
    numbered = kind == "i" and classes[0] in (0, 1) and classes[-1] - classes[0] < len(classes)
    designed = numbered and 4 * counts.min() >= counts.max()  # such as 26 letters, each about as common
    odd = measured or len(classes) == 1 or (len(classes) > _FEW_CLASSES and kind == "i" and not designed)
    if odd and table and X is not None and source.columns and _could_be_classes(X[:, 0]):
        yield (
            f"the last column was taken as the label and gives {len(classes):,} class{'es' * (len(classes) > 1)}, but "
            f"{table.describe(source.columns[0])} has {len(np.unique(X[:, 0]))} values; "
            f"if that is the label, use --label {source.columns[0] + 1}"
        )
    elif measured:
        remedy = "check --label" + ", or use --model svr for regression" * (kind != "U")
        yield f"{len(classes):,} different labels look like measurements or names; {remedy}"


def _stray_labels(data: Dataset) -> Iterator[str]:
    """One or two classes so much rarer than all the others that they are likely slips of the hand."""
    classes, first, counts = np.unique(data.labels, return_index=True, return_counts=True)
    order = np.argsort(counts, kind="stable")
    for rare, common in (order[:1], order[1:]), (order[:2], order[2:]):
        strays = counts[rare].sum()
        if len(common) >= 2 and strays <= 3 and counts[common].min() >= 4 * strays**2:
            places = " and ".join(f"{quoted(classes[k])} (line {data.lines[first[k]]})" for k in rare)
            kept = visible(",".join(map(str, classes[np.sort(common)][:_FEW_CLASSES]))) + ",…" * (
                len(common) > _FEW_CLASSES
            )
            yield (
                f"only {strays} of {len(data.labels):,} samples {'has' if strays == 1 else 'have'} the label {places}, "
                f"so there are {len(classes)} classes, not {len(common)}; mend any slip, or use --classes {kept}"
            )
            return
