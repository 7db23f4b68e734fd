"""A `Program` as numbers: its rules, and their coefficients at the parameters' present values."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ...base.display import Formula
from ...base.errors import CvxmarginError, InputError
from ...base.numbers import quoted, visible
from ...base.quiet import quietly
from ...program.reading import Program
from . import rules
from .lifted import Lifted
from .rules import Rule

_TEXT_LENGTH = 40  # cvxpy prints a constraint's data in full


@dataclass(frozen=True, eq=False)
class Reading:
    """`stated` are the problem's constraints, and `declared` its variables' attributes."""

    program: Program
    lifted: Lifted
    stated: list[Rule]
    declared: list[Rule]

    def formula(self, rule: Rule) -> Formula:
        return verbatim(rule.text or str(rule.constraint).removeprefix(f"{rule.name}: "))


@contextmanager
def reading(problem: Any) -> Iterator[Reading]:
    """Read a problem, or refuse it by name. Work on it inside the block, where threads take turns with cvxpy."""
    # cvxpy's advice and numpy's warnings would be about the internal copy, and NaN fails a condition anyway.
    with quietly(), np.errstate(all="ignore"):
        program = Program.read(problem)
        try:
            yield _read(program)
        except CvxmarginError:
            raise
        except (ValueError, NotImplementedError, cp.DCPError, cp.SolverError) as error:
            raise InputError(f"cvxpy cannot compile the problem ({quoted(error, 200)}); rewrite that part") from error


def _read(program: Program) -> Reading:
    variables = {name: variable for name, variable in program.variables.items() if variable.size}
    if not variables:
        raise InputError("the problem has no variables, so there is nothing to solve or check")
    for name, parameter in program.parameters.items():
        if parameter.value is None:
            raise InputError(f"parameter {quoted(name)} has no value; set its .value")
    constraints = {name.removeprefix("constraint "): c for name, c in program.constraints.items() if c.size}
    stated = [rules.read(constraint, name) for name, constraint in constraints.items()]
    declared = [rule for name, variable in variables.items() for rule in rules.attributes(variable, name)]
    lifted = Lifted(program.sense * program.objective, [*stated, *declared], list(variables.values()))
    return Reading(program, lifted, stated, declared)


class _Verbatim(Formula):
    """The user's own text, which must never be read as LaTeX or as HTML."""

    def mathml(self, display: str = "inline") -> str:
        return html.escape(self.text)


def verbatim(text: str) -> Formula:
    text = " ".join(text.split())
    if len(text) > _TEXT_LENGTH:
        text = f"{text[: _TEXT_LENGTH // 2]}…{text[-_TEXT_LENGTH // 2 :]}"
    return _Verbatim(visible(text), "")
