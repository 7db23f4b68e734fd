"""The support vector machine: its data, its primal and its dual."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..base import limits
from ..base.arrays import Array, frozen
from ..base.errors import InputError
from ..base.inputs import read_labels
from ..base.numbers import quoted
from ..kernels import RBF, Kernel
from ..program.model import Model
from . import statements
from .problem import Problem
from .space import KernelSpace, LinearSpace


class SVMProblem(Problem):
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

    y: Array
    kernel: Kernel | None
    loss: str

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
        if loss not in ("hinge", "squared_hinge"):
            raise InputError(f'loss is {quoted(loss)}; choose "hinge" or "squared_hinge"')
        if not isinstance(kernel, Kernel | None):
            raise InputError(
                f"kernel is {quoted(kernel)}; give None for the linear kernel, or one of cvxmargin.kernels"
            )
        super().__init__(X, C, sample_weight, fit_intercept)
        classes, index = read_labels(y, self.X.shape[0])
        if len(classes) > 2:
            raise InputError(f"y has {len(classes)} classes and an SVM takes two; keep two, or use SoftmaxProblem")
        self._set(y=frozen(2 * index - 1), classes=frozen(classes), class_index=index.astype(np.int8))
        self._set(kernel=kernel, loss=loss)
        self.arguments.update(y=self.labels, kernel=kernel, loss=loss)
        self._require_weight_in_every_class(np.bincount(index, self.sample_weight))
        if (tiny := np.flatnonzero(self.counted & (self.costs < np.finfo(float).tiny))).size:
            raise InputError(f"C × sample_weight[{tiny[0]}] is too small for floating point; make that weight 0")
        if kernel is not None:
            self.space.require_valid()

    def primal(self) -> Model:
        """A new cvxpy model of the primal. With a kernel, w acts on features Φ for which ΦΦᵀ is the kernel matrix."""
        import cvxpy as cp

        problem = self.for_cvxpy()
        X, y, C = problem.X if self.kernel is None else problem.space.factor, self.y, problem.costs
        w = cp.Variable(X.shape[1], name="w")
        b = cp.Variable(name="b") if self.fit_intercept else 0
        xi = cp.Variable(len(y), name="xi")
        margin = cp.multiply(y, X @ w + b)
        if self.infinite_C:
            penalty, constraints = 0, {"margin": margin[self.counted] >= 1}
        elif self.loss == "hinge":
            penalty, constraints = C @ xi, {"margin": margin >= 1 - xi, "slack": xi >= 0}
        else:
            penalty, constraints = C @ cp.square(xi), {"margin": margin >= 1 - xi}
        return Model.of(cp.Minimize(cp.sum_squares(w) / 2 + penalty), constraints, statements.svm_primal(self))

    def dual(self) -> Model:
        """A new cvxpy model of the dual."""
        import cvxpy as cp

        problem = self.for_cvxpy()
        y, capped = self.y, problem.caps < math.inf
        lam = cp.Variable(len(y), name="lam")
        if self.kernel is None:
            squared_norm = cp.sum_squares(problem.X.T @ cp.multiply(lam, y))
        else:
            squared_norm = cp.quad_form(lam, cp.psd_wrap(np.outer(y, y) * problem.space.matrix))
        value = cp.sum(lam) - squared_norm / 2
        if self.squared_hinge:
            value -= problem.ridge @ cp.square(lam) / 2
        constraints = {"lower": lam >= 0}
        if capped.any():
            constraints["upper"] = lam[capped] <= problem.caps[capped]
        if self.fit_intercept:
            constraints["balance"] = y @ lam == 0
        return Model.of(cp.Maximize(value), constraints, statements.svm_dual(self))

    def for_cvxpy(self) -> "SVMProblem":
        if self.kernel is not None:
            what = "samples in a cvxpy model with a dense kernel matrix"
            limits.require_at_most(len(self.y), limits.MODEL_KERNEL_SAMPLES, what, 'use method="fast"')
        return self.in_floats

    # Every variant is one QP: maximise Σ λᵢ − ½‖w‖² − ½ Σ ridgeᵢλᵢ² over 0 ≤ λᵢ ≤ capᵢ.

    @property
    def squared_hinge(self) -> bool:
        return self.loss == "squared_hinge" and not self.infinite_C

    @property
    def boxed(self) -> bool:
        return self.loss == "hinge" and not self.infinite_C

    @property
    def has_rational_answer(self) -> bool:
        return not isinstance(self.kernel, RBF)

    @cached_property
    def costs(self) -> Array:
        """Cᵢ."""
        return self._where_counted(math.inf) if self.infinite_C else self.C * self.sample_weight

    @cached_property
    def caps(self) -> Array:
        return self.costs if self.boxed else self._where_counted(math.inf)

    @cached_property
    def ridge(self) -> Array:
        return self._where_counted(1 / (2 * self.costs[self.counted])) if self.squared_hinge else 0 * self.sample_weight

    def _where_counted(self, values: Any) -> Array:
        result = 0 * self.sample_weight
        result[self.counted] = values
        return result

    @cached_property
    def space(self) -> Any:
        if self.kernel is None:
            return LinearSpace(self.X, self.counted, movable=self.fit_intercept)
        space = KernelSpace(self.X, self.counted, self.kernel)
        if self.is_exact and space.may_be_indefinite:
            space.prove_semidefinite()
        return space

    def describe(self) -> str:
        name = (
            "Hard-margin SVM" if self.infinite_C else "Squared-hinge SVM" if self.squared_hinge else "Soft-margin SVM"
        )
        return f"{name}, {self.kernel or 'linear'}, {self.describe_data()}. {self.describe_classes()}"

    def describe_classes(self) -> str:
        return f"{quoted(self.classes[1])} is +1 and {quoted(self.classes[0])} is −1."

    def statements(self) -> tuple[statements.Statement, statements.Statement]:
        return statements.svm_primal(self), statements.svm_dual(self)
