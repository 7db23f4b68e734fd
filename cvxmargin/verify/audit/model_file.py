"""Reading the model files that LIBSVM and LIBLINEAR write."""

import math
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from ...base import limits
from ...base.arrays import Array
from ...base.errors import InputError
from ...base.numbers import quoted, visible
from .data import Targets
from .machines import KINDS

_BYTES = 500_000_000  # reading takes about ten times a file's size in memory
_LARGEST_INDEX = 2**31 - 2  # LIBSVM holds an index in a C int
_KERNEL_SETTINGS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
_KEYS = {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label", "nr_sv"}
_KEYS |= {"solver_type", "nr_feature", "bias"}
_KEYS |= {"probA", "probB", "prob_density_marks"}  # fitted afterwards, and no part of the SVM
# LIBLINEAR's solvers, each with its loss. The names that begin L1R have the penalty ‖w‖₁.
SOLVERS = {
    **dict.fromkeys(["L2R_LR", "L2R_LR_DUAL", "L1R_LR"], "logistic"),
    **dict.fromkeys(["L2R_L2LOSS_SVC", "L2R_L2LOSS_SVC_DUAL", "L1R_L2LOSS_SVC"], "squared_hinge"),
    **dict.fromkeys(["L2R_L2LOSS_SVR", "L2R_L2LOSS_SVR_DUAL"], "squared_epsilon_insensitive"),
    "L2R_L1LOSS_SVC_DUAL": "hinge",
    "L2R_L1LOSS_SVR_DUAL": "epsilon_insensitive",
    "MCSVM_CS": "crammer_singer",
}
_OTHER_FILES: dict[bytes | tuple[bytes, ...], str] = {
    (b"\x80", b"PK"): "this is a pickle or an archive, and is never loaded; load it yourself, then audit it in Python",
    b"{": "this is JSON, not a LIBSVM model; check a saved solution with cvxmargin verify",
}
_REMEDY = "give the file as it was written in training"
_Lines: TypeAlias = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True, eq=False)
class LibsvmFile:
    """Support vectors are grouped by class, in the order of `labels`, and keep the file's feature indices."""

    svm_type: str
    kernel: str
    settings: dict[str, float]
    labels: list[int]  # empty for a model without classes
    counts: list[int]
    rho: list[float]
    coefficients: Array  # shape (classes − 1, support vectors)
    vectors: sparse.csr_array

    @property
    def targets(self) -> Targets:
        return KINDS[self.svm_type].targets


@dataclass(frozen=True, eq=False)
class LiblinearFile:
    solver: str
    labels: list[int]
    bias: float  # if it is not negative, the last row of W belongs to a feature that always has this value
    W: Array  # one column for each of `labels`, or a single one whose score is positive for the first

    @property
    def targets(self) -> Targets:
        return "classes" if self.labels else "numbers"


def read(path: str | os.PathLike[str]) -> LibsvmFile | LiblinearFile:
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise OSError(0, "it is not a regular file")
        limits.require_at_most(Path(path).stat().st_size, _BYTES, "bytes", "train on fewer samples")
        return _parse(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{visible(str(path))}: cannot read it: {error.strerror}; check the path") from error
    except InputError as error:
        raise InputError(f"{visible(str(path))}: {error}") from None


class _Header(dict[str, tuple[int, list[str]]]):
    """For each key, its line and its values."""

    def entries(self, key: str, kind: Callable[[str], Any], count: int = 1) -> list[Any]:
        if key not in self:
            raise InputError(f"there is no {key} line, so this is no whole model; {_REMEDY}")
        number, values = self[key]
        if len(values) != count:
            raise InputError(f"line {number}: {key} has {len(values)} values and needs {count}; {_REMEDY}")
        return [_converted(kind, value, number) for value in values]

    def choice(self, key: str, known: Collection[str]) -> str:
        if (value := self.entries(key, str)[0]) not in known:
            raise InputError(f"{key} {quoted(value)} is unknown to the audit; use one of {', '.join(known)}")
        return value

    def labels(self) -> list[int]:
        if (classes := self.entries("nr_class", _count)[0]) < 2:
            raise InputError(f"nr_class is {classes}; train on at least two classes")
        return self.entries("label", int, classes)


def _parse(content: bytes) -> LibsvmFile | LiblinearFile:
    for start, message in _OTHER_FILES.items():
        if content.startswith(start):
            raise InputError(message)
    text = content.decode("utf-8-sig", errors="replace")
    lines = ((number, tokens) for number, line in enumerate(text.splitlines(), 1) if (tokens := line.split()))
    header = _Header()
    for number, (key, *values) in lines:
        if key in ("SV", "w"):
            break
        if key not in _KEYS or key in header:
            hint = _REMEDY if header else "give a model that LIBSVM or LIBLINEAR wrote, and then the data"
            raise InputError(f"line {number}: {quoted(key)} does not belong here in a model; {hint}")
        header[key] = number, values
    return _liblinear(header, lines) if "solver_type" in header else _libsvm(header, lines)


def _libsvm(header: _Header, lines: _Lines) -> LibsvmFile:
    svm_type, kernel = header.choice("svm_type", KINDS), header.choice("kernel_type", _KERNEL_SETTINGS)
    settings = {key: header.entries(key, int if key == "degree" else _finite)[0] for key in _KERNEL_SETTINGS[kernel]}
    labels = header.labels() if KINDS[svm_type].targets == "classes" else []
    classes, (total,) = len(labels) or 2, header.entries("total_sv", _count)
    counts = header.entries("nr_sv", _count, classes) if labels else [total]
    rho = header.entries("rho", _finite, math.comb(classes, 2))
    rows = [_support_vector(number, tokens, classes - 1) for number, tokens in lines]
    if not len(rows) == total == sum(counts):
        raise InputError(
            f"it holds {len(rows)} support vectors, total_sv is {total} and nr_sv adds up to {sum(counts)}; {_REMEDY}"
        )
    if not any(any(leading) for leading, _, _ in rows):
        raise InputError("it has no support vectors, so f is constant; for regression, train with a smaller ε (-p)")
    leading, indices, entries = zip(*rows, strict=True)
    parts = np.concatenate(entries), np.concatenate(indices), np.cumsum([0, *map(len, indices)])
    vectors = sparse.csr_array(parts, shape=(total, int(parts[1].max(initial=0)) + 1))
    return LibsvmFile(svm_type, kernel, settings, labels, counts, rho, np.array(leading).T, vectors)


def _liblinear(header: _Header, lines: _Lines) -> LiblinearFile:
    solver = header.choice("solver_type", SOLVERS)
    labels = [] if "SVR" in solver else header.labels()
    (features,), (bias,) = header.entries("nr_feature", _count), header.entries("bias", _finite)
    shape = features + (bias >= 0), len(labels) if len(labels) > 2 or solver == "MCSVM_CS" else 1
    weights = [_converted(_finite, token, number) for number, tokens in lines for token in tokens]
    if len(weights) != math.prod(shape):
        raise InputError(f"it holds {len(weights):,} weights, but its header calls for {math.prod(shape):,}; {_REMEDY}")
    return LiblinearFile(solver, labels, bias, np.reshape(weights, shape))


def _support_vector(number: int, tokens: list[str], leading: int) -> tuple[list[float], Array, Array]:
    if len(tokens) < leading:
        raise InputError(f"line {number} has {len(tokens)} coefficients and needs {leading}; {_REMEDY}")
    pairs = [_converted(_feature, token, number) for token in tokens[leading:]]
    indices, values = np.array(pairs, dtype=float).reshape(-1, 2).T
    return [_converted(_finite, token, number) for token in tokens[:leading]], indices.astype(int), values


def _converted(kind: Callable[[str], Any], token: str, number: int) -> Any:
    try:
        return kind(token)
    except ValueError:
        wanted: dict[Any, str] = {_feature: "a feature such as 3:0.5", _finite: "a finite number", _count: "a count"}
        raise InputError(f"line {number}: {quoted(token)} is not {wanted.get(kind, 'whole')}; {_REMEDY}") from None


def _finite(token: str) -> float:
    if not math.isfinite(value := float(token)):
        raise ValueError
    return value


def _count(token: str) -> int:
    if not 0 <= (value := int(token)) <= _LARGEST_INDEX:
        raise ValueError
    return value


def _feature(token: str) -> tuple[int, float]:
    index, value = token.split(":")
    return _count(index), _finite(value)
