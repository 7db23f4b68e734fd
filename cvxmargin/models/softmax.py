"""Softmax regression: its data, its primal and its maximum-entropy dual."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..base import limits
from ..base.arrays import Array, frozen
from ..base.errors import InputError
from ..base.inputs import as_array, floats, read_distributions, read_labels
from ..program.model import Model
from . import statements
from .problem import Problem
from .space import LinearSpace


class SoftmaxProblem(Problem):
    """Multinomial cross-entropy, with logits zᵢ = Wᵀxᵢ + b and Cᵢ = C · sample_weightᵢ.

    Primal: minimise ½‖W‖² + Σ Cᵢξᵢ subject to ξᵢ ≥ logsumexp(zᵢ) − Yᵢ·zᵢ (multiplier μᵢ).

    Dual: maximise Σ Cᵢ H(Pᵢ) − ½‖Xᵀλ‖² over distributions Pᵢ, with λᵢ = Cᵢ(Yᵢ − Pᵢ) and Σ λᵢ = 0.

    At the optimum the two values are equal, Pᵢ = softmax(zᵢ), and W = Xᵀλ.

    Parameters
    ----------
    X : array_like, data frame or sparse matrix, shape (m, d)
    y : array_like, shape (m,) or (m, K)
        Labels, or one distribution over the classes 0 … K−1 for each sample. The attribute `Y` holds the targets.
    C : number
        ``math.inf`` drops the penalty ½‖W‖², and then Cᵢ is the sample's weight.
    sample_weight : array_like, optional
    fit_intercept : bool
        False fixes b at 0.

    Examples
    --------
    >>> SoftmaxProblem([[0], [1], [2]], ["a", "b", "c"]).primal()
    variables  W [1, 3], xi [3], b [3]
    minimise   ½‖W‖² + Σ Cᵢξᵢ
    loss       ξᵢ ≥ logsumexp(zᵢ) − Yᵢ·zᵢ, with zᵢ = Wᵀxᵢ + b
    centred_b  Σₖ bₖ = 0
    """

    Y: Array

    def __init__(self, X: Any, y: Any, C: Any = 1, sample_weight: Any = None, fit_intercept: bool = True) -> None:
        super().__init__(X, C, sample_weight, fit_intercept)
        m, shape = self.X.shape[0], y.shape if sparse.issparse(y) else as_array(y, "y").shape
        if len(shape) == 2 and shape[1] > 1:
            if shape[0] != m:
                raise InputError(f"y has {shape[0]} rows but X has {m}; give one distribution for each sample")
            limits.require_at_most(shape[1], limits.CLASSES, "classes", "give y one column for each class")
            targets = read_distributions(y, "y")
            Y = floats(targets)
            classes, index = np.arange(shape[1]), Y.argmax(axis=1)
        else:
            classes, index = read_labels(y, m)
            limits.require_dense(m, len(classes), "the targets", "use fewer samples or classes")
            targets, Y = classes[index], np.eye(len(classes))[index]
        limits.require_dense(self.X.shape[1], len(classes), "W", "use fewer features or classes")
        self._set(Y=frozen(Y), classes=frozen(classes), class_index=index)
        self.arguments.update(y=targets)
        self._require_weight_in_every_class(self.sample_weight @ Y)

    def primal(self) -> Model:
        """A new cvxpy model of the primal."""
        import cvxpy as cp

        X, Y, C = self.X, self.Y, self.costs
        W = cp.Variable((X.shape[1], Y.shape[1]), name="W")
        b = cp.Variable(Y.shape[1], name="b")
        xi = cp.Variable(len(Y), name="xi")
        Z = X @ W + np.ones((len(Y), 1)) @ b[None, :] if self.fit_intercept else X @ W
        constraints = {"loss": xi >= cp.log_sum_exp(Z, axis=1) - cp.sum(cp.multiply(Y, Z), axis=1)}
        # Adding one number to every logit changes nothing, so these pick one answer out of many.
        if self.fit_intercept:
            constraints["centred_b"] = cp.sum(b) == 0
        if self.infinite_C:
            constraints["centred_W"] = cp.sum(W, axis=1) == 0
        penalty = 0 if self.infinite_C else cp.sum_squares(W) / 2
        return Model.of(cp.Minimize(penalty + C @ xi), constraints, statements.softmax_primal(self))

    def dual(self) -> Model:
        """A new cvxpy model of the dual."""
        import cvxpy as cp

        X, Y, C = self.X, self.Y, self.costs
        P = cp.Variable(Y.shape, name="P")
        lam = cp.multiply(np.broadcast_to(C[:, None], Y.shape), Y - P)
        value = C @ cp.sum(cp.entr(P), axis=1)  # entr is defined for P ≥ 0 only
        constraints = {"distribution": cp.sum(P, axis=1) == 1}
        if self.fit_intercept:
            constraints["balance"] = cp.sum(lam, axis=0) == 0
        if self.infinite_C:
            constraints["moments"] = X.T @ lam == 0
        else:
            value -= cp.sum_squares(X.T @ lam) / 2
        return Model.of(cp.Maximize(value), constraints, statements.softmax_dual(self))

    @cached_property
    def costs(self) -> Array:
        """Cᵢ."""
        return self.sample_weight if self.infinite_C else self.C * self.sample_weight

    @cached_property
    def space(self) -> LinearSpace:
        return LinearSpace(self.X, self.counted, movable=self.fit_intercept)

    def describe(self) -> str:
        penalty = " with no penalty" if self.infinite_C else ""
        return f"Softmax regression{penalty}, {len(self.classes)} classes, {self.describe_data()}."

    def statements(self) -> tuple[statements.Statement, statements.Statement]:
        return statements.softmax_primal(self), statements.softmax_dual(self)
