"""The points at which softmax regression's steps are tried: logits alone, and whole primal and dual points."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from ...base.arrays import EPSILON, Array, rounding
from ...base.logits import log_probabilities, losses, shortfall
from ...base.tolerances import RELATIVE
from ...kkt import SoftmaxSolution
from ...kkt.decide import as_point
from ...kkt.points import SoftmaxPoint
from ...kkt.softmax import RULES
from .approximate import Approximate
from .result import Sides
from .samples import Samples, Vector

_SPREADS = (1, 10, 1000)  # of the random logits; exp overflows on the last


@dataclass(frozen=True, eq=False)
class Logits:
    """A row of logits for each of some samples."""

    name: str
    samples: Samples
    z: Array

    @property
    def Y(self) -> Array:
        return self.samples.problem.Y[self.samples.rows]

    def each(self, left: Any, right: Any, **options: Any) -> Sides:
        return Sides(left, right, self.name, self.samples.name, **options)


@dataclass(frozen=True, eq=False)
class Point:
    """W, the b that goes with the centred samples, and one distribution for each sample."""

    name: str
    samples: Samples
    W: Vector
    b: Array
    P: Array
    lam: Array  # the solution's own, whatever P is
    allowed: dict[str, Array]  # the KKT check's tolerances, by the name of the condition

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    @property
    def problem(self) -> Any:
        return self.samples.problem

    @property
    def Y(self) -> Array:
        return self.problem.Y[self.samples.rows]

    @property
    def C(self) -> Array:
        return self.samples.C

    @property
    def z(self) -> Approximate:
        return self.W.scores + self.b

    @property
    def shortfall(self) -> Approximate:
        """Y − P, without the loss of digits in 1 − P."""
        difference = shortfall(self.Y, self.P)
        return Approximate(difference, rounding(self.P.shape[1]) * abs(difference).max(axis=1, keepdims=True))

    @property
    def losses(self) -> Approximate:
        """Each sample's cross-entropy, accurate even where it is tiny."""
        z = self.z
        log_Q = log_probabilities(z.value)
        loss, moved = losses(log_Q, self.Y), z.error.max(axis=1) + EPSILON * np.ptp(z.value, axis=1)
        slope = abs(shortfall(self.Y, np.exp(log_Q))).sum(axis=1)
        return Approximate(loss, (slope + np.minimum(loss, moved)) * moved + rounding(log_Q.shape[1]) * loss)


def optimum(solution: SoftmaxSolution) -> Point:
    problem, samples = solution.problem, Samples.every(solution.problem)
    claim = RULES.complete(problem, cast(SoftmaxPoint, as_point(problem, solution)), RELATIVE)
    allowed: dict[str, Any] = {"stationarity_w": claim.within.W, "stationarity_z": claim.within.lam[samples.rows]}
    allowed["stationarity_b"] = claim.within.total * problem.fit_intercept
    allowed["logits"] = claim.noise[samples.rows]
    b = (solution.b + problem.space.centre.astype(np.longdouble) @ solution.W).astype(float)
    P, lam = solution.probabilities[samples.rows], solution.lam[samples.rows]
    return Point("the optimum", samples, samples.vector(solution.W), b, P, lam, allowed)


def logits(best: Point, rng: np.random.Generator) -> list[Logits]:
    def drawn(name: str, spread: float | None) -> Logits:
        chosen = best.samples.choose(rng)
        z = fitted[chosen] if spread is None else spread * rng.normal(size=(len(chosen), len(best.b)))
        return Logits(name, replace(best.samples, rows=best.samples.rows[chosen]), z)

    fitted = best.z.value
    return [drawn(best.name, None), *(drawn(f"random point {n}", spread) for n, spread in enumerate(_SPREADS, 1))]


def feasible_distributions(best: Point, rng: np.random.Generator) -> Array:
    """Random P that meet the dual's constraints."""
    if best.problem.infinite_C:  # Xᵀλ = 0 holds at the optimum and at P = Y, and so between them
        share = rng.uniform(0.2, 0.8)
        return share * best.P + (1 - share) * best.Y
    # Each sample gives up a share of its target to a pool, and takes the pool's mixture back.
    shares = rng.uniform(0.1, 1, (len(best.P), 1))
    pool = (best.C[:, None] * shares * best.Y).T.copy().sum(axis=1)
    return (1 - shares) * best.Y + shares * pool / pool.sum()
