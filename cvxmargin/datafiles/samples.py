"""Collecting samples row by row, in the same way for tables and LIBSVM files."""

import unicodedata
from array import array
from collections.abc import Callable, Iterator, MutableSequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..base import limits
from ..base.errors import InputError
from ..base.numbers import Number, quoted
from .cells import NumberReader, UnusableCell
from .columns import listed, split_list

_LARGEST_INTEGER = 2**63 - 1
_FEW_CLASSES = 10  # an exercise may have one sample for each of this many classes


class Samples:
    """The numbers, labels and lines read so far. It applies ``--classes`` and ``--drop-missing``."""

    def __init__(self, reader: NumberReader, classes: str | None, drop_missing: bool, training: bool) -> None:
        self.reader, self.drop_missing, self.training = reader, drop_missing, training
        self.values: MutableSequence[Number] = [] if reader.exact else array("d")
        self.lines, self.dropped = array("q"), 0
        self._cells: list[str] = []  # each sample's label, as written
        self._seen: dict[str, tuple[str, Fraction | str | None, int]] = {}  # a label as written, its value, first line
        self._classes = None
        if classes is not None:
            items = split_list(classes, "--classes")
            self._classes = {folded(NumberReader(".", False).label(item)): item for item in items}

    def add(self, line: int, label: str, label_place: str, cells: list[str], place: Callable[[int], str]) -> bool:
        """Take one sample unless it is to be left out. `place` describes the position of a cell."""
        try:
            if label not in self._seen:
                self._seen[label] = label, self._label(label, f"line {line}{label_place}"), line
            label, value, _ = self._seen[label]  # one string serves all the samples of a class
            if self._classes is not None and folded(value) not in self._classes:
                return False
            values = self.reader.plain_floats(cells) or list(self._numbers(line, cells, place))
        except UnusableCell as error:
            self.skip(str(error))
            return False
        self.values.extend(values)
        self.lines.append(line)
        self._cells.append(label)
        if self.reader.exact:
            require_exact_size(len(self.values))
        return True

    def skip(self, fault: str) -> None:
        """Drop a row with a missing value if the user allowed it."""
        if not self.drop_missing:
            raise InputError(f"{fault}; mend it, or use --drop-missing to skip such rows")
        self.dropped += 1

    def _numbers(self, line: int, cells: list[str], place: Callable[[int], str]) -> Iterator[Number]:
        for position, cell in enumerate(cells):
            try:
                yield self.reader.number(cell)
            except InputError as error:
                raise type(error)(f"line {line}, {place(position)}: {error}") from None

    def _label(self, cell: str, place: str) -> Fraction | str | None:
        try:
            return self.reader.label(cell)
        except InputError as error:
            if self.training:
                raise type(error)(f"{place}: {error}") from None
            return None

    def labels(self, warnings: list[str]) -> Any:
        """The labels as an array. A file to predict does not need them, so there a fault is only a warning."""
        used = {cell: self._seen[cell][1:] for cell in dict.fromkeys(self._cells)}
        self._require_samples({folded(value) for value, _ in used.values()})
        if all(value is None for value, _ in used.values()):
            return None
        try:
            _require_distinct(used)
        except InputError as error:
            if self.training:
                raise
            warnings.append(f"the labels were not used: {error}")
            return None
        texts = [cell for cell, (value, _) in used.items() if isinstance(value, str)]
        if 0 < len(texts) < len(used):
            warnings.append(f"line {used[texts[0]][1]}: the label {quoted(texts[0])} is text, but others are numbers")
        values = _of_one_type({cell: value for cell, (value, _) in used.items()})
        distinct = set(values.values())
        most = 2 if any(isinstance(value, float) for value in distinct) else max(_FEW_CLASSES, len(self.lines) / 2)
        if self.training and len(distinct) > most:
            warnings.append(f"{len(distinct):,} different labels look like measurements or names; check --label")
        return np.array([values[cell] for cell in self._cells])

    def _require_samples(self, present: set[Any]) -> None:
        for key, item in (self._classes or {}).items():
            if key not in present and (self.lines or not self.dropped):
                known = listed(list({value: cell for cell, value, _ in self._seen.values()}.values()))
                raise InputError(f"--classes: no usable row has the label {quoted(item)}; choose from {known}")
        if self.dropped and not self.lines:
            raise InputError(f"all {self.dropped:,} rows have a missing value; omit --drop-missing to see where")
        if not self.lines:
            raise InputError("there are no rows below the header; check the file and --header")


def require_exact_size(entries: int) -> None:
    limits.require_at_most(entries, limits.EXACT_ENTRIES, "numbers in exact mode", "use fewer rows, or omit --exact")


def folded(label: Any) -> Any:
    """What is left of a label without the differences that are more likely slips than classes."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".") if isinstance(label, str) else label


def _require_distinct(used: dict[str, tuple[Any, int]]) -> None:
    first: dict[Any, tuple[Any, int]] = {}
    for value, line in used.values():
        if value is None:
            raise InputError(f"line {line} has no label; give one to every row or to none")
        other, other_line = first.setdefault(folded(value), (value, line))
        if other != value:
            raise InputError(
                f"the labels {quoted(other)} (line {other_line}) and {quoted(value)} (line {line}) differ only in "
                "letter case, width or a final period; spell them alike, or rename one if they are two classes"
            )


def _of_one_type(values: dict[str, Any]) -> dict[str, Any]:
    """Integers if all the labels are, else floats if those keep them apart, else text."""
    distinct = set(values.values())
    if all(isinstance(value, Fraction) and abs(value) <= _LARGEST_INTEGER for value in distinct):
        kind = int if all(value.denominator == 1 for value in distinct) else float
        if len(set(map(kind, distinct))) == len(distinct):
            return {cell: kind(value) for cell, value in values.items()}
    spelling = {value: cell for cell, value in reversed(values.items())}
    return {cell: value if isinstance(value, str) else spelling[value] for cell, value in values.items()}
