"""From a file to a checked solution."""

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ..base import limits
from ..base.arrays import Array, Matrix, frozen
from ..base.errors import InputError, KKTError
from ..base.numbers import a_kind, visible
from ..kkt.families import FAMILIES, Family
from ..models.problem import Targets
from ..models.source import Source
from . import layout
from .fields import EITHER, FLOATS, FRACTIONS, Field, Spelling
from .recheck import recheck

_CHUNK = 1 << 20
_LARGEST_POSITION = 2**53 - 1  # every JSON reader holds integers up to here


def load(path: str | os.PathLike[str]) -> Any:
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
        raise InputError(f"the path is {a_kind(path)}; give a file name")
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
    family, method = FAMILIES[file["model"].choice(FAMILIES)], file["method"].text()
    if version < family.format_version:
        raise file["version"].wrong(f'{family.format_version} for the model "{family.name}"')
    has_kernel = "kernel" in layout.problem_fields(family)
    rational = family.problem_type.IS_QUADRATIC and not (
        has_kernel and file["problem"]["kernel"]["name"].value == "rbf"
    )
    exact = file["exact"].choice([True, False] if rational else [False])
    problem = family.problem_type(**_arguments(file["problem"], family, exact))
    shapes, spelling = family.rules.shapes(problem), FRACTIONS if exact else FLOATS
    stored = file["answer"].only(*shapes)
    answer = {name: _part(stored[name], shape, spelling, version) for name, shape in shapes.items()}
    problem = problem.with_source(_source(file["source"], *problem.X.shape))
    return replace(recheck(problem, answer, undecided=True), method=method)


def _part(field: Field, shape: tuple[int, ...] | None, spelling: Spelling, version: int) -> Any:
    if shape is None:
        return field.choice([None])
    if version > 1 and field.name.endswith("_interval") and type(field.value) is list and len(field.value) == 2:
        ends = zip(field.value, ("-inf", "inf"), strict=True)  # an interval can be open at one end
        return [float(end) if end == endless else Field(end, field.name).numbers((), spelling) for end, endless in ends]
    return field.numbers(shape, spelling)


def _arguments(problem: Field, family: Family, exact: bool) -> dict[str, Any]:
    """The arguments of the problem's constructor."""
    names, spelling = layout.problem_fields(family), FRACTIONS if exact else EITHER
    problem.only(*names)
    m = problem["y"].length() if "y" in names else _row_count(problem["X"])
    readers: dict[str, Callable[[Field], Any]] = {
        "X": lambda X: _matrix(X, m, exact),
        "y": lambda y: _targets(problem, family.problem_type.TARGETS, m, spelling),
        "C": lambda C: "inf" if C.value == "inf" else C.numbers((), spelling),
        "sample_weight": lambda weights: None if weights.value is None else weights.numbers((m,), spelling),
        "fit_intercept": lambda flag: flag.choice([True, False]),
        "loss": lambda loss: loss.choice(family.problem_type.LOSSES),
        "kernel": lambda kernel: _kernel(kernel, spelling),
        **dict.fromkeys(("nu", "epsilon"), lambda number: number.numbers((), spelling)),
    }
    return {name: read(problem[name]) for name, read in readers.items() if name in names}


def _row_count(X: Field) -> int:
    return int(X["shape"].integers((2,), 1, limits.SAVED_NUMBERS)[0]) if type(X.value) is dict else X.length()


def _targets(problem: Field, kind: Targets, m: int, spelling: Spelling) -> Array:
    y = problem["y"]
    if kind == "values":
        return y.numbers((m,), spelling)
    classes = _classes(problem["classes"], 2 if kind == "two classes" else problem["classes"].length())
    if kind == "two classes":
        if not (signs := y.integers((m,), -1, 1)).all():
            raise y.wrong("made of -1 and 1, with no 0")
        index = (signs + 1) // 2
    elif type(y.value[0]) is list:
        if classes.tolist() != list(range(len(classes))):
            raise problem["classes"].wrong("0, 1, 2, … when y holds distributions")
        return y.numbers((m, len(classes)), spelling)
    else:
        index = y.integers((m,), 0, len(classes) - 1)
    if len(np.unique(index)) < len(classes):
        raise y.wrong("a list in which every class occurs")
    return classes[index]


def _matrix(X: Field, m: int, exact: bool) -> Matrix:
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


def _kernel(field: Field, spelling: Spelling) -> Any:
    kind, names = layout.KERNELS[field["name"].choice(layout.KERNELS)]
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
