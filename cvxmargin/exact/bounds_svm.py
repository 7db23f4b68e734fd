"""Weak duality for an SVM, in ball arithmetic, on the samples of positive weight.

A kernel matrix that was rounded may be slightly indefinite. The optimum is then that of the dual. If K + diag(δ) is
semidefinite, the dual at any feasible λ′ is at most ½‖w‖² + Σ λ′ᵢ(1 − marginᵢ) − ½ ridgeᵢλ′ᵢ² + ½δᵢ(λ′ᵢ − λᵢ)².
Each term can be maximised alone. With δ = 0, that gives the primal objective.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from ..base import limits
from ..base.arrays import Array
from ..base.errors import InputError
from ..base.inputs import rational
from ..kkt import SVMSolution
from ..models.space import KernelSpace
from ..models.svm import SVMProblem
from .ball_kernels import BallKernel
from .balls import Work, as_written, least, maximum, minimum, points
from .polish import polish


def estimates(solution: SVMSolution, work: Work) -> Iterator[tuple[Any, Any]]:
    """Balls around a value below the optimum and one above it: from the solution, and then from better points."""
    problem, counted = solution.problem, solution.problem.counted
    kernel = BallKernel(problem, len(solution.support), work)
    program = _Program(problem, kernel)
    lam, at_cap = points(solution.lam[counted]), (solution.lam >= problem.caps)[counted]
    lam[at_cap] = program.costs[at_cap]
    point = program.at(lam, arb(solution.b), None if solution.w is None else points(solution.w[kernel.features]))
    delta = kernel.deficit() if kernel.may_be_indefinite else arb(0)
    yield point.dual, program.primal(point, delta)

    caps = program.costs if problem.boxed else None
    lam, b = polish(kernel, program.y, lam, point.b, point.scores, caps, program.ridge, problem.fit_intercept)
    point = program.at(lam, b, None)
    yield point.dual, (upper := program.primal(point, delta))

    if delta > 0:
        yield point.dual, program.sharpened(point, upper)
        if _is_semidefinite_as_written(problem):
            yield point.dual, program.primal(point, arb(0))


def _is_semidefinite_as_written(problem: SVMProblem) -> bool:
    if problem.kernel is None or len(problem.y) > limits.PROVED_MATRIX_SAMPLES:
        return False
    try:
        KernelSpace(rational(problem.arguments["X"]), problem.counted, problem.kernel).prove_semidefinite()
    except InputError:
        return False
    return True


class _Point(NamedTuple):
    lam: Array
    b: Any
    scores: Array  # Σⱼ λⱼyⱼKᵢⱼ
    margin: Array
    squared_norm: Any  # ‖w‖²
    dual: Any  # at a λ nearby that is exactly feasible


class _Program:
    """The primal and the dual objective, with the problem's numbers as they were written."""

    def __init__(self, problem: SVMProblem, kernel: BallKernel) -> None:
        self.problem, self.kernel = problem, kernel
        self.y = problem.y[problem.counted].astype(object)
        self.costs = as_written(problem.arguments["sample_weight"][problem.counted])
        if not problem.infinite_C:
            self.costs = self.costs * as_written(problem.arguments["C"])
        self.ridge = 1 / (2 * self.costs) if problem.squared_hinge else 0 * self.costs

    def at(self, lam: Array, b: Any, w: Array | None) -> _Point:
        """If w is None, it is Σ λᵢyᵢφ(xᵢ)."""
        lam, b = maximum(lam, arb(0)), b if self.problem.fit_intercept else arb(0)
        feasible = self._feasible(lam)
        alpha = np.c_[lam * self.y, feasible * self.y]
        if self.problem.kernel is None:
            own, repaired = self.kernel.X.times(alpha, transposed=True).T
            weights = np.c_[own] if w is None else np.c_[w, own]
            norms = [(part * part).sum(initial=arb(0)) for part in (weights[:, 0], repaired)]
            scores = self.kernel.X.times(weights)
        else:
            used = np.flatnonzero([not value.is_zero() for value in lam])
            scores = self.kernel.times(alpha[used], used)
            norms, scores = (alpha * scores).sum(axis=0), scores[:, :1]
        dual = feasible.sum() - norms[1] / 2 - (self.ridge * feasible) @ feasible / 2
        return _Point(lam, b, scores[:, -1], self.y * (scores[:, 0] + b), norms[0], dual)

    def _feasible(self, lam: Array) -> Array:
        """Balls around a λ that is exactly feasible: clipped to its box, with the heavier class scaled down."""
        if self.problem.boxed:
            lam = minimum(lam, self.costs)
        if not self.problem.fit_intercept:
            return lam
        positive, negative = lam[self.y > 0].sum(), lam[self.y < 0].sum()
        if not (positive > 0 and negative > 0):
            return 0 * lam
        return lam * np.where(self.y > 0, positive.min(negative) / positive, positive.min(negative) / negative)

    def primal(self, point: _Point, delta: Any) -> Any:
        """The best of a few multiples of (w, b), given that K + δI is semidefinite."""
        problem, lam, margin, values = self.problem, point.lam, point.margin, []
        if (worst := least(margin)) > 0:  # scaled so that every margin reaches 1, the point needs no slack
            widened = point.squared_norm + delta * (lam @ lam)
            if (room := worst * worst - delta * widened) > 0:
                values.append(widened / room / 2)
        if problem.squared_hinge and least(self.ridge) > delta:
            slack = maximum(1 - margin - lam * delta, arb(0))
            values.append((point.squared_norm + lam @ lam * delta + slack @ (slack / (self.ridge - delta))) / 2)
        if problem.boxed:
            # A margin that rounding leaves short of 1 costs Cᵢ times that. Stretching (w, b) costs only λᵢ times it.
            short = least([arb(1), *margin[lam < self.costs]]).lower()
            stretches = [1, 1 / short] if 0 < short < 1 else [1]
            values += [self._at_ends(point, self.costs, delta, stretch) for stretch in stretches]
        return min(values, key=arb.upper, default=arb.pos_inf())

    def sharpened(self, point: _Point, upper: Any) -> Any:
        """A sample off the margin can bear a large δᵢ at no cost, and then those on it need none."""
        caps = np.full(len(self.y), 2 * upper.upper())  # λ′ gains by shrinking unless Σ λ′ᵢ ≤ 2 dual(λ′)
        caps = minimum(caps, self.costs) if self.problem.boxed else caps
        if not all(cap.is_finite() for cap in caps):
            return upper
        delta = self.ridge + abs(1 - point.margin - self.ridge * point.lam) / caps
        # Σ λ′ᵢyᵢ = 0, so a constant added to K costs only ½ constant · (Σ λᵢyᵢ)².
        constant, imbalance = arb(self.problem.space.squared_radius * self.problem.fit_intercept), point.lam @ self.y
        delta = delta + self.kernel.deficit(np.diag(delta) + constant)
        return self._at_ends(point, caps, delta, 1) + constant * imbalance * imbalance / 2

    def _at_ends(self, point: _Point, caps: Array, delta: Any, stretch: Any) -> Any:
        """With δᵢ ≥ ridgeᵢ each term is convex, so it is largest at λ′ᵢ = 0 or at its cap."""
        lam, slack = point.lam * stretch, 1 - point.margin * stretch
        at_cap = caps * (slack - self.ridge * caps / 2) + (caps - lam) * (caps - lam) * delta / 2
        return point.squared_norm * stretch * stretch / 2 + maximum(lam * lam * delta / 2, at_cap).sum()
