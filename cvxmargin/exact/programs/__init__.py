"""Linear and convex quadratic programmes, solved in rational arithmetic."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import cvxpy as cp

    from ...program.model import Model
    from .answers import ExactSolution


def solve_program_exactly(problem: "cp.Problem | Model") -> "ExactSolution":
    from ...program.reading import Program  # the engine alone needs no cvxpy, which is slow to load
    from .model import Unfolded

    return Unfolded.of(Program.read(problem)).solution()
