"""Every optimal answer to a problem, found from one of them by the KKT conditions.

w* is unique, and b* fills an interval. Complementary slackness fixes λᵢ off the margin, and stationarity
lets the rest change by any δ with Σ δᵢyᵢxᵢ = 0 and Σ δᵢyᵢ = 0. Any optimal λ goes with any optimal b.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base import limits
from ...base.arrays import Array, fractions
from ...base.errors import InputError
from ...base.inputs import floats
from ...base.linalg import with_ones
from ...base.tolerances import RELATIVE
from ...kkt import SVMSolution
from ...kkt.tolerances import multiplier_scale
from ...models.svm import SVMProblem
from .feasibility import meets_null_space
from .typed import Answer, Typed

_LAST_DIGITS = 1e-12  # the share of itself that a computed float may be off by, whatever its scale


@dataclass(frozen=True, eq=False)
class Optimal:
    """The optimal answers, in fractions. They are exact if `solution` is."""

    solution: SVMSolution
    folded: bool = False  # whether b is the weight of a constant feature, which comes last

    @classmethod
    def of(cls, problem: SVMProblem, may_be_exact: bool = True, folded: bool = False) -> "Optimal":
        from ...front.solve import solve

        m, d = problem.X.shape
        if may_be_exact and m <= limits.GRADED_SAMPLES and m * d <= limits.GRADED_ENTRIES:
            with suppress(InputError):  # the RBF kernel, or a kernel matrix that is semidefinite only within rounding
                return cls(solve(problem, exact=True), folded)
        return cls(solve(problem, "fast"), folded)

    @property
    def problem(self) -> SVMProblem:
        return self.solution.problem

    @cached_property
    def w(self) -> Array:
        return fractions(self.solution.w[: -1 if self.folded else None])

    @cached_property
    def b(self) -> Array:
        """The two ends of the interval."""
        return fractions([self.solution.lam @ self.problem.y] * 2 if self.folded else self.solution.b_interval)

    @cached_property
    def lam(self) -> Array:
        return fractions(self.solution.lam)

    @cached_property
    def caps(self) -> Array:
        caps = self.problem.caps
        return np.where(caps < np.inf, fractions(np.where(caps < np.inf, caps, 0)), np.inf)

    @property
    def margins(self) -> Array:
        assert self.solution.report.samples is not None
        return self.solution.report.samples["margin"]

    @cached_property
    def movable(self) -> Array:
        """The samples whose λᵢ neither slackness nor, for the squared hinge, strict concavity fixes."""
        assert self.solution.report.samples is not None
        on_margin = self.solution.report.samples["position"] == "on the margin"
        return on_margin & self.problem.counted & (not self.problem.squared_hinge)

    def range_of(self, name: str, typed: Typed) -> tuple[Array, Array]:
        """The least and the greatest number that each entry stands for."""
        radius, inexact = typed.radius, typed.is_float | (not self.problem.is_exact)
        if inexact.any():
            radius = radius + fractions(
                inexact * (RELATIVE * self._unit(name) + _LAST_DIGITS * abs(floats(typed.value)))
            )
        return typed.value - radius, typed.value + radius

    def _unit(self, name: str) -> Array:
        """A change in w, b or λ that matters."""
        problem = self.problem.in_floats
        if name == "b":
            return 1.0
        scale = multiplier_scale(problem, floats(self.solution.lam))
        return scale if name == "lam" else abs(floats(self.w)) + scale * problem.space.squared_radius**0.5

    def admits(self, name: str, typed: Typed) -> bool:
        """Whether some optimal w, b or λ lies in the range that `typed` stands for."""
        low, high = self.range_of(name, typed)
        if name == "b":
            return bool(low[0] <= self.b[1] and self.b[0] <= high[0])
        if name == "w":
            return bool(((low <= self.w) & (self.w <= high)).all())
        low, high = np.maximum(low, 0) - self.lam, np.minimum(high, self.caps) - self.lam
        if not np.where(self.movable, low <= high, (low <= 0) & (high >= 0)).all():
            return False
        rows = np.flatnonzero(self.movable)
        return not rows.size or meets_null_space(self._equations(rows), low[rows], high[rows])

    def admitted(self, answer: Answer) -> set[str]:
        return {name for name, typed in answer.items() if self.admits(name, typed)}

    def _equations(self, rows: Array) -> Array:
        vectors = self.problem.space.coordinates(rows)
        vectors = with_ones(vectors) if self.problem.fit_intercept else vectors
        return (fractions(vectors) if self.problem.is_exact else vectors).T * self.problem.y[rows]
