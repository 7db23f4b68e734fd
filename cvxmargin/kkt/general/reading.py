"""A `Program` as numbers: its rules, and their coefficients at the parameters' present values."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ...base.display import Block, Formula
from ...base.errors import CvxmarginError, InputError
from ...base.numbers import quoted, visible
from ...base.quiet import quietly
from ...program.reading import Program
from ...program.symbols import escaped
from ...program.typeset import Typesetter
from . import rules
from .lifted import Lifted
from .rules import Rule
from .solution import SHOWN_ROWS

_TEXT_LENGTH = 60  # of a constraint in a table


@dataclass(frozen=True, eq=False)
class Reading:
    """`stated` are the problem's constraints, and `declared` its variables' attributes."""

    program: Program
    lifted: Lifted
    stated: list[Rule]
    declared: list[Rule]
    formulas: dict[Rule, Formula]
    legend: tuple[Block, ...]


def typeset(program: Program, constraints: list[cp.Constraint]) -> tuple[list[Formula], tuple[Block, ...]]:
    """Each constraint as mathematics, and what the letters stand for in those that fit on a screen."""
    writer = Typesetter(program)
    formulas = [writer.formula(constraint) for constraint in constraints[:SHOWN_ROWS]]
    legend = tuple(writer.legend())
    return [*map(_shortened, formulas + [writer.formula(c) for c in constraints[SHOWN_ROWS:]])], legend


def _shortened(formula: Formula) -> Formula:
    text, half = formula.text, _TEXT_LENGTH // 2
    return Formula(f"{text[:half]} … {text[-half:]}", formula.latex) if len(text) > _TEXT_LENGTH + 3 else formula


def words(text: str) -> Formula:
    return Formula(visible(text), rf"\text{{{escaped(text)}}}")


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
    written = [rule for rule in lifted.rows if not rule.text]
    formulas, legend = typeset(program, [rule.constraint for rule in written])
    every = dict(zip(written, formulas, strict=True)) | {rule: words(rule.text) for rule in declared if rule.text}
    return Reading(program, lifted, stated, declared, every, legend)
