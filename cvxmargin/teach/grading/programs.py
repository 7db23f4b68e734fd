"""Grading an answer to a linear or quadratic cvxpy model.

One optimum (x*, y*) gives them all. The optimal x are the feasible ones that have Px = Px* and keep tight every row
with a multiplier. The optimal y have Aᵀy = Aᵀy*, the right signs, and zeros on the rows that x* leaves slack.
Whether one of them rounds to the typed numbers is a linear programme, which is solved in fractions.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq

from ...base.arrays import Array, fractions
from ...base.errors import InputError
from ...base.limits import require_at_most
from ...base.numbers import quoted, show
from ...base.tolerances import RELATIVE
from ...exact.programs import solve_program_exactly
from ...exact.programs.answers import ExactSolution
from ...exact.programs.engine import solve_qp
from ...exact.programs.names import NOWHERE, Part
from ...exact.programs.qp import ONE, ZERO, RationalQP, Row, as_fractions, as_rational, negated, times, transpose
from ..limits import GRADED_UNKNOWNS
from .result import Grade, near_miss, side_by_side
from .typed import Typed, as_typed, read_entries

Condition: TypeAlias = tuple[Row, fmpq, bool]  # row·v ≤ bound, or = bound if the flag is set


class _Asked(NamedTuple):
    """One part of the answer: where its entries lie in x, y or the objective, and their values in one optimum."""

    side: str
    part: Part
    optimal: Array
    given: Any


class _Side:
    """The optimal x, or y, or objective, narrowed by each part of the answer that is accepted."""

    def __init__(self, optimum: Array, conditions: list[Condition]) -> None:
        self.size, self.scale = len(optimum), max(map(abs, optimum), default=0) or 1
        self.conditions, self.accepted = conditions, list[Condition]()

    def box(self, part: Part, typed: Typed) -> list[Condition]:
        radius = typed.radius + fractions(typed.is_float * RELATIVE + typed.solver_error) * self.scale
        box = []
        for place, low, high in zip(part.places.flat, typed.value - radius, typed.value + radius, strict=True):
            row = {} if place == NOWHERE else {int(place): ONE}
            box += [(row, as_rational(high), False), (negated(row), -as_rational(low), False)]
        return box

    def can_meet(self, conditions: list[Condition]) -> bool:
        rows, bounds, equal = map(list, zip(*conditions, strict=True))
        return solve_qp(RationalQP.linear([ZERO] * self.size, rows, bounds, equal)).outcome == "optimal"

    def admits(self, part: Part, typed: Typed) -> bool:
        return self.can_meet(self.conditions + self.accepted + self.box(part, typed))


def _sides(solution: ExactSolution) -> dict[str, _Side]:
    qp, x, y = solution.qp, solution.proof.x, solution.proof.y

    def kept(rows: list[Row], point: list[fmpq]) -> list[Condition]:
        return [(row, value, True) for row, value in zip(rows, times(rows, point), strict=True) if row]

    feasible = [(qp.A[i], qp.b[i], qp.equal[i] or bool(y[i])) for i in range(len(y))]
    signs = [({i: -ONE}, ZERO, bool(room)) for i, room in enumerate(qp.slack(x)) if not qp.equal[i]]
    return {
        "values": _Side(as_fractions(x), kept(qp.P, x) + feasible),
        "multipliers": _Side(as_fractions(y), kept(transpose(qp.A, len(x)), y) + signs),
        "objective": _Side(np.array([solution.objective]), kept([{0: ONE}], [as_rational(solution.objective)])),
    }


def _read(solution: ExactSolution, values: Any, multipliers: Any, objective: Any) -> dict[str, _Asked]:
    names, asked = solution.names, {}
    for side, given, parts, look_up in [
        ("values", values, names.variables, solution.value),
        ("multipliers", multipliers, names.constraints, solution.multiplier),
    ]:
        if given is not None and not isinstance(given, Mapping):
            raise InputError(
                f"{side} is {quoted(given)}; give a dict whose keys are the model's own parts or their names"
            )
        for key, value in (given or {}).items():
            optimal = np.asarray(look_up(key))  # this refuses a key that the model lacks
            if isinstance(key, int | np.integer):
                part = parts[int(key)]
            else:
                part = next(part for part in parts if (part.name == key if isinstance(key, str) else part.id == key.id))
            name = part.name if side == "values" else f"multiplier of {part.name}"
            if name in asked or (name == "objective" and objective is not None):
                raise InputError(f"{quoted(name)} is given twice; give it once, and give each part a name of its own")
            asked[name] = _Asked(side, part, optimal, value)
    if objective is not None:
        asked["objective"] = _Asked(
            "objective", Part("objective", np.array(0)), np.asarray(solution.objective), objective
        )
    if not asked:
        raise InputError("there is no answer to grade; give values, multipliers or objective, or more than one of them")
    return asked


def _entries(name: str, asked: _Asked) -> Array:
    given, shape = asked.given, asked.optimal.shape
    if len(shape) > 1 and not isinstance(given, str):
        given = given if hasattr(given, "dtype") else np.array(given, dtype=object)
        given = given.ravel() if given.shape == shape else given
    return read_entries(quoted(name), given, asked.optimal.size, "give one number for each entry, row by row")


def grade_program(problem: Any, values: Any, multipliers: Any, objective: Any) -> Grade:
    require_at_most(
        sum(variable.size for variable in getattr(problem, "cvxpy", problem).variables()),
        *(GRADED_UNKNOWNS, "unknowns in a model to grade", "use kkt.check_cvxpy"),
    )
    solution = solve_program_exactly(problem)
    asked, sides = _read(solution, values, multipliers, objective), _sides(solution)
    answer = as_typed({name: _entries(name, part) for name, part in asked.items()}, scaleless=set(asked))
    parts, findings, slips, rows = {}, [], [], []
    for name, (side_name, part, optimal, _) in asked.items():
        side, typed = sides[side_name], answer[name]
        rounds = side.admits(part, typed)
        parts[name] = "wrong" if not rounds else "correct" if side.admits(part, typed.literally()) else "rounded"
        rows.append([name, *side_by_side(typed, optimal.ravel(), scalar=not optimal.ndim)])
        if rounds:
            side.accepted += side.box(part, typed.literally() if parts[name] == "correct" else typed)
        elif side.can_meet(side.conditions + side.box(part, typed)):
            findings.append(f"{name} belongs to another optimum than the parts before it. Give them all from one.")
        elif side.admits(part, typed.loosely()):
            findings.append(near_miss(name, typed))
        elif side_name == "multipliers" and side.admits(part, typed * -1):
            findings.append(
                f"The {name} has the wrong sign. That of an inequality is ≥ 0, "
                "and that of an equality is signed as cvxpy's dual_value."
            )
            slips = ["signed_multipliers"]
        else:
            findings.append(_fault(solution, side, name, asked[name], typed))
    title = "A cvxpy model. Where several answers are optimal, one of them is shown."
    return Grade(parts, tuple(findings), tuple(slips), (), solution, title, rows, answer, True)


def _fault(solution: ExactSolution, side: _Side, name: str, asked: _Asked, typed: Typed) -> str:
    qp, box = solution.qp, side.box(asked.part, typed)
    if asked.side == "objective":
        return f"The optimal value is {show(solution.objective)}."
    if asked.side == "multipliers":
        slack = qp.slack(solution.proof.x)
        for row, value, radius in zip(asked.part.places.flat, typed.value, typed.radius, strict=True):
            if slack[row] and abs(value) > radius:
                return f"The {name} must be 0 where that constraint is slack at the optimum: complementary slackness."
            if not qp.equal[row] and value < -radius:
                return f"The {name} is negative, which that of an inequality cannot be."
        return f"The {name} fails stationarity: the gradients of the objective and the constraints do not balance."
    rows = list(zip(qp.A, qp.b, qp.equal, strict=True))
    if side.can_meet(rows + side.accepted + box):
        return f"{name} is feasible, but not optimal: the objective can reach {show(solution.objective)}."
    for constraint in solution.names.constraints:
        if not side.can_meet([rows[i] for i in constraint.places.flat] + side.accepted + box):
            return f"{name} is not feasible: it breaks the constraint {quoted(constraint.name)}."
    return f"{name} is not feasible."
