"""From the SVM's primal to its dual. Each check sets a formula beside another route to the same number."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from . import svm_formulas as formulas
from .approximate import Approximate, least, maximum
from .result import Sides
from .svm_points import Optimum, Point, balanced

_BISECTIONS = 60  # more than the bits of a float


def slack(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    if isinstance(p, Optimum):
        yield p.each(p.xi, formulas.hinge(p), allowance=p.tolerances.margin)
        return
    width = 2 + abs(formulas.margin(p).value)
    xi = width
    for _ in range(_BISECTIONS):
        lower = xi - width
        xi = np.where((formulas.surplus(p.but(xi=lower)).value >= 0) & (lower >= 0), lower, xi)
        width = width / 2
    yield p.each(Approximate(xi, formulas.surplus(p.but(xi=xi)).error), formulas.hinge(p))


def lagrangian(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    yield p.sides(formulas.lagrangian(p), formulas.collected_lagrangian(p))


def primal(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    cap = p.lam.value.max()
    points = [p]
    if not (p.problem.infinite_C or isinstance(p, Optimum)):
        points.append(p.but(name=f"{p.name}, made feasible", xi=formulas.hinge(p) + abs(p.xi.value)))
    for q in points:
        # L is affine in each multiplier, so its maximum is at a corner.
        corners = [q.but(lam=lam, mu=mu) for lam in (0, cap) for mu in (0, cap)[: 1 + p.problem.boxed]]
        best = reduce(maximum, map(formulas.sample_terms, corners))
        yield q.sides(q.w.dot(q.w) / 2 + best.sum(), formulas.capped_maximum(q, cap))


# L is quadratic, so a central difference is exact but for rounding, and a long step has the least of that.


def derivative_w(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    step = p.samples.direction(rng)
    difference = (formulas.lagrangian(p.but(w=p.w + step)) - formulas.lagrangian(p.but(w=p.w - step))) / 2
    yield p.sides(difference, formulas.derivative_w(p).dot(step))


def derivative_b(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    above, below = (formulas.lagrangian(p.but(b=Approximate(p.b) + step)) for step in (1, -1))
    yield p.sides((above - below) / 2, formulas.derivative_b(p))


def derivative_xi(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    yield p.each(_slope_in_xi(p), formulas.derivative_xi(p))


def _slope_in_xi(p: Point) -> Approximate:
    step = abs(p.xi.value).max() or 1
    above, below = (formulas.sample_terms(p.but(xi=p.xi + change)) for change in (step, -step))
    return (above - below) / (2 * step)


def dual_function(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    if not isinstance(p, Optimum):
        p = p.but(lam=balanced(p, p.lam.value))
    if p.problem.boxed:
        p = p.but(mu=p.C - p.lam)
    elif p.problem.squared_hinge:
        p = p.but(xi=formulas.squared_hinge_slack(p))
    substituted = formulas.lagrangian(p.but(w=formulas.weights(p)))
    yield p.sides(substituted, formulas.dual(p), allowance=abs(p.b) * p.tolerances.total)


def box(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    if not isinstance(p, Optimum):
        lam = rng.uniform(0, 1, len(p.y)) + rng.permutation(np.resize([-1, 1, 0], len(p.y)))
        p = p.but(lam=p.C * lam)
    p = p.but(xi=Approximate(np.zeros(len(p.y))))
    at_zero, at_C = (_slope_in_xi(p.but(mu=mu)) for mu in (0, p.C))
    mu = p.C * (at_zero / (at_zero - at_C))  # the root of ∂L/∂ξᵢ, by the secant
    yield p.each(maximum(0, maximum(-p.lam, -mu)), formulas.distance_from_box(p))


def no_box(p: Point, rng: np.random.Generator) -> Iterator[Sides]:
    if isinstance(p, Optimum):
        yield p.each(p.xi, formulas.squared_hinge_slack(p), allowance=p.tolerances.mu / p.samples.C)
        return
    p = p.but(lam=p.C * rng.uniform(0.1, 10, len(p.y)))
    at_zero, at_one = (_slope_in_xi(p.but(xi=Approximate(np.full(len(p.y), xi)))) for xi in (0.0, 1.0))
    yield p.each(at_zero / (at_zero - at_one), formulas.squared_hinge_slack(p))  # the root, by the secant


def weak_duality(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    chosen, lam = p.samples.choose(rng), np.zeros(len(p.y))
    lam[chosen] = rng.uniform(0.1, 1, len(chosen)) * np.minimum(p.samples.C[chosen], p.lam.value.max())
    far, step = balanced(p, lam), p.samples.direction(rng)
    for name, distance in (("a random feasible point", 1), ("a feasible point near the optimum", 1e-4)):
        b = p.b + distance * rng.uniform(-1, 1) / 4 * p.problem.fit_intercept
        q = p.but(name=name, w=p.w + step * (distance / 4), b=b, lam=p.lam * (1 - distance) + far * distance)
        if p.problem.infinite_C:  # no margin fell by more than ½, and this restores them
            nearest = least(formulas.margin(q))
            value = formulas.objective(q) / (nearest * nearest)
        else:
            value = formulas.objective(q.but(xi=formulas.hinge(q)))
        yield q.sides(formulas.dual(q), value, relation="≤", allowance=abs(b) * p.tolerances.total)


def strong_duality(p: Optimum, rng: np.random.Generator) -> Iterator[Sides]:
    yield p.sides(formulas.objective(p), formulas.dual(p), allowance=allowed_gap(p))


def allowed_gap(p: Optimum) -> float:
    """The gap is a sum of the products in the KKT conditions, and may be as large as their tolerances make it."""
    allowed, lam, xi = p.tolerances, p.lam.value, p.xi.value
    in_w = np.sum((abs(p.w.weights.value) + p.w_tolerance) * p.w_tolerance)
    return float(lam @ allowed.margin + xi @ allowed.mu + abs(p.b) * allowed.total + in_w)
