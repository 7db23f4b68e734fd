"""The exact solution of a hinge SVM for every C in a range.

The path is not followed from event to event, which is where ties, duplicates and an empty margin do harm.
It is covered: an exact solve at any C gives a whole piece, and the next solve goes where no piece is yet.
There are finitely many splits of the samples, and each solve finds a new one.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np

from .. import _limits
from .._arrays import Array
from .._display import Block, Displayed, Table
from .._errors import InputError
from .._inputs import read_positive
from .._numbers import Number, printable, show, to_fraction
from .._progress import progress
from ..kkt import SVMSolution
from ..models.svm import SVMProblem
from ..solvers.box import Box
from .pieces import Piece, piece_through
from .solve import exact_solution, optimal_alpha, pivot_from, rational_problem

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

    def _blocks(self) -> Iterator[Block]:
        count = len(self.breakpoints)
        yield (
            f"{count:,} breakpoint{'s' * (count != 1)} between C = {show(self.C_min)} and C = {show(self.C_max)}. "
            f"{self.problem._describe_classes()}"
        )
        moves = {C: self._describe(list(events)) for C, events in groupby(self.events, lambda event: event.C)}
        if values := sorted({*self.breakpoints, *moves}):
            rows = [[C, float(C), moves.get(C, "a multiplier reaches its bound")] for C in values]
            yield Table(["C", "in decimals", "as C grows past it"], rows)

    def _describe(self, events: list[Event]) -> str:
        moves = [f"{self.problem._source.sample(event.sample)} {_MOVES[event.after]}" for event in events]
        return ", ".join(moves[:_SHOWN_MOVES]) + f", and {len(moves) - _SHOWN_MOVES:,} more" * (
            len(moves) > _SHOWN_MOVES
        )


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
    _limits.require_at_most(len(problem.y), _limits.PATH_SAMPLES, "samples in a path", "use fewer, or solve at each C")
    C_min, C_max = to_fraction(read_positive(C_min, "C_min")), to_fraction(read_positive(C_max, "C_max"))
    if not C_min < C_max:
        raise InputError(f"C_min is {show(C_min)} and C_max is {show(C_max)}; make C_min the smaller")
    problem = rational_problem(problem)
    pieces: list[Piece] = []
    breakpoints, events, last_slopes, last_positions = [], [], None, None
    with progress("path") as report:
        for piece, kinks in _cover(problem, C_min, C_max):
            slopes, positions, C = kinks[:, 1], _positions(problem, piece, kinks), printable(piece.start)
            if pieces:
                breakpoints += [C] * bool((slopes != last_slopes).any())
                for i in np.flatnonzero((positions != last_positions) & problem._counted).tolist():
                    events.append(Event(C, i, _POSITIONS[last_positions[i]], _POSITIONS[positions[i]]))
            pieces.append(piece)
            last_slopes, last_positions = slopes, positions
            report(f"{len(breakpoints):,} breakpoints up to C = {float(piece.stop):.3g}")
    return Path(problem, C_min, C_max, tuple(breakpoints), tuple(events), tuple(pieces))


def _cover(problem: SVMProblem, C_min: Fraction, C_max: Fraction) -> Iterator[tuple[Piece, Array]]:
    """Consecutive pieces from C_min to C_max, with their kinks."""
    box = Box(_at_cost(problem, C_min))
    reached, ahead = C_min, [piece_through(box, alpha := optimal_alpha(box))]
    while reached < C_max:
        if ahead and ahead[-1][0].start <= reached:
            piece, kinks = ahead.pop()
            if piece.stop > reached:
                yield replace(piece, start=reached, stop=min(piece.stop, C_max)), kinks
                reached = min(piece.stop, C_max)
                alpha = piece.lam(reached) * problem.y
            continue
        C = _short_fraction(reached, ahead[-1][0].start if ahead else reached * _STRIDE)
        box = Box(_at_cost(problem, C))
        ahead.append(piece_through(box, pivot_from(box, alpha * (C / reached))))


def _short_fraction(low: Fraction, high: Fraction) -> Fraction:
    """A number strictly between two others, with few digits."""
    denominator = 2 ** (int(2 / (high - low)).bit_length())
    return Fraction(int((low + high) / 2 * denominator), denominator)


def _positions(problem: SVMProblem, piece: Piece, kinks: Array) -> Array:
    C = _short_fraction(piece.start, piece.stop)
    kinks, b = kinks[:, 0] + C * kinks[:, 1], piece.b(C)
    return 1 + problem.y * ((kinks < b).astype(int) - (kinks > b))


def _at_cost(problem: SVMProblem, C: Number) -> SVMProblem:
    """The rational problem at another C, sharing the samples' space, which does not depend on it."""
    arguments, floating = problem._arguments | {"C": C}, problem._floating
    floating = floating._with(C=float(C), _arguments=arguments, _space=floating._space)
    return problem._with(C=printable(C), _arguments=arguments, _space=problem._space, _twin=floating)
