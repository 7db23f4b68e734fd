"""The parts of an answer to an SVM problem."""

from typing import Any

import numpy as np

from ...base.arrays import Array, fractions
from ...base.errors import InputError
from ...base.numbers import show
from ...models.svm import SVMProblem
from .text import interval_ends, root_expression
from .typed import Answer, as_typed, read_entries

LETTERS = {"w": "w", "b": "b", "lam": "λ", "xi": "ξ", "support": "support", "margin_width": "margin width"}


def read_answer(problem: SVMProblem, given: dict[str, Any]) -> Answer:
    """`b` has two entries if it was typed as an interval, and `support` holds the numbers of samples."""
    parts = {name: _entries(problem, name, value) for name, value in given.items() if value is not None}
    if not parts:
        raise InputError("there is no answer to grade; give w, b or lam, or more than one of them")
    return as_typed(parts, scaleless={"w", "lam", "margin_width"})


def _entries(problem: SVMProblem, name: str, value: Any) -> Array:
    m, d = problem.X.shape
    if name == "w" and problem.kernel is not None:
        raise InputError("with a kernel, w lies in feature space and cannot be given; give lam and b")
    if name == "support":
        return _sample_numbers(value)
    if name == "b" and isinstance(value, str) and (ends := interval_ends(value, name)):
        return read_entries(name, ends, 2, "give the two ends of the interval")
    if name == "margin_width" and isinstance(value, str):
        value = root_expression(value, name) or value
    size, remedy = {
        "w": (d, "give one entry for each feature, and any bias that was folded into w as b"),
        "lam": (m, "give one entry for each sample, in order, with 0 for those that are no support vectors"),
        "xi": (m, "give one entry for each sample, in order, with 0 for those that have no slack"),
    }.get(name, (1, "give one number"))
    return read_entries(name, value, size, remedy)


def _sample_numbers(value: Any) -> Array:
    remedy = "give the numbers of the support vectors, counting from 0, like (0, 2)"
    value = sorted(value) if isinstance(value, set | frozenset) else value
    numbers = fractions(read_entries("support", value, None, remedy))
    for number in numbers:
        if number.denominator != 1 or number < 0:
            raise InputError(f"support holds {show(number)}; {remedy}")
    if len(set(numbers)) < len(numbers):
        raise InputError(f"support names a sample twice; {remedy}")
    return np.sort(numbers)
