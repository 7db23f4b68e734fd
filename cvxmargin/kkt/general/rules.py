"""Every kind of constraint in one form, F(x) ∈ K, whose term in the Lagrangian is −⟨λ, F(x)⟩."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ...base.arrays import dense
from ...base.errors import InputError
from . import cones

_CONES = {"SOC": cones.SECOND_ORDER, "RSOC": cones.ROTATED, "PSD": cones.SEMIDEFINITE, "ExpCone": cones.EXPONENTIAL}
_CONES |= dict.fromkeys(["Equality", "Zero"], cones.ZERO)
_CONES |= dict.fromkeys(["Inequality", "NonPos", "NonNeg"], cones.NONNEGATIVE)


@dataclass(frozen=True, eq=False)
class Rule:
    """F is `parts`, flattened and joined. `layout` arranges its entries into cones."""

    name: str
    constraint: cp.Constraint
    text: str  # in place of the constraint's own formula
    cone: cones.Cone
    parts: list[cp.Expression]
    layout: np.ndarray


def flat(value: Any) -> np.ndarray:
    """A value's entries in cvxpy's order, which is by columns."""
    return np.ravel(dense(value), order="F").astype(float)


def read(constraint: cp.Constraint, name: str, text: str = "") -> Rule:
    """The rule that a cvxpy constraint states."""
    form, parts = type(constraint).__name__, list(constraint.args)
    if form in ("Equality", "Zero", "Inequality", "NonPos"):
        parts = [-constraint.expr]
    if form in _CONES:
        cone = _CONES[form]
    elif form == "PowCone3D":  # the approximate kind is left with another cone's multipliers
        alpha = flat(constraint.alpha.value)
        cone = cones.power(np.column_stack([alpha, 1 - alpha]))
    elif form == "PowConeND":
        cone = cones.power(_by_cone(constraint.alpha.value, constraint, constraint.num_cones()))
    else:
        raise InputError(
            f"constraint {name} is a {form}, which cannot be checked; "
            "write it with ==, <=, >>, SOC, ExpCone, PowCone3D or PowConeND"
        )
    starts = np.cumsum([0, *(part.size for part in parts)])
    places = [start + np.arange(p.size).reshape(p.shape, order="F") for start, p in zip(starts, parts, strict=False)]
    if cone.axes == 1:
        places = [np.hstack([_by_cone(place, constraint, constraint.num_cones()) for place in places])]
    return Rule(name, constraint, text, cone, parts, np.asarray(places[0]))


def _by_cone(entries: np.ndarray, constraint: cp.Constraint, count: int) -> np.ndarray:
    """One row for each of a constraint's cones."""
    return np.reshape(entries if getattr(constraint, "axis", 0) else np.transpose(entries), (count, -1))


def attributes(variable: cp.Variable, name: str) -> Iterator[Rule]:
    """What a variable's declaration demands. cvxpy keeps no multipliers for these."""
    declared = variable.attributes
    demands = [("", constraint) for constraint in variable.domain]
    if any(declared[key] for key in ("symmetric", "PSD", "NSD")) and variable.shape[-1] > 1:
        *batch, row, column = np.nonzero(np.triu(np.ones(variable.shape), 1))
        demands.append((f"{name} is symmetric", variable[(*batch, row, column)] == variable[(*batch, column, row)]))
    if declared["diag"] and variable.size > 1:
        demands.append((f"{name} is diagonal", variable[~np.eye(variable.shape[0], dtype=bool)] == 0))
    if declared["sparsity"]:
        absent = np.ones(variable.shape, dtype=bool)
        absent[variable.sparse_idx] = False
        if absent.any():
            demands.append((f"{name} is zero outside its pattern", variable[absent] == 0))
    return (read(constraint, variable.name(), text) for text, constraint in demands)


def multipliers(constraint: cp.Constraint, rule: Rule) -> np.ndarray | None:
    """The constraint's dual values, in the order of its rule's entries, if it has them."""
    values = [variable.value for variable in constraint.dual_variables]
    if any(value is None for value in values):
        return None
    joined = np.concatenate([flat(value) for value in values])
    if joined.size != rule.layout.size:
        raise InputError(
            f"constraint {rule.name} has {rule.layout.size} entries but {joined.size} dual values; give one for each"
        )
    return joined
