"""Stationarity as "no step lowers the Lagrangian", which also has a meaning at a kink and on a boundary.

The steps are those with Σ |δⱼ| / radiusⱼ ≤ 1 that respect the variables' attributes. Where the Lagrangian has
a gradient g, the most that its tangent falls is max radiusⱼ·|gⱼ|. Otherwise a solver proposes a step and a bound.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from . import cones
from .conic import proposals
from .epigraphs import rescaled
from .lifted import Lifted, Node
from .rules import Rule, flat
from .scales import Scales, variation

# The solver's variables are scaled down until a step of 1 moves the atoms by about the size of the objective.
_SHRINKS = 10.0 ** -np.arange(10)
_ABOUT = 100
_STRAY = 1e-9  # how far a step may leave an attribute or a domain, relative to its size: the solver's accuracy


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
    if not nodes and not kept:
        falls = abs(slope[:free]) * scales.radii
        return Fall(falls.max(), int(falls.argmax()))
    units = _units(lifted, z, slope, scales)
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
    before, after = lifted.A @ z + lifted.b, lifted.A @ moved + lifted.b
    allowed = _STRAY * (scales.rows + abs(lifted.A) @ abs(moved - z))

    def excess(rule: Rule, values: np.ndarray) -> float:
        rows = lifted.rows[rule].start + rule.layout
        return max(rule.cone.primal(values[rows], allowed[rows]).max(), 0)

    return all(excess(rule, after) <= excess(rule, before) + 1 for rule in [*kept, *lifted.domains])


def _units(lifted: Lifted, z: np.ndarray, slope: np.ndarray, scales: Scales) -> np.ndarray:
    free = lifted.free
    sizes = np.minimum(scales.entries[:free], scales.radii)
    for shrink in _SHRINKS:
        if abs(slope[free:]) @ variation(lifted, z, shrink * sizes)[free:] <= _ABOUT * scales.objective:
            break
    return shrink * sizes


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

    def change(rows: slice) -> sparse.csr_array:
        return lifted.A[rows] @ sparse.diags_array(units)

    for node in _needed(lifted, slope, nodes):
        atom = node.atom
        arguments = node.arguments({index: values[rows] for index, rows in node.rows.items()})
        spans = [abs(value.toarray() if sparse.issparse(value) else value) for value in arguments]
        steps = {}
        for index, rows in node.rows.items():
            matrix, shape = change(rows), atom.args[index].shape
            steps[index] = cp.reshape(matrix @ step, shape, order="F")
            spans[index] = spans[index] + np.sqrt(matrix.power(2).sum(axis=1)).reshape(shape, order="F")
        expression, unit = rescaled(node, arguments, steps, spans)
        units[node.entries] = flat(np.broadcast_to(unit, atom.shape))
        excess = cp.vec(expression, order="F") - z[node.entries] / units[node.entries] - step[node.entries]
        constraints.append(
            excess == 0 if atom.is_atom_affine() else excess <= 0 if atom.is_atom_convex() else excess >= 0
        )
    for rule in kept:
        rows = lifted.rows[rule]
        constraints.append(_no_worse(rule, values[rows], change(rows), step))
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
