"""An active-set method for a `BoxQP`, in floats or in fractions.

Each round moves the working unknowns to their best values, and then lets in the unknowns whose residuals
call for a change. It cannot cycle. The working unknowns lie strictly inside their bounds and at least
one newcomer moves inwards, so each round raises the dual and ends at the best point of a new face.
"""

import math
from itertools import count

import numpy as np

from ..base import limits
from ..base.arrays import Array
from ..base.errors import SolverError
from ..base.numbers import Number
from ..base.progress import progress
from ..base.tolerances import NOISE
from ..kkt.digits import vanishes
from ..models.boxqp import BoxQP
from ..models.space import LinearSpace
from .faces import Move, best_move

_NEAR_NOISE = 100  # a round that only chases residuals this close to rounding widens the allowance


class Unbounded(SolverError):
    """The dual rises for ever along `ray`, as far as the arithmetic can tell."""

    def __init__(self, ray: Array) -> None:
        super().__init__("the classes are too close to overlapping for floating point to tell")
        self.ray = ray


class ActiveSet:
    """A feasible α on its way to the optimum. In floats, w is moved along with it, since Σ αⱼxⱼ can cancel."""

    def __init__(self, qp: BoxQP, alpha: Array, w: Array | None = None) -> None:
        self.qp, self.alpha = qp, alpha.copy()
        tracked = isinstance(qp.space, LinearSpace) and not qp.is_exact
        self.w = qp.weights(alpha) if tracked and w is None else w
        self.scores, self.sizes, self._scored = np.zeros((3, len(alpha)))
        self._steps_left = math.inf if qp.is_exact else 1_000 + 20 * min(len(alpha), 2_000)

    def run(self) -> "ActiveSet":
        """Pivot until no unknown violates its condition by more than rounding, or at all in fractions."""
        qp, allowance, seen = self.qp, 1.0, set()
        with progress("exact pivots" if qp.is_exact else "refining") as report:
            for round_ in count():
                self._rescore()
                residual, noise, working, entering = self._price(allowance)
                rows = np.concatenate([working, entering])
                if not entering.size and (abs(residual[rows]) <= noise[rows]).all() and (round_ or qp.is_exact):
                    break
                report(f"round {round_ + 1}, {len(rows):,} samples in play")
                if not qp.is_exact:
                    key = hash(np.sort(rows).tobytes())
                    if round_ > 1 and (key in seen or (abs(residual[rows]) <= _NEAR_NOISE * noise[rows]).all()):
                        allowance *= 2
                    seen.add(key)
                self._minimise(rows, residual[rows], noise[rows])
        return self

    def _rescore(self) -> None:
        qp, space = self.qp, self.qp.space
        if qp.is_exact:
            self.scores = qp.scores(qp.weights(self.alpha))[0]
        elif self.w is not None:
            if isinstance(space, LinearSpace) and vanishes(qp, space, self.alpha, self.w):
                self.w = 0 * self.w
            self.scores, self.sizes = qp.scores(self.w)
        else:  # only the kernel columns of the unknowns that moved are computed
            change, sizes = qp.scores(qp.weights(self.alpha - self._scored))
            self.scores, self.sizes = self.scores + change, np.maximum(self.sizes, sizes)
            self._scored = self.alpha.copy()

    def _price(self, allowance: float) -> tuple[Array, Array, Array, Array]:
        """Each unknown's residual and its noise, the working unknowns, and those that should join them."""
        qp, alpha, targets, sizes = self.qp, self.alpha, self.qp.target, self.sizes
        can_rise, can_fall = alpha < qp.high, alpha > qp.low
        free = can_rise & can_fall
        pulled = self.scores + qp.ridge * alpha if qp.has_ridge else self.scores
        working = np.flatnonzero(free)
        batch = 1 + len(working) // 4
        if qp.equalities:
            anchors = np.array([self._anchor(members, can_rise, can_fall, pulled) for members, _ in qp.equalities])
            if (stand_ins := anchors[~free[anchors]]).size:
                working, batch = np.append(working, stand_ins), 1
            anchor = anchors[0] if len(anchors) == 1 else anchors[qp.group]
            # Targets and scores are subtracted apart, or tiny scores would vanish beside the targets.
            targets, pulled, sizes = targets - targets[anchor], pulled - pulled[anchor], sizes + sizes[anchor]
        residual, noise = targets - pulled, np.zeros(len(alpha), int)
        if not qp.is_exact:
            floor = min(qp.target_scale, abs(alpha).max() * qp.space.squared_radius)
            noise = allowance * NOISE * (sizes + abs(targets) + abs(pulled) + floor)
            if not np.isfinite(noise).all():
                raise SolverError("the active-set method overflowed")
        unsettled = 4 * abs(residual[working]).max(initial=0)
        if qp.is_exact and unsettled:
            return residual, noise, working, working[:0]
        threshold = np.maximum(noise, unsettled) if unsettled else noise
        violators = np.flatnonzero((can_rise & (residual > threshold)) | (can_fall & (residual < -threshold)))
        if qp.is_exact:
            batch = max(1, min(batch, limits.EXACT_RANK - len(working)))
        return residual, noise, working, violators[np.argsort(-abs(residual[violators]), kind="stable")[:batch]]

    def _anchor(self, members: Array, can_rise: Array, can_fall: Array, pulled: Array) -> int:
        """An unknown that fixes this equality's offset: a free one, or else the one that bounds it."""
        if (free := members & can_rise & can_fall).any():
            return int(free.argmax())
        sign, pool = (1, members & can_fall) if (members & can_fall).any() else (-1, members & can_rise)
        rows = np.flatnonzero(pool if pool.any() else members)
        kinks = sign * (self.qp.target[rows] - pulled[rows])
        rows = rows[kinks == kinks.min()]
        return int(rows[(sign * pulled[rows]).argmax()])

    def _minimise(self, rows: Array, residual: Array, noise: Array) -> None:
        """Move `rows` to their best values, dropping each one that reaches a bound on the way."""
        while len(rows) and (face := self.qp.face(rows)).size:
            if (steps_left := self._steps_left) <= 0:
                raise SolverError("the active-set method did not settle")
            self._steps_left = steps_left - 1
            move = best_move(self.qp, rows, face, residual, noise)
            length, blocked = self.advance(rows, move)
            if not blocked.any():
                return
            rows, residual, noise = rows[~blocked], residual[~blocked], noise[~blocked]
            if not move.is_ray:
                residual = residual * (1 - length)

    def advance(self, rows: Array, move: Move) -> tuple[Number, Array]:
        """Follow a move as far as the bounds allow. Returns that share of it, and which rows stopped it."""
        qp, delta = self.qp, move.alpha
        if not qp.is_exact:
            if not np.isfinite(delta).all():
                raise SolverError("the active-set method overflowed")
            if move.is_ray:  # its smallest entries are zeros that were rounded
                delta = np.where(abs(delta) > 16 * NOISE * abs(delta).max(), delta, 0)
        bound, reach = qp.ahead(self.alpha, rows, delta > 0)
        stoppable = (delta != 0) & (reach != math.inf)
        reach[stoppable] /= abs(delta[stoppable])
        reach[~stoppable] = math.inf
        length = reach.min() if move.is_ray else min(1, reach.min())
        if length == math.inf:
            ray = 0 * self.alpha
            ray[rows] = delta
            raise Unbounded(ray)
        blocked = reach <= length
        moved = np.clip(self.alpha[rows] + length * delta, qp.low[rows], qp.high[rows])
        self.alpha[rows] = np.where(blocked, bound, moved)
        if self.w is not None and length:
            self.w = self.w + length * (qp.space.X[qp.samples(rows)].T @ delta if move.w is None else move.w)
        return length, blocked
