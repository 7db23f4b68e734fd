"""Turning a solver's nearly feasible points into bounds on the optimum, or into proof that there is none.

A residual of 1e-9 proves nothing: along a flat valley it is worth any amount. So each point is first corrected until
every equation holds to the rounding of its own terms. It is then exactly feasible for data that differ from the
user's by rounding alone.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...base.arrays import EPSILON, Array, rounding
from . import cones
from .conic import Block, Conic
from .tolerances import CONE_STRAY, STRAY_PRICE, VANISHED

_CORRECTIONS = 12  # each one either gains many digits or sets some noise to zero
_DAMPING = 1e-13  # directions flatter than this are left alone, so that dependent equations do no harm
_SIDEWAYS = 1e-3  # scaling a point keeps it in its cone, so any other move is made dearer
_PIVOTED_SIZE = 2_000  # past this, pivoting fills the factors, and a safer damping takes its place
_UNPIVOTED_DAMPING = 1e-7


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
    return float(np.fmax(lower, -np.inf)), float(np.fmin(upper, np.inf))


def feasible(conic: Conic, u: Array, s: Array) -> tuple[Array, Array] | None:
    """A feasible u and its slack, near the given ones."""
    return _corrected(sparse.hstack([conic.A, sparse.eye_array(len(s))]), conic.b, u, s, conic.blocks)


def polished(conic: Conic, u: Array, s: Array, y: Array) -> list[Array] | None:
    """For a linear or quadratic program, the solution in which each slack or its multiplier is exactly zero."""
    if any(block.cone.axes for block in conic.blocks):
        return None
    count, rows = len(u), len(s)
    y = y.copy()
    for block in conic.blocks:
        if block.cone is cones.NONNEGATIVE:
            y[block.places] *= y[block.places] > s[block.places]
    system = sparse.block_array([[conic.A, sparse.eye_array(rows), None], [conic.P, None, conic.A.T]])
    blocks = conic.blocks + [block.moved(rows) for block in _duals(conic.blocks)]
    found = _corrected(system, np.r_[conic.b, -conic.c], u, np.r_[s * (y == 0), y], blocks)
    return None if found is None else [found[0][:count], *np.split(found[1], 2)]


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
    steps, scalings = sizes.copy(), []
    for places in (block.places for block in blocks if block.cone.axes):
        steps[places] *= _SIDEWAYS
        owners = np.repeat(np.arange(len(places)), places.shape[1])
        scalings.append(sparse.csr_array((point[places].ravel(), (places.ravel(), owners)), (len(point), len(places))))
    return sparse.hstack([sparse.diags_array(steps), *scalings], format="csr")


def _least_norm(matrix: sparse.csr_array, target: Array) -> Array:
    """The shortest x with matrix·x = target, from the augmented system, which does not square the conditioning."""
    lengths = abs(matrix).sum(axis=1)
    weights = 1 / np.where(lengths > 0, lengths, np.inf)
    matrix = sparse.diags_array(weights) @ matrix
    rows, columns = matrix.shape
    pivoted = rows + columns <= _PIVOTED_SIZE
    damping = _DAMPING if pivoted else _UNPIVOTED_DAMPING
    system = sparse.block_array(
        [[damping * sparse.eye_array(columns), matrix.T], [matrix, -damping * sparse.eye_array(rows)]], format="csc"
    )
    try:
        factors = splu(system) if pivoted else splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    except RuntimeError:  # singular after all
        return np.full(columns, np.nan)
    return factors.solve(np.r_[np.zeros(columns), weights * target])[:columns]
