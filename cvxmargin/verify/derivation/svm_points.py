"""The points at which the SVM's steps are tried: random ones, and the optimum."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...base.arrays import Array, fractions
from ...base.inputs import floats
from ...base.tolerances import RELATIVE
from ...kkt import SVMSolution
from ...kkt.points import SVMPoint
from ...kkt.svm import RULES
from ...kkt.tolerances import Tolerances
from .approximate import Approximate
from .result import Sides
from .samples import Samples, Vector

_WIDEST = 1e30  # the range of the random multipliers, which keeps their squares finite


@dataclass(frozen=True, eq=False)
class Point:
    """Values of the variables and the multipliers. Those that the variant lacks are zero."""

    name: str
    samples: Samples
    w: Vector
    b: Any
    xi: Any
    lam: Any
    mu: Any
    tolerances: Tolerances

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    @property
    def problem(self) -> Any:
        return self.samples.problem

    @property
    def y(self) -> Array:
        return self.problem.y[self.samples.rows]

    @property
    def C(self) -> Approximate:
        return Approximate(self.samples.C)

    def sides(self, left: Any, right: Any, **options: Any) -> Sides:
        return Sides(left, right, self.name, **options)

    def each(self, left: Any, right: Any, **options: Any) -> Sides:
        """Sides with one entry a sample."""
        return Sides(left, right, self.name, self.samples.name, **options)


@dataclass(frozen=True, eq=False)
class Optimum(Point):
    """The solution. Its `b` goes with the centred samples, and is `shift` more than the solution's own."""

    solution: SVMSolution
    shift: float
    w_tolerance: Array


def optimum(solution: SVMSolution) -> Optimum:
    samples = Samples.every(solution.problem)
    problem, rows, exact = samples.problem, samples.rows, solution.problem.is_exact
    lam, w = floats(solution.lam), None if solution.w is None else floats(solution.w)
    allowed = RULES.complete(problem, SVMPoint(lam, w=w, b=float(solution.b)), RELATIVE).within
    shift: Any = 0
    if w is not None:
        centre = problem.space.centre
        shift = (fractions(centre) if exact else centre.astype(np.longdouble)) @ solution.w
    on_rows: dict[str, Any] = {
        name: np.broadcast_to(getattr(allowed, name), lam.shape)[rows] for name in ("mu", "margin")
    }
    return Optimum(
        "the optimum",
        samples,
        samples.combine((lam * problem.y)[rows]) if w is None else samples.vector(w),
        float(solution.b + shift),
        Approximate(floats(solution.xi)[rows]),
        Approximate(lam[rows]),
        Approximate(floats(solution.mu)[rows] if problem.boxed and solution.mu is not None else np.zeros(len(rows))),
        replace(allowed, **on_rows),
        solution,
        float(shift),
        np.asarray(allowed.w if problem.kernel is None else 0),
    )


def random_points(everything: Samples, rng: np.random.Generator) -> list[Point]:
    """Points with multipliers from the scale that suits X to the scale of C, so that no term is always drowned."""
    problem, points = everything.problem, []
    for number, towards_C in enumerate((0, 0.5, 1), 1):
        samples = everything.drawn(rng)
        count, w = len(samples.rows), samples.direction(rng) * 3
        natural = abs(w.dot(w).value) / count or 1
        C = 100 * natural if problem.infinite_C else samples.C.mean()
        scale = natural * np.clip(C / natural, 1 / _WIDEST, _WIDEST) ** towards_C
        xi = rng.normal(size=count) * min(1, scale / C) * (not problem.infinite_C)
        lam, mu = scale * rng.uniform(0.1, 1, (2, count))
        w, b = w * min(1, scale / natural) ** 0.5, rng.normal() * problem.fit_intercept
        values = map(Approximate, (xi, lam, mu * problem.boxed))
        points.append(Point(f"random point {number}", samples, w, b, *values, Tolerances()))  # type: ignore[call-arg, arg-type]
    return points


def balanced(point: Point, lam: Array) -> Approximate:
    """λ with the heavier class scaled down until Σ λᵢyᵢ = 0, if the problem asks for that."""
    if not point.problem.fit_intercept:
        return Approximate(lam)
    totals = np.where(point.y > 0, lam[point.y > 0].sum(), lam[point.y < 0].sum())
    return Approximate(lam) * (totals.min() / totals)
