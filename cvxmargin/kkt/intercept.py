"""The values of b that are best for a given w.

Sample i has margin 1 when b = yᵢ − w·xᵢ. Call that its kink. A positive sample pays for b below its
kink, and a negative one for b above it. This needs no free support vector, and no threshold on λ.
"""

import numpy as np

from ..base.arrays import Array, rounding
from ..base.inputs import floats
from ..base.numbers import Number
from ..models.svm import SVMProblem


def best_intercepts(problem: SVMProblem, scores: Array) -> tuple[Number, Number]:
    """The ends of the interval of b that minimises the primal, given the scores w·xᵢ."""
    counted = problem.counted
    kinks, positive = (problem.y - scores)[counted], problem.y[counted] > 0
    if problem.infinite_C:
        middle = (kinks[positive].max() + kinks[~positive].min()) / 2
        return middle, middle
    order = np.argsort(floats(kinks))
    if problem.is_exact:
        order = order[np.argsort(kinks[order], kind="stable")]  # nearly sorted, so few fractions are compared
    kinks, positive, costs = kinks[order], positive[order], problem.costs[counted][order]
    if problem.squared_hinge:
        return (_least_squares(kinks, positive, costs),) * 2
    # The loss's slope just above each kink. A slope of zero leaves b free up to the next kink.
    rising, falling = _split_sums(costs, positive)
    slope, tie = rising - falling, 0 if problem.is_exact else rounding(len(costs)) * rising
    return kinks[np.argmax(slope >= -tie)], kinks[np.argmax(slope > tie)]


def _split_sums(values: Array, positive: Array) -> tuple[Array, Array]:
    """At each position, the sum over negative samples up to it, and over positive samples after it."""
    after = np.append((values * positive)[1:], 0)
    return np.cumsum(values * ~positive), np.cumsum(after[::-1])[::-1]


def _least_squares(kinks: Array, positive: Array, costs: Array) -> Number:
    slope = sum(_split_sums(costs, positive)) * kinks - sum(_split_sums(costs * kinks, positive))
    first_rising = min(int((slope < 0).sum()), len(kinks) - 1)
    paying = positive == (np.arange(len(kinks)) >= first_rising)
    return costs[paying] @ kinks[paying] / costs[paying].sum() if paying.any() else kinks[first_rising]
