"""The numbers of a small SVM of any family, arranged as the lines of a handout."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from ..base import limits
from ..base.arrays import Array
from ..base.numbers import Number, to_fraction
from ..kernels import Polynomial, Precomputed
from ..kkt.multiclass_rules import MulticlassSolution
from ..kkt.solution import MarginSolution
from ..program.rational_formulas import expanded_terms
from . import tex
from .limits import LATEX_MULTIPLIERS
from .margins import Margins

_LINE_CHARACTERS = 76  # digits and gaps that fit across the page


class MarginWorking:
    """A list or an array has an entry for each margin constraint, in the order of `Margins`, unless it says not."""

    def __init__(self, solution: MarginSolution | MulticlassSolution) -> None:
        self.solution, self.problem = solution, (problem := solution.problem)
        self.precomputed, (m, d) = isinstance(problem.kernel, Precomputed), problem.X.shape
        remedy = "use fewer, or save_html"
        limits.require_at_most(m, limits.LATEX_SAMPLES, "samples in a worked solution", remedy)
        limits.require_at_most(
            0 if self.precomputed else d, limits.LATEX_FEATURES, "features in a worked solution", remedy
        )
        if isinstance(solution, MarginSolution):
            self.margins = margins = Margins.of(solution)
            self.boxed, self.squared = solution.problem.boxed, solution.problem.squared_hinge
            self.ridge, caps = solution.problem.ridge[margins.rows], solution.problem.caps[margins.rows]
            self.marks = [f"_{{{i}}}{'^*' * side}" for i, side in zip(margins.rows, margins.sides, strict=True)]
        else:
            self.margins = margins = Margins.of_classes(solution)
            self.boxed, self.squared, self.ridge, caps = True, False, 0 * margins.lam, problem.costs[margins.rows]
            self.marks = [f"_{{{i},{k}}}" for i, k in zip(margins.rows, margins.sides, strict=True)]
        limits.require_at_most(len(margins.lam), LATEX_MULTIPLIERS, "multipliers in a worked solution", remedy)
        self.lam, self.xi = margins.lam, solution.xi.ravel()[margins.slacks]
        self.symbols = [rf"\lambda{mark}" for mark in self.marks]
        self.offsets = {tex.math(symbol): value for symbol, value in margins.offsets.items()}

        self.gram = problem.space.gram(np.arange(m), np.arange(m))  # one row for each sample
        self.Q = self.gram[np.ix_(margins.rows, margins.rows)] * (margins.directions @ margins.directions.T)
        self.scores = self.Q @ self.lam  # the part of each constraint that comes from w
        self.shifts = margins.rates @ np.array(list(self.offsets.values()), object)
        self.surplus = self.scores + self.shifts - margins.bounds + self.xi
        self.coefficients = (margins.rows == np.arange(m)[:, None]) @ (self.lam[:, None] * margins.directions)

        self.counted = np.flatnonzero(problem.counted[margins.rows]).tolist()
        self.zero = [j for j in self.counted if self.lam[j] == 0]
        self.capped = [j for j in self.counted if self.lam[j] == caps[j]]
        self.free = [j for j in self.counted if 0 < self.lam[j] < caps[j]]
        # Several of a multiclass sample's multipliers can share its Cᵢ, and then its slack is an unknown too.
        self.sharing = sorted({margins.rows[j] for j in self.free if self.boxed and self.xi[j]})
        # Data in decimals stays in decimals, and so do its products.
        self.given = tex.decimal if all(map(tex.is_decimal, problem.X.flat)) else tex.fraction

    def samples(self, counted: bool) -> list[int]:
        return np.flatnonzero(self.problem.counted == counted).tolist()

    @property
    def names(self) -> list[str]:
        return [] if self.precomputed else [tex.text(name) for name in self.problem.source.feature_names or ()]

    @property
    def polynomial(self) -> str | None:
        if not isinstance(kernel := self.problem.kernel, Polynomial):
            return None
        gamma, coef0 = (tex.fraction(to_fraction(value)) for value in (kernel.gamma, kernel.coef0))
        inner = tex.combination([(gamma, r"x\cdot z"), (coef0, "")])
        return rf"\left({inner}\right)^{{{kernel.degree}}}"

    def matrix_parts(self, signed: bool) -> Iterator[tuple[list[int], list[list[str]]]]:
        """The inner products, in as many groups of columns as the page's width calls for."""
        kept = self.samples(True)
        cells = np.vectorize(self.given, otypes=[object])((self.Q if signed else self.gram)[np.ix_(kept, kept)])
        widest = max(len(part) for cell in cells.flat for part in cell.replace(r"\frac{", "").split("}"))
        parts = -(-len(cells) // max(1, _LINE_CHARACTERS // (widest + 3)))
        for columns in np.array_split(np.arange(len(cells)), parts):
            yield [kept[j] for j in columns], cells[:, columns].tolist()

    def _sum(self, coefficients: Array, multipliers: list[int], others: Iterable[tuple[str, str]] = ()) -> str:
        return tex.combination([*((self.given(coefficients[j]), self.symbols[j]) for j in multipliers), *others])

    @cached_property
    def floored(self) -> str | None:
        """The offset that the primal keeps at 0 or above, if there is one."""
        names = {condition.name for condition in self.solution.report.conditions}
        return next((tex.math(s) for s, name in (("ρ", "rho"), ("ε", "epsilon")) if f"primal_{name}" in names), None)

    def balances(self, unknown: list[int]) -> Iterator[tuple[str, str]]:
        """The derivative in each offset, set to zero, with all but the `unknown` multipliers on the right."""
        for (symbol, value), rates in zip(self.offsets.items(), self.margins.rates.T, strict=True):
            rates = rates if rates.max() > 0 else -rates
            if symbol == self.floored and value == 0:  # its own multiplier need not be 0, so the sum may fall short
                yield "at its bound", f"{symbol} = 0"
            elif rates[unknown].any():
                origin = "total" if rates.min() > 0 else "balance"
                yield origin, f"{self._sum(rates, unknown)} = {self.given(rates[unknown] @ self.lam[unknown])}"

    def equations(self) -> Iterator[tuple[str, str]]:
        """The linear equations for the free multipliers and the offsets, each with its origin."""
        margins, Q = self.margins, self.Q + np.diag(self.ridge)
        for j in self.free:
            others = list(zip(map(str, margins.rates[j]), self.offsets, strict=True))
            others += [("1", rf"\xi_{{{margins.rows[j]}}}")] * (margins.rows[j] in self.sharing)
            right = margins.bounds[j] - Q[j, self.capped] @ self.lam[self.capped]
            yield f"sample {margins.rows[j]}", f"{self._sum(Q[j], self.free, others)} = {self.given(right)}"
        for i in self.sharing:
            own = (margins.rows == i).astype(int).astype(object)
            yield f"sample {i}", f"{self._sum(own, self.free)} = {self.given(self.problem.costs[i])}"
        yield from self.balances(self.free)
        if margins.directions.shape[1] > 1 and self.offsets:
            yield "centring", f"{' + '.join(self.offsets)} = 0"

    def unknowns(self) -> dict[str, Number]:
        """What `equations` is solved for, but for a single offset, which gets a line of its own."""
        values = {self.symbols[j]: self.lam[j] for j in self.free}
        values |= {rf"\xi_{{{i}}}": self.solution.xi[i] for i in self.sharing}
        return values | (self.offsets if len(self.offsets) > 1 else {})

    def offset_limit(self, j: int) -> str:
        """What a constraint whose multiplier is at a bound says about a single offset."""
        (symbol,), (rate,) = self.offsets, self.margins.rates[j]
        relation = r"\ge" if (rate > 0) == (j in self.zero) else r"\le"
        return f"{symbol} {relation} {tex.fraction(rate * (self.margins.bounds[j] - self.scores[j]))}"

    def functions(self) -> Iterator[dict[str, str | None]]:
        """For each score: w as a sum of samples, its value, and the score as a function of x."""
        problem, several = self.problem, self.coefficients.shape[1] > 1
        b = np.array(self.solution.b, object, ndmin=1) - (self.margins.level if problem.TARGETS is None else 0)
        for k, column in enumerate(self.coefficients.T):
            linear, terms = problem.kernel is None, expanded_terms(problem.X, column, b[k], problem.kernel)
            vectors = (
                tex.vector(map(self.given, x)) if linear else f"k(x_{{{i}}}, x)" for i, x in enumerate(problem.X)
            )
            expansion = tex.combination((tex.fraction(c), vector) for c, vector in zip(column, vectors, strict=True))
            short = terms is not None and all(tex.fits(value) for value, _ in terms)
            multiplied = tex.combination((tex.fraction(c), term.latex) for c, term in terms or ()) if short else None
            yield {
                "w": f"w_{{{k}}}" if several else "w",
                "f": f"z_{{{k}}}" if several else "f",
                "expansion": expansion,
                "value": tex.vector(map(tex.fraction, column @ problem.X)) if linear else None,
                "with_kernel": None if linear else tex.combination([("1", expansion), (tex.fraction(b[k]), "")]),
                "multiplied": multiplied,
            }

    def objectives(self) -> dict[str, str]:
        """Each objective as a sum of numbers."""
        half_norm, lam, xi = self.lam @ self.scores / 2, self.lam, self.solution.xi.reshape(len(self.gram), -1)
        losses = [] if self.problem.infinite_C else [self.problem.costs @ (xi * xi if self.squared else xi).sum(axis=1)]
        primal = [half_norm, *filter(None, [lam @ self.shifts]), *losses]  # an offset's price is its multipliers' sum
        dual = [self.margins.bounds @ lam, -half_norm, -(self.ridge @ (lam * lam)) / 2]
        sums = {"primal": primal, "dual": dual}
        return {name: tex.combination((tex.fraction(term), "") for term in terms) for name, terms in sums.items()}
