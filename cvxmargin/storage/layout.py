"""What the format holds, and how JSON spells it. What a released version holds may never change."""

import inspect
import json
from collections import Counter
from fractions import Fraction
from typing import Any

import numpy as np

from ..base import limits
from ..base.errors import InputError
from ..base.numbers import fraction_text, quoted
from ..kernels import RBF, Polynomial, Precomputed
from ..kkt.families import Family
from ..models.problem import Classification

FORMAT, VERSION = "cvxmargin-solution", 2
KERNELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "linear": (type(None), ()),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "precomputed": (Precomputed, ()),
}
# The fields of a problem, in the order of the file. Each family has those that its constructor takes.
PROBLEM = ("C", "nu", "epsilon", "fit_intercept", "loss", "kernel", "classes", "y", "sample_weight", "X")
SOURCE = ("feature_names", "label_name", "columns", "label_column", "column_count", "lines", "mean", "scale")
LABEL_TYPES = (bool, int, float, str)


def problem_fields(family: Family) -> list[str]:
    names = {*inspect.signature(family.problem_type).parameters}
    names |= {"classes"} if issubclass(family.problem_type, Classification) else set()
    return [name for name in PROBLEM if name in names]


def encode(document: Any) -> str:
    """JSON with one field, or one row of a matrix, on each line."""
    # A lone surrogate has no UTF-8 form, and its backslash form is a JSON escape.
    return (_lines(document, "") + "\n").encode(errors="backslashreplace").decode()


def _lines(value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, dict):
        fields = (f'{inner}"{name}": {_lines(entry, inner)}' for name, entry in value.items())
        return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return "[\n" + ",\n".join(inner + _ENCODER.encode(row) for row in value) + f"\n{indent}]"
    return _ENCODER.encode(value)


def _plain(value: Any) -> Any:
    if not isinstance(value, Fraction):
        return value.tolist()
    text = fraction_text(value)
    longest = max(map(len, text.split("/")))
    limits.require_at_most(longest, limits.DIGITS, "digits in one number", "round the data, or save a float solution")
    return text


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def decode(content: bytes) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except UnicodeDecodeError as error:
        if FORMAT.encode() not in content:
            raise foreign("it is not text") from None
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"it is cut short, or is not UTF-8, at line {line}; copy it again, or save as UTF-8") from None
    except json.JSONDecodeError as error:
        if FORMAT not in error.doc:
            raise foreign("it is not JSON") from None
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"it is cut short or damaged at {place}; copy or save it again") from None
    except (ValueError, RecursionError):
        raise foreign("it has absurd numbers or nesting") from None


def foreign(reason: str) -> InputError:
    return InputError(f"this is not a solution file: {reason}; give a file written by save or --save")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        repeated = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the field {quoted(repeated)} is given twice; keep one")
    return fields
