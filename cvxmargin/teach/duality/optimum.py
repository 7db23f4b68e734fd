"""A checked optimum as a private model that can be evaluated and varied, with each constraint read as g(x) ≤ 0."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from ...base.arrays import Array
from ...base.errors import InputError
from ...base.inputs import floats
from ...base.limits import require_at_most
from ...base.numbers import quoted
from ...kkt.general.rules import attributes
from ...kkt.general.solution import ProgramSolution
from ...kkt.solution import MarginSolution, Solution
from ...program.reading import Program
from ...program.trees import Constraint, Expression, kind, substituted
from ...solvers.general import solve_program
from ..limits import DRAWN_UNKNOWNS
from ..tolerances import DRAWN

_SIGNS = {"Inequality": 1, "NonPos": 1, "NonNeg": -1, "Equality": 1, "Zero": 1}


@dataclass(frozen=True, eq=False)
class Rule:
    """g(x) ≤ 0, or g(x) = 0, entry by entry. A variable's own bound has no `lam`."""

    name: str
    g: Expression
    equal: bool
    lam: Array | None

    def entry_name(self, index: int) -> str:
        place = ", ".join(map(str, np.unravel_index(index, self.g.shape)))
        return self.name if self.g.size == 1 else f"{self.name}[{place}]"


class Optimum:
    """`cost` is minimised, so it is the objective times `sense`. The variables are copies, and hold the optimum."""

    def __init__(self, solution: Solution | ProgramSolution) -> None:
        model: Any = solution.problem
        if model is None:
            raise InputError("a loaded certificate holds no cvxpy model; solve the model again, and draw that solution")
        if isinstance(solution, Solution):
            require_at_most(model.X.shape[0], DRAWN_UNKNOWNS, "samples in a figure of duality", "draw fewer")
            model = model.in_floats.primal()
        self.program = program = Program.read(model)
        size = sum(x.size for x in program.variables.values())
        require_at_most(size, DRAWN_UNKNOWNS, "unknowns in a figure of duality", "draw a smaller model")
        answer = solve_program(model) if isinstance(solution, Solution) else solution
        self.sense, self.value = program.sense, float(answer.objective)
        if program.parameters:
            self.require_unchanged(float(solve_program(model).objective), DRAWN)
        self.variables = {name: cp.Variable(x.shape) for name, x in program.variables.items()}
        self._copies = {p.id: cp.Constant(p.value) for p in program.parameters.values()}
        for name, x in program.variables.items():
            self._copies[x.id], self.variables[name].value = self.variables[name], floats(np.array(answer.value(x)))
        self.cost = self.sense * self.copy(program.objective)
        self.rules: dict[int, Rule] = {}  # by the id of the constraint
        self.cones: dict[str, Constraint] = {}
        bounds = [(f"bound on {n}", rule.constraint) for n, x in program.variables.items() for rule in attributes(x, n)]
        for name, c in [*program.constraints.items(), *bounds]:
            if kind(c) not in _SIGNS:
                self.cones[name] = self.copy(c)
            elif c.size:
                lam = floats(np.array(answer.multiplier(c))).ravel() if name in program.constraints else None
                self.rules[id(c)] = Rule(
                    name, _SIGNS[kind(c)] * self.copy(c.expr), kind(c) in ("Equality", "Zero"), lam
                )
        if isinstance(solution, MarginSolution):  # where many λ are optimal, show the solution's own
            for (key, rule), lam in zip(
                list(self.rules.items()), solution.lam.reshape(len(solution.lam), -1).T, strict=False
            ):
                if rule.g.shape == lam.shape:
                    self.rules[key] = replace(rule, lam=floats(lam))

    def copy(self, node: Any) -> Any:
        return substituted(node, self._copies)

    def rule(self, constraint: Any) -> Rule:
        found = self.program.constraint(constraint)
        if id(found) not in self.rules:
            name = quoted(self.program.name_of(found))
            raise InputError(f"{name} is a cone, so its multiplier is no single price; choose a ≤, ≥ or = constraint")
        return self.rules[id(found)]

    def require_unchanged(self, value: float, scale: float) -> None:
        """`value` is the optimal value, found again."""
        if not abs(value - self.value) <= DRAWN * (abs(self.value) + scale):
            raise InputError(
                "solving the model again does not give this solution's value; if a Parameter has changed, set it back "
                "or solve again, and otherwise rescale the data"
            )
