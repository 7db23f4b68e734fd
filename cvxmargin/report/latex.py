"""A small exact solution, worked through as in a handout."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import jinja2
import numpy as np

from ..base import limits
from ..base.arrays import Array
from ..base.errors import InputError
from ..base.numbers import Number, to_fraction
from ..exact.programs.answers import ExactSolution, NoOptimum
from ..kernels import Polynomial, Precomputed
from ..kkt import SVMSolution
from ..program.rational_formulas import expanded_terms
from . import tex
from .latex_program import ProgramWorking

_LINE_CHARACTERS = 76  # digits and gaps that fit across the page


def latex(solution: SVMSolution | ExactSolution | NoOptimum) -> str:
    r"""A worked solution of a small SVM or of a small linear or quadratic model, as a complete LaTeX document in ASCII.

    For an SVM it states the problem, forms the dual with this data's numbers, solves for λ, recovers w and b, and
    checks every KKT condition, all in fractions. For a cvxpy model it writes out each row and checks the answer, or
    the proof that there is none. It compiles with pdflatex and the standard packages.

    Parameters
    ----------
    solution : exact solution, or an error's certificate
        With at most 20 samples and 10 features, or 20 unknowns and 30 rows, and 30 digits in any numerator or
        denominator.

    Raises
    ------
    InputError
        If the solution is not an exact one of an SVM or a cvxpy model, or is past a limit.

    Examples
    --------
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1), exact=True)
    >>> r"\lambda_{0} = \frac{7}{25}" in latex(solution)
    True
    """
    if isinstance(solution, ExactSolution | NoOptimum):
        return _render("program.tex", work=ProgramWorking(solution))
    if not isinstance(solution, SVMSolution):
        remedy = "a worked solution needs solve(problem, exact=True) of an SVMProblem or a cvxpy model"
        raise InputError(f"this is a {type(solution).__name__}; {remedy}")
    problem = solution.problem
    if not problem.is_exact:
        raise InputError("this solution is in floats and a worked solution needs fractions; solve with exact=True")
    m, d = problem.X.shape
    limits.require_at_most(m, limits.LATEX_SAMPLES, "samples in a worked solution", "use fewer, or save_html")
    if not isinstance(problem.kernel, Precomputed):
        limits.require_at_most(d, limits.LATEX_FEATURES, "features in a worked solution", "use fewer, or save_html")
    work = _Working(solution)
    return _render("solution.tex", work.given, problem=problem, solution=solution, work=work)


def _render(template: str, given: Callable[[Number], str] = tex.fraction, **values: object) -> str:
    # Braces and percent signs belong to LaTeX here.
    environment = jinja2.Environment(
        *("<%", "%>", "<<", ">>", "<#", "#>"),
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(text=tex.text, fraction=tex.fraction, factor=tex.factor, given=given)
    return environment.get_template(template).render(values)


class _Working:
    """The solution's numbers, arranged as the lines of the working."""

    def __init__(self, solution: SVMSolution) -> None:
        self.solution, self.problem = solution, solution.problem
        problem, lam = self.problem, solution.lam
        assert solution.report.samples is not None
        self.y: list[int] = problem.y.tolist()
        self.margin = solution.report.samples["margin"]
        self.scores = problem.y * self.margin - solution.b
        self.counted, self.left_out = (np.flatnonzero(problem.counted == kept).tolist() for kept in (True, False))
        self.zero = [i for i in self.counted if lam[i] == 0]
        self.capped = [i for i in self.counted if lam[i] == problem.caps[i]]
        self.free = [i for i in self.counted if 0 < lam[i] < problem.caps[i]]
        self.weighted = bool((problem.sample_weight != 1).any())
        self.precomputed = isinstance(problem.kernel, Precomputed)
        # Data in decimals stays in decimals, and so do its products.
        self.given = tex.decimal if all(map(tex.is_decimal, problem.X.flat)) else tex.fraction

    @cached_property
    def Q(self) -> Array:
        everything = np.arange(len(self.y))
        return self.problem.space.gram(everything, everything) * np.outer(self.y, self.y).astype(object)

    @property
    def names(self) -> list[str]:
        return [] if self.precomputed else [tex.text(name) for name in self.problem.source.feature_names or ()]

    @property
    def has_code_points(self) -> bool:
        return any(tex.CODE_POINT in name for name in [*self.names, *map(tex.text, self.problem.classes)])

    @property
    def polynomial(self) -> str | None:
        if not isinstance(kernel := self.problem.kernel, Polynomial):
            return None
        gamma, coef0 = (tex.fraction(to_fraction(value)) for value in (kernel.gamma, kernel.coef0))
        inner = tex.combination([(gamma, r"x\cdot z"), (coef0, "")])
        return rf"\left({inner}\right)^{{{kernel.degree}}}"

    def matrix_parts(self) -> Iterator[tuple[list[int], list[list[str]]]]:
        """Q, in as many groups of columns as the page's width calls for."""
        cells = np.vectorize(self.given, otypes=[object])(self.Q[np.ix_(self.counted, self.counted)])
        widest = max(len(part) for cell in cells.flat for part in cell.replace(r"\frac{", "").split("}"))
        parts = -(-len(cells) // max(1, _LINE_CHARACTERS // (widest + 3)))
        for columns in np.array_split(np.arange(len(cells)), parts):
            yield [self.counted[j] for j in columns], cells[:, columns].tolist()

    def signed_sum(self, samples: list[int]) -> str:
        """Σ λᵢyᵢ over some samples."""
        return tex.combination((str(self.y[i]), _lam(i)) for i in samples)

    def equations(self) -> Iterator[tuple[str, str]]:
        """The linear equations for the free multipliers and b, each with its origin."""
        problem, lam, Q = self.problem, self.solution.lam, self.Q
        for i in self.free:
            terms = [(self.given(Q[i, j] + problem.ridge[i] * (i == j)), _lam(j)) for j in self.free]
            left = tex.combination(terms + [(str(self.y[i]), "b")] * problem.fit_intercept)
            yield f"sample {i}", f"{left} = {self.given(1 - sum(Q[i, j] * lam[j] for j in self.capped))}"
        if problem.fit_intercept:
            right = -sum(lam[j] * self.y[j] for j in self.capped)
            yield "balance", f"{self.signed_sum(self.free)} = {self.given(right)}"

    def expansion(self) -> str:
        """Σ λᵢyᵢxᵢ with the samples written out, or Σ λᵢyᵢk(xᵢ, x)."""
        problem, support = self.problem, self.solution.support.tolist()
        if problem.kernel is None:
            symbols = [tex.vector(map(self.given, problem.X[i])) for i in support]
        else:
            symbols = [f"k(x_{{{i}}}, x)" for i in support]
        coefficients = (tex.fraction(self.solution.lam[i] * self.y[i]) for i in support)
        return tex.combination(zip(coefficients, symbols, strict=True))

    @property
    def w(self) -> str:
        assert self.solution.w is not None
        return tex.vector(map(tex.fraction, self.solution.w))

    def classifier(self) -> str:
        b = (tex.fraction(self.solution.b), "")
        if self.solution.w is None:
            return tex.combination([("1", self.expansion()), b])
        return tex.combination([*((tex.fraction(w), f"x^{{({j + 1})}}") for j, w in enumerate(self.solution.w)), b])

    @cached_property
    def multiplied_out(self) -> str | None:
        """f(x) as a polynomial in the features, if the kernel is one and the result is short enough to read."""
        problem, solution = self.problem, self.solution
        terms = expanded_terms(problem.X, solution.lam * problem.y, solution.b, problem.kernel)
        if problem.kernel is None or terms is None or not all(tex.fits(value) for value, _ in terms):
            return None
        return tex.combination((tex.fraction(value), monomial.latex) for value, monomial in terms)

    def terms(self) -> dict[str, Any]:
        """The terms of the two objectives."""
        problem, lam, xi = self.problem, self.solution.lam, self.solution.xi
        loss = 0 if problem.infinite_C else problem.costs @ (xi * xi if problem.squared_hinge else xi)
        ridge = problem.ridge @ (lam * lam) / 2
        return {"half_norm": self.solution.squared_norm / 2, "loss": loss, "total": lam.sum(), "ridge": ridge}


def _lam(index: int) -> str:
    return rf"\lambda_{{{index}}}"
