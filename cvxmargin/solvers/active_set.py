"""An active-set method for the SVM dual, in floats or in fractions.

Each round moves the working samples to their best values, and then lets in the samples whose margins
call for a change. It cannot cycle. The working samples lie strictly inside their bounds and at least
one newcomer moves inwards, so each round raises the dual and ends at the best point of a new face.
"""

import math
from itertools import count

import numpy as np

from ..base import limits
from ..base.arrays import EPSILON, Array
from ..base.errors import SolverError
from ..base.numbers import Number
from ..base.progress import progress
from ..kkt.witnesses import raise_if_hulls_meet
from .box import Box
from .faces import Move, best_move

_NOISE = 4 * EPSILON  # a residual within this share of its terms is rounding
_NEAR_NOISE = 100  # a round that only chases residuals this close to rounding widens the allowance
_RAY_DUST = 64 * EPSILON  # entries of a ray this small are zeros that were rounded


class ActiveSet:
    """A feasible α on its way to the optimum. In floats, w is moved along with it, since Σ αᵢxᵢ can cancel."""

    def __init__(self, box: Box, alpha: Array, w: Array = None) -> None:
        self.box, self.problem, self.alpha = box, box.problem, alpha.copy()
        tracked = self.problem.kernel is None and not self.problem.is_exact
        self.w = self.problem.space.weights_of(alpha) if tracked and w is None else w
        self.scores, self.sizes = 0 * alpha, 0 * alpha
        self._scored = 0 * alpha
        self._steps_left = math.inf if self.problem.is_exact else 1_000 + 20 * min(len(alpha), 2_000)

    def run(self) -> "ActiveSet":
        """Pivot until no sample violates its condition by more than rounding, or at all in fractions."""
        allowance, seen = 1.0, set()
        with progress("exact pivots" if self.problem.is_exact else "refining") as report:
            for round_ in count():
                self._rescore()
                working = np.flatnonzero(self.box.interior(self.alpha))
                residual, noise, working, entering = self._price(working, allowance)
                rows = np.concatenate([working, entering])
                if (
                    not entering.size
                    and (abs(residual[rows]) <= noise[rows]).all()
                    and (round_ or self.problem.is_exact)
                ):
                    break
                report(f"round {round_ + 1}, {len(rows):,} samples in play")
                if not self.problem.is_exact:
                    key = hash(np.sort(rows).tobytes())
                    if round_ > 1 and (key in seen or (abs(residual[rows]) <= _NEAR_NOISE * noise[rows]).all()):
                        allowance *= 2
                    seen.add(key)
                self._minimise(rows, residual[rows], noise[rows])
        return self

    def _rescore(self) -> None:
        space = self.problem.space
        if self.problem.is_exact:
            self.scores = space.scores(space.weights_of(self.alpha))[0]
        elif self.w is not None:
            self.scores, self.sizes = space.scores(self.w)
        else:  # only the kernel columns of the samples that moved are computed
            change, sizes = space.scores(self.alpha - self._scored)
            self.scores, self.sizes, self._scored = (
                self.scores + change,
                np.maximum(self.sizes, sizes),
                self.alpha.copy(),
            )

    def _price(self, working: Array, allowance: float) -> tuple[Array, Array, Array, Array]:
        """Each sample's residual and its noise, the working samples, and those that should join them."""
        problem, y, alpha = self.problem, self.problem.y, self.alpha
        can_rise, can_fall = alpha < self.box.high, alpha > self.box.low
        pulled = self.scores + problem.ridge * alpha if problem.squared_hinge else self.scores
        targets, sizes, batch = y, self.sizes, 1 + len(working) // 4
        if problem.fit_intercept:
            if not working.size:  # b is not pinned, so the sample that bounds it from above stands in
                working, batch = np.flatnonzero(can_fall), 1
                kinks = y[working] - pulled[working]
                working = working[kinks == kinks.min()]
                working = working[[pulled[working].argmax()]]
            # Labels and scores are subtracted apart, or tiny scores would vanish beside the labels.
            targets, pulled = y - y[working[0]], pulled - pulled[working[0]]
            sizes = sizes if problem.is_exact else sizes + sizes[working[0]]
        residual, noise, unsettled = targets - pulled, np.zeros(len(y), int), 0
        if not problem.is_exact:
            floor = min(1, abs(alpha).max() * problem.space.squared_radius)
            noise = allowance * _NOISE * (sizes + abs(targets) + abs(pulled) + floor)
            if not np.isfinite(noise).all():
                raise SolverError("the active-set method overflowed")
        if working.size:
            unsettled = 4 * abs(residual[working]).max()
        if problem.is_exact and unsettled:
            return residual, noise, working, working[:0]
        threshold = np.maximum(noise, unsettled) if unsettled else noise
        violators = np.flatnonzero((can_rise & (residual > threshold)) | (can_fall & (residual < -threshold)))
        if problem.is_exact:
            batch = max(1, min(batch, limits.EXACT_RANK - len(working)))
        return residual, noise, working, violators[np.argsort(-abs(residual[violators]), kind="stable")[:batch]]

    def _minimise(self, rows: Array, residual: Array, noise: Array) -> None:
        """Move `rows` to their best values, dropping each one that reaches a bound on the way."""
        while len(rows) > self.problem.fit_intercept:
            if (steps_left := self._steps_left) <= 0:
                raise SolverError("the active-set method did not settle")
            self._steps_left = steps_left - 1
            move = best_move(self.problem, rows, residual, noise)
            length, blocked = self.advance(rows, move)
            if not blocked.any():
                return
            rows, residual, noise = rows[~blocked], residual[~blocked], noise[~blocked]
            if not move.is_ray:
                residual = residual * (1 - length)

    def advance(self, rows: Array, move: Move) -> tuple[Number, Array]:
        """Follow a move as far as the bounds allow. Returns that share of it, and which rows stopped it."""
        problem, delta = self.problem, move.alpha
        if not problem.is_exact:
            if not np.isfinite(delta).all():
                raise SolverError("the active-set method overflowed")
            if move.is_ray:
                delta = np.where(abs(delta) > _RAY_DUST * abs(delta).max(), delta, 0)
        bound, reach = self.box.ahead(self.alpha, rows, delta > 0)
        stoppable = (delta != 0) & (reach != math.inf)
        reach[stoppable] /= abs(delta[stoppable])
        reach[~stoppable] = math.inf
        length = reach.min() if move.is_ray else min(1, reach.min())
        if length == math.inf:
            lam = 0 * self.alpha
            lam[rows] = abs(delta)
            if problem.infinite_C:
                raise_if_hulls_meet(problem, lam)
            raise SolverError("the classes are too close to overlapping for floating point to tell")
        blocked = reach <= length
        moved = np.clip(self.alpha[rows] + length * delta, self.box.low[rows], self.box.high[rows])
        self.alpha[rows] = np.where(blocked, bound, moved)
        if self.w is not None and length:
            self.w = self.w + length * (problem.space.X[rows].T @ delta if move.w is None else move.w)
        return length, blocked
