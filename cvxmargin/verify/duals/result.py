"""What `check_dual` found, and what to do about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...base.display import Block, Displayed, Table
from ...base.numbers import show, show_vector
from .instances import Instance
from .trial import AGREES, INCONCLUSIVE, Trial

_SHOWN_ROWS = 20
_SAME = 1e-5  # ratios or differences this close on every instance are one constant

_MEANINGS = {
    "unbounded": "The dual has feasible points whose value passes the primal's optimum, and the solver finds no limit "
    "to them. A constraint is probably missing: each variable that enters the Lagrangian linearly leaves one behind, "
    "as ξ leaves λ ≤ C. Check the sign of each multiplier too.",
    "infeasible": "No point meets the dual's constraints, though the primal has an optimum. Check the signs and the "
    "constants in the constraints that came from stationarity.",
    "breaks weak duality": "The dual's optimum passes the primal's, which no true dual can do. Look for a missing or "
    "loosened constraint (a free b leaves an equality), or a penalty term that is too small.",
    "not tight": "The dual was a valid bound on every instance, but it does not reach the primal's optimum. Look for a "
    "constraint that is extra or too strict, or a penalty term that is too large (a lost ½).",
    "wrong recovery": "The optimal values match, but no optimum of the primal is near what the formula gives. Set the "
    "Lagrangian's gradient to zero again, and check the sign of each term.",
    "not convex": "A Lagrange dual is always a convex problem. Check the sign of each curved term, and whether you "
    "meant Maximize or Minimize.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Counterexample(Instance, Displayed):
    """Data on which the two problems differ, with the optimal value of each as it was written.

    Attributes
    ----------
    X, y : ndarray
    C, primal, dual : float
        A value is infinite if its problem is infeasible or unbounded, and NaN if the dual is not convex.
    parameters : dict
        For plain problems, each shared parameter's value by name. X and y are then empty.
    """

    primal: float = np.nan
    dual: float = np.nan
    _flipped: bool = False
    _reason: str = ""

    __repr__ = Displayed.__repr__

    def display(self) -> Iterator[Block]:
        found = self._reason or f"the primal is {_value(self.primal)} and the dual {_value(self.dual)}"
        if self._flipped and not self._reason:
            found += f" as written, which is {_value(-self.dual)} once negated to compare with the primal"
        where = f"with {self.setting()}{' and these samples' * bool(self.X.size)}" if self.setting() else "as given"
        yield f"Counterexample: {where}, {found}."
        if not self.X.size:
            return
        rows = zip(self.X[:_SHOWN_ROWS], self.y, strict=False)
        yield Table(["x", "y"], [[show_vector(x), show_vector(y) if np.ndim(y) else y] for x, y in rows])
        if len(self.X) > _SHOWN_ROWS:
            yield f"… and {len(self.X) - _SHOWN_ROWS:,} more, in counterexample.X and counterexample.y."


@dataclass(frozen=True, repr=False, eq=False)
class DualCheck(Displayed):
    """The outcome of `check_dual`. It prints as a table, a verdict and advice.

    Attributes
    ----------
    verdict : str
        "agrees", "agrees up to sign", "not tight", "breaks weak duality", "unbounded", "infeasible",
        "not convex", "wrong recovery" or "inconclusive".
    counterexample : Counterexample or None
        Present whenever the dual is shown to be wrong.
    """

    verdict: str
    counterexample: Counterexample | None
    _trials: Sequence[Trial]
    _afterword: Sequence[Block] = ()

    @property
    def ok(self) -> bool:
        """Whether the dual agreed with the primal, perhaps up to sign."""
        return self.verdict.startswith(AGREES)

    def display(self) -> Iterator[Block]:
        if any(not np.isnan([trial.primal, trial.dual]).all() for trial in self._trials):
            yield from self._table()
        yield f"Verdict: {self.verdict}. {self._explanation()}"
        if self.counterexample:
            yield from _pattern(self._trials)
            yield from self.counterexample.display()
        yield from self._afterword

    def _table(self) -> Iterator[Block]:
        shown = sorted(self._trials, key=lambda t: t.outcome == AGREES and len(self._trials) > _SHOWN_ROWS)
        data = bool(shown[0].instance.X.size)
        header = [
            "instance",
            "C" if data else "parameters",
            "primal",
            "−dual" if shown[0].flipped else "dual",
            "outcome",
        ]
        rows = [
            [
                t.instance.name,
                t.instance.C if data else t.instance.setting(),
                _value(t.primal),
                _value(t.dual),
                t.outcome,
            ]
            for t in shown[:_SHOWN_ROWS]
        ]
        yield Table(header, rows)
        if len(shown) > _SHOWN_ROWS:
            yield f"… and {len(shown) - _SHOWN_ROWS:,} more."

    def _explanation(self) -> str:
        if self.ok:
            count = sum(trial.outcome == AGREES for trial in self._trials)
            others = ", and the others say nothing either way" * (count < len(self._trials))
            sign = "The dual is written negated, in the same direction as the primal, which is fine. "
            return (
                f"{sign * (self.verdict != AGREES)}The optimal values match on {count} of {len(self._trials)} instances"
                f"{others}. That is evidence, not proof."
            )
        reasons = [trial.reason for trial in self._trials if trial.outcome == self.verdict and trial.reason]
        if self.verdict != INCONCLUSIVE:
            return (f"As the dual is written, {reasons[0]}. " if self.verdict == "not convex" else "") + _MEANINGS[
                self.verdict
            ]
        if not reasons:
            return "No instance had a finite optimum other than zero, so nothing was tested. Try data that gives one."
        return (
            f"The dual could not be judged on {len(reasons)} of {len(self._trials)} instances: {reasons[0]}. "
            "Nothing was found against it."
        )


def _value(value: float) -> str:
    return "unknown" if np.isnan(value) else show(value, 7).replace("inf", "∞")


def _pattern(trials: Sequence[Trial]) -> Iterator[str]:
    """Name a slip that leaves the best multipliers as they are: a factor or a constant."""
    primal, dual = np.array([(trial.primal, trial.dual) for trial in trials]).T
    usable = np.isfinite(primal) & np.isfinite(dual)
    primal, dual = primal[usable], dual[usable]
    if len(trials) == len(primal) == 1 and trials[0].outcome != "wrong recovery":
        factor = f", or by a factor of {show(dual[0] / primal[0], 4)}" if primal[0] else ""
        yield f"It differs by {show(dual[0] - primal[0], 4)}{factor}. One instance cannot tell if that is a constant."
    if np.allclose(primal, dual, rtol=_SAME, atol=0) or len(primal) < 3 or np.ptp(primal) <= _SAME * abs(primal).max():
        return
    factor, constant = primal @ dual / (primal @ primal), np.median(dual - primal)
    if trials[0].flipped and np.allclose(dual, -primal, rtol=_SAME, atol=0):
        yield (
            "It has the primal's value on every instance, but it also has the primal's direction, so it was read as "
            "negated. The dual of a minimisation is a maximisation: check that you did not pass a primal twice."
        )
    elif np.allclose(dual, factor * primal, rtol=_SAME, atol=0) and abs(factor) > _SAME:
        yield f"It differs by a factor: on every instance it is {show(factor, 4)} times the primal."
    elif np.allclose(dual - primal, constant, rtol=_SAME, atol=0):
        yield f"It differs by a constant: on every instance it is off by {show(constant, 4)}. Look for a lost term."
