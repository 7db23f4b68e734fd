"""Reading the model files that LIBSVM's svm-train writes."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ...base import limits
from ...base.arrays import Array
from ...base.errors import InputError
from ...base.numbers import quoted, visible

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
_IGNORED_KEYS = {"probA", "probB", "prob_density_marks"}  # fitted afterwards, and no part of the SVM
_OTHER_FILES: dict[bytes | tuple[bytes, ...], str] = {
    b"solver_type": "this is a LIBLINEAR model, which cannot be audited; fit scikit-learn's LinearSVC and pass that",
    (b"\x80", b"PK"): "this is a pickle or an archive, and is never loaded; load it yourself, then audit it in Python",
    b"{": "this is JSON, not a LIBSVM model; check a saved solution with cvxmargin verify",
}
_REMEDY = "give the file as svm-train wrote it"


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A C-SVC. Support vectors are grouped by class, in the order of `labels`, and keep the file's feature indices."""

    kernel: str
    settings: dict[str, float]
    labels: list[int]
    counts: list[int]
    rho: list[float]
    coefficients: Array  # shape (classes − 1, support vectors)
    vectors: Array


def read(path: str | os.PathLike[str]) -> ModelFile:
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise OSError(0, "it is not a regular file")
        limits.require_at_most(Path(path).stat().st_size, _BYTES, "bytes", "train on fewer samples")
        return _parse(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{visible(str(path))}: cannot read it: {error.strerror}; check the path") from error
    except InputError as error:
        raise InputError(f"{visible(str(path))}: {error}") from None


def _parse(content: bytes) -> ModelFile:
    for start, message in _OTHER_FILES.items():
        if content.startswith(start):
            raise InputError(message)
    text = content.decode("utf-8-sig", errors="replace")
    lines = ((number, tokens) for number, line in enumerate(text.splitlines(), 1) if (tokens := line.split()))
    header: dict[str, tuple[int, list[str]]] = {}
    for number, (key, *values) in lines:
        if key == "SV":
            break
        if key not in _KEYS | _IGNORED_KEYS or key in header:
            hint = _REMEDY if header else "give a model that svm-train wrote, and then the data"
            raise InputError(f"line {number}: {quoted(key)} does not belong here in a LIBSVM model; {hint}")
        header[key] = number, values

    def entry(key: str, kind: Callable[[str], Any], count: int = 1) -> list[Any]:
        if key not in header:
            raise InputError(f"there is no {key} line, so this is no whole LIBSVM model; {_REMEDY}")
        number, values = header[key]
        if len(values) != count:
            raise InputError(f"line {number}: {key} has {len(values)} values and needs {count}; {_REMEDY}")
        return [_converted(kind, value, number) for value in values]

    (svm_type,) = entry("svm_type", str)
    if svm_type != "c_svc":
        raise InputError(f"svm_type {quoted(svm_type)} cannot be audited; train a C-SVC, with svm-train -s 0")
    (kernel,) = entry("kernel_type", str)
    if kernel not in _KERNEL_SETTINGS:
        raise InputError(f"kernel_type {quoted(kernel)} is unknown; use one of {', '.join(_KERNEL_SETTINGS)}")
    settings = {key: entry(key, int if key == "degree" else _finite)[0] for key in _KERNEL_SETTINGS[kernel]}
    (classes,), (total,) = entry("nr_class", _count), entry("total_sv", _count)
    if classes < 2:
        raise InputError(f"nr_class is {classes}; train on at least two classes")
    labels, counts = entry("label", int, classes), entry("nr_sv", _count, classes)
    rho = entry("rho", _finite, math.comb(classes, 2))
    rows = [_support_vector(number, tokens, classes - 1) for number, tokens in lines]
    if not 0 < len(rows) == total == sum(counts):
        raise InputError(
            f"it holds {len(rows)} support vectors, total_sv is {total} and nr_sv adds up to {sum(counts)}; {_REMEDY}"
        )
    leading, indices, entries = zip(*rows, strict=True)
    parts = np.concatenate(entries), np.concatenate(indices), np.cumsum([0, *map(len, indices)])
    vectors = sparse.csr_array(parts, shape=(total, int(parts[1].max(initial=0)) + 1))
    return ModelFile(kernel, settings, labels, counts, rho, np.array(leading).T, vectors)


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
