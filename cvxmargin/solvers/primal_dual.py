"""The primal-dual active-set method: guess which unknowns are free, solve for those, and guess again.

It changes many guesses at once, and needs about eight steps when the samples' matrix is far from singular, as with an
RBF kernel or text. Nothing makes it converge, so it gives up early, and the method of multipliers takes over.
"""

import numpy as np

from ..base.arrays import Array
from ..base.tolerances import TIE
from ..models.boxqp import BoxQP
from .augmented import violations
from .proposal import Iterate
from .systems import SampleSystem

_STEPS = 25
_SETBACKS = 3  # steps that change more guesses than the one before
_JITTER = 5  # so few changes say nothing about progress
_EASING = 0.3  # of the damping, which keeps the first steps from overshooting


def solve_primal_dual(qp: BoxQP, system: SampleSystem, start: Iterate, damping: float, wrong: int = 0) -> Iterate:
    """Ends when a step changes at most `wrong` guesses. `damping` is the first step's added curvature."""
    K, members, low, high = system.K, system.members, qp.low, qp.high
    alpha, slope, offsets = start.alpha, start.slope, start.offsets(qp)
    reach = np.minimum(1 / (qp.space.diagonal[K.samples] + qp.ridge).clip(TIE * qp.space.squared_radius), high - low)
    sides: Array = np.full(len(low), 2)
    changed, setbacks, eased = len(low) + 1, 0, False
    for step in range(_STEPS):
        wish = alpha + reach * slope
        before, sides = sides, 1 * (wish >= high) - (wish <= low)
        if not step:  # an unknown that wants to move starts free, however far it wants to go
            sides = sides * (violations(qp, alpha, slope) == 0) * ~qp.interior(alpha)
        count = int((sides != before).sum())
        if count <= wrong and (wrong or eased):
            return Iterate(np.clip(alpha, low, high), slope, np.append(alpha, offsets), True)
        setback = step > 1 and count >= max(changed, _JITTER)
        if (setbacks := setbacks + setback) > _SETBACKS or not np.isfinite(wish).all():
            break
        free, changed = (sides == 0) & qp.movable, count
        # Once few guesses change, damping and rough solves would only be in the way.
        eased = count <= free.sum() / 50
        damping *= 2 if setback else _EASING ** (3 if eased else min(step, 1))
        placed = np.where(free, alpha, np.where(sides > 0, high, low))
        rhs = (slope - K.times(placed - alpha) if (placed != alpha).any() else slope)[free]
        extra = qp.ridge[free] + damping
        part = K.part(free)
        solve = part.solver(extra, members[free], TIE / damping, rough=not eased)
        error = part.inexact / (10 if eased else 1) * abs(rhs).max(initial=0)
        change, shift = solve(rhs, system.totals - placed @ members, error)
        if not all(group[free].any() for group in members.T):  # nothing holds that equality, or its offset
            break
        placed[free] += change
        moved, alpha, offsets = placed - alpha, placed, offsets + shift
        slope = slope - K.times(moved) - qp.ridge * moved - members @ shift
    return Iterate(start.alpha, start.slope, start.weights, False)
