"""Answers that have passed their check. Only `recover` makes them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Context
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, ReadOnlyArrays, blocks, frozen, printables, product
from ..base.display import Block, Displayed, Table
from ..base.inputs import floats
from ..base.logits import log_probabilities
from ..base.numbers import Number, show, show_vector
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem
from .report import Report
from .uniqueness import lam_is_unique

_SHOWN_ROWS = 8  # keeps a printed solution on one screen


@dataclass(frozen=True, repr=False, eq=False)
class SVMSolution(Displayed, ReadOnlyArrays):
    """An optimal SVM, with the report that shows it. In exact mode every number is a Fraction.

    Attributes
    ----------
    problem : SVMProblem
    w : ndarray or None
        None with a kernel.
    b : float
        The midpoint of `b_interval`.
    b_interval : tuple
        The least and the greatest optimal b. They differ only when no support vector is free.
    lam, mu, xi : ndarray
        In input order. `mu` is None for a hard margin.
    objective : float
    report : kkt.Report
    method : str
        Where the point came from: "primal", "dual", "fast", "exact" or "given".
    """

    problem: SVMProblem
    w: Array
    b: Number
    b_interval: tuple[Number, Number]
    lam: Array
    mu: Array
    xi: Array
    objective: Number
    report: Report
    method: str
    _squared_norm: Number

    @cached_property
    def support(self) -> Array:
        """The indices of the samples with λᵢ > 0."""
        return frozen(np.flatnonzero(self.lam > 0))

    @property
    def margin_width(self) -> float:
        """2/‖w‖, the distance between the two margins. It is a float in exact mode too, being a square root."""
        numerator, denominator = self._squared_norm.as_integer_ratio()  # ‖w‖² can be past the range of floats
        return 2 * float(Context().sqrt(Context().divide(denominator, numerator))) if numerator > 0 else math.inf

    @cached_property
    def lam_is_unique(self) -> bool:
        """Whether no other λ is optimal. It is computed on first use."""
        assert self.report.samples is not None
        return lam_is_unique(self.problem, self.lam, self.report.samples["position"] == "on the margin")

    def decision_function(self, X: Any) -> Array:
        """f(x) = w·x + b for each row of X, or Σ λᵢyᵢk(xᵢ, x) + b with a kernel."""
        return printables(self.decide(self.problem.read_new_samples(X)))

    def predict(self, X: Any) -> Array:
        """The label of each row of X: the last class where f(x) > 0, and the first elsewhere."""
        return self.problem.classes[(self.decision_function(X) > 0).astype(int)]

    def decide(self, X: Array) -> Array:
        """f on rows that are in the problem's own coordinates. Float rows give floats, even in exact mode."""
        exact = X.dtype == object
        problem, number = (self.problem, np.asarray) if exact else (self.problem.in_floats, floats)
        b = self.b if exact else float(self.b)
        if self.w is not None:
            return product(X, number(self.w)) + b
        alpha = number((self.lam * problem.y)[self.support])
        parts = (problem.space.against(X[block], self.support) for block in blocks(X.shape[0], len(alpha)))
        return np.concatenate([product(part, alpha) for part in parts]) + b

    def display(self) -> Iterator[Block]:
        yield self.problem.describe()
        yield from self.report.display()
        low, high = self.b_interval
        interval = f", the midpoint of the optimal interval [{show(low)}, {show(high)}]" * bool(low != high)
        bounded = int((self.lam[self.support] == self.problem.caps[self.support]).sum())
        kinds = f": {len(self.support) - bounded:,} free, {bounded:,} at λᵢ = Cᵢ" * self.problem.boxed
        rows: list[list[Any]] = [] if self.w is None else [["w*", show_vector(self.w, 2 * _SHOWN_ROWS)]]
        rows += [["b*", show(self.b) + interval], ["margin width", self.margin_width]]
        yield Table([], [*rows, ["support vectors", f"{len(self.support):,} of {len(self.lam):,}{kinds}"]])
        assert self.report.samples is not None
        free_first = self.support[np.argsort((self.lam == self.problem.caps)[self.support], kind="stable")]
        yield self.report.samples._table(np.sort(free_first[:_SHOWN_ROWS]))
        if len(free_first) > _SHOWN_ROWS:
            yield f"… and {len(free_first) - _SHOWN_ROWS:,} more support vectors."


@dataclass(frozen=True, repr=False, eq=False)
class SoftmaxSolution(Displayed, ReadOnlyArrays):
    """An optimal softmax regression, with the report that shows it.

    Attributes
    ----------
    problem : SoftmaxProblem
    W : ndarray, shape (d, K)
    b : ndarray, shape (K,)
        It sums to zero, as each row of W does.
    lam, probabilities : ndarray, shape (m, K)
    mu, xi : ndarray, shape (m,)
    objective : float
    report : kkt.Report
    method : str
        Where the point came from: "primal", "dual", "fast" or "given".
    """

    problem: SoftmaxProblem
    W: Array
    b: Array
    lam: Array
    mu: Array
    xi: Array
    probabilities: Array
    objective: float
    report: Report
    method: str

    def decision_function(self, X: Any) -> Array:
        """The logits Wᵀx + b for each row of X."""
        return self.decide(self.problem.read_new_samples(X))

    def predict_proba(self, X: Any) -> Array:
        """softmax(Wᵀx + b) for each row of X, with one column for each of ``problem.classes``."""
        return np.exp(log_probabilities(self.decision_function(X)))

    def predict(self, X: Any) -> Array:
        """The likeliest label of each row of X."""
        return self.problem.classes[self.decision_function(X).argmax(axis=1)]

    def decide(self, X: Array) -> Array:
        return X @ self.W + self.b

    def display(self) -> Iterator[Block]:
        yield self.problem.describe()
        yield from self.report.display()
        (d, K), shown = self.W.shape, slice(_SHOWN_ROWS - 1)
        rows = [[f"W* {self.problem.source.feature(j)}", *self.W[j, shown]] for j in range(min(d, 2 * _SHOWN_ROWS))]
        yield Table(["class", *map(str, self.problem.classes[shown])], [*rows, ["b*", *self.b[shown]]])
        if d > len(rows) or K > shown.stop:
            yield f"This is part of W*, which has {d:,} features and {K:,} classes."
