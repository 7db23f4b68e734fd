"""From softmax regression's primal to its dual, and back to W* and b*."""

from collections.abc import Iterator

import numpy as np

from ...base.arrays import EPSILON, Array
from ...base.logits import softmax
from ...base.tolerances import RELATIVE
from . import softmax_formulas as formulas
from .approximate import Approximate
from .result import Sides
from .softmax_points import Point, feasible_distributions
from .tolerances import KNOWN_PROBABILITY


def dual_function(best: Point, rng: np.random.Generator) -> Iterator[Sides]:
    far = best.but(name="a random feasible point", P=feasible_distributions(best, rng))
    for p in (best, far, far.but(name="a feasible point near the targets", P=best.Y + 1e-6 * (far.P - best.Y))):
        # W* is the minimiser, unless there is no penalty. Then any W is one, as any b is.
        free = p.problem.infinite_C
        W = p.samples.direction(rng, len(p.b)) if free else formulas.weights(p, formulas.multipliers(p))
        p = p.but(W=W, b=rng.normal(size=len(p.b)) * p.problem.fit_intercept)
        yield Sides(formulas.lagrangian(p), formulas.dual(p), p.name, allowance=_infeasibility(p))


def weak_duality(best: Point, rng: np.random.Generator) -> Iterator[Sides]:
    far, step = feasible_distributions(best, rng), best.samples.direction(rng, len(best.b))
    for name, distance in (("a random feasible point", 1), ("a feasible point near the optimum", 1e-4)):
        b = best.b + distance * rng.normal(size=len(best.b)) * best.problem.fit_intercept
        # Where the optimum is confident, a small change in P is a large one in λ.
        share = distance if distance == 1 else distance * min(1, abs(best.shortfall.value).mean())
        p = best.but(W=best.W + step * distance, b=b, P=(1 - share) * best.P + share * far)
        yield Sides(formulas.dual(p), formulas.objective(p), name, relation="≤", allowance=_infeasibility(p))


def strong_duality(best: Point, rng: np.random.Generator) -> Iterator[Sides]:
    primal = formulas.objective(best)
    allowance = (RELATIVE + best.allowed["logits"].max()) * primal.value + _infeasibility(best)
    yield Sides(primal, formulas.dual(best), best.name, allowance=allowance)


def _infeasibility(p: Point) -> float:
    """What L may gain from the residuals that the optimum's P leaves in the dual's constraints."""
    lam = _lam_tolerance(p)
    total = (abs(p.b) * (p.allowed.get("stationarity_b", 0) + lam.sum(axis=0))).sum()
    if p.problem.infinite_C:
        total += (abs(p.W.weights.value) * (p.allowed["stationarity_w"] + p.samples.space.weight_sizes(lam))).sum()
    return float(total)


def _lam_tolerance(p: Point) -> Array:
    """How far Cᵢ(Yᵢ − Pᵢ) may be from the solution's λᵢ."""
    return p.allowed["stationarity_z"] + 4 * EPSILON * p.C[:, None] * (p.Y * (p.Y < 1)).max(axis=1, keepdims=True)


def multipliers(best: Point, rng: np.random.Generator) -> Iterator[Sides]:
    implied = formulas.multipliers(best.but(P=softmax(best.z.value)))
    yield Sides(best.lam, implied, best.name, best.samples.name, allowance=_lam_tolerance(best))


def weights(best: Point, rng: np.random.Generator) -> Iterator[Sides]:
    free, sizes = best.problem.infinite_C, best.samples.space.column_sizes[:, None]
    left, right = 0 if free else best.W.weights, formulas.weights(best, Approximate(best.lam)).weights
    unit = np.minimum(abs(best.lam).max() * sizes, np.inf if free else 1 / sizes)
    place = best.problem.source.feature
    yield Sides(left, right, best.name, place, allowance=best.allowed["stationarity_w"], unit=unit)


def intercept(best: Point, rng: np.random.Generator) -> Iterator[Sides]:
    P = Approximate(best.P, 2 * _lam_tolerance(best) / best.C[:, None] + 4 * EPSILON * best.Y)
    top = best.P.argmax(axis=1)
    rows, classes = np.nonzero(P.error < KNOWN_PROBABILITY * P.value)
    these, tops, scores = (rows, classes), (rows, top[rows]), best.W.scores
    right = formulas.intercept_differences(P[these].log() - P[tops].log(), scores[these] - scores[tops])
    shift = Approximate(best.problem.space.centre[:, None]) * best.W.weights  # undoes the centring
    back = shift.sum(axis=0)[classes] - shift.sum(axis=0)[top[rows]]
    left = Approximate(best.b[classes]) - best.b[top[rows]]
    unit = classes != top[rows]  # a class against itself says nothing
    yield Sides(left - back, right - back, best.name, lambda index: best.samples.name(rows[index]), unit=unit)
