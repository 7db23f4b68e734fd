"""Weak duality for a `BoxQP`, in ball arithmetic. Each unknown has one bound at 0, and λⱼ = |αⱼ|.

A kernel matrix that was rounded may be slightly indefinite. The optimum is then that of the dual. If K + diag(δ) is
semidefinite, the dual at any feasible λ′ is at most ½‖w‖² + Σ total · offset + Σ λ′ⱼshortfallⱼ − ½ ridgeⱼλ′ⱼ² +
½δⱼ(λ′ⱼ − λⱼ)². Each term can be maximised alone. With δ = 0, that gives the primal objective.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from ..base import limits
from ..base.arrays import Array
from ..base.errors import InputError
from ..base.inputs import rational
from ..kkt.solution import MarginSolution
from ..models.boxqp import BoxQP
from ..models.semidefinite import prove_semidefinite
from ..models.space import KernelSpace
from .ball_kernels import BallKernel
from .balls import Work, as_written, fraction, least, maximum, minimum, points
from .polish import polish


def estimates(solution: MarginSolution, work: Work) -> Iterator[tuple[Any, Any]]:
    """Balls around a value below the optimum and one above it: from the solution, and then from better points."""
    problem, rough = solution.problem, solution.problem.qp
    unknowns, written = np.flatnonzero(rough.movable), problem.arguments["X"]
    kernel = BallKernel(problem.space, written, rough.samples(unknowns), len(solution.support), work)
    qp = problem.written_qp()
    alpha = np.where(
        solution.alpha >= rough.high, qp.high, np.where(solution.alpha <= rough.low, qp.low, solution.alpha)
    )
    program = _Program(qp.restricted(unknowns, 0 * qp.ridge, 0 * qp.ridge[unknowns]), kernel)
    offsets = problem.offsets({name: getattr(solution, name) for name in solution.offsets()})
    w = None if solution.w is None else points(solution.w[kernel.features])
    point = program.at(np.array([Fraction(value) for value in alpha[unknowns]]), points(np.array(offsets)), w)
    delta = kernel.deficit() if kernel.may_be_indefinite else arb(0)
    yield point.dual, program.primal(point, delta)

    alpha, better_offsets = polish(kernel, program.balls, point.alpha, point.offsets, point.scores)
    point = program.at(np.frompyfunc(fraction, 1, 1)(alpha), better_offsets, None)
    yield point.dual, (upper := program.primal(point, delta))

    if delta > 0:
        yield point.dual, program.sharpened(point, upper)
        if isinstance(problem.space, KernelSpace) and _is_semidefinite_as_written(problem.space, written):
            yield point.dual, program.primal(point, arb(0))


def _is_semidefinite_as_written(space: KernelSpace, X: Array) -> bool:
    if X.shape[0] > limits.PROVED_MATRIX_SAMPLES:
        return False
    try:
        prove_semidefinite(KernelSpace(rational(X), space.counted, space.kernel))
    except InputError:
        return False
    return True


class _Point(NamedTuple):
    alpha: Array  # exactly feasible
    offsets: Array
    scores: Array  # Σₖ αₖKⱼₖ
    reached: Array  # each margin, which falls short when it is below sign · target
    squared_norm: Any  # ‖w‖²
    dual: Any


class _Program:
    """The primal and the dual objective of a programme whose vectors are fractions."""

    def __init__(self, qp: BoxQP, kernel: BallKernel) -> None:
        self.qp, self.kernel = qp, kernel
        target, low, high, ridge = map(as_written, (qp.target, qp.low, qp.high, qp.ridge))
        self.balls = replace(qp, target=target, low=low, high=high, ridge=ridge)
        self.signs = np.where(qp.high > 0, 1, -1).astype(object)
        self.caps, self.wanted = as_written(np.where(qp.high > 0, qp.high, -qp.low)), self.signs * self.balls.target
        self.totals = [as_written(total) for _, total in qp.equalities]
        # With margins that must reach 1 and nothing else, a multiple of (w, b) is a point worth trying too.
        self.is_conic = bool((self.signs * qp.target == 1).all()) and not any(total for _, total in qp.equalities)

    def at(self, alpha: Array, offsets: Array, w: Array | None) -> _Point:
        """If w is None, it is Σ αⱼφ(xⱼ)."""
        used = np.flatnonzero(alpha := self.qp.feasible(alpha))
        alpha = as_written(alpha)
        if self.kernel.kernel is None:
            own = self.kernel.X.times(alpha[:, None], transposed=True)[:, 0]
            weights = np.c_[own] if w is None else np.c_[w, own]
            norms = [(part * part).sum(initial=arb(0)) for part in (weights[:, 0], own)]
            scores = self.kernel.X.times(weights)
        else:
            scores = self.kernel.times(alpha[used, None], used)
            norms = [alpha @ scores[:, 0]] * 2
        reached = self.signs * (scores[:, 0] + offsets[self.qp.group] if self.totals else scores[:, 0])
        return _Point(alpha, offsets, scores[:, -1], reached, norms[0], self.balls.dual_value(alpha, norms[1]))

    def primal(self, point: _Point, delta: Any) -> Any:
        """The best of a few multiples of (w, b), given that K + δI is semidefinite."""
        lam, ridge, values = self.signs * point.alpha, self.balls.ridge, []
        widened = point.squared_norm + delta * (lam @ lam)
        # Scaled so that every margin reaches 1, the point needs no slack.
        if self.is_conic and (worst := least(point.reached)) > 0 and (room := worst * worst - delta * widened) > 0:
            values.append(widened / room / 2)
        if self.qp.has_ridge and least(ridge) > delta:
            slack = maximum(self.wanted - point.reached - lam * delta, arb(0))
            values.append((widened + slack @ (slack / (ridge - delta))) / 2)
        if self.qp.is_bounded:
            # A margin that rounding leaves short of 1 costs Cᵢ times that. Stretching (w, b) costs only λᵢ times it.
            short = least(np.append(point.reached[lam < self.caps], arb(1))).lower()
            stretches = [1, 1 / short] if self.is_conic and 0 < short < 1 else [1]
            values += [self._at_ends(point, self.caps, delta, stretch) for stretch in stretches]
        totals = sum(total * offset for total, offset in zip(self.totals, point.offsets, strict=True))
        return min(values, key=arb.upper, default=arb.pos_inf()) + totals

    def sharpened(self, point: _Point, upper: Any) -> Any:
        """A sample off the margin can bear a large δᵢ at no cost, and then those on it need none."""
        caps = np.full(len(self.signs), 2 * upper.upper())  # λ′ gains by shrinking unless Σ λ′ᵢ ≤ 2 dual(λ′)
        caps, ridge = minimum(caps, self.caps) if self.qp.is_bounded else caps, self.balls.ridge
        if not self.is_conic or not all(cap.is_finite() for cap in caps):
            return upper
        delta = ridge + abs(1 - point.reached - ridge * self.signs * point.alpha) / caps
        constant = arb(self.qp.space.squared_radius * len(self.totals))  # Σ αᵢ = 0, so adding this to K changes nothing
        return self._at_ends(point, caps, delta + self.kernel.deficit(np.diag(delta) + constant), 1)

    def _at_ends(self, point: _Point, caps: Array, delta: Any, stretch: Any) -> Any:
        """With δⱼ ≥ ridgeⱼ each term is convex, so it is largest at λ′ⱼ = 0 or at its cap."""
        lam, slack = self.signs * point.alpha * stretch, self.wanted - point.reached * stretch
        at_cap = caps * (slack - self.balls.ridge * caps / 2) + (caps - lam) * (caps - lam) * delta / 2
        return point.squared_norm * stretch * stretch / 2 + maximum(lam * lam * delta / 2, at_cap).sum()
