"""What `grade` returns."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...base.arrays import Array
from ...base.display import Block, Displayed, Table
from ...base.inputs import floats
from ...base.numbers import show, show_vector
from ...kkt import SVMSolution
from ...kkt.general.solution import ProgramSolution
from .typed import SHOWN_ENTRIES, Answer, Typed

VERDICTS = ("correct", "rounded", "wrong")


@dataclass(frozen=True, repr=False, eq=False)
class Grade(Displayed):
    """The outcome of `grade`. It prints as a table, with the findings below.

    Attributes
    ----------
    verdict : {"correct", "rounded", "wrong"}
    parts : dict of str to str
        The verdict on each part that was given. `verdict` is the worst of them.
    findings : tuple of str
        What went wrong and what to do about it. It is empty unless the verdict is "wrong".
    slips : tuple of str
        The names of the classic slips that give the typed numbers.
    follow_through : tuple of str
        The wrong parts that were worked out correctly from the answer's other numbers.
    solution : SVMSolution, or the solution of a cvxpy model
        One optimal answer.
    """

    parts: dict[str, str]
    findings: tuple[str, ...]
    slips: tuple[str, ...]
    follow_through: tuple[str, ...]
    solution: SVMSolution | ProgramSolution
    _title: str
    _rows: list[list[str]]  # each part's name, what was given and what is optimal
    _answer: Answer
    _in_fractions: bool

    @property
    def verdict(self) -> str:
        return max(self.parts.values(), key=VERDICTS.index)

    @property
    def ok(self) -> bool:
        """Whether the answer is correct, or right to its printed digits."""
        return self.verdict != "wrong"

    def display(self) -> Iterator[Block]:
        yield self._title
        rows = [[*row, verdict] for row, verdict in zip(self._rows, self.parts.values(), strict=True)]
        yield Table(["", "given", "optimal", "verdict"], rows)
        yield from self.findings
        computed = any(typed.solver_error for typed in self._answer.values())
        tolerant = computed or any(typed.is_float.any() for typed in self._answer.values())
        exact = self._in_fractions and not (self.ok and tolerant)
        how = "This was decided in fractions, which proves it." if exact else "This was decided within a tolerance."
        rounded = "this is as near an optimal answer as solvers come" if computed else ""
        sentence = {
            "correct": "Correct: this is an optimal answer.",
            "rounded": f"Rounded: {rounded or 'an optimal answer rounds to these digits'}.",
            "wrong": "Wrong: no optimal answer rounds to these digits.",
        }
        yield f"{sentence[self.verdict]} {how}"


def side_by_side(typed: Typed, optimal: Array, scalar: bool) -> list[str]:
    """The given and the optimal numbers as text. Decimals go beside decimals."""
    optimal = floats(optimal) if typed.radius.any() else optimal
    given, more = ", ".join(typed.echo()), len(typed.value) - SHOWN_ENTRIES
    if scalar:
        return [given, show(optimal[0])]
    return [f"({given}{f', … {more:,} more' * (more > 0)})", show_vector(optimal, SHOWN_ENTRIES)]


def near_miss(letter: str, typed: Typed) -> str:
    if typed.solver_error:
        return (
            f"{letter} is close to optimal, but not as close as a solver can come. "
            "If a solver gave it, tighten that solver's tolerance."
        )
    return (
        f"{letter} is off in its last digit only: no optimal answer rounds to it. "
        "Carry more digits through the working, and round at the end."
    )
