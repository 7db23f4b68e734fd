"""A predictor-corrector interior-point method for a `BoxQP`.

It drives to zero, together, the product of each unknown's distance from a bound with that bound's multiplier.
For the SVM those are λᵢ times its margin's surplus, and μᵢξᵢ. Eliminating everything that belongs to one unknown
leaves a linear system with one row for each feature, or one for each unknown when that is fewer.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..base import limits
from ..base.arrays import Array
from ..base.errors import SolverError
from ..base.linalg import Cholesky, weighted_gram
from ..base.progress import progress
from ..base.tolerances import HANDOVER, TIE
from ..models.boxqp import BoxQP
from ..models.space import LinearSpace
from .faces import design
from .proposal import Proposal

_STEPS = 100  # 10 to 25 are usual; an infeasible hard margin would go on for ever
_TO_BOUNDARY = 0.995
_DIVERGED = 1e40

# Takes the residual of the stationarity equations, and gives the changes in α, in the weights and in the fitted values.
NewtonStep = Callable[[Array], tuple[Array, Array, Array]]


class FeatureSystem:
    """The weights are w, then the offsets."""

    def __init__(self, qp: BoxQP) -> None:
        d = qp.space.X.shape[1]
        self.size = d + len(qp.equalities)
        limits.require_dense(self.size, self.size, "the Newton system", 'use fewer features, or method="primal"')
        self.A, self.penalised = design(qp), 1.0 * (np.arange(self.size) < d)
        self.totals = np.append(np.zeros(d), [total for _, total in qp.equalities])

    def linearise(self, theta: Array, alpha: Array, weights: Array) -> NewtonStep:
        A, inverse, shrinking = self.A, 1 / theta, self.penalised * weights + self.totals
        H = weighted_gram(A, inverse)
        H.flat[:: self.size + 1] += self.penalised
        cholesky = Cholesky.of(H)

        def step(residual: Array) -> tuple[Array, Array, Array]:
            change = cholesky.solve(A.T @ (residual * inverse + alpha) - shrinking)
            scores = A @ change
            return (residual - scores) * inverse, change, scores

        return step


class SampleSystem:
    """The weights are the β of w = Σ βⱼφ(xⱼ), which meets α only in the end."""

    def __init__(self, qp: BoxQP) -> None:
        self.size = len(qp.target)
        self.K = qp.space.gram(*[qp.samples(np.arange(self.size))] * 2)
        self.members = np.array([members for members, _ in qp.equalities], float).reshape(-1, self.size).T
        self.totals = np.array([total for _, total in qp.equalities], float)

    def linearise(self, theta: Array, alpha: Array, weights: Array) -> NewtonStep:
        H, E = self.K.copy(), self.members
        H.flat[:: len(H) + 1] += theta
        cholesky, lag = Cholesky.of(H), alpha - weights
        lagging_scores, per_offset = self.K @ lag, cholesky.solve(E) if E.size else E
        balancing = Cholesky.of(E.T @ per_offset)

        def step(residual: Array) -> tuple[Array, Array, Array]:
            change = cholesky.solve(residual - lagging_scores)
            offsets = balancing.solve(E.T @ (change + alpha) - self.totals)
            change -= per_offset @ offsets
            return change, change + lag, self.K @ (change + lag) + E @ offsets

        return step


@dataclass(frozen=True)
class Iterate(Proposal):
    weights: Array | None  # w and then the offsets, if the method worked with them
    converged: bool


def iterates(qp: BoxQP) -> Iterator[Iterate]:
    """Each step's point. Unknowns whose two bounds are equal take no part."""
    if (movable := qp.movable).all():
        yield from _iterates(qp)
        return
    held = np.where(movable, 0, qp.low)
    scores = qp.scores(qp.weights(held))[0][movable] if held.any() else np.zeros(1)
    for iterate in _iterates(qp.restricted(np.flatnonzero(movable), held, scores)):
        alpha, slope = held.copy(), np.zeros(len(held))
        alpha[movable], slope[movable] = iterate.alpha, iterate.slope
        yield Iterate(alpha, slope, None if held.any() else iterate.weights, iterate.converged)


def _iterates(qp: BoxQP) -> Iterator[Iterate]:
    radius, by_features = qp.space.squared_radius or 1, isinstance(qp.space, LinearSpace)
    by_features = by_features and qp.space.X.shape[1] < len(qp.target)
    system = FeatureSystem(qp) if by_features else SampleSystem(qp)
    alpha, signs, distances = _start(qp, radius)
    unit, first = qp.target_scale or distances.max() * radius, distances.max()
    # A bound that is infinite has sign 0, and its multiplier stays 0.
    present, absent = abs(signs), 1 - abs(signs)
    multipliers, pairs, curvature = (
        2 * unit * present,
        max(present.sum(), 1),
        qp.ridge + absent.min(axis=0) * TIE * radius,
    )
    weights, fitted, infeasibility = np.zeros(system.size), np.zeros(len(alpha)), 1.0
    while True:
        gap, total = np.vdot(distances, multipliers), abs(alpha).sum()
        scale = min(qp.target_scale or abs(fitted).mean() + TIE / HANDOVER * unit, abs(alpha).max() * radius)
        converged = gap <= max(HANDOVER * total * scale, TIE * first * TIE * unit) and infeasibility <= HANDOVER**0.5
        if not (gap < np.inf and distances.max() <= _DIVERGED * first):
            return
        yield Iterate(alpha, -(signs * multipliers).sum(axis=0), weights if by_features else None, converged)
        if converged:
            return
        ratios = multipliers / distances
        step = system.linearise(ratios.sum(axis=0) + curvature, alpha, weights)
        residual = qp.target - fitted - qp.ridge * alpha if qp.has_ridge else qp.target - fitted

        # The predictor aims at products of zero. How far it gets sets the corrector's aim.
        towards = signs * step(residual)[0]
        change = -multipliers - ratios * towards
        length = _longest(distances, towards, multipliers + absent, change, 1)
        second_order = towards * change
        reached = max(0, (1 - length) + length**2 * second_order.sum() / (gap or 1))
        aim = (reached**3 * gap / pairs * present - second_order) / distances
        alpha_change, weight_change, fitted_change = step(residual + (signs * aim).sum(axis=0))
        towards = signs * alpha_change
        change = aim - multipliers - ratios * towards
        length = _longest(distances, towards, multipliers + absent, change, _TO_BOUNDARY)

        distances, multipliers = distances + length * towards, multipliers + length * change
        alpha, weights, fitted = (
            alpha + length * alpha_change,
            weights + length * weight_change,
            fitted + length * fitted_change,
        )
        infeasibility *= 1 - length


def _start(qp: BoxQP, radius: float) -> tuple[Array, Array, Array]:
    """An α inside the box, and for each unknown's bounds, the sign of a move away from it and the distance to it."""
    has_low, has_high = qp.low > -math.inf, qp.high < math.inf
    room = (qp.target_scale or 1) / np.where(qp.ridge > 0, qp.ridge, radius)
    room = np.where(has_low & has_high, (qp.high - qp.low) / 2, room)
    alpha = np.where(has_low, qp.low + room, np.where(has_high, qp.high - room, 0))
    signs = np.array([1.0 * has_low, -1.0 * has_high])
    signs = signs if (has_low & has_high).any() else signs.sum(axis=0, keepdims=True)
    return alpha, signs, np.tile(room, (len(signs), 1))


def _longest(distances: Array, towards: Array, multipliers: Array, change: Array, share: float) -> float:
    """The longest step up to 1 that uses at most `share` of any positive quantity."""
    return share / max(share, -(towards / distances).min(), -(change / multipliers).min())


def solve_interior(qp: BoxQP) -> Iterate:
    last = None
    with progress("interior point") as report:
        for number, iterate in enumerate(islice(iterates(qp), _STEPS)):
            report(f"step {number}")
            last = iterate
    if last is None:
        raise SolverError("the interior-point method overflowed")
    return last
