"""Closing in on the optimum from both sides, whatever point or multipliers the user gave."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, rounding
from ...base.tolerances import NOISE
from . import conic, evidence
from .lifted import Lifted
from .restated import Restated, restate
from .scales import scales, step_units, tangent, variation
from .tolerances import MODEL_TOLERANCE, ROUGH_FEASIBILITY, STRAY_PRICE

_RESCALINGS = 3  # each starts from the answer of the one before, and can mend ten orders of magnitude


@dataclass(frozen=True, eq=False)
class Candidate:
    """A proposed z, as `Lifted` has it, with a multiplier for each row, and the bounds that they gave."""

    z: Array
    lam: Array
    lower: float
    upper: float


@dataclass(eq=False)
class Search:
    """`lower` and `upper` are the best checked bounds so far on the least objective, without its constant."""

    lifted: Lifted
    lower: float = -np.inf
    upper: float = np.inf

    def candidates(self, z: Array | None = None) -> Iterator[Candidate]:
        """Proposals, each made in another way, starting near z if it is given. Each one tightens the bounds."""
        for _ in range(_RESCALINGS + (z is None)):
            restated = self.restated(z)
            x = np.zeros(self.lifted.free) if z is None else z[: self.lifted.free]
            z, least = self.lifted.complete(x), np.inf
            for u, s, y in proposals(restated, x):
                lower, upper = (restated.scale * bound for bound in evidence.bounds(restated.conic, u, s, y))
                u = u if upper < np.inf else evidence.flatly_feasible(restated.conic, u, s)
                point, lam = self.lifted.complete(restated.point(u)), restated.back @ y
                if restated.conic.is_curved and upper < np.inf and not self.is_nearly_feasible(point, lam):
                    upper = np.inf  # a badly scaled cone can hide a large violation beside its largest entry
                self.lower, self.upper = max(self.lower, lower), min(self.upper, upper)
                found = Candidate(point, lam, lower, min(upper, self.offer(point, lam)))
                yield found
                if found.upper - lower <= least and np.isfinite(found.z).all():
                    z, least = found.z, found.upper - lower

    def offer(self, z: Array, lam: Array) -> float:
        """Take the objective at z as an upper bound, if only rounding can keep z from being feasible."""
        lifted = self.lifted
        allowed = rounding(len(z)) * lifted.terms(z)
        if not all(lifted.excess(rule, z, allowed) <= 1 for rule in lifted.rows):
            return np.inf
        blur = abs(lifted.A) @ variation(lifted, z, NOISE * abs(z[: lifted.free]))
        value = float(np.fmin(lifted.cost @ z + blur[0] + STRAY_PRICE * abs(lam) @ (allowed + blur), np.inf))
        self.upper = min(self.upper, value)
        return value

    def is_nearly_feasible(self, z: Array, lam: Array) -> bool:
        """Whether z meets the constraints as the user wrote them, as well as a rough solver would."""
        lifted = self.lifted
        allowed = ROUGH_FEASIBILITY * scales(lifted, z, lam, tangent(lifted, z), MODEL_TOLERANCE).rows
        return not any(lifted.excess(rule, z, allowed) > 1 for rule in lifted.rows)

    def is_narrow(self, found: Candidate, tolerance: float) -> bool:
        """Whether the candidate's multipliers give a bound that meets the upper one, so that it is worth judging."""
        if not np.isfinite(self.upper - found.lower):
            return False
        sizes = scales(self.lifted, found.z, found.lam, tangent(self.lifted, found.z), tolerance)
        return bool(self.upper - found.lower <= tolerance * sizes.objective)

    def restated(self, z: Array | None) -> Restated:
        """The problem in the units that suit z, or without z as the user wrote it."""
        lifted = self.lifted
        at = np.zeros(lifted.A.shape[1]) if z is None else np.nan_to_num(z, posinf=0, neginf=0)
        objective = tangent(lifted, at)
        squares = [node for node in lifted.nodes if node not in objective.remaining]
        if z is None:
            return restate(lifted, at, np.ones(lifted.free), 1.0, squares)
        sizes = scales(lifted, at, np.zeros(len(lifted.b)), objective, MODEL_TOLERANCE)
        units = step_units(lifted, at, lifted.cost, sizes)
        return restate(lifted, at, units, sizes.objective, squares)


def proposals(restated: Restated, x: Array) -> Iterator[list[Array]]:
    """u, s and y from each setting of the solver, and after the first also from a basis without flat valleys."""
    program, centre = restated.conic, restated.centre(x)
    for attempt, settings in enumerate([conic.SETTINGS[0], *conic.SETTINGS]):
        basis = program.whitening(centre, restated.columns) if attempt == 1 else None
        if attempt == 1 and basis is None:
            continue
        proposal = program.proposal(settings, centre, basis)
        if all(np.isfinite(part).all() for part in proposal):
            if polished := program.polished(*proposal):
                yield polished
            yield proposal
