"""Choosing the columns of a table: by the user's options, or to suit a saved model."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ..base.arrays import Array
from ..base.errors import InputError
from ..base.numbers import quoted
from ..models.source import Source
from .cells import is_number, listed, split_list, tidy
from .request import Request
from .shape import LABEL_NAMES
from .table import Table

_INDEX_NAMES = ("", "Unnamed: 0")  # what pandas and R put above their row names
_INDEX = re.compile(r"[0-9]{1,8}")
_POSITION = re.compile(r"[0-9]{1,9}")
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")


@dataclass(frozen=True)
class Trained:
    """What a saved model remembers of the file that it was trained on."""

    source: Source
    feature_count: int
    precomputed: bool = False  # its features are columns of a kernel matrix

    @property
    def indices(self) -> list[int] | None:
        """The features' indices in a LIBSVM training file, unless they were simply 1, 2, 3, …"""
        names = self.source.feature_names if self.source.columns is None else None
        return list(map(int, names)) if names and all(map(_INDEX.fullmatch, names)) else None

    @property
    def ranks(self) -> Array:
        """Each feature's place among the features, in the order of the training file and not of ``--features``."""
        places = self.source.columns or self.indices
        return np.argsort(places).argsort() if places else np.arange(self.feature_count)


def _named(name: str, names: Sequence[str], kind: str = "column") -> int | None:
    """The position of a name. Letter case counts only where it has to."""
    same = [j for j, other in enumerate(names) if other == name]
    same = same or [j for j, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(same) > 1:
        raise InputError(f"{kind}s {same[0] + 1} and {same[1] + 1} are both named {quoted(name)}; rename one")
    return same[0] if same else None


def find(item: str, names: Sequence[str], option: str, kind: str = "column") -> int:
    """The position of a column or a sheet, given its name or else its number."""
    if item.strip() and (position := _named(tidy(item), names, kind)) is not None:
        return position
    if _POSITION.fullmatch(item) and 1 <= int(item) <= len(names):
        return int(item) - 1
    choices = f", or one of {listed([name for name in names if name])}" if any(names) else " (the file has no header)"
    raise InputError(f"{option}: there is no {kind} {quoted(item)}; give a number from 1 to {len(names)}{choices}")


def expand(items: list[str], names: Sequence[str], last: int) -> list[str]:
    """Spell out ranges such as 2-5. One that runs past `last` is left for the caller to refuse."""
    expanded: list[str] = []
    for item in items:
        ends = None if item in names else _RANGE.fullmatch(item)
        sound = ends and int(ends[1]) <= int(ends[2]) <= last
        expanded += map(str, range(int(ends[1]), int(ends[2]) + 1)) if ends and sound else [item]
    return expanded


def _never(table: Table, columns: Iterable[int], test: Callable[[str], bool]) -> list[int]:
    """The columns in which no cell passes a test."""
    columns = list(columns)
    for row in table:
        columns = [j for j in columns if j >= len(row.cells) or not test(row.cells[j])]
        if not columns:
            break
    return columns


def _content(table: Table) -> list[int]:
    """The columns other than margins, which have neither a name nor a value, and row names."""
    unnamed = [j for j in range(table.width) if not (table.names and table.names[j])]
    left_out = set(_never(table, unnamed, bool))
    if table.names and table.names[0] in _INDEX_NAMES and table.width > 1:
        left_out.add(0)
    return [j for j in range(table.width) if j not in left_out]


def choose(table: Table, request: Request, warnings: list[str]) -> tuple[list[int], int | None]:
    """The feature columns and the label column that ``--features`` and ``--label`` ask for."""
    label, features = request.label, request.features
    names, content = table.names or [""] * table.width, _content(table)
    if not content:
        raise InputError("there are no rows below the header; check the file and --header")
    last = table.label if request.targets == "none" else content[-1]
    label_column = last if label is None else find(label, names, "--label")
    if label_column is None and request.classes is not None:
        raise InputError("--classes needs the column of labels; name it with --label")
    if features is None:
        columns = [j for j in content if j not in (label_column, table.label)]
        if 0 not in (content[0], label_column) and not _never(table, [0], bool):
            warnings.append("column 1 has no name, so it was left out as row names; --features can include it")
    else:
        items = [features] if tidy(features) in names else split_list(features, "--features")
        spelled = expand(items, names, table.width)
        # The numbers of a range are positions, even under a header of numbers.
        columns = [find(item, names, "--features") if item in items else int(item) - 1 for item in spelled]
        if -1 in columns:
            raise InputError("--features: there is no column 0; columns are counted from 1")
    if not columns:
        raise InputError("there is only one column; give features and a label on each line, and check --delimiter")
    if label_column is not None and label_column in columns:
        raise InputError(f"{table.describe(label_column)} is both a feature and the label; check --label")
    if (repeated := Counter(columns).most_common(1)[0])[1] > 1:
        raise InputError(f"--features gives {table.describe(repeated[0])} twice; give it once")
    _require_numeric(table, columns)
    named = [j for j in (content[-1], *columns) if names[j].lower() in LABEL_NAMES]
    if label is None and features is None and request.targets == "classes" and named and named[0] != label_column:
        warnings.append(
            f"the last column was taken as the label, and {table.describe(named[0])} as a feature; check --label"
        )
    return columns, label_column


def _require_numeric(table: Table, columns: list[int]) -> None:
    text = set(_never(table, columns, is_number))
    if text and (row := next((row for row in table if len(row.cells) == table.width), None)):
        column = min(text)
        usable = [table.name(j) if table.names else j + 1 for j in columns if j not in text]
        raise InputError(
            f"{table.describe(column)} holds no numbers (line {row.line} has {quoted(row.cells[column])}); "
            f"name it with --label if it is the label, or choose the columns with --features"
            + (f" from {listed(usable)}" if usable else "")
        )


def match(table: Table, model: Trained, header: bool | None) -> tuple[list[int], int | None]:
    """The columns that hold a model's features, and its label if the file has one."""
    source = model.source
    if source.feature_names and source.columns:
        if table.names:
            return _match_names(table, source.feature_names, source.columns, source.label_name)
        # A header of numbers, such as wavelengths, looks like a sample to all but the model that was trained on it.
        for row in takewhile(lambda row: header is None and row.line <= table.body.start, table.rows):
            if set(source.feature_names) <= set(map(tidy, row.cells)):
                raise InputError(
                    f"line {row.line} holds the names of the model's features, but does not look like this table's "
                    "header; use --header or --no-header, and check --delimiter"
                )
    content, count = [j for j in _content(table) if j != table.label], model.feature_count
    if len(content) == count:
        return [content[j] for j in model.ranks], table.label
    if source.columns and table.width == source.column_count and len(content) > count:
        return list(source.columns), source.label_column
    # One more column is the label only if no column came before the features in training.
    leading = max(source.columns or [0]) < count and max(model.indices or [0]) <= count
    if len(content) == count + 1 and leading and table.label is None:
        return [content[j] for j in model.ranks], content[-1]
    raise InputError(
        f"its columns ({len(content):,}) cannot be matched by position to the model's features ({count:,}); "
        "give the features alone, or the same columns as in the training file"
    )


def _match_names(
    table: Table, wanted: Sequence[str], trained: Sequence[int], label_name: str | None
) -> tuple[list[int], int | None]:
    names = [table.name(j) for j in range(table.width)]
    columns = [
        j if j < table.width and names[j] == name else _named(name, names)
        for name, j in zip(wanted, trained, strict=True)
    ]
    found = [j for j in columns if j is not None]
    if len(set(found)) < len(wanted):
        absent = [name for name in wanted if name not in names] or list(wanted)
        raise InputError(f"the model needs the columns {listed(absent)}, but the header has {listed(names)}; add them")
    label_column = None if label_name is None else _named(label_name, names)
    return found, None if label_column in found else label_column
