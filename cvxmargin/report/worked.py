"""The formulas for w* and b*, with this problem's multipliers put in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, dense
from ..base.numbers import Number
from ..kkt import SoftmaxSolution, SVMSolution
from .limits import SHOWN_COORDINATES, SUBSTITUTED_TERMS
from .tables import number, text

_CLASSES = 3  # columns of W* that are worked through


@dataclass(frozen=True)
class Sum:
    """``left = term + term + … = total``, after a sentence that says why. Each term has a caption, or none."""

    reason: str
    left: str
    terms: Sequence[tuple[str, str]]
    total: str


def substitution(solution: SVMSolution | SoftmaxSolution) -> Iterator[Sum]:
    problem, alpha = solution.problem, solution.lam if solution.lam.ndim > 1 else solution.lam * solution.problem.y
    if alpha.ndim > 1:
        yield from _each_class(solution)
        return
    # A classifier's coefficient is a multiplier times a sign, and is shown so.
    signed = hasattr(solution, "lam") and problem.y is not None and np.array_equal(alpha, solution.lam * problem.y)
    factors, letters = ([solution.lam, problem.y], "λᵢyᵢ") if signed else ([alpha], "αᵢ")
    reason = "" if signed else "Write αᵢ for the coefficient that the multipliers give sample i in w*. "
    if solution.w is not None:
        reason += "Only the support vectors count, since every other coefficient is 0."
        yield _weighted_sum(solution, reason, f"w* = Σ {letters}xᵢ", factors, problem.X[solution.support])
    if not problem.fit_intercept:
        return
    free = (solution.lam > 0) & (solution.lam < problem.caps)
    if not free.any():
        low, high = solution.b_interval
        reason = "Every multiplier is at a bound, so no sample need lie on its margin. Each only limits b, "
        reason += f"and together they leave {number(low)} ≤ b ≤ {number(high)}. The solution takes the midpoint."
        yield Sum(reason, "b*", [(f"({number(low)} + {_factor(high)}) / 2", "")], number(solution.b))
        return
    j = int(free.argmax())
    f, sample = solution.decide(problem.X[[j]])[0], problem.source.sample(j)
    tight = f"Let j be {sample}. Its multiplier is at no bound, so complementary slackness fixes f(xⱼ) = {number(f)}."
    if solution.w is None:
        reason += f"With a kernel, w* = Σ {letters}φ(xᵢ) has no coordinates. Its products with samples are enough. "
        kernel = problem.space.gram(solution.support, np.array([j]))
        yield _weighted_sum(solution, reason + tight, f"w*·φ(xⱼ) = Σ {letters} k(xᵢ, xⱼ)", factors, kernel)
        tight, product, score = "Then:", "w*·φ(xⱼ)", _factor(f - solution.b)
    else:
        product, score = "w*·xⱼ", f"{_vector(solution.w)}·{_vector(dense(problem.X[[j]])[0])}"
    yield Sum(tight, f"b* = f(xⱼ) − {product}", [(f"{number(f)} − {score}", "")], number(solution.b))


def _each_class(solution: SVMSolution | SoftmaxSolution) -> Iterator[Sum]:
    problem = solution.problem
    if problem.infinite_C:  # with no penalty, W* is no sum of samples
        return
    for k, label in enumerate(problem.classes[:_CLASSES]):
        reason = f"The column of W* for class {text(label)} weights each sample by its coefficient for that class."
        X = problem.X[np.flatnonzero(solution.lam[:, k])]
        yield _weighted_sum(solution, reason, "w*ₖ = Σ λᵢₖxᵢ", [solution.lam[:, k]], X)


def _weighted_sum(
    solution: SVMSolution | SoftmaxSolution, reason: str, left: str, factors: list[Array], vectors: Array
) -> Sum:
    """`vectors` has a row for each sample whose factors are not 0. The largest coefficients are written out."""
    coefficients = np.prod(factors, axis=0)
    used, vectors = np.flatnonzero(coefficients), dense(vectors[:, : SHOWN_COORDINATES + 1])
    products = coefficients[used, None] * vectors
    largest = np.argsort(-abs(coefficients[used]), kind="stable")
    terms = []
    for k in np.sort(largest[:SUBSTITUTED_TERMS]):
        written = [*(_factor(factor[used[k]]) for factor in factors), _vector(vectors[k])]
        terms.append(("·".join(written), solution.problem.source.sample(used[k])))
    if (rest := largest[SUBSTITUTED_TERMS:]).size:
        terms.append((_vector(products[rest].sum(axis=0)), f"the other {len(rest):,}"))
    return Sum(reason, left, terms or [("0", "")], _vector(products.sum(axis=0)))


def _factor(value: Number) -> str:
    return f"({number(value)})" if value < 0 else number(value)


def _vector(values: Array) -> str:
    return f"({', '.join([*map(number, values[:SHOWN_COORDINATES]), *'…' * (len(values) > SHOWN_COORDINATES)])})"
