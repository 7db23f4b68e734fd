"""A solver's approximate answer to a `BoxQP`, and the feasible start that refinement makes of it."""

import math
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array
from ..models.boxqp import BoxQP


@dataclass(frozen=True)
class Proposal:
    """α, with the slope of the dual in each unknown. The slope should vanish where αⱼ is free."""

    alpha: Array
    slope: Array

    def start(self, qp: BoxQP) -> Array:
        """A feasible α, with each entry at the bound to which its slope would push it. This is only a first guess."""
        alpha = self.alpha.clip(qp.low, qp.high)
        unit = qp.target_scale or abs(self.slope).mean() or 1
        pushed = alpha + max(abs(alpha).max() / unit, 1 / (qp.space.squared_radius or math.inf)) * self.slope
        alpha = np.where(pushed <= qp.low, qp.low, np.where(pushed >= qp.high, qp.high, alpha))
        return qp.balanced(alpha, abs(self.slope))


@dataclass(frozen=True)
class Iterate(Proposal):
    """Where an iterative method stands. Its weights end with the offsets, and begin with w if it `has_w`."""

    weights: Array | None
    converged: bool
    has_w: bool = False

    def offsets(self, qp: BoxQP) -> Array:
        assert self.weights is not None
        return self.weights[len(self.weights) - len(qp.equalities) :]
