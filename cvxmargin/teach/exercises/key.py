"""key.json: the problems that a class was set. It holds their data, so that it never depends on a seed."""

import json
from collections.abc import Sequence
from typing import Any

from ...base.errors import InputError
from ...base.numbers import quoted, show
from ...kernels import Polynomial
from ...models.svm import SVMProblem
from ..kinds import KINDS
from .exercise import Exercise

_FORMAT, _VERSION = "cvxmargin-key", 1
_REMEDY = "give the key.json that `cvxmargin exercise` wrote"


def key_text(exercises: Sequence[Exercise]) -> str:
    lines = ",\n".join(f"  {json.dumps(_entry(*numbered))}" for numbered in enumerate(exercises, 1))
    return f'{{"format": "{_FORMAT}", "version": {_VERSION}, "exercises": [\n{lines}\n]}}\n'


def _entry(number: int, exercise: Exercise) -> dict[str, Any]:
    problem, kernel = exercise.solution.problem, exercise.problem.kernel
    entry = {"number": number, "kind": exercise.kind, "seed": exercise.seed}
    entry |= {"X": problem.X.astype(int).tolist(), "y": problem.y.tolist(), "C": show(problem.C), "kernel": None}
    if isinstance(kernel, Polynomial):
        entry["kernel"] = {"degree": kernel.degree, "gamma": show(kernel.gamma), "coef0": show(kernel.coef0)}
    return entry


def read_key(content: bytes) -> dict[int, tuple[SVMProblem, tuple[str, ...]]]:
    """By number, each exercise's problem and the parts that it asks for."""
    try:
        document = json.loads(content, parse_float=str)  # a decimal keeps every digit
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON ({error}); {_REMEDY}") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f'it lacks "format": "{_FORMAT}"; {_REMEDY}')
    if document.get("version") != _VERSION:
        raise InputError(f"its version is {quoted(document.get('version'))}, not {_VERSION}; upgrade cvxmargin")
    if not isinstance(entries := document.get("exercises"), list) or not entries:
        raise InputError(f'it has no list of "exercises"; {_REMEDY}')
    key = {}
    for position, entry in enumerate(entries, 1):
        try:
            if type(number := entry["number"]) is not int or number in key:
                raise InputError(f"its number is {quoted(number)}; give each exercise a whole number of its own")
            kernel = None if entry["kernel"] is None else Polynomial(**entry["kernel"])
            asked = KINDS[entry["kind"]].parts if entry.get("kind") in KINDS else ()
            key[number] = SVMProblem(entry["X"], entry["y"], entry["C"], kernel), asked
        except InputError as error:
            raise InputError(f"entry {position} of its exercises: {error}") from None
        except (KeyError, TypeError):
            raise InputError(
                f"entry {position} of its exercises lacks a proper number, X, y, C or kernel; {_REMEDY}"
            ) from None
    return key
