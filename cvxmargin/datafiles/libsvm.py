"""The LIBSVM format: a label, then ``index:value`` for each feature that is not zero.

scikit-learn's loader gives neither line numbers nor the digits as written, and cannot skip a row, so it is not used.
"""

import re
from array import array
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from ..base.errors import InputError
from ..base.numbers import quoted
from . import limits
from .columns import ModelColumns, expand, split_list
from .dataset import Dataset
from .samples import Samples, require_exact_size

_SAMPLE_LINES = 200
# Commas and a second colon rule out a table with a time of day in it.
_LINE = re.compile(r"\s*([^\s:]+\s+)?(qid:\S+\s+)?-?\d+:[^\s,;:|]*(\s+\S+:\S*)*\s*")
_PAIRS = re.compile(r"([0-9]{1,18}:[^ :]* )*")


def _tokens(line: str) -> list[str]:
    return [] if line.startswith("```") else line.partition("#")[0].split()


def is_libsvm(lines: list[str]) -> bool:
    """Whether at least half of the first lines that hold more than a label are in this format."""
    content = (tokens for line in lines if (tokens := _tokens(line)))
    sample = [tokens for tokens in islice(content, _SAMPLE_LINES) if tokens[1:] or ":" in tokens[0]]
    return bool(sample) and 2 * sum(bool(_LINE.fullmatch(" ".join(tokens[:4]))) for tokens in sample) >= len(sample)


def _pairs(line: int, tokens: list[str]) -> tuple[list[int], list[str]]:
    """The indices of one sample, and its values as written."""
    text = " ".join([*tokens, ""])
    if not _PAIRS.fullmatch(text):
        token = next(token for token in tokens if not _PAIRS.fullmatch(token + " "))
        raise InputError(
            f"line {line}: {quoted(token)} is not a LIBSVM feature; write index:value, as in 3:0.5, "
            f"with an index up to the limit of {limits.FEATURE_INDEX:,}"
        )
    parts = text.replace(":", " ").split(" ")[:-1]
    indices = list(map(int, parts[::2]))
    if (largest := max(indices, default=0)) > limits.FEATURE_INDEX:
        raise InputError(
            f"line {line}: feature index {largest:,} is past the limit of {limits.FEATURE_INDEX:,}; "
            "number the features from 1 without gaps"
        )
    if len(set(indices)) < len(indices):
        raise InputError(f"line {line} gives feature {Counter(indices).most_common(1)[0][0]} twice; give it once")
    return indices, parts[1::2]


class _Entries:
    """The indices of a file's values, row by row."""

    def __init__(self, lines: list[str], samples: Samples) -> None:
        self.samples, self.indices, self.ends = samples, array("i"), array("q", [0])
        self.zero_line = 0  # the first line with index 0
        self.last = 0  # the largest index; rows that are left out count too
        for line, text in enumerate(lines, 1):
            if tokens := _tokens(text):
                self._add(line, tokens)

    def _add(self, line: int, tokens: list[str]) -> None:
        label = "" if ":" in tokens[0] else tokens.pop(0)
        if "," in label:
            raise InputError(f"line {line}: {quoted(label)} is a list of labels; give each sample one label")
        indices, cells = _pairs(line, tokens[1:] if tokens and tokens[0].startswith("qid:") else tokens)
        if "," in "".join(cells):
            raise InputError(f"line {line} has a comma; the LIBSVM format has decimal points and no thousands marks")
        self.last = max(self.last, max(indices, default=0))
        if not self.zero_line and 0 in indices:
            self.zero_line = line
        if self.samples.add(line, label, "", cells, lambda position: f"feature {indices[position]}"):
            self.indices.extend(indices)
            self.ends.append(len(self.indices))

    def dataset(self, wanted: Any, warnings: list[str]) -> Dataset:
        """The samples, with one column for each of the `wanted` indices."""
        samples = self.samples
        labels = samples.labels(warnings)
        shape = len(samples.lines), len(wanted)
        column_of = np.full(max(self.last, int(wanted.max())) + 1, -1, dtype=np.int32)
        column_of[wanted] = np.arange(len(wanted))
        columns = column_of[np.asarray(self.indices)]
        used = columns >= 0
        place = np.repeat(np.arange(shape[0], dtype=np.int32), np.diff(self.ends))[used], columns[used]
        if samples.reader.exact:
            require_exact_size(shape[0] * shape[1])
            X = np.full(shape, Fraction(0), dtype=object)
            X[place] = np.array(samples.values, dtype=object)[used]
        else:
            X = sparse.csr_array((np.asarray(samples.values)[used], place), shape=shape)
            X.eliminate_zeros()
        return Dataset(X, labels, np.array(samples.lines), dropped=samples.dropped)


def read_training(lines: list[str], features: str | None, samples: Samples, warnings: list[str]) -> Dataset:
    """Read a file to train on. Indices other than 1, 2, 3, … become the features' names, so that a model keeps them."""
    entries = _Entries(lines, samples)
    first = 0 if entries.zero_line else 1
    if entries.last < first:
        raise InputError("no line has a feature; write them as index:value, as in 3:0.5")
    wanted = np.arange(first, entries.last + 1)
    if features is not None:
        items = expand(split_list(features, "--features"), [], entries.last)
        for item in items:
            if not (re.fullmatch("[0-9]{1,9}", item) and first <= int(item) <= entries.last):
                raise InputError(f"--features: there is no feature {quoted(item)}; give {first} to {entries.last}")
        wanted = np.array(list(dict.fromkeys(map(int, items))))
    dataset = entries.dataset(wanted, warnings)
    return dataset if first == 1 and features is None else replace(dataset, feature_names=tuple(map(str, wanted)))


def read_for_model(lines: list[str], model: ModelColumns, samples: Samples, warnings: list[str]) -> Dataset:
    """Read a file to predict, with its features numbered as in the training file."""
    entries = _Entries(lines, samples)
    if indices := model.indices:
        wanted = np.array(indices)
    elif entries.zero_line and model.columns is None:
        raise InputError(
            f"line {entries.zero_line} has feature 0, but the model's features are numbered from 1; "
            "number them as in the training file"
        )
    else:
        wanted = model.ranks + (0 if entries.zero_line else 1)
    if entries.last > wanted.max():
        warnings.append(f"the model has no feature past {wanted.max()}, so those up to {entries.last} were ignored")
    return entries.dataset(wanted, warnings)
