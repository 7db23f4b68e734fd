"""The exact solution of a hinge SVM for every C in a range.

Following the path from event to event is quick, but ties, duplicates and an empty margin can mislead it. So the
next split of the samples is only a guess, kept if its KKT conditions hold. Where a guess fails, an exact solve a
little further on gives a whole piece, and further solves fill any gap. Each finds a new split, of finitely many.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np

from ..base import limits
from ..base.arrays import Array
from ..base.display import Block, Displayed, Table
from ..base.errors import InputError
from ..base.inputs import read_positive
from ..base.numbers import Number, printable, show, to_fraction
from ..base.progress import progress
from ..kkt import SVMSolution
from ..models.svm import SVMProblem
from ..solvers.box import Box
from .pieces import CAPPED, FREE, ZERO, Piece, Splits, Stretch
from .solve import exact_solution, optimal_alpha, pivot_from, require_rational

_STRIDE = Fraction(1025, 1024)  # the next solve goes this far past the last piece, so that few pieces are jumped
_POSITIONS = ("inside", "on the margin", "outside")
_MOVES = {"inside": "goes inside", "on the margin": "enters the margin", "outside": "goes outside"}
_SHOWN_MOVES = 6


@dataclass(frozen=True)
class Event:
    """As C grows past `C`, a sample moves between "inside", "on the margin" and "outside"."""

    C: Fraction
    sample: int
    before: str
    after: str


@dataclass(frozen=True, repr=False, eq=False)
class Path(Displayed):
    """Every solution between two values of C.

    Attributes
    ----------
    problem : SVMProblem
    C_min, C_max : Fraction
    breakpoints : tuple of Fraction
        The values strictly between the two at which w bends. Between them w is affine in C.
    events : tuple of Event
        Each has `C`, `sample`, `before` and `after`. Positions refer to the midpoint of the optimal b.
    """

    problem: SVMProblem
    C_min: Fraction
    C_max: Fraction
    breakpoints: tuple[Fraction, ...]
    events: tuple[Event, ...]
    _pieces: tuple[Piece, ...]

    def at(self, C: Any) -> SVMSolution:
        """The exact solution at C. It is read off the path, and then checked like any other."""
        C = to_fraction(read_positive(C, "C"))
        if not self.C_min <= C <= self.C_max:
            span = f"from {show(self.C_min)} to {show(self.C_max)}"
            raise InputError(f"C is {show(C)} but the path runs {span}; compute a path that holds it")
        piece = self._pieces[bisect_left(self._pieces, C, key=lambda piece: piece.stop)]
        return exact_solution(_at_cost(self.problem, C), piece.lam(C) * self.problem.y)

    def display(self) -> Iterator[Block]:
        count = len(self.breakpoints)
        yield (
            f"{count:,} breakpoint{'s' * (count != 1)} between C = {show(self.C_min)} and C = {show(self.C_max)}. "
            f"{self.problem.describe_classes()}"
        )
        moves = {C: self.describe(list(events)) for C, events in groupby(self.events, lambda event: event.C)}
        if values := sorted({*self.breakpoints, *moves}):
            rows = [[C, float(C), moves.get(C, "a multiplier reaches its bound")] for C in values]
            yield Table(["C", "in decimals", "as C grows past it"], rows)

    def describe(self, events: list[Event]) -> str:
        moves = [f"{self.problem.source.sample(event.sample)} {_MOVES[event.after]}" for event in events]
        hidden = len(moves) - _SHOWN_MOVES
        return ", ".join(moves[:_SHOWN_MOVES]) + f", and {hidden:,} more" * (hidden > 0)


def path(problem: SVMProblem, C_min: Any, C_max: Any) -> Path:
    """Every breakpoint of a hinge SVM between two values of C, as fractions. The problem's own C is not used.

    Examples
    --------
    >>> twins = path(SVMProblem([[-1], [-1], [1], [1]], [-1, -1, 1, 1]), "1/100", 100)
    >>> twins.breakpoints
    (Fraction(1, 4),)
    >>> print(twins.at("1/8").w[0])
    1/2
    """
    if not isinstance(problem, SVMProblem) or problem.loss != "hinge":
        raise InputError("only the hinge SVM is piecewise linear in C; solve other problems at each C in turn")
    limits.require_at_most(len(problem.y), limits.PATH_SAMPLES, "samples in a path", "use fewer, or solve at each C")
    C_min, C_max = to_fraction(read_positive(C_min, "C_min")), to_fraction(read_positive(C_max, "C_max"))
    if not C_min < C_max:
        raise InputError(f"C_min is {show(C_min)} and C_max is {show(C_max)}; make C_min the smaller")
    require_rational(problem)
    problem = problem.in_fractions
    breakpoints: list[Fraction] = []
    pieces, events, last = [], [], None
    with progress("path") as report:
        for stretch in _cover(problem, C_min, C_max):
            if last is not None:
                C, before, after = printable(stretch.piece.start), last.positions, stretch.positions
                breakpoints += [C] * bool(stretch.scores != last.scores)
                for i in np.flatnonzero((before != after) & problem.counted).tolist():
                    events.append(Event(C, i, _POSITIONS[before[i]], _POSITIONS[after[i]]))
            pieces.append(stretch.piece)
            last = stretch
            report(f"{len(breakpoints):,} breakpoints up to C = {float(stretch.piece.stop):.3g}")
    return Path(problem, C_min, C_max, tuple(breakpoints), tuple(events), tuple(pieces))


def _cover(problem: SVMProblem, C_min: Fraction, C_max: Fraction) -> Iterator[Stretch]:
    """Consecutive stretches from C_min to C_max."""
    splits = Splits(problem)

    def solved_at(C: Fraction, start: Array = None) -> Stretch:
        box = Box(_at_cost(problem, C))
        alpha = optimal_alpha(box.problem) if start is None else pivot_from(box, start)
        stretch = splits.stretch(np.select([alpha == 0, box.interior(alpha)], [ZERO, FREE], CAPPED), C)
        assert stretch is not None
        return stretch

    reached, ahead = C_min, [last := solved_at(C_min)]
    while reached < C_max:
        if not ahead or ahead[-1].piece.start > reached:
            C = _short_fraction(reached, ahead[-1].piece.start if ahead else reached * _STRIDE)
            ahead.append(solved_at(C, last.piece.lam(reached) * problem.y * (C / reached)))
        elif (stretch := ahead.pop()).piece.stop > reached:
            last = stretch._replace(piece=replace(stretch.piece, start=reached, stop=min(stretch.piece.stop, C_max)))
            yield last
            reached = last.piece.stop
            if guess := splits.stretch(last.next_split, reached):
                ahead.append(guess)


def _short_fraction(low: Fraction, high: Fraction) -> Fraction:
    """A number strictly between two others, with few digits."""
    denominator = 2 ** (int(2 / (high - low)).bit_length())
    return Fraction(int((low + high) / 2 * denominator), denominator)


def _at_cost(problem: SVMProblem, C: Number) -> SVMProblem:
    """The rational problem at another C, sharing the samples' space, which does not depend on it."""
    arguments, floating = problem.arguments | {"C": C}, problem.in_floats
    floating = floating.copy_with(C=float(C), arguments=arguments, space=floating.space)
    return problem.copy_with(C=printable(C), arguments=arguments, space=problem.space, _twin=floating)
