"""From a file to a checked solution."""

import os
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .. import kkt
from ..base import limits
from ..base.arrays import Array, frozen
from ..base.errors import InputError, KKTError
from ..base.numbers import visible
from ..models.softmax import SoftmaxProblem
from ..models.source import Source
from ..models.svm import SVMProblem
from . import layout
from .fields import EITHER, FLOATS, FRACTIONS, Field
from .recheck import recheck

_CHUNK = 1 << 20
_LARGEST_POSITION = 2**53 - 1  # every JSON reader holds integers up to here


def load(path: str | os.PathLike[str]) -> kkt.SVMSolution | kkt.SoftmaxSolution:
    """Read a file written by `save`, and check its answer again against the problem in it.

    Raises
    ------
    InputError
        If the file is cut short, malformed, of another kind, or of a newer version.
    KKTError
        If the answer is not optimal, or a stored value is not the one that follows from it.

    Examples
    --------
    >>> import tempfile
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SVMProblem([[0], [1], [2], [5]], ["no", "yes", "no", "yes"]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cm.save(solution, f"{folder}/model.json")
    ...     load(f"{folder}/model.json").predict([[4]]).tolist()
    ['yes']
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"the path is a {type(path).__name__}; give a file name")
    try:
        return _solution(layout.decode(_content(path)))
    except InputError as error:
        raise InputError(f"{visible(str(path))}: {error}") from error.__cause__
    except KKTError as error:
        message = f"{visible(str(path))}: {error} Solve the problem again, and save that."
        raise KKTError(message, error.report) from None


def _content(path: str | os.PathLike[str]) -> bytes:
    chunks: list[bytes] = []
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # a pipe has none, so its chunks are counted
            while chunk := file.read(_CHUNK):
                size = max(size, len(chunks) * _CHUNK + len(chunk))
                limits.require_at_most(size, limits.SAVED_BYTES, "bytes", "check that it is a solution file")
                chunks.append(chunk)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}; check the path") from error
    if not chunks:
        raise layout.foreign("it is empty")
    return b"".join(chunks)


def _solution(document: Any) -> Any:
    if type(document) is not dict or document.get("format") != layout.FORMAT:
        raise layout.foreign(f'it lacks "format": "{layout.FORMAT}"')
    file = Field(document)
    if (version := file["version"].integers((), 1, _LARGEST_POSITION)) > layout.VERSION:
        raise InputError(
            f"it has format version {version}, and this cvxmargin reads {layout.VERSION}; upgrade cvxmargin"
        )
    if file["model"].value == "program":
        from .programs import restore

        return restore(file)
    file.only("format", "version", "model", "exact", "method", "answer", "problem", "source")
    model, method = file["model"].choice(layout.ANSWER), file["method"].text()
    kernel = file["problem"]["kernel"]["name"].choice(layout.KERNELS) if model == "svm" else "linear"
    exact = file["exact"].choice([False] if model == "softmax" or kernel == "rbf" else [True, False])

    arguments, K = _arguments(file["problem"], model, exact)
    m, d = arguments["X"].shape
    shapes: dict[str, Any] = {"objective": (), "mu": (m,), "xi": (m,)}
    if model == "softmax":
        shapes |= {"W": (d, K), "b": (K,), "lam": (m, K), "probabilities": (m, K)}
    else:
        shapes |= {"w": (d,) if kernel == "linear" else None, "b": (), "b_interval": (2,), "lam": (m,)}
        shapes |= {"mu": None} if file["problem"]["C"].value == "inf" else {}
    stored, spelling = file["answer"].only(*shapes), FRACTIONS if exact else FLOATS
    answer = {
        name: stored[name].choice([None]) if shape is None else stored[name].numbers(shape, spelling)
        for name, shape in shapes.items()
    }
    source = _source(file["source"], m, d)
    problem = (SVMProblem if model == "svm" else SoftmaxProblem)(**arguments).with_source(source)
    return replace(recheck(problem, answer), method=method)


def _arguments(problem: Field, model: str, exact: bool) -> tuple[dict[str, Any], int]:
    """The arguments of the problem's constructor, and the number of classes."""
    problem.only("C", "fit_intercept", "classes", "y", "sample_weight", "X", *["loss", "kernel"] * (model == "svm"))
    spelling = FRACTIONS if exact else EITHER
    C, weights, y, m = problem["C"], problem["sample_weight"], problem["y"], problem["y"].length()
    arguments = {
        "X": _matrix(problem["X"], m, exact),
        "C": "inf" if C.value == "inf" else C.numbers((), spelling),
        "sample_weight": None if weights.value is None else weights.numbers((m,), spelling),
        "fit_intercept": problem["fit_intercept"].choice([True, False]),
    }
    classes = _classes(problem["classes"], 2 if model == "svm" else problem["classes"].length())
    K = len(classes)
    if model == "svm":
        arguments |= {"loss": problem["loss"].choice(["hinge", "squared_hinge"])}
        arguments |= {"kernel": _kernel(problem["kernel"], spelling)}
        if not (signs := y.integers((m,), -1, 1)).all():
            raise y.wrong("made of -1 and 1, with no 0")
        index = (signs + 1) // 2
    elif type(y.value[0]) is list:
        if classes.tolist() != list(range(K)):
            raise problem["classes"].wrong("0, 1, 2, … when y holds distributions")
        return arguments | {"y": y.numbers((m, K), spelling)}, K
    else:
        index = y.integers((m,), 0, K - 1)
    if len(np.unique(index)) < K:
        raise y.wrong("a list in which every class occurs")
    return arguments | {"y": classes[index]}, K


def _matrix(X: Field, m: int, exact: bool) -> Array:
    if exact or type(X.value) is not dict:
        X.entries((m,), {list}, "a list")
        shape = m, Field(X.value[0], f"{X.name}[0]").length()
        if exact:
            limits.require_exact(shape, False, "save a float solution instead")
        return X.numbers(shape, FRACTIONS if exact else EITHER)
    X.only("shape", "indptr", "indices", "data")
    rows, d = X["shape"].integers((2,), 1, limits.SAVED_NUMBERS).tolist()
    if rows != m:
        raise X["shape"].wrong(f"[{m}, features], since y has {m:,} entries")
    starts = X["indptr"].integers((m + 1,), 0, limits.SAVED_NUMBERS)
    if starts[0] or (np.diff(starts) < 0).any():
        raise X["indptr"].wrong("a list that starts at 0 and never falls")
    count = (int(starts[-1]),)
    matrix = sparse.csr_array(
        (X["data"].numbers(count, FLOATS), X["indices"].integers(count, 0, d - 1), starts), (m, d)
    )
    if not matrix.has_canonical_format:
        raise X["indices"].wrong("rising within each row")
    return matrix


def _classes(field: Field, count: int) -> Array:
    labels = field.entries((count,), layout.LABEL_TYPES, "a number, a boolean or text")
    if len({isinstance(label, str) for label in labels}) > 1 or not all(a < b for a, b in pairwise(labels)):
        raise field.wrong("distinct labels of one kind, in rising order")
    # numpy would round large integers to floats, merge mixed types, and drop a final NUL.
    classes = np.array(labels)
    return classes if repr(classes.tolist()) == repr(labels) else np.array(labels, dtype=object)


def _kernel(field: Field, spelling: Any) -> Any:
    kind, names = layout.KERNELS[field["name"].value]
    field.only("name", *names)
    values = {name: field[name].numbers((), spelling) for name in names if name != "degree"}
    if "degree" in names:
        values["degree"] = field["degree"].integers((), 1, _LARGEST_POSITION)
    return kind(**values)


def _source(field: Field, m: int, d: int) -> Source:
    readers: dict[str, Any] = {
        "feature_names": lambda part: tuple(part.entries((d,), {str}, "text")),
        "label_name": Field.text,
        "column_count": lambda part: part.integers((), 1, _LARGEST_POSITION),
        "columns": lambda part: tuple(part.integers((d,), 0, last_column()).tolist()),
        "label_column": lambda part: part.integers((), 0, last_column()),
        "lines": lambda part: frozen(part.integers((m,), 1, _LARGEST_POSITION)),
        "mean": lambda part: frozen(part.numbers((d,), FLOATS)),
        "scale": lambda part: frozen(part.numbers((d,), FLOATS)),
    }

    def last_column() -> int:
        return (field["column_count"].value or _LARGEST_POSITION) - 1

    field.only(*readers)
    source = Source(**{name: read(field[name]) for name, read in readers.items() if field[name].value is not None})
    if (source.mean is None) != (source.scale is None) or (source.scale is not None and not (source.scale > 0).all()):
        raise field["scale"].wrong("positive numbers if there is a mean, and null otherwise")
    if source.columns and len({*source.columns, source.label_column}) <= d:
        raise field["columns"].wrong("distinct from each other and from label_column")
    return source
