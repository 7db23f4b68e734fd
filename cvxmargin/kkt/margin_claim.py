"""Completing a claimed answer to any SVM family: whatever is missing gets the value most favourable to the claim."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from ..base.arrays import Array
from ..base.errors import InputError
from ..base.numbers import Number, a_kind
from ..base.tolerances import RELATIVE
from ..models.margin import MarginProblem
from ..models.space import LinearSpace
from .digits import corrected, stretch
from .offsets import Interval
from .points import SVMPoint
from .tolerances import Scales, Tolerances, score_magnitudes

RecoverWeights: TypeAlias = Callable[[Any, Array], Array]
RecoverOffset: TypeAlias = Callable[[Any, Array, Array], Interval]


@dataclass(frozen=True)
class Claim:
    """A point with nothing missing, and what the data says about it."""

    lam: Array
    mu: Array
    xi: Array
    C: Array  # the price of one more unit of slack: Cᵢ, or 2Cᵢξᵢ for the squared hinge
    w: Array  # with a kernel, the coefficients that stand for it
    w_from_lam: Array
    b: Number
    f: Array  # w·xᵢ + b
    within: Tolerances
    values: dict[str, Number]  # b, and ρ or ε if there is one
    intervals: dict[str, Interval]  # the best of those for this w

    # The same in the terms of the problem's BoxQP
    alpha: Array
    offsets: Array
    residual: Array
    shortfall: Array  # by how much each margin constraint would fail with no slack, in the shape of λ
    squared_norm: Number
    summed: Array  # Σ αⱼxⱼ over the centred samples
    scales: Scales | None  # None in fractions, like the next
    magnitudes: Array | None  # the size of the terms in each residual

    def positions(self, met: str, tight: str, missed: str) -> Array:
        """For each sample, the word for how its worst margin constraint stands."""
        grade = 1 * (self.shortfall >= -self.within.margin) + (self.shortfall > self.within.margin)
        return np.array([met, tight, missed], dtype=object)[grade.reshape(len(grade), -1).max(axis=1)]

    def columns(self) -> dict[str, Array]:
        """λ, μ and ξ for a table. Where a sample has two constraints, the second's are starred."""
        if self.lam.ndim == 1:
            return {"lam": self.lam, "mu": self.mu, "xi": self.xi}
        return {name + star: getattr(self, name)[:, k] for name in ("lam", "xi") for k, star in enumerate(("", "*"))}


def complete(
    problem: MarginProblem,
    point: SVMPoint,
    relative: float,
    recover_w: RecoverWeights,
    recover: Mapping[str, RecoverOffset],
) -> Claim:
    qp, space, signs, exact = problem.qp, problem.qp.space, problem.signs, problem.is_exact
    _require_applicable(problem, point, recover)
    lam, mu, xi, w = point.shaped(problem.X, lam=signs.shape, mu=signs.shape, xi=signs.shape, w=problem.X.shape[1:])
    alpha, summed = (lam * signs).ravel(), recover_w(problem, lam)
    scales = None if exact else Scales.of(qp, alpha, summed, relative)
    if w is None and scales and isinstance(space, LinearSpace):
        w = corrected(qp, space, alpha, summed, scales)
        w = w * stretch(qp, alpha, w) if relative >= RELATIVE else w
    w = summed if w is None else w
    scores, sizes = space.scores(w)

    # The scores are those of centred samples, and so are these intervals.
    settled = scales.settled(lam, problem.like_lam(problem.caps)) if scales else lam
    intervals = {
        name: formula(problem, settled, scores) for name, formula in recover.items() if _is_free(problem, name)
    }
    intervals.setdefault("b", Interval(problem.zero, problem.zero, problem.zero))
    number, shift = (lambda value: value) if exact else float, space.shift(w)
    given = dict(zip(recover, point.shaped(problem.X, **dict.fromkeys(recover, ())), strict=True))
    chosen = {name: interval.chosen - shift * (name == "b") for name, interval in intervals.items()}
    values = {name: number(chosen[name] if given.get(name) is None else given[name]) for name in intervals}
    centred = values | {"b": number(values["b"] + shift)}
    offsets = np.array(problem.offsets(centred), dtype=qp.target.dtype)
    residual = qp.residual(qp.on_unknowns(scores), offsets)

    within, magnitudes = Tolerances(), None
    if scales:
        magnitudes = score_magnitudes(qp, alpha, w, sizes, offsets)
        within = Tolerances.of(problem, lam, summed, scales, magnitudes, values["b"])
    intervals = {
        name: _as_given(interval, shift * (name == "b"), within, number) for name, interval in intervals.items()
    }
    shortfall, C = signs * residual.reshape(signs.shape), problem.like_lam(problem.costs)
    xi = _least_slack(problem, lam, shortfall, within) if xi is None else xi
    if mu is None:
        mu = C - lam if problem.boxed else np.full(lam.shape, problem.zero)
    C = C if problem.boxed else 2 * C * xi if problem.squared_hinge else lam

    # The sum over centred samples is the sum over the samples themselves, as long as the α add up to 0.
    uncentring = isinstance(space, LinearSpace) and space.centre.any() and not abs(alpha.sum()) <= within.total
    w_from_lam = summed + alpha.sum() * space.centre if isinstance(space, LinearSpace) and uncentring else summed
    return Claim(
        *(lam, mu, xi, C, w, w_from_lam, values["b"], scores + centred["b"], within, values, intervals),
        *(alpha, offsets, residual, shortfall, space.squared_norm(w, scores), summed, scales, magnitudes),
    )


def _is_free(problem: MarginProblem, name: str) -> bool:
    return name != "b" or problem.fit_intercept


def _require_applicable(problem: MarginProblem, point: SVMPoint, offsets: Mapping[str, object]) -> None:
    if point.lam is None:
        raise InputError("the point has no lam; give the multipliers, or judge w and b alone with grade")
    if point.w is not None and problem.kernel is not None:
        raise InputError("with a kernel, w lies in feature space and cannot be given; give lam without w")
    if point.mu is not None and problem.infinite_C:
        raise InputError("a hard margin has no slack constraints, and so no mu; leave mu out")
    for field in fields(point):
        if field.name not in ("lam", "mu", "xi", "w", *offsets) and getattr(point, field.name) is not None:
            raise InputError(f"{a_kind(problem)} has no unknown {field.name}; leave it out of the point")


def _as_given(interval: Interval, shift: Any, within: Tolerances, number: Callable[[Any], Number]) -> Interval:
    """The interval for the samples as they were given. One that only rounding has opened is a point."""
    ends = (interval.low, interval.chosen, interval.high)
    if interval.high - interval.low <= 2 * within.least_noise:
        ends = (interval.chosen,) * 3
    return Interval(*(number(end - shift) for end in ends))


def _least_slack(problem: MarginProblem, lam: Array, shortfall: Array, within: Tolerances) -> Array:
    negligible = np.where(lam < problem.like_lam(problem.caps), within.margin, within.noise)
    hinge = np.where(shortfall > negligible, shortfall, problem.zero)
    if problem.boxed:
        return hinge
    # Without an upper bound on λ, stationarity fixes ξ.
    return np.where(problem.like_lam(problem.counted), problem.like_lam(problem.ridge) * lam + problem.zero, hinge)
