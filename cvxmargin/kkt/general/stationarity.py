"""Stationarity as "no step lowers the Lagrangian", which also has a meaning at a kink and on a boundary.

The steps are those with Σ |δⱼ| / radiusⱼ ≤ 1 that respect the variables' attributes. Where the Lagrangian has
a gradient g, the most that its tangent falls is max radiusⱼ·|gⱼ|. Otherwise a solver proposes a step and a bound.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from . import cones, conic
from .epigraphs import epigraph, scaled_atoms
from .lifted import Lifted, Node
from .rules import Rule
from .scales import Scales, step_units
from .tolerances import CONE_STRAY

_ROUNDING = 1e-12  # an interior point may lie this far outside its cone, relative to its largest entry


@dataclass(frozen=True)
class Fall:
    """How far the Lagrangian falls, and the entry that moves most. The amount is NaN when it is undecided."""

    amount: float
    entry: int


def fall(
    lifted: Lifted,
    z: np.ndarray,
    slope: np.ndarray,
    nodes: list[Node],
    kept: list[Rule],
    scales: Scales,
    allowed: float,
) -> Fall:
    """A bound on the fall that is within `allowed`, or else the fall of a step that goes past it."""
    free = lifted.free
    if not (np.isfinite(slope).all() and np.isfinite(z).all()):
        return Fall(np.inf, int(np.argmin(np.isfinite(slope + z)[:free])))
    falls = abs(lifted.gradient(z, slope)) * scales.radii
    if (not nodes and not kept) or falls.max() <= allowed:  # any subgradient bounds the fall
        return Fall(falls.max(), int(falls.argmax()))
    units = step_units(lifted, z, slope, scales)
    problem, step = _descent_problem(lifted, z, slope / scales.objective, nodes, kept, units, scales.radii)
    for proposed, bound in proposals(problem, step, scales.radii / units):
        move = proposed[:free] * units
        entry = int(np.argmax(abs(move) / scales.radii))
        if -bound * scales.objective <= allowed:
            return Fall(max(-bound * scales.objective, 0), entry)
        move /= max(1, np.sum(abs(move) / scales.radii))
        for share in (1, 0.5):  # a whole step to the edge of a domain may end just outside it
            moved = lifted.complete(z[:free] + share * move)
            if (found := slope @ (z - moved)) > allowed and _stays_inside(lifted, z, moved, kept, scales):
                return Fall(found, entry)
    return Fall(np.nan, 0)


def _stays_inside(lifted: Lifted, z: np.ndarray, moved: np.ndarray, kept: list[Rule], scales: Scales) -> bool:
    """Whether a step leaves the attributes and the domains no more violated than they were."""
    allowed = CONE_STRAY * (scales.rows + abs(lifted.A) @ abs(moved - z))
    rules = [*kept, *lifted.domains]
    return all(lifted.excess(rule, moved, allowed) <= lifted.excess(rule, z, allowed) + 1 for rule in rules)


def proposals(problem: cp.Problem, step: cp.Variable, radii: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Steps, each with a lower bound on the descent problem: cᵀu ≥ −bᵀy + (c + Aᵀy)ᵀu for y in the dual cone."""
    program, start = conic.Conic.compiled(problem, step)
    for settings in conic.SETTINGS:
        u, _, y = program.proposal(settings, np.zeros(len(program.c)))
        imbalance = abs(program.c + program.A.T @ y)
        # The other entries were scaled to be of size 1, so that is the least at which they are charged.
        charge = (imbalance[start : start + len(radii)] * radii).max() + imbalance @ np.maximum(abs(u), 1)
        allowed = np.full(len(y), _ROUNDING * abs(y).max() + np.finfo(float).tiny)
        duals = [(block.cone.dual, block.places) for block in program.blocks if block.cone.dual]
        inside = all((excess(y[places], allowed[places]) <= 1).all() for excess, places in duals)
        yield u[start : start + step.size], float(-program.b @ y - charge) if inside else -np.inf


def _descent_problem(
    lifted: Lifted,
    z: np.ndarray,
    slope: np.ndarray,
    nodes: list[Node],
    kept: list[Rule],
    free_units: np.ndarray,
    radii: np.ndarray,
) -> tuple[cp.Problem, cp.Variable]:
    """Minimise slope·δ, where δ = units·step and each atom's entries stay on the right side of the atom."""
    step = cp.Variable(len(z))
    units = np.zeros(len(z))
    units[: lifted.free] = free_units
    values = lifted.A @ z + lifted.b
    constraints = [cp.norm1(cp.multiply(free_units / radii, step[: lifted.free])) <= 1]
    for node, expression in scaled_atoms(lifted, _needed(lifted, slope, nodes), z, z, step, units):
        constraints.append(epigraph(node, expression - z[node.entries] / units[node.entries] - step[node.entries]))
    for rule in kept:
        rows = lifted.rows[rule]
        constraints.append(_no_worse(rule, values[rows], lifted.A[rows] @ sparse.diags_array(units), step))
    return cp.Problem(cp.Minimize((slope * units) @ step), constraints), step


def _needed(lifted: Lifted, slope: np.ndarray, nodes: list[Node]) -> list[Node]:
    """The atoms that the Lagrangian depends on. One under a zero multiplier would only leave the solver adrift."""
    felt, needed = abs(slope), []
    for node in reversed(nodes):
        if felt[node.entries].any() or node.domain:
            needed.append(node)
            felt += sum(abs(lifted.A[rows]).sum(axis=0) for rows in node.rows.values())
    return needed[::-1]


def _no_worse(rule: Rule, value: np.ndarray, change: sparse.csr_array, step: cp.Variable) -> cp.Constraint:
    """An attribute, loosened by as much as the point already violates it, so that the zero step is feasible."""
    span = abs(change).sum(axis=1)
    if rule.cone is cones.SEMIDEFINITE:
        matrix = value[rule.layout]
        lowest = np.linalg.eigvalsh((matrix + matrix.mT) / 2).min()
        matrix = matrix - min(lowest, 0) * np.eye(matrix.shape[-1])
        return (matrix + cp.reshape(change @ step, matrix.shape, order="F")) / (span.max() + abs(matrix).max()) >> 0
    if rule.cone is cones.ZERO:
        return sparse.diags_array(1 / span) @ change @ step == 0
    finite = np.isfinite(value)
    room = np.maximum(value[finite], 0)
    size = span[finite] + room
    return room / size + sparse.diags_array(1 / size) @ change[finite] @ step >= 0
