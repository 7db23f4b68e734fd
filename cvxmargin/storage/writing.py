"""From a solution to its file."""

import json
import os
from contextlib import suppress
from typing import Any

from scipy import sparse

from .. import kkt
from ..base import limits
from ..base.arrays import Array
from ..base.errors import InputError, KKTError
from ..base.files import write_atomically
from ..base.inputs import rational
from ..base.numbers import quoted
from . import layout
from .recheck import recheck

_SMALLER = "keep the weights and the intercept with numpy.savez instead"


def save(solution: kkt.SVMSolution | kkt.SoftmaxSolution, path: str | os.PathLike[str]) -> None:
    """Write a solution and its whole problem, data included, to one JSON file.

    The file of an exact solution is a certificate, which ``cvxmargin verify`` checks. A failed write leaves
    any earlier file at `path` as it was.

    Parameters
    ----------
    solution : SVMSolution or SoftmaxSolution
        Its labels must be integers, floats, booleans or text.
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
        raise InputError(f"the path is a {type(path).__name__}; give a file name")
    if not isinstance(solution, kkt.SVMSolution | kkt.SoftmaxSolution):
        from .programs import document

        write_atomically(path, layout.encode(document(solution)))
        return
    problem = solution.problem
    model = "svm" if isinstance(solution, kkt.SVMSolution) else "softmax"
    answer = {name: getattr(solution, name) for name in layout.ANSWER[model]}
    count = max(problem.X.size, problem.X.shape[1]) + sum(getattr(part, "size", 1) for part in answer.values())
    limits.require_at_most(count, limits.SAVED_NUMBERS, "numbers in a solution file", _SMALLER)
    if problem.is_exact:
        answer["xi"] = layout.least_slack(solution)
    try:
        recheck(problem, answer)
    except KKTError as error:
        cause = "this solution was altered, or passed only at a looser tolerance, so load would refuse it"
        raise KKTError(f"{cause}: {error} Save the result of solve instead.", error.report) from None
    text = layout.encode(
        {
            "format": layout.FORMAT,
            "version": 1,
            "model": model,
            "exact": problem.is_exact,
            "method": solution.method,
            "answer": answer,
            "problem": _problem(problem, model),
            "source": {name: getattr(problem.source, name) for name in layout.SOURCE},
        }
    )
    limits.require_at_most(len(text.encode()), limits.SAVED_BYTES, "bytes in a solution file", _SMALLER)
    write_atomically(path, text)


def _problem(problem: Any, model: str) -> dict[str, Any]:
    # A certificate holds no float, which another program might read as a slightly different number.
    written = vars(problem) if problem.is_exact else problem.arguments
    fields = {"C": "inf" if problem.infinite_C else written["C"], "fit_intercept": problem.fit_intercept}
    if model == "svm":
        fields |= {"loss": problem.loss, "kernel": _kernel(problem)}
        y = problem.y
    else:
        y = written["y"] if written["y"].ndim == 2 else problem.class_index
    return fields | {
        "classes": [_label(label) for label in problem.classes],
        "y": y,
        "sample_weight": None if (written["sample_weight"] == 1).all() else written["sample_weight"],
        "X": _matrix(written["X"]),
    }


def _kernel(problem: Any) -> dict[str, Any]:
    name = next(name for name, (kind, _) in layout.KERNELS.items() if isinstance(problem.kernel, kind))
    values = {parameter: getattr(problem.kernel, parameter) for parameter in layout.KERNELS[name][1]}
    if problem.is_exact:
        values |= {parameter: rational(value) for parameter, value in values.items() if parameter != "degree"}
    return {"name": name, **values}


def _matrix(X: Array) -> Any:
    if not sparse.issparse(X):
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
