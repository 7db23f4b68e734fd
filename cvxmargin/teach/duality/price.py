"""One constraint g(x) ≤ 0 is loosened or given a price, while the others stay as they are.

Loosened to g(x) ≤ u, it leaves the optimal value p(u). Given the price t, it leaves the Lagrangian
L(x, t) = f(x) + t·g(x), whose least value over x is the dual function D(t). The points of these curves are Clarabel's
answers, which are good enough to draw and are not checked. The optimum that they pass through is.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ...base.arrays import Array
from ...base.errors import InputError
from ...base.numbers import quoted
from ...program.solving import run_solver
from ...program.trees import Constraint
from ..tolerances import DRAWN
from .optimum import Optimum, Rule

_SIDE = 30  # points on each side of the optimum
_HALVINGS = 4  # of the step in which a curve ends
_VALUES = {cp.INFEASIBLE: np.inf, cp.UNBOUNDED: -np.inf}


class Points(NamedTuple):
    """Solutions of the varied model, with the cost f and the constraint's value g at each."""

    varied: Array
    value: Array
    f: Array
    g: Array
    first: Array  # the first unknown


class Price:
    """Costs are those of a minimisation. Times `optimum.sense`, they are the user's."""

    def __init__(self, optimum: Optimum, constraint: Any, index: Any) -> None:
        self.optimum = optimum
        rule = _default_rule(optimum) if constraint is None else optimum.rule(constraint)
        assert rule.lam is not None
        place = _default_place(rule.lam) if index is None else _read_index(index, rule)
        self.name, self.equal, self.lam = rule.entry_name(place), rule.equal, float(rule.lam[place])
        self.cost, entries = optimum.sense * optimum.value, cp.vec(rule.g, order="C")
        self.g, self.slack = entries[place], -float(np.asarray(entries.value)[place])
        rest = [entries[np.arange(entries.size) != place]] * (entries.size > 1)
        self.others = [_held(g, rule.equal) for g in rest] + list(optimum.cones.values())
        self.others += [_held(other.g, other.equal) for other in optimum.rules.values() if other is not rule]
        self.reach = max(1.5 * self.slack, self._size_of_terms()) or 1
        self.typical = abs(self.lam) if abs(self.lam) * self.reach > DRAWN * abs(self.cost) else 0
        self.typical = self.typical or abs(self.cost) / self.reach or 1

    def _size_of_terms(self) -> float:
        """The constraint's constant, or with none, the size of the optimum."""
        variables = self.g.variables()
        values = [x.value for x in variables]
        for x in variables:
            x.value = np.zeros(x.shape)
        with np.errstate(all="ignore"):
            constant = abs(float(self.g.value))
        return constant if 0 < constant < np.inf else float(max((abs(value).max() for value in values), default=0))

    @property
    def prices(self) -> Array:
        """A range of t that has the optimal multiplier in it."""
        low = self.lam - 1.5 * self.typical if self.equal else 0
        return np.union1d(
            np.linspace(low, self.lam, _SIDE), np.linspace(self.lam, self.lam + 1.5 * self.typical, _SIDE)
        )

    def dual_function(self) -> Points:
        t = cp.Parameter(nonneg=not self.equal)
        points = self._solved(cp.Problem(cp.Minimize(self.optimum.cost + t * self.g), self.others), t, self.prices)
        # At the end of D's domain, rounding decides whether L is bounded. Strong duality gives the value there.
        points.value[(points.varied == self.lam) & ~np.isfinite(points.value)] = self.cost
        self.optimum.require_unchanged(self.optimum.sense * points.value.max(), self.typical * self.reach)
        return points

    def loosened(self, exactly: bool = False) -> Points:
        """p(u). With `exactly`, a linear g is made equal to u, so that x moves even where it would rather not."""
        u = cp.Parameter()
        centre = -self.slack if exactly else 0
        moved = _held(self.g - u, self.equal or (exactly and self.g.is_affine()))
        model = cp.Problem(cp.Minimize(self.optimum.cost), [moved, *self.others])
        points = self._solved(model, u, centre + self.reach * np.arange(-_SIDE, _SIDE + 1) / _SIDE)
        (given,) = points.value[points.varied == centre]
        self.optimum.require_unchanged(self.optimum.sense * given, self.typical * self.reach)
        return points

    def _solved(self, model: cp.Problem, parameter: cp.Parameter, values: Array) -> Points:
        first = next(iter(self.optimum.variables.values()))

        def row(value: float) -> list[float]:
            parameter.value = value
            if (status := run_solver(model, backend="SCIPY").removesuffix("_inaccurate")) != cp.OPTIMAL:
                return [value, _VALUES.get(status, np.nan), np.nan, np.nan, np.nan]
            with np.errstate(all="ignore"):  # a point may lie a rounding outside the cost's domain
                parts = (value, model.value, self.optimum.cost.value, self.g.value, first.value)
            return [float(np.ravel(part)[0]) for part in parts]

        rows = [row(value) for value in values]
        for pair in [pair for pair in pairwise(rows) if np.isinf(pair[0][1]) != np.isinf(pair[1][1])]:
            ends = {np.isinf(end[1]): end[0] for end in pair}
            for _ in range(_HALVINGS):
                rows.append(row(sum(ends.values()) / 2))
                ends[np.isinf(rows[-1][1])] = rows[-1][0]
        return Points(*np.array(sorted(rows)).T)


def _held(g: Any, equal: bool) -> Constraint:
    return g == 0 if equal else g <= 0


def _default_rule(optimum: Optimum) -> Rule:
    """The first constraint that has a price, or else the first."""
    rules = [(rule, abs(rule.lam).max()) for rule in optimum.rules.values() if rule.lam is not None]
    if not rules:
        raise InputError("this model has no ≤, ≥ or = constraint to put a price on; write one as a constraint")
    return next(rule for rule, price in rules if price >= DRAWN * max(price for _, price in rules))


def _default_place(lam: Array) -> int:
    """The least price that is not 0. In an SVM that is a free support vector, if there is one."""
    return int(np.where(abs(lam) > DRAWN * abs(lam).max(), abs(lam), np.inf).argmin())


def _read_index(index: Any, rule: Rule) -> int:
    shape = rule.g.shape or (1,)
    try:
        return int(np.ravel_multi_index(tuple(np.atleast_1d(index)), shape))
    except (TypeError, ValueError):
        raise InputError(
            f"index is {quoted(index)}, but {quoted(rule.name)} has the shape {shape}; give one entry's place, from 0"
        ) from None
