"""The numbers of a small linear or quadratic programme, arranged as the lines of a handout."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np
from flint import fmpq

from ..base.arrays import from_fmpq
from ..base.limits import require_at_most
from ..exact.programs.answers import ExactSolution, NoOptimum
from ..exact.programs.limits import LATEX_ROWS, LATEX_UNKNOWNS
from ..exact.programs.qp import Row, Vector, as_fractions, dot, times, transpose
from ..program.symbols import symbol
from . import tex

_SHORT_SYMBOL = re.compile(r"[A-Za-z]|\\[A-Za-z]+")  # one letter, which can take a subscript


class ProgramWorking:
    def __init__(self, answer: ExactSolution | NoOptimum) -> None:
        self.answer, self.qp, self.proof, self.names = answer, answer.qp, answer.proof, answer.names
        remedy = "print the answer, or save it"
        require_at_most(len(self.qp.q), LATEX_UNKNOWNS, "unknowns in a worked solution", remedy)
        require_at_most(len(self.qp.b), LATEX_ROWS, "rows in a worked solution", remedy)
        named, letters = {}, set()
        for part in self.names.variables:
            letter = symbol(part.name).latex.strip()
            short = _SHORT_SYMBOL.fullmatch(letter) and letter not in letters
            letters.add(letter := letter if short else rf"\text{{{tex.text(part.name)}}}")
            for index, j in reversed(list(np.ndenumerate(part.places))):
                named[int(j)] = f"{letter}_{{{','.join(map(str, index))}}}" if index else letter

        def unused(*choices: str) -> str:
            return next((letter for letter in choices if letter not in letters), rf"\hat{{{choices[0]}}}")

        self.step, self.lam, spare = unused("t", r"\tau"), unused(r"\lambda", r"\nu"), unused("s", "u")
        self.added = {j: f"{spare}_{{{k}}}" for k, j in enumerate(j for j in range(len(self.qp.q)) if j not in named)}
        self.unknowns = [(named | self.added)[j] for j in range(len(self.qp.q))]
        self.multipliers = [f"{self.lam}_{{{i}}}" for i in range(len(self.qp.b))]
        self.x, self.y, self.b = (as_fractions(values) for values in (self.proof.x, self.proof.y, self.qp.b))

    def objective(self) -> str:
        qp, x, sense = self.qp, self.unknowns, self.names.sense
        terms = []
        for i, row in enumerate(qp.P):
            for j in sorted(j for j in row if j >= i):
                terms.append((row[j] / 2, f"{x[i]}^2") if i == j else (row[j], f"{x[i]} {x[j]}"))
        terms += [*zip(qp.q, x, strict=True), (qp.r, "")]
        return _sum((sense * value, monomial) for value, monomial in terms)

    def row(self, i: int, weight: fmpq | int = 1) -> str:
        left = _sum((weight * entry, name) for entry, name in _terms(self.qp.A[i], self.unknowns))
        relation = "=" if self.qp.equal[i] else r"\le"
        return f"{left} {relation} {_sum([(weight * self.qp.b[i], '')])}"

    def sources(self) -> list[str]:
        """Where each row comes from. The package's own words for a row are set like the user's."""
        return [_words(source) for source in self.names.row_sources(self.qp)]

    def stationarity(self) -> Iterator[tuple[str, str]]:
        """The Lagrangian's derivative in each unknown."""
        for j, column in enumerate(transpose(self.qp.A, len(self.unknowns))):
            terms = [*_terms(self.qp.P[j], self.unknowns), (self.qp.q[j], ""), *_terms(column, self.multipliers)]
            yield self.unknowns[j], f"{_sum(terms)} = 0"

    def listed(self, symbols: list[str], values: Vector) -> str:
        pairs = (
            rf"\mbox{{$\displaystyle {name} = {_sum([(value, '')])}$}}"
            for name, value in zip(symbols, values, strict=True)
        )
        return r",\quad\allowbreak ".join(pairs)

    def left_sides(self) -> list[Fraction]:
        return list(as_fractions(times(self.qp.A, self.proof.x)))

    def dual_terms(self) -> list[Fraction]:
        """The objective's constant, its quadratic part at x, and b·λ, all as they are minimised."""
        x = self.proof.x
        return list(as_fractions([self.qp.r, dot(x, times(self.qp.P, x)) / 2, dot(self.qp.b, self.proof.y)]))

    def not_unique(self) -> tuple[list[str], list[str]]:
        """The variables, and the constraints' multipliers, that differ between optima."""
        assert isinstance(self.answer, ExactSolution)
        variables, constraints = self.answer.not_unique()
        return list(map(_words, variables)), list(map(_words, constraints))

    def along_ray(self) -> str:
        pairs = zip(self.unknowns, self.proof.x, self.proof.ray, strict=True)
        lines = (rf"\mbox{{$\displaystyle {name} = {self._line(start, rate)}$}}" for name, start, rate in pairs)
        return r",\quad\allowbreak ".join(lines)

    def left_sides_along_ray(self) -> list[str]:
        return list(map(self._line, times(self.qp.A, self.proof.x), times(self.qp.A, self.proof.ray)))

    def objective_along_ray(self) -> str:
        return self._line(
            self.names.sense * self.qp.objective(self.proof.x), self.names.sense * dot(self.qp.q, self.proof.ray)
        )

    def _line(self, start: fmpq, rate: fmpq) -> str:
        return _sum([(start, ""), (rate, self.step)])


def _words(name: str) -> str:
    return tex.text(name).replace(r"\symbol{32}", r"\ ")  # the font shows a space as a mark


def _terms(row: Row, symbols: list[str]) -> list[tuple[fmpq, str]]:
    return [(row[j], symbols[j]) for j in sorted(row)]


def _sum(terms: Iterable[tuple[fmpq, str]]) -> str:
    return tex.combination((tex.fraction(from_fmpq(value)), name) for value, name in terms)
