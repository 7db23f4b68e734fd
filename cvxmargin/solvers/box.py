"""The dual's feasible set, in signed multipliers αᵢ = λᵢyᵢ: low ≤ α ≤ high, and Σ αᵢ = 0 with an intercept."""

import math
from dataclasses import dataclass

import numpy as np

from ..base.arrays import EPSILON, Array
from ..models.svm import SVMProblem


@dataclass(frozen=True)
class Proposal:
    """A solver's approximate λ, with the surplus yᵢf(xᵢ) − 1 + ridgeᵢλᵢ that should vanish where λᵢ is free."""

    lam: Array
    surplus: Array


class Box:
    def __init__(self, problem: SVMProblem) -> None:
        self.problem = problem
        zeros = 0 * problem.sample_weight
        self.low, self.high = (
            np.where(problem.y > 0, zeros, -problem.caps),
            np.where(problem.y > 0, problem.caps, zeros),
        )

    def interior(self, alpha: Array) -> Array:
        return (self.low < alpha) & (alpha < self.high)

    def ahead(self, alpha: Array, rows: Array, rising: Array) -> tuple[Array, Array]:
        """The bound that each of `rows` moves towards, and the distance to it."""
        bound = np.where(rising, self.high[rows], self.low[rows])
        room = abs(bound)
        finite = room != math.inf  # a Fraction must not meet an infinity in arithmetic
        room[finite] = abs(bound[finite] - alpha[rows][finite])
        return bound, room

    def start(self, proposal: Proposal) -> Array:
        """A feasible α, with each λᵢ at the bound to which its surplus would push it. This is only a first guess."""
        problem, caps = self.problem, self.problem.caps
        lam = proposal.lam.clip(0, caps)
        pushed = lam - max(lam.max(), 1 / (problem.space.squared_radius or math.inf)) * proposal.surplus
        lam = np.where(pushed <= 0, 0, np.where(pushed >= caps, caps, lam))
        return self.balanced(lam * problem.y, abs(proposal.surplus))

    def balanced(self, alpha: Array, reluctance: Array) -> Array:
        """Restore Σ αᵢ = 0 by moving as few samples as possible: the interior ones, then the least reluctant."""
        excess = alpha.sum() if self.problem.fit_intercept else 0
        if abs(excess) <= (0 if self.problem.is_exact else EPSILON * abs(alpha).sum()):
            return alpha
        alpha, interior, rising = alpha.copy(), self.interior(alpha), bool(excess < 0)
        rows = np.flatnonzero(interior)
        bound, room = self.ahead(alpha, rows, rising)
        if room.size and room.max() > abs(excess):
            alpha[rows[room.argmax()]] -= excess
            return alpha
        rows = np.flatnonzero(alpha < self.high if rising else alpha > self.low)
        rows = rows[np.lexsort((reluctance[rows], ~interior[rows]))]
        bound, room = self.ahead(alpha, rows, rising)
        emptied = min(int((np.cumsum(np.minimum(room, abs(excess))) < abs(excess)).sum()), len(rows) - 1)
        alpha[rows[:emptied]] = bound[:emptied]
        last = rows[emptied]
        alpha[last] = min(max(alpha[last] - alpha.sum(), self.low[last]), self.high[last])
        return alpha
