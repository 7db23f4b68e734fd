"""The support vector machine: its primal, its dual, and the problem that holds its data.

Sample i has features xᵢ, a label yᵢ of −1 or +1, and a price Cᵢ for each unit by which it misses the margin.
The soft margin comes first, as in a textbook. kkt/svm.py goes on from here to w* and b*.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, Matrix
from ..base.inputs import read_positive
from ..base.numbers import Number
from ..kernels import Kernel
from . import svm_variants
from .boxqp import BoxQP, Equality
from .margin import TwoClasses
from .problem import Parts, Statement

PRIMAL = {
    "minimise": "½‖w‖² + Σ Cᵢξᵢ",
    "margin": "yᵢ(w·xᵢ + b) ≥ 1 − ξᵢ",  # its multiplier is λᵢ
    "slack": "ξᵢ ≥ 0",  # its multiplier is μᵢ
}


def primal(X: Matrix, y: Array, C: Array) -> Parts:
    import cvxpy as cp

    w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(len(y), name="xi")
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C @ xi)
    return objective, {"margin": cp.multiply(y, X @ w + b) >= 1 - xi, "slack": xi >= 0}


# The Lagrangian is L = ½‖w‖² + Σ Cᵢξᵢ − Σ λᵢ(yᵢ(w·xᵢ + b) − 1 + ξᵢ) − Σ μᵢξᵢ, with λ ≥ 0 and μ ≥ 0.
# Its derivatives in w, b and ξ vanish where w = Σ λᵢyᵢxᵢ, Σ λᵢyᵢ = 0 and μᵢ = Cᵢ − λᵢ. Putting those into L leaves:

DUAL = {
    "maximise": "Σ λᵢ − ½ ΣΣ λᵢλⱼyᵢyⱼ xᵢ·xⱼ",  # the double sum is ‖Σ λᵢyᵢxᵢ‖²
    "lower": "λᵢ ≥ 0",
    "upper": "λᵢ ≤ Cᵢ",  # because μᵢ ≥ 0
    "balance": "Σ λᵢyᵢ = 0",
}


def dual(X: Matrix, y: Array, C: Array) -> Parts:
    import cvxpy as cp

    lam = cp.Variable(len(y), name="lam")
    objective = cp.Maximize(cp.sum(lam) - cp.sum_squares(X.T @ cp.multiply(lam, y)) / 2)
    return objective, {"lower": lam >= 0, "upper": lam <= C, "balance": y @ lam == 0}


class SVMProblem(TwoClasses):
    """A two-class support vector machine, with f(x) = w·x + b and Cᵢ = C · sample_weightᵢ.

    Primal: minimise ½‖w‖² + Σ Cᵢξᵢ subject to yᵢf(xᵢ) ≥ 1 − ξᵢ (multiplier λᵢ) and ξᵢ ≥ 0 (multiplier μᵢ).

    Dual: maximise Σ λᵢ − ½‖Σ λᵢyᵢxᵢ‖² subject to Σ λᵢyᵢ = 0 and 0 ≤ λᵢ ≤ Cᵢ.

    At the optimum the two values are equal, and w = Σ λᵢyᵢxᵢ.

    Parameters
    ----------
    X : array_like, data frame or sparse matrix, shape (m, d)
        One row for each sample. Text such as ``"1/3"``, Decimals and Fractions are kept as written for exact mode.
    y : array_like, shape (m,)
        Any two labels. Sorted, they are `classes`, and the last is +1. The attribute `y` holds the signs.
    C : number
        The price of slack. ``math.inf`` gives the hard margin.
    kernel : Polynomial, RBF, Precomputed or None
    sample_weight : array_like, optional
        A weight of zero leaves the sample out.
    loss : {"hinge", "squared_hinge"}
        The squared hinge charges Σ Cᵢξᵢ².
    fit_intercept : bool
        False fixes b at 0.

    Examples
    --------
    >>> SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1).dual()
    variables  lam [4]
    maximise   Σ λᵢ − ½ ΣΣ λᵢλⱼyᵢyⱼ xᵢ·xⱼ
    lower      λᵢ ≥ 0
    upper      λᵢ ≤ Cᵢ
    balance    Σ λᵢyᵢ = 0
    """

    LOSSES = ("hinge", "squared_hinge")

    C: Number

    def __init__(
        self,
        X: Any,
        y: Any,
        C: Any = 1,
        kernel: Kernel | None = None,
        sample_weight: Any = None,
        loss: str = "hinge",
        fit_intercept: bool = True,
    ) -> None:
        super().__init__(X, sample_weight)
        self._keep_numbers(C=read_positive(C, "C", infinite=True))
        self._keep_options(loss, fit_intercept)
        self._keep_labels(y)
        self._keep_kernel(kernel)

    def _primal_parts(self) -> Parts:
        return primal(self.X, self.y, self.costs) if self.is_plain else svm_variants.primal(self, self.y)

    def _dual_parts(self) -> Parts:
        return dual(self.X, self.y, self.costs) if self.is_plain else svm_variants.dual(self, self.y)

    def statements(self) -> tuple[Statement, Statement]:
        primal_lines, dual_lines = svm_variants.formulas(self, PRIMAL, DUAL)
        return self._stated(primal_lines), self._stated(dual_lines)

    def describe(self) -> str:
        name = "Hard-margin" if self.infinite_C else "Squared-hinge" if self.squared_hinge else "Soft-margin"
        return f"{name} SVM, {self.kernel or 'linear'}, {self.describe_data()}. {self.describe_classes()}"

    # The dual as the solvers take it. With αᵢ = λᵢyᵢ it is:
    # maximise y·α − ½‖Σ αᵢxᵢ‖², with 0 ≤ yᵢαᵢ ≤ Cᵢ and Σ αᵢ = 0.

    @cached_property
    def costs(self) -> Array:
        """Cᵢ."""
        return self.where_counted(math.inf) if self.infinite_C else self.C * self.sample_weight

    @cached_property
    def qp(self) -> BoxQP:
        balance = Equality(np.ones(len(self.y), bool), self.zero)
        return self._box_qp(target=self.y, equalities=[balance] if self.fit_intercept else [])
