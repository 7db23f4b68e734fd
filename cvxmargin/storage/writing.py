"""From a solution to its file."""

import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..base import limits
from ..base.arrays import Matrix
from ..base.errors import InputError, KKTError
from ..base.files import write_atomically
from ..base.inputs import rational
from ..base.numbers import a_kind, quoted
from ..kkt.families import Family, family_of
from ..kkt.solution import Solution
from . import layout
from .recheck import least_slack, recheck

_SMALLER = "keep the weights and the intercept with numpy.savez instead"


def save(solution: Any, path: str | os.PathLike[str]) -> None:
    """Write a solution and its whole problem, data included, to one JSON file.

    The file of an exact solution is a certificate, which ``cvxmargin verify`` checks. A failed write leaves
    any earlier file at `path` as it was.

    Parameters
    ----------
    solution : a result of `solve`, or the certificate of an error from an exact solve
        Labels must be integers, floats, booleans or text.
    path : str or path-like

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1]), exact=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(solution, file := pathlib.Path(folder, "proof.json"))
    ...     print(*(line.strip() for line in file.read_text().splitlines() if "lam" in line))
    "lam": ["7/25", "1", "1", "7/25"],
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"the path is {a_kind(path)}; give a file name")
    if not isinstance(solution, Solution):
        from .programs import document

        write_atomically(path, layout.encode(document(solution)))
        return
    problem, family = solution.problem, family_of(solution.problem)
    answer = {name: getattr(solution, name) for name in family.rules.shapes(problem)}
    count = max(problem.X.size, problem.X.shape[1]) + sum(getattr(part, "size", 1) for part in answer.values())
    limits.require_at_most(count, limits.SAVED_NUMBERS, "numbers in a solution file", _SMALLER)
    if problem.is_exact:
        answer["xi"] = least_slack(solution)
    try:
        recheck(problem, answer)
    except KKTError as error:
        cause = "this solution was altered, or passed only at a looser tolerance, so load would refuse it"
        raise KKTError(f"{cause}: {error} Save the result of solve instead.", error.report) from None
    text = layout.encode(
        {
            "format": layout.FORMAT,
            "version": family.format_version,
            "model": family.name,
            "exact": problem.is_exact,
            "method": solution.method,
            "answer": {
                name: _open_ended(part) if name.endswith("_interval") else part for name, part in answer.items()
            },
            "problem": _problem(problem, family),
            "source": {name: getattr(problem.source, name) for name in layout.SOURCE},
        }
    )
    limits.require_at_most(len(text.encode()), limits.SAVED_BYTES, "bytes in a solution file", _SMALLER)
    write_atomically(path, text)


def _open_ended(interval: tuple[Any, Any]) -> list[Any]:
    return [str(end) if abs(end) == math.inf else end for end in interval]


def _problem(problem: Any, family: Family) -> dict[str, Any]:
    # A certificate holds no float, which another program might read as a slightly different number.
    written = problem.arguments | (problem.written_numbers() if problem.is_exact else {})
    weights, targets = written["sample_weight"], family.problem_type.TARGETS
    writers: dict[str, Callable[[], Any]] = {
        "C": lambda: "inf" if problem.infinite_C else written["C"],
        "kernel": lambda: _kernel(problem),
        "classes": lambda: [_label(label) for label in problem.classes],
        "sample_weight": lambda: None if (weights == 1).all() else weights,
        "X": lambda: _matrix(written["X"]),
    }
    if targets == "two classes" or (targets == "classes" and written["y"].ndim == 1):
        written["y"] = problem.y if targets == "two classes" else problem.class_index
    return {name: writers[name]() if name in writers else written[name] for name in layout.problem_fields(family)}


def _kernel(problem: Any) -> dict[str, Any]:
    name = next(name for name, (kind, _) in layout.KERNELS.items() if isinstance(problem.kernel, kind))
    values = {parameter: getattr(problem.kernel, parameter) for parameter in layout.KERNELS[name][1]}
    if problem.is_exact:
        values |= {parameter: rational(value) for parameter, value in values.items() if parameter != "degree"}
    return {"name": name, **values}


def _matrix(X: Matrix) -> Any:
    if isinstance(X, np.ndarray):
        return X
    return {"shape": X.shape, "indptr": X.indptr, "indices": X.indices, "data": X.data}


def _label(label: Any) -> Any:
    """The label as a JSON value that reads back equal to it."""
    # Dates and durations are left alone, because `item` turns some of them into integers.
    value = label.item() if hasattr(label, "dtype") and label.dtype.kind in "biufU" else label
    with suppress(ValueError):
        if type(value) in layout.LABEL_TYPES and json.loads(layout.encode(value)) == value:
            return value
    raise InputError(
        f"the label {quoted(label)}, of type {type(label).__name__}, would not come back from a file as it is; "
        "use integers, finite floats, booleans or text as labels, as numpy.asarray(y).astype(str) gives"
    )
