"""Turning a solver's nearly feasible points into bounds on the optimum, or into proof that there is none.

A residual of 1e-9 proves nothing: along a flat valley it is worth any amount. So each point is first corrected until
every equation holds to the rounding of its own terms. It is then exactly feasible for data that differ from the
user's by rounding alone.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ...base.arrays import EPSILON, Array, rounding
from . import cones
from .conic import Block, Conic, damped_solver
from .tolerances import CONE_STRAY, STRAY_PRICE, VANISHED

_CORRECTIONS = 12  # each one either gains many digits or sets some noise to zero
_SIDEWAYS = 1e-3  # scaling a point keeps it in its cone, so any other move is made dearer


def bounds(conic: Conic, u: Array, s: Array, y: Array) -> tuple[float, float]:
    """A lower and an upper bound on the optimum. One is infinite if its point cannot be made feasible."""
    P, c, A, b = conic.P, conic.c, conic.A, conic.b
    noise = 2 * EPSILON * (abs(y) @ (abs(A) @ abs(u) + abs(b)) + abs(u) @ (abs(c) + abs(P) @ abs(u)))
    lower, upper = -np.inf, np.inf
    dual_blocks = _duals(conic.blocks)
    if (dual := _corrected(sparse.hstack([P, A.T]), -c, u, y, dual_blocks)) is not None:
        w, z = dual
        charge = abs(P @ w + A.T @ z + c) @ abs(u) + _stray_price(z, s, dual_blocks)
        lower = -w @ (P @ w) / 2 - b @ z - charge - noise
    if (primal := feasible(conic, u, s)) is not None:
        v, slack = primal
        charge = abs(A @ v + slack - b) @ abs(y) + _stray_price(slack, y, conic.blocks)
        upper = v @ (P @ v) / 2 + c @ v + charge + noise
    lower, upper = float(np.fmax(lower, -np.inf)), float(np.fmin(upper, np.inf))
    if not conic.is_curved:
        return lower, upper
    # Where curved constraints only touch, a violation δ gains √δ. Poor multipliers price that too low, but they
    # leave the bounds at least as far apart.
    most, value = np.sqrt(CONE_STRAY) * abs(u) @ (abs(c) + abs(P) @ abs(u)), u @ (P @ u) / 2 + c @ u
    return lower - min(most, abs((upper if primal else value) - lower)), upper + np.fmin(most, abs(upper - lower))


def feasible(conic: Conic, u: Array, s: Array) -> tuple[Array, Array] | None:
    """A feasible u and its slack, near the given ones."""
    return _corrected(sparse.hstack([conic.A, sparse.eye_array(len(s))]), conic.b, u, s, conic.blocks)


def flatly_feasible(conic: Conic, u: Array, s: Array) -> Array:
    """u, moved to meet the linear constraints if that can be done. Curved cones near their tips resist any move."""
    kept = np.ones(len(s))
    for block in conic.blocks:
        kept[block.places] = not block.cone.axes
    found = feasible(replace(conic, A=sparse.diags_array(kept) @ conic.A, b=kept * conic.b), u, kept * s)
    return found[0] if found else u


def farkas(conic: Conic, y: Array) -> Array | None:
    """Multipliers near y that add the constraints up to 0 ≤ −1: Aᵀy = 0 and bᵀy = −1."""
    if not conic.b @ y < 0:
        return None
    system, blocks = sparse.vstack([conic.A.T, conic.b[None]]), _duals(conic.blocks)
    found = _corrected(system, np.r_[0 * conic.c, -1], np.zeros(0), y / -(conic.b @ y), blocks, strict=True)
    return found[1] if found and _is_clear(conic.b * found[1]) else None


def ray(conic: Conic, u: Array, s: Array) -> Array | None:
    """A direction near u that keeps the constraints and lowers the objective: Pd = 0, Ad + s = 0 and cᵀd = −1."""
    if not (fall := -conic.c @ u) > 0:
        return None
    slack = sparse.eye_array(len(s))
    system = sparse.block_array([[conic.A, slack], [conic.P, None], [sparse.csr_array(conic.c[None]), None]])
    found = _corrected(system, np.r_[0 * s, 0 * u, -1], u / fall, s / fall, conic.blocks)
    return found[0] if found and _is_clear(conic.c * found[0]) else None


def _is_clear(terms: Array) -> bool:
    """Whether the sum of these terms, which is −1, is more than their rounding."""
    return bool(abs(terms).sum() * rounding(len(terms)) < 0.1)


def _duals(blocks: list[Block]) -> list[Block]:
    return [Block(cone, block.places) for block in blocks if (cone := block.cone.turned())]


def _corrected(
    system: sparse.sparray, target: Array, free: Array, held: Array, blocks: list[Block], strict: bool = False
) -> tuple[Array, Array] | None:
    """Solve system·(free, held) = target with `held` in its cones, changing each entry by a small share of itself.

    Unless `strict`, a curved cone is measured by its largest entry, and its point may stray a little outside.
    """
    system, point = sparse.csr_array(system), np.r_[free, held]
    blocks = [block.moved(len(free)) for block in blocks]
    for _ in range(_CORRECTIONS):
        if not np.isfinite(point).all():
            return None
        for block in blocks:
            point[block.places[~_inside(block, point, strict)]] = 0
        sizes = _sizes(point, [] if strict else blocks)
        residual = target - system @ point
        if (abs(residual) <= rounding(len(point)) * (abs(system) @ sizes + abs(target))).all():
            return point[: len(free)], point[len(free) :]
        moves = _moves(point, sizes, blocks)
        point += moves @ _least_norm(system @ moves, residual)
        point[_sizes(point, [] if strict else blocks) < VANISHED * sizes] = 0
    return None


def _inside(block: Block, point: Array, strict: bool) -> Array:
    if block.cone.axes and not strict:
        return _outside(block, point) <= CONE_STRAY
    entries = point[block.places]
    margin = rounding(0) if block.cone is cones.SECOND_ORDER else 0  # a norm rounds a small entry away
    return block.cone.primal(entries, abs(entries) + np.sqrt(np.finfo(float).tiny)) <= -margin


def _outside(block: Block, point: Array) -> Array:
    """How far each cone's point lies outside it, as a share of its largest entry."""
    entries = point[block.places]
    largest = abs(entries).max(axis=1, keepdims=True)
    return block.cone.primal(entries / np.where(largest > 0, largest, 1), np.ones(entries.shape))


def _stray_price(point: Array, prices: Array, blocks: list[Block]) -> float:
    """What the points' distances from their curved cones are worth, at the prices of the other side."""
    sizes, curved = _sizes(point, blocks), [block for block in blocks if block.cone.axes]
    worth = (np.maximum(_outside(b, point), 0) @ (sizes * abs(prices))[b.places].sum(axis=1) for b in curved)
    return STRAY_PRICE * float(sum(worth))


def _sizes(point: Array, blocks: list[Block]) -> Array:
    """Each entry's own size, or in a curved cone the largest there."""
    sizes = abs(point)
    for block in blocks:
        if block.cone.axes:
            sizes[block.places] = sizes[block.places].max(axis=1, keepdims=True)
    return sizes


def _moves(point: Array, sizes: Array, blocks: list[Block]) -> sparse.csr_array:
    """A column for each entry, and one more that scales each curved cone's point as a whole."""
    steps, entries, count = sizes.copy(), np.arange(len(point)), len(point)
    values, rows, columns = [steps], [entries], [entries]
    for places in (block.places for block in blocks if block.cone.axes):
        steps[places] *= _SIDEWAYS
        values.append(point[places].ravel())
        rows.append(places.ravel())
        columns.append(count + np.repeat(np.arange(len(places)), places.shape[1]))
        count += len(places)
    where = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.concatenate(values), where), (len(point), count))


def _least_norm(matrix: sparse.csr_array, target: Array) -> Array:
    """The shortest x with matrix·x = target, from the augmented system, which does not square the conditioning."""
    (rows, columns), entries = matrix.shape, matrix.tocoo()
    lengths = np.bincount(entries.row, abs(entries.data), rows)
    weights = 1 / np.where(lengths > 0, lengths, np.inf)
    values, i, j = entries.data * weights[entries.row], columns + entries.row, entries.col
    system = sparse.csc_array((np.r_[values, values], (np.r_[i, j], np.r_[j, i])), (rows + columns, rows + columns))
    return damped_solver(system, columns)(np.r_[np.zeros(columns), weights * target])[:columns]
