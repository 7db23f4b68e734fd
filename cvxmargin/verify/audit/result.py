"""What an audit found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...base.arrays import Array
from ...base.display import Block, Displayed, Table
from ...base.numbers import show
from ...kkt.report import Report

_SHOWN_PARTS = 15


@dataclass(frozen=True, repr=False, eq=False)
class Part(Displayed):
    """One optimisation inside a model: the whole of it, one pair of classes, or one class against the rest.

    Attributes
    ----------
    name : str
    problem : SVMProblem, or another built-in problem
        What the library really solved. With an L1 penalty, its ``cvxpy`` holds the model.
    rows : ndarray
        The rows of X that are this problem's samples.
    report : kkt.Report
        The model's KKT table. Its ``samples`` hold the multipliers and slacks, in the order of `rows`.
    optimum : solution or None
        None if the problem has no solution.
    objective, gap : float
    suboptimality : float or None
        (objective − the optimum) / |the optimum|.
    """

    name: str
    problem: Any
    rows: Array
    report: Report
    optimum: Any
    objective: float
    gap: float
    suboptimality: float | None

    def display(self) -> Iterator[Block]:
        yield self.problem.describe()
        yield Table([], list(self.problem.statements()[0].items()))
        yield from self.report.display()


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Displayed):
    """The outcome of `audit`. It prints as the problem, its KKT table, the findings and a verdict.

    Attributes
    ----------
    model : str
        The kind of model.
    parts : tuple of Part
        One for each problem that the library solved.
    differing_predictions : int or None
        On how many of the samples the model and the optimum predict different classes. None for regression,
        and if the optimum is missing or trivial.
    findings : tuple of str
        The library's conventions, what had to be inferred, and what went wrong.
    tolerance : float
        The largest suboptimality that counts as `ok`.
    """

    model: str
    parts: tuple[Part, ...]
    differing_predictions: int | None
    findings: tuple[str, ...]
    tolerance: float
    _samples: int
    _remedy: str

    @property
    def _ranked(self) -> list[Part]:
        return sorted(self.parts, key=lambda part: (part.optimum is not None, -(part.suboptimality or 0)))

    @property
    def problem(self) -> Any:
        """The problem that the model really solves. Of several, the one that it solves worst."""
        return self._ranked[0].problem

    @property
    def report(self) -> Report:
        """The KKT table for `problem`."""
        return self._ranked[0].report

    @property
    def suboptimality(self) -> float | None:
        """(its objective − the optimum) / |the optimum| for `problem`, or None if there is no optimum."""
        return self._ranked[0].suboptimality

    @property
    def gap(self) -> float:
        """The largest relative duality gap of any part."""
        return max(part.gap for part in self.parts)

    @property
    def ok(self) -> bool:
        """Whether the suboptimality is within `tolerance`. ``report.ok`` is the far stricter test of the KKT table."""
        return self.suboptimality is not None and self.suboptimality <= self.tolerance

    def display(self) -> Iterator[Block]:
        worst = self._ranked[0]
        if len(self.parts) == 1:
            yield f"{self.model}. The problem that it solves:"
        else:
            yield f"{self.model}. It solves {len(self.parts):,} problems:"
            rows = [
                [part.name, len(part.rows), part.objective, _short(part.gap), _short(part.suboptimality)]
                for part in self._ranked[:_SHOWN_PARTS]
            ]
            yield Table(["problem", "samples", "objective", "relative gap", "suboptimality"], rows)
            more = f"… and {len(self.parts) - _SHOWN_PARTS:,} more. " * (len(self.parts) > _SHOWN_PARTS)
            yield f"{more}The worst is {worst.name}:"
        yield from (block for block in worst.display() if block != worst.report.verdict())  # ours comes last
        if worst.optimum is not None:
            summary = [
                ["its objective", show(worst.objective, 12)],
                ["the optimum", show(worst.optimum.objective, 12)],
                ["suboptimality", _short(worst.suboptimality)],
            ]
            if self.differing_predictions is not None:
                summary.append(["predictions that differ", f"{self.differing_predictions:,} of {self._samples:,}"])
            yield Table([], summary)
        yield from self.findings
        yield self.verdict()

    def verdict(self) -> str:
        if self.suboptimality is None:
            return "Verdict: there is no optimum, so the weights depend on when the training stopped. Use a finite C."
        if self.suboptimality == math.inf:
            return "Verdict: not optimal. Its objective is above the optimum by more than any share of it."
        excess, allowed = f"Its objective is {_percent(self.suboptimality)} above the optimum", _percent(self.tolerance)
        if not self.ok:
            return f"Verdict: not optimal. {excess}, past the tolerance of {allowed}. {self._remedy}"
        if all(part.report.ok for part in self.parts):
            return "Verdict: optimal. Every KKT condition holds in floating point, which is evidence, not proof."
        return (
            f"Verdict: close to optimal. {excess}, within the tolerance of {allowed}. "
            "The KKT table asks for nearly every digit, and shows where the remaining error lies."
        )


def _percent(share: float) -> str:
    return f"{show(100 * share, 3)}%"


def _short(value: float | None) -> str:
    return "no optimum" if value is None else show(value, 2)
