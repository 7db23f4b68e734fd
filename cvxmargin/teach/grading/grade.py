"""`grade`, and what it returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ...base import limits
from ...base.display import Block, Displayed, Table
from ...base.errors import InputError
from ...base.inputs import floats
from ...base.numbers import show, show_vector
from ...kkt import SVMSolution, check
from ...kkt.points import SVMPoint
from ...models.svm import SVMProblem
from .faults import LETTERS, faults
from .optimal import Optimal
from .slips import explain
from .typed import Answer, Typed, read_answer

_VERDICTS = ("correct", "rounded", "wrong")
_SHOWN_ENTRIES, _SHOWN_LENGTH = 16, 12


@dataclass(frozen=True, repr=False, eq=False)
class Grade(Displayed):
    """The outcome of `grade`. It prints as a table, with the findings below.

    Attributes
    ----------
    verdict : {"correct", "rounded", "wrong"}
    parts : dict of str to str
        The verdict on each of "w", "b" and "lam" that was given. `verdict` is the worst of them.
    findings : tuple of str
        What went wrong and what to do about it. It is empty unless the verdict is "wrong".
    slips : tuple of str
        The names of the classic slips that give the typed numbers.
    solution : SVMSolution
        One optimal answer.
    """

    parts: dict[str, str]
    findings: tuple[str, ...]
    slips: tuple[str, ...]
    solution: SVMSolution
    _answer: Answer

    @property
    def verdict(self) -> str:
        return max(self.parts.values(), key=_VERDICTS.index)

    @property
    def ok(self) -> bool:
        """Whether the answer is correct, or right to its printed digits."""
        return self.verdict != "wrong"

    def _optimal(self, name: str) -> str:
        solution = self.solution
        values = np.array(solution.b_interval if name == "b" else getattr(solution, name))
        values = floats(values) if self._answer[name].radius.any() else values  # decimals go beside decimals
        if name == "b":
            low, high = values
            return show(low) if low == high else f"any in [{show(low)}, {show(high)}]"
        others = ", among others" * (name == "lam" and not solution.lam_is_unique)
        return show_vector(values, _SHOWN_ENTRIES) + others

    def display(self) -> Iterator[Block]:
        yield self.solution.problem.describe()
        rows = [
            [LETTERS[name], _echo(name, typed), self._optimal(name), self.parts[name]]
            for name, typed in self._answer.items()
        ]
        yield Table(["", "given", "optimal", "verdict"], rows)
        yield from self.findings
        exact = self.solution.problem.is_exact and not (
            self.ok and any(typed.is_float.any() for typed in self._answer.values())
        )
        how = "This was decided in fractions, which proves it." if exact else "This was decided within a tolerance."
        sentence = {
            "correct": "Correct: this is an optimal answer.",
            "rounded": "Rounded: an optimal answer rounds to these digits.",
            "wrong": "Wrong: no optimal answer rounds to these digits.",
        }
        yield f"{sentence[self.verdict]} {how}"


def _echo(name: str, typed: Typed) -> str:
    shown = [
        text if not isinstance(entry, Fraction) and len(text := str(entry).strip()) <= _SHOWN_LENGTH else show(value)
        for entry, value in zip(typed.entries[:_SHOWN_ENTRIES], typed.value, strict=False)
    ]
    more = len(typed.value) - len(shown)
    return shown[0] if name == "b" else f"({', '.join(shown)}{f', … {more:,} more' * bool(more)})"


def grade(problem: SVMProblem, w: Any = None, b: Any = None, lam: Any = None) -> Grade:
    """Judge a hand-worked answer by the KKT conditions, so that every optimal λ and b is correct.

    Parameters
    ----------
    problem : SVMProblem
    w : array_like, shape (d,), optional
    b : number, optional
    lam : array_like, shape (m,), optional
        Give any of the three. Text keeps its printed digits: ``"0.670"`` stands for 0.6695 to 0.6705, and
        ``"2/3"`` for itself alone.

    Returns
    -------
    Grade
        Its `verdict` is "correct", "rounded" when some optimal answer rounds to what was typed, or "wrong".
        Its `findings` say why, and `slips` names the classic slips that give the typed numbers.

    Examples
    --------
    >>> problem = SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1)
    >>> grade(problem, w=["2/5"], b=-1).verdict
    'correct'
    >>> grade(problem, lam=["0.3", 1, 1, "0.3"]).verdict
    'rounded'
    >>> grade(problem, w=["0.4"], b="-0.8").slips
    ('averaged_b',)
    """
    if not isinstance(problem, SVMProblem):
        raise InputError(
            f"the problem is a {type(problem).__name__}; give an SVMProblem, or check a softmax answer with kkt.check"
        )
    limits.require_at_most(max(problem.X.shape), limits.GRADED_LENGTH, "samples or features to grade", "use kkt.check")
    answer = read_answer(problem, w=w, b=b, lam=lam)
    # Computed floats answer the problem in floats, which is not quite the problem in decimals.
    best = Optimal.of(problem.in_floats, may_be_exact=not any(typed.is_computed for typed in answer.values()))
    parts = {name: _verdict(best, name, typed) for name, typed in answer.items()}
    wrong = {name for name, verdict in parts.items() if verdict == "wrong"}
    slips, unexplained = explain(best, answer, wrong)
    others = [fault for name in answer if name in unexplained for fault in faults(best, name, answer[name])]
    return Grade(parts, (*slips.values(), *others), tuple(slips), best.solution, answer)


def _verdict(best: Optimal, name: str, typed: Typed) -> str:
    if best.admits(name, typed.literally()):
        return "correct"
    # Where floats are involved, a λ can meet the conditions within tolerance and yet lie far from the solver's.
    inexact = typed.is_float.any() or not best.problem.is_exact
    if name == "lam" and inexact and check(best.problem.in_floats, SVMPoint(floats(typed.value))).ok:
        return "correct"
    return "rounded" if best.admits(name, typed) else "wrong"
