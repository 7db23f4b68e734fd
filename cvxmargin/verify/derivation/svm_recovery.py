"""From the SVM's optimal multipliers back to w*, b* and the decision function."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...base.arrays import Array, rounding
from . import svm_formulas as formulas
from .approximate import Approximate, greatest, least
from .result import Sides
from .svm_duality import allowed_gap
from .svm_points import Optimum, Point


def support(p: Optimum) -> Array:
    return p.lam.value > p.tolerances.lam


def below_cap(p: Optimum) -> Array:
    return (p.mu.value > p.tolerances.mu) | (not p.problem.boxed)


def nearest_margin(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    yield p.sides(least(formulas.margin(p)), 1, allowance=np.max(p.tolerances.margin))


def slackness_margin(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    lam, surplus = p.lam.value, abs(formulas.surplus(p).value)
    allowance = lam * p.tolerances.margin + surplus * np.minimum(lam, p.tolerances.lam)
    yield p.each(formulas.margin_slackness(p), 0, allowance=allowance, unit=lam)


def slackness_xi(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    mu, xi = p.mu.value, p.xi.value
    allowance = mu * np.minimum(xi, p.tolerances.margin) + xi * p.tolerances.mu
    yield p.each(formulas.xi_slackness(p), 0, allowance=allowance, unit=p.samples.C)


def weights(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    w = formulas.weights(p)
    if not p.samples.explicit:
        yield p.sides(w.dot(w), formulas.squared_norm(p), allowance=allowed_gap(p), unit=p.lam.value.max())
        return
    sizes = p.samples.space.column_sizes
    unit = np.minimum(1 / sizes, p.lam.value.max() * sizes)
    yield p.sides(p.w.weights, w.weights, place=p.problem.source.feature, allowance=p.w_tolerance, unit=unit)


def intercept(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    yield _at(p, support(p) & below_cap(p), np.full(len(p.y), float(p.solution.b)))


def bounded(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    yield _at(p, support(p) & ~below_cap(p), formulas.bounded_error(p) + float(p.solution.b))


def _at(p: Optimum, chosen: Array, expected: Any) -> Sides:
    """What the formula for b* gives at the chosen samples, beside what it should."""
    rows: Array = np.flatnonzero(chosen)
    return p.sides(_intercepts(p)[rows], expected[rows], place=lambda index: p.samples.name(int(rows[index])), unit=1)


def _intercepts(p: Optimum) -> Approximate:
    return formulas.intercepts(p) - Approximate(p.shift, p.tolerances.margin + _score_tolerance(p))


def _score_tolerance(p: Optimum) -> Array:
    """How far the scores of w* may be from those of Σ λᵢyᵢxᵢ."""
    return p.samples.space.scores(p.w_tolerance)[1] if p.samples.explicit else np.zeros(len(p.y))


def intercept_interval(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    values = _intercepts(p)

    def ends(positive: Array, uncapped: Array) -> tuple[Approximate, Approximate]:
        floors, ceilings = np.where(p.y > 0, uncapped, positive), np.where(p.y > 0, positive, uncapped)
        return greatest(values[floors]), least(values[ceilings])

    # A multiplier within rounding of a bound may count either way, and that much of each end is in doubt.
    loose, strict = ends(support(p), below_cap(p)), ends(p.lam.value > 0, p.mu.value > 0)
    for name, end, other, expected in zip(("lower", "upper"), loose, strict, p.solution.b_interval, strict=True):
        yield Sides(end, float(expected), f"the {name} end", allowance=abs(end.value - other.value), unit=1)


def decision(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    if not isinstance(p, Optimum):
        p = p.but(b=p.b * p.lam.value.max() * p.samples.space.squared_radius)  # as large as the sum beside it
        yield p.each(formulas.weights(p).scores + p.b, formulas.decision(p))
        return
    chosen = p.samples.choose(rng)
    X = p.problem.X[p.samples.rows[chosen]]
    allowance = (p.tolerances.margin + _score_tolerance(p))[chosen]
    if p.samples.explicit:  # the solution predicts from samples that are not centred
        allowance = allowance + rounding(X.shape[1]) * (abs(X) @ abs(p.w.weights.value) + abs(p.shift))
    left, right = p.solution.decide(X), formulas.decision(p)[chosen]
    yield p.sides(left, right, place=lambda index: p.samples.name(int(chosen[index])), allowance=allowance)
