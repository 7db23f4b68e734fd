"""How far from zero a residual may be. Each tolerance is a share of the problem's own scale, plus rounding."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import EPSILON, Array, rounding
from ..base.tolerances import COARSEST_SCORE, GOOD_GAP, RELATIVE
from ..models.svm import SVMProblem


def multiplier_scale(problem: Any, lam: Array) -> float:
    """A multiplier that matters: the largest one, or one that moves a score by 1 if that is smaller."""
    largest = float(abs(lam).max())
    return largest / max(1, largest * problem.space.squared_radius)


def score_noise(problem: Any, sizes: Array, offset: Any, b: Any) -> Array:
    """The rounding error of scores whose terms have these `sizes`, with the intercept centred and as given."""
    terms = problem.X.shape[1 if getattr(problem, "kernel", None) is None else 0]
    return np.minimum(rounding(terms) * (sizes + abs(offset) + 1) + 2 * EPSILON * abs(b), COARSEST_SCORE)


def weight_tolerance(problem: SVMProblem, lam: Array, w: Array, relative: float) -> Array:
    """For each entry of w − Σ λᵢyᵢxᵢ, a sum that can cancel heavily."""
    space = problem.space
    scale = abs(w) + multiplier_scale(problem, lam) * space.squared_radius**0.5
    return relative * scale + rounding(len(lam)) * space.weight_sizes(lam)


def stretch(problem: SVMProblem, lam: Array, w: Array, sizes: Array) -> float:
    """At a large C, a margin that rounds to just under 1 is costly. This factor on w puts it just over."""
    free = (lam > 0) & (lam < problem.caps)
    if not problem.boxed or not free.any():
        return 1
    error = EPSILON * (2 * sizes[free].max() + (0 if w is None else abs(problem.space.centre @ w) / 4))
    # Falling short costs Cᵢ a unit and overshooting λᵢ, so the stretch pays only where Cᵢ is far the larger.
    if not error * (problem.caps[free] - 16 * lam[free]).sum() > GOOD_GAP * lam.sum():
        return 1
    # The stretch must itself stay well inside the tolerances.
    return 1 + min(4 * error, RELATIVE / 10 + (12 * EPSILON * sizes[free].min() if w is None else 0))


@dataclass(frozen=True)
class Tolerances:
    """What counts as zero in each unit of an SVM. In rational arithmetic, only zero does."""

    lam: Any = 0
    mu: Any = 0
    balance: Any = 0
    margin: Any = 0
    noise: Any = 0  # the part of `margin` that is rounding

    @property
    def least_noise(self) -> float:
        return float(np.min(self.noise))

    @classmethod
    def of(cls, problem: SVMProblem, lam: Array, noise: Array, relative: float) -> "Tolerances":
        scale = multiplier_scale(problem, lam)
        margin = relative * scale * problem.space.squared_radius + noise
        mu = relative * scale
        if problem.squared_hinge:
            margin = margin + relative * problem.ridge * abs(lam)
            mu = mu + 2 * problem.costs * margin
        elif problem.boxed:
            mu = mu + 4 * EPSILON * problem.costs
        return cls(relative * scale, mu, relative * scale + rounding(len(lam)) * abs(lam).sum(), margin, noise)
