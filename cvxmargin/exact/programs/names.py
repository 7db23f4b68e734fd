"""Which unknowns and rows of a programme are the user's variables and constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from ...base.arrays import Array
from ...base.display import Block, Formula
from ...kkt.general.solution import ProgramSolution, SolvedConstraint, SolvedVariable
from ...kkt.report import Report
from .qp import ZERO, RationalQP, Vector, as_fractions

if TYPE_CHECKING:
    import cvxpy as cp

NOWHERE = -1  # the place of an entry that a variable's attributes make zero
UNFOLDED = "an unfolded atom"


@dataclass(frozen=True, eq=False)
class Part:
    """A variable or a constraint. `places` has its shape, and holds each entry's unknown or row."""

    name: str
    places: Array
    id: int | None = None
    statement: Formula | str = ""

    def of(self, values: Vector) -> Array:
        return as_fractions(ZERO if i == NOWHERE else values[i] for i in self.places.flat).reshape(self.places.shape)

    def entry_names(self) -> dict[int, str]:
        indexed = reversed(list(np.ndenumerate(self.places)))
        return {int(i): f"{self.name}{list(index) or ''}" for index, i in indexed}


@dataclass(frozen=True, eq=False)
class Names:
    """The way back from a programme to its model. `sense` is −1 if the model maximises."""

    sense: int
    variables: Sequence[Part]
    constraints: Sequence[Part]
    ratios: dict[float, Fraction] = field(default_factory=dict)  # floats that were read as simple ratios
    problem: "cp.Problem | None" = None
    legend: tuple[Block, ...] = ()  # what the letters in the constraints' statements stand for

    def solved(
        self, x: Vector, y: Vector, active: Sequence[Array] = ()
    ) -> tuple[tuple[SolvedVariable, ...], tuple[SolvedConstraint, ...]]:
        """Values for the variables and the constraints."""
        active = active or [np.zeros(part.places.shape, bool) for part in self.constraints]
        variables = tuple(SolvedVariable(part.name, part.of(x), part.id) for part in self.variables)
        pairs = zip(self.constraints, active, strict=True)
        return variables, tuple(SolvedConstraint(c.name, c.statement, (c.of(y),), flags, c.id) for c, flags in pairs)

    def row_sources(self, qp: RationalQP) -> list[str]:
        """Where each row comes from: a constraint, a variable's attribute such as nonneg, or an unfolded atom."""
        unknowns, sources = entry_names(self.variables), entry_names(self.constraints)
        for i, row in enumerate(qp.A):
            if i not in sources:
                own = row and row.keys() <= unknowns.keys()
                sources[i] = f"the bound on {unknowns[min(row)]}" if own else UNFOLDED
        return [sources[i] for i in range(len(qp.A))]

    def lookup(self, x: Vector, y: Vector) -> ProgramSolution:
        """Any two vectors, to be read by the model's variables and constraints just as a solution is."""
        return ProgramSolution(self.problem, Fraction(0), Report(()), "exact", *self.solved(x, y))


def entry_names(parts: Sequence[Part]) -> dict[int, str]:
    """Names such as x[2], for each unknown or row that belongs to one of the parts."""
    return {i: name for part in parts for i, name in part.entry_names().items()}
