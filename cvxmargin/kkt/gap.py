"""The two objectives of a claim about an SVM family, and how far rounding can have moved them.

By weak duality the optimum lies between the two, for a wrong claim as well as a right one.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, rounding
from ..base.numbers import Number, printable
from ..base.tolerances import EPSILON
from ..models.boxqp import BoxQP
from ..models.margin import MarginProblem
from ..models.space import LinearSpace
from .margin_claim import Claim
from .report import relative_gap


class Objectives(NamedTuple):
    primal: Number
    dual: Number
    gap: Number
    rounding: float = 0  # the part of the gap that rounding accounts for
    is_zero: bool = False


def objectives(problem: MarginProblem, claim: Claim) -> Objectives:
    primal, dual = primal_value(problem, claim, claim.residual), dual_value(problem, claim)
    if problem.is_exact:
        return Objectives(printable(primal), printable(dual), relative_gap(primal, dual), 0, not primal)
    primal, dual, doubt = float(primal), float(dual), _doubt(problem, claim)
    qp, size = problem.qp, primal if primal > 0 else -dual
    could_be_zero = not claim.alpha.any() or (not qp.target_scale and problem.resolves_zero)
    if is_zero := could_be_zero and max(abs(primal), abs(dual)) <= 16 * doubt:
        size = size_of_zero(qp, claim.alpha)
    if not 0 < size < math.inf:
        return Objectives(primal, dual, 0.0 if is_zero else math.inf, 0.0, is_zero)
    return Objectives(primal, dual, (abs(primal - dual) + doubt) / size, doubt / size, is_zero)


def size_of_zero(qp: BoxQP, alpha: Array) -> float:
    """An optimum of 0 has no size of its own, so its gap is a share of the terms that cancel in it."""
    weight = abs(alpha).sum()
    return float((weight or len(alpha)) * abs(qp.target).max() + weight**2 * qp.space.squared_radius)


def primal_value(problem: MarginProblem, claim: Claim, residual: Array) -> Number:
    """The primal objective at the claimed w and offsets, with the least slack that is feasible."""
    if not problem.infinite_C:
        return problem.qp.primal_value(residual, claim.offsets, claim.squared_norm)
    least_margin = 1 - (problem.signs * residual)[problem.counted].max(initial=0)
    return claim.squared_norm / 2 / least_margin**2 if least_margin > 0 else math.inf  # of (w, b) over that margin


def dual_value(problem: MarginProblem, claim: Claim) -> Number:
    """The dual objective at a feasible α near the claimed one."""
    qp = problem.qp
    alpha = qp.feasible(claim.alpha)
    if (alpha != claim.alpha).any():
        return qp.dual_value(alpha, qp.space.squared_norm(qp.weights(alpha)))
    return qp.dual_value(alpha, claim.squared_norm if claim.w is claim.summed else qp.space.squared_norm(claim.summed))


def _doubt(problem: MarginProblem, claim: Claim) -> float:
    """An estimate, on the high side, of the rounding error in the two objectives together."""
    assert claim.scales is not None and claim.magnitudes is not None
    qp, size, errors = problem.qp, abs(claim.alpha), EPSILON * claim.magnitudes
    worse = claim.residual + problem.signs.ravel() * errors
    if problem.infinite_C:
        in_primal = primal_value(problem, claim, worse) - primal_value(problem, claim, claim.residual)
    else:
        in_primal = _combined(qp.losses(worse) - qp.losses(claim.residual))
    in_dual = _combined(size * errors) + EPSILON * abs(float(claim.squared_norm))
    for (members, total), offset in zip(qp.equalities, claim.offsets, strict=True):
        in_dual += min(abs(claim.alpha[members].sum() - total), rounding(len(size)) * size.sum()) * abs(offset)
    if isinstance(qp.space, LinearSpace):
        in_dual += float(np.square(EPSILON * claim.scales.w_sizes).sum())
    return float(in_primal + in_dual)


def _combined(errors: Array) -> float:
    """Separate errors add up like a random walk. This allows four standard deviations."""
    largest = errors.max()
    return min(errors.sum(), 4 * largest * np.linalg.norm(errors / largest)) if largest > 0 else largest
