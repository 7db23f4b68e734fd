"""Slater's condition: some point meets the affine constraints, and lies strictly inside all the others."""

import cvxpy as cp
import numpy as np

from ...base.arrays import dense
from ...program.lagrangian import declared
from ...program.reading import Program
from ...program.solving import run_solver
from ...program.trees import Constraint, Expression, kind, nodes, substituted
from .evaluation import Values


def innermost(program: Program) -> tuple[float, Values] | None:
    """The largest margin, up to 1, by which a point can be inside, and that point. None if nothing is curved.

    The domains of the atoms count as constraints. The margin is NaN if the solver gives no answer.
    """
    given = [*program.constraints.values(), *(c for x in program.variables.values() for c in declared(x, []))]
    domains = domain([program.objective, *given])
    if not domains and all(map(_is_affine, given)):
        return None
    margin = cp.Variable()
    constraints = [c if _is_affine(c) else _tightened(c, margin) for c in given]
    constraints += [_tightened(c, margin) for c in domains if c.is_dcp()]
    copies = {x.id: cp.Variable(x.shape, **x.attributes) for x in program.variables.values()}
    search = cp.Problem(cp.Maximize(margin), [margin <= 1, *(substituted(c, copies) for c in constraints)])
    if run_solver(search) != cp.OPTIMAL:
        return np.nan, {}
    return float(margin.value), {
        key: np.zeros(x.shape) if x.value is None else dense(x.value) for key, x in copies.items()
    }


def domain(parts: list[Expression | Constraint]) -> list[Constraint]:
    """What the atoms in these parts require of the variables, as a logarithm does."""
    atoms = [node for node in nodes(parts) if node.args and not isinstance(node, cp.Constraint)]
    return [c for atom in atoms for c in atom._domain() if c.variables()]


def _is_affine(constraint: Constraint) -> bool:
    flat = kind(constraint) in ("Equality", "Zero", "Inequality", "NonNeg", "NonPos")
    return flat and all(side.is_pwl() for side in constraint.args)


def _tightened(constraint: Constraint, margin: Expression) -> Constraint:
    name, parts = kind(constraint), constraint.args
    if name in ("Inequality", "NonPos", "NonNeg"):
        return (-constraint.expr if name == "NonNeg" else constraint.expr) + margin <= 0
    if name == "PSD":
        return parts[0] >> margin * np.eye(parts[0].shape[0])
    # A step from any point of a cone along these directions leads inside it.
    inward = {"SOC": (1, 0), "RSOC": (1, 1, 0), "ExpCone": (-1, 1, 1), "PowCone3D": (1, 1, 0), "PowConeND": (1, 0)}
    if name not in inward:
        return constraint
    return constraint.copy([part - step * margin for part, step in zip(parts, inward[name], strict=True)])
