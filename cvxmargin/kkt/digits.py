"""Keeping the last digits of w in floating point. Each change is far below the tolerance, and is checked afterwards."""

import math

import numpy as np

from ..base.arrays import Array, dense, rounding
from ..base.linalg import accurate_product
from ..base.tolerances import EPSILON, GOOD_GAP, SUSPECT
from ..models.boxqp import BoxQP
from ..models.space import LinearSpace
from .tolerances import Scales, score_magnitudes

_CORRECTED_ENTRIES = 30_000_000  # the correction of w is a dense least-squares problem
_ACCURATE_ENTRIES = 1_000_000  # summing w again takes several dense copies of the support vectors


def vanishes(qp: BoxQP, space: LinearSpace, alpha: Array, w: Array) -> bool:
    """Whether the dual only asks for the shortest w, and rounding is all that is left of it."""
    if qp.target_scale:
        return False
    return bool((abs(w) <= rounding(len(alpha)) * space.weight_sizes(qp.on_samples(abs(alpha)))).all())


def summed_again(qp: BoxQP, space: LinearSpace, alpha: Array, w: Array) -> Array | None:
    """Σ αⱼxⱼ in extra precision, or None if it is not needed."""
    if EPSILON * abs(alpha).sum() * space.squared_radius**0.5 <= SUSPECT * abs(w).max():
        return None
    if (used := np.flatnonzero(alpha)).size * w.size > _ACCURATE_ENTRIES:
        return None
    rows = dense(space.X[qp.samples(used)])
    w = accurate_product(rows, alpha[used])
    for members, total in qp.equalities:  # what rounding leaves of an equality belongs to a free unknown
        if (free := np.flatnonzero((qp.interior(alpha) & members)[used])).size:
            w = w - math.fsum([*alpha[members], -total]) * rows[free[0]]
    return w


def corrected(qp: BoxQP, space: LinearSpace, alpha: Array, summed: Array, scales: Scales) -> Array:
    """Σ αⱼxⱼ loses digits when it cancels. The free unknowns, whose residuals are zero, give them back."""
    negligible, allowance = scales.relative * scales.lam, scales.w / 2
    if not np.isfinite(allowance).all():
        return summed
    if vanishes(qp, space, alpha, summed):
        return 0 * summed
    free = np.flatnonzero((alpha > qp.low + negligible) & (alpha < qp.high - negligible))
    w = start if (start := summed_again(qp, space, alpha, summed)) is not None else summed
    if 0 < free.size * w.size <= _CORRECTED_ENTRIES and (face := qp.face(free)).size:
        rows = face.reduce(dense(space.X[qp.samples(free)]))
        targets = face.reduce(qp.target[free] - qp.ridge[free] * alpha[free])
        for _ in range(2):  # the second pass removes the rounding of the first
            w = w + allowance * np.linalg.lstsq(rows * allowance, targets - rows @ w)[0]
    return w if (abs(w - summed) <= allowance).all() else summed


def stretch(qp: BoxQP, alpha: Array, w: Array) -> float:
    """At a large C, a margin that rounds to just under 1 is costly. This factor on w puts it surely over."""
    free = qp.interior(alpha)
    if not qp.can_stretch or not free.any():
        return 1
    # Falling short costs Cᵢ a unit and overshooting λᵢ, so the stretch pays only where Cᵢ is far the larger.
    gain = ((qp.high - qp.low)[free] - 16 * abs(alpha[free])).sum()
    if not gain > 0:
        return 1
    scores, sizes = qp.space.scores(w)
    offset = (qp.target - qp.on_unknowns(scores))[free][: len(qp.equalities)]
    error = EPSILON * (score_magnitudes(qp, alpha, w, sizes, offset)[free].max() + float(abs(qp.space.shift(w))) / 4)
    return 1 + 3 * error if error * gain > GOOD_GAP * abs(alpha).sum() else 1
