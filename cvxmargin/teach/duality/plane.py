"""A model in the plane of its first two unknowns, while any others keep their optimal values."""

from collections.abc import Iterator
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from ...base.arrays import Array
from ...base.errors import InputError
from ...base.numbers import quoted
from ...program.solving import run_solver
from ...program.trees import Expression
from ..tolerances import DRAWN
from .optimum import Optimum

_STEP = 1e-4  # of the window: far above a solver's error, so that a kink at the optimum lies between the two sides


class Pull(NamedTuple):
    """An active constraint's gradient, times its multiplier."""

    name: str
    lam: float | None
    vector: Array


class Plane:
    def __init__(self, optimum: Optimum) -> None:
        if optimum.cones:
            name = quoted(next(iter(optimum.cones)))
            raise InputError(f"{name} is a cone, which has no single gradient; write it as an inequality on a norm")
        self.optimum, self._held = optimum, {x: np.array(x.value) for x in optimum.variables.values()}
        unknowns = [(name, x, place) for name, x in optimum.variables.items() for place in np.ndindex(x.shape)]
        if len(unknowns) < 2:
            raise InputError("this model has one unknown, and a plane needs two; draw its saddle instead")
        self.is_slice, self._axes = len(unknowns) > 2, [(x, place) for _, x, place in unknowns[:2]]
        self.names = [f"{name}{list(place) or ''}" for name, _, place in unknowns[:2]]
        self.point = np.array([self._held[x][place] for x, place in self._axes])
        self.extent = self._extent()

    def _extent(self) -> Array:
        """The optimum, and the furthest feasible points in four directions. Where there are none, a little room."""
        size = abs(self.point).max() or 1
        ends = [self.point + size * sign for sign in (-0.5, 0.5)]
        if self.is_slice:
            return np.array(ends)
        axes = cp.hstack([x[place] if place else x for x, place in self._axes])
        rules = [rule.g == 0 if rule.equal else rule.g <= 0 for rule in self.optimum.rules.values()]
        for direction in (*np.eye(2), *-np.eye(2)):
            found = run_solver(cp.Problem(cp.Maximize(direction @ axes), rules)) == cp.OPTIMAL
            ends.append(axes.value if found else self.point + size * direction)
        return np.array(ends)

    def values(self, expression: Expression, points: Array) -> Array:
        """One row of the expression's entries for each point. NaN stands outside its domain."""
        if expression.is_affine() and len(points) > 3:
            centre, *sides = self.values(expression, self.point + np.array([[0, 0], [1, 0], [0, 1]]))
            return centre + (points - self.point) @ (sides - centre)
        rows, domain = [], expression.domain
        for point in points:
            values = {x: held.copy() for x, held in self._held.items()}
            for (x, place), value in zip(self._axes, point, strict=True):
                values[x][place] = value
            for x, entries in values.items():
                x.save_value(entries)
            with np.errstate(all="ignore"):
                inside = all(np.max(condition.residual) <= 0 for condition in domain)
                rows.append(np.ravel(expression.value) if inside else np.full(expression.size, np.nan))
        return np.array(rows, float)

    def pulls(self) -> tuple[Array, list[Pull]]:
        """The direction in which the cost falls, and the pulls that add up to it."""
        slopes, rooms = self._slopes(self.optimum.cost)
        pulls, room = [Pull("", 1, slopes[0])], [rooms[0]]
        for pull, freedom in self._active():
            pulls, room = [*pulls, pull], [*room, freedom]
        # A kink has many gradients, and a bound's multiplier is not kept. They take up what the others leave.
        shares = np.array(room) / np.sum(room, axis=0).clip(np.finfo(float).tiny)
        left = np.sum([pull.vector for pull in pulls], axis=0)
        pulls = [pull._replace(vector=pull.vector - share * left) for pull, share in zip(pulls, shares, strict=True)]
        longest = max(abs(pull.vector).max() for pull in pulls)
        shown = [pull for pull in pulls[1:] if abs(pull.vector).max() > 10 * DRAWN * longest]
        return -pulls[0].vector * bool(shown), shown

    def _active(self) -> Iterator[tuple[Pull, Array]]:
        near = DRAWN * np.ptp(self.extent, axis=0).max()
        for rule in self.optimum.rules.values():
            (slopes, rooms), (values,) = self._slopes(rule.g), self.values(rule.g, self.point[None])
            for i in np.flatnonzero(slopes.any(axis=1) | rooms.any(axis=1)).tolist():
                if rule.lam is not None:
                    yield Pull(rule.entry_name(i), rule.lam[i], rule.lam[i] * slopes[i]), abs(rule.lam[i]) * rooms[i]
                elif values[i] >= -near:
                    yield Pull(rule.entry_name(i), None, np.zeros(2)), abs(slopes[i]) / DRAWN**4

    def _slopes(self, expression: Expression) -> tuple[Array, Array]:
        """Each entry's gradient at the optimum, and how far its slopes on the two sides differ from that."""
        steps = _STEP * np.ptp(self.extent, axis=0)
        here, *moved = self.values(expression, self.point + np.vstack([[0, 0], np.diag(steps), -np.diag(steps)]))
        ahead, behind = (moved[:2] - here).T / steps, (here - moved[2:]).T / steps
        ahead, behind = np.where(np.isfinite(ahead), ahead, behind), np.where(np.isfinite(behind), behind, ahead)
        return np.nan_to_num((ahead + behind) / 2), np.nan_to_num(abs(ahead - behind) / 2)
