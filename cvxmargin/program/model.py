"""A cvxpy problem whose parts have names."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..base.display import Block, Displayed, Formula, Table


@dataclass(frozen=True, repr=False)
class Model(Displayed):
    """The primal or the dual of a problem. It prints as mathematics.

    Attributes
    ----------
    cvxpy : cvxpy.Problem
    variables : dict of str to cvxpy.Variable
    constraints : dict of str to cvxpy.Constraint
    """

    cvxpy: Any
    variables: dict[str, Any]
    constraints: dict[str, Any]
    _statement: dict[str, Formula]

    @classmethod
    def of(cls, objective: Any, constraints: dict[str, Any], statement: dict[str, Formula]) -> "Model":
        import cvxpy as cp

        problem = cp.Problem(objective, list(constraints.values()))
        return cls(problem, {variable.name(): variable for variable in problem.variables()}, constraints, statement)

    def display(self) -> Iterator[Block]:
        shapes = (f"{name} {list(variable.shape) or ''}".strip() for name, variable in self.variables.items())
        yield Table([], [["variables", ", ".join(shapes)], *self._statement.items()])


def is_cvxpy(problem: object) -> bool:
    """Whether this is a cvxpy problem or a Model. If cvxpy, which is slow to load, is not loaded, it is neither."""
    cvxpy = sys.modules.get("cvxpy")
    return cvxpy is not None and isinstance(problem, cvxpy.Problem | Model)
