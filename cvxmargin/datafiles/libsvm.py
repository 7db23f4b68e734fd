"""The LIBSVM format: a label, then ``index:value`` for each feature that is not zero.

scikit-learn's loader gives neither line numbers nor the digits as written, and cannot skip a row, so it is not used.
"""

import re
from array import array
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from statistics import mode

import numpy as np
from scipy import sparse

from ..base.arrays import Array, dense
from ..base.errors import InputError
from ..base.inputs import floats
from ..base.numbers import quoted
from . import limits
from .cells import split_list
from .columns import Trained, expand
from .samples import Dataset, Samples, require_exact_size

# Commas and a second colon rule out a table with a time of day in it.
_LINE = re.compile(r"([^ :]+ )?(qid:\S+ )?-?\d+:[^ ,;:|]*( \S+:\S*)*")
# A query id with no features after it, or without its prefix. A time of day such as 9:30 is not a feature.
_QUERY_LINE = re.compile(r"\S+ (qid:\S*|qid:? \d+ \d+:\S+|\d+ (?!([2-9]|\d\d):\d\d )(\d+:\S+ \d+:\S+|\d+:-?\d*\.\d+))")
_PAIRS = re.compile(r"([0-9]{1,18}:[^ :,]* )*")


def _tokens(line: str) -> list[str]:
    return [] if line.startswith("```") else line.partition("#")[0].split()


def is_libsvm(lines: list[str]) -> bool:
    """Whether at least half of the first lines that hold more than a label are in this format."""
    content = islice(filter(None, map(_tokens, lines)), limits.SAMPLED_ROWS)
    sample = [" ".join(tokens[:4]) for tokens in content if tokens[1:] or ":" in tokens[0]]
    return 2 * sum(bool(_LINE.fullmatch(start) or _QUERY_LINE.fullmatch(start)) for start in sample) >= len(sample) > 0


def _parsed(line: int, tokens: list[str]) -> tuple[str, list[int], list[str]]:
    """The label of one sample, its indices, and its values as written."""
    label = "" if ":" in tokens[0] else tokens.pop(0)
    if "," in label:
        raise InputError(f"line {line}: {quoted(label)} is a list of labels; give each sample one label")
    pairs = tokens[1:] if tokens and tokens[0].startswith("qid:") else tokens
    if not _PAIRS.fullmatch(text := " ".join([*pairs, ""])):
        token = next(token for token in pairs if not _PAIRS.fullmatch(token + " "))
        if token.startswith("qid") or (token is pairs[0] and token.isdecimal() and ":" in "".join(pairs[1:2])):
            raise InputError(
                f"line {line}: {quoted(token)} is not index:value; if it is a query id, write it as in qid:7, "
                "straight after the label, or remove it"
            )
        raise InputError(
            f"line {line}: {quoted(token)} is not a LIBSVM feature; write index:value, as in 3:0.5, with a decimal "
            f"point and an index up to the limit of {limits.FEATURE_INDEX:,}"
        )
    parts = text.replace(":", " ").split(" ")[:-1]
    indices = list(map(int, parts[::2]))
    if (largest := max(indices, default=0)) > limits.FEATURE_INDEX:
        raise InputError(
            f"line {line}: feature index {largest:,} is past the limit of {limits.FEATURE_INDEX:,}; "
            "number the features from 1 without gaps"
        )
    if len(set(indices)) < len(indices):
        raise InputError(f"line {line} gives feature {mode(indices)} twice; give it once")
    return label, indices, parts[1::2]


def read(lines: list[str], samples: Samples, model: Trained | None) -> Dataset:
    """Indices other than 1, 2, 3, … become the features' names, so that a model keeps them."""
    indices, ends = array("i"), array("i", [0])
    zero_line = last = 0  # the first line with index 0, and the largest index; rows that are left out count too
    for line, tokens in enumerate(map(_tokens, lines), 1):
        if tokens:
            label, own, cells = _parsed(line, tokens)
            if model and model.precomputed and own[:1] == [0] and cells[0] == "?":
                cells[0] = "0"  # a sample to predict needs no serial number
            zero_line, last = zero_line or line * (0 in own), max(last, max(own, default=0))
            if samples.add(line, label, "", cells, lambda position: f"feature {own[position]}"):  # noqa: B023
                indices.extend(own)
                ends.append(len(indices))
    features, exact = samples.request.features, samples.request.exact
    wanted = _numbered_as(model, zero_line, last) if model else _chosen(features, 0 if zero_line else 1, last)
    if model and last > wanted.max() and not (model.precomputed and model.indices):
        samples.warnings.append(f"the model has no feature past {wanted.max()}, so those up to {last} were ignored")
    # A sparse matrix cannot hold fractions, so in exact mode it holds each value's place in the list.
    entries = np.arange(1, len(indices) + 1) if exact else samples.values
    X = sparse.csr_array((entries, indices, ends), shape=(len(ends) - 1, max(last, wanted.max()) + 1))[:, wanted]
    X.sort_indices()
    X.eliminate_zeros()
    if exact:
        require_exact_size(X.shape[0] * X.shape[1])
        X = np.array([Fraction(0), *samples.values])[X.toarray()]
    return samples.dataset(X, feature_names=tuple(map(str, wanted)) if not model and (zero_line or features) else None)


def _chosen(features: str | None, first: int, last: int) -> Array:
    if last < first:
        raise InputError("no line has a feature, and a query id (qid) is none; write them as index:value, as in 3:0.5")
    if features is None:
        return np.arange(first, last + 1)
    items = expand(split_list(features, "--features"), [], last)
    for item in items:
        if not (re.fullmatch("[0-9]{1,9}", item) and first <= int(item) <= last):
            raise InputError(f"--features: there is no feature {quoted(item)}; give {first} to {last}")
    return np.array(list(dict.fromkeys(map(int, items))))


def _numbered_as(model: Trained, zero_line: int, last: int) -> Array:
    """The indices that the model's features have in a file to predict."""
    if model.indices:
        return np.array(model.indices)
    if model.precomputed and last == model.feature_count:  # any feature 0 is a serial number
        return model.ranks + 1
    if zero_line and model.source.columns is None:
        raise InputError(
            f"line {zero_line} has feature 0, but the model's features are numbered from 1; "
            "number them as in the training file"
        )
    return model.ranks + (0 if zero_line else 1)


def kernel_matrix(data: Dataset) -> Dataset | None:
    """The square matrix in LIBSVM's precomputed rows, where feature 0 is the sample's own column; else None."""
    if data.source.columns is not None or (data.source.feature_names or [""])[0] != "0":
        return None
    serials = floats(dense(data.X[:, [0]])).ravel()
    if len(set(serials) & set(range(1, data.X.shape[1]))) < len(serials):
        return None
    columns = serials.astype(int)
    return replace(data, X=data.X[:, columns], source=replace(data.source, feature_names=tuple(map(str, columns))))
