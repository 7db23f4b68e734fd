"""The whole problem as a conic program in numbers of size 1, with the way back to the user's x and λ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
from scipy import sparse

from ...base.arrays import Array
from . import cones
from .conic import Block, Conic
from .epigraphs import epigraph, scaled_atoms
from .lifted import Lifted, Node
from .rules import Rule


@dataclass(frozen=True, eq=False)
class Restated:
    """The user's x is `units`·u[`columns`], the objective is `scale` times the conic one, and λ is `back`·y."""

    conic: Conic
    columns: slice
    units: Array
    scale: float
    back: sparse.csr_array

    def point(self, u: Array) -> Array:
        return self.units * u[self.columns]

    def centre(self, x: Array) -> Array:
        u = np.zeros(len(self.conic.c))
        u[self.columns] = x / self.units
        return u


def restate(lifted: Lifted, z: Array, free_units: Array, scale: float, squares: Sequence[Node]) -> Restated:
    """Scale the atoms to their sizes at z. The `squares` stay in the objective, where a solver is more accurate."""
    u, units = cp.Variable(len(z)), np.zeros(len(z))
    units[: lifted.free] = free_units
    slope = lifted.cost / scale
    curved, constraints = [], []
    for node, expression in scaled_atoms(lifted, lifted.nodes, z, np.zeros(len(z)), u, units):
        if node in squares:
            curved.append((slope * units)[node.entries] @ expression)
            slope[node.entries] = 0
        else:
            constraints.append(epigraph(node, expression - u[node.entries]))
    conic, start = Conic.compiled(cp.Problem(cp.Minimize((slope * units) @ u + sum(curved)), constraints), u)

    A = lifted.A @ sparse.diags_array(units) @ sparse.eye_array(len(z), len(conic.c), k=start, format="csr")
    spans = abs(A).sum(axis=1)
    maps, blocks, count = [sparse.csr_array((len(conic.b), len(lifted.b)))], list(conic.blocks), len(conic.b)
    for rule in lifted.rules:
        block, rows = _solver_rows(rule, lifted.rows[rule].start + rule.layout, spans, lifted.b)
        maps.append(rows)
        blocks += [block.moved(count)] if rows.shape[0] else []
        count += rows.shape[0]
    forth = sparse.vstack(maps, format="csr")
    A = sparse.vstack([conic.A, -forth[len(conic.b) :] @ A], format="csr")
    conic = replace(conic, A=A, b=np.r_[conic.b, forth[len(conic.b) :] @ lifted.b], blocks=blocks)
    return Restated(conic, slice(start, start + lifted.free), free_units, scale, scale * forth.T.tocsr())


def _solver_rows(rule: Rule, places: Array, spans: Array, constants: Array) -> tuple[Block, sparse.csr_array]:
    """The rule's cones as Clarabel has them. Each of its entries is `near`·F[first] + `far`·F[second], scaled."""
    cone = rule.cone
    if cone is cones.SEMIDEFINITE:
        row, column = np.tril_indices(places.shape[-1])
        first, second = (places[..., i, j].reshape(-1, len(row)) for i, j in ((row, column), (column, row)))
        near = far = np.where(row == column, 0.5, np.sqrt(0.5))
        cone = cones.TRIANGLE
    elif cone is cones.ROTATED:  # 2tu ≥ ‖x‖² says that t + u ≥ ‖(t − u, √2·x)‖
        first, second, rest = places, np.c_[places[:, 1::-1], places[:, 2:]], np.full(places.shape[1] - 2, np.sqrt(0.5))
        near, far, cone = np.r_[1, -1, rest], np.r_[1, 1, rest], cones.SECOND_ORDER
    else:
        first = second = places if cone.axes else places[constants[places] < np.inf]
        near = far = np.array(0.5)
    sizes = spans[first].max(axis=1, keepdims=True) if cone.axes else spans[first]
    weights = np.ones(first.shape) / np.where(sizes > 0, sizes, 1)
    entries = np.arange(first.size)
    where = np.r_[entries, entries], np.r_[first.ravel(), second.ravel()]
    rows = sparse.csr_array((np.r_[(near * weights).ravel(), (far * weights).ravel()], where), (first.size, len(spans)))
    return Block(cone, entries.reshape(first.shape)), rows
