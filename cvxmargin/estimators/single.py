"""Estimators with one SVM and no classes: the regressors, and the one-class SVM."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin

from ..base.arrays import Array, Matrix
from ..base.numbers import Number
from ..kkt.one_class import OneClassSolution
from ..kkt.solution import MarginSolution
from ..models.margin import MarginProblem
from ..models.nu_svr import NuSVRProblem
from ..models.one_class import OneClassProblem
from ..models.svr import SVRProblem
from .base import KernelEstimator, warn_of_trivial


class _Single(KernelEstimator):
    solution_: MarginSolution

    def _problem(self, X: Matrix, y: Array, weights: Array) -> MarginProblem:
        raise NotImplementedError

    def _factor(self) -> float:
        """LIBSVM's f over the solution's."""
        return 1.0

    def _constant(self) -> Number:
        return self.solution_.b

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem and check the answer."""
        X, y, weights = self._read_training(X, y, sample_weight)
        solution = self.solution_ = self._solve_margin(self._problem(self._read_kernel(X, weights), y, weights))
        self._keep_accuracy([solution])
        self._scale = self._factor()
        coefficients = self._scale * solution.alpha.reshape(len(weights), -1).sum(axis=1)
        self._keep_support(X, np.flatnonzero(coefficients), coefficients[None])
        self.n_support_ = np.array([len(self.support_)])
        self.intercept_ = np.array([self._scale * self._constant() + 0.0])
        return self

    def _weight_rows(self) -> Array:
        return self._scale * self.solution_.weights[None]

    def _scores(self, X: Any) -> Array:
        X = self._read_new(X)
        return self.solution_.decide(self._inputs(X))


class _Regressor(RegressorMixin, _Single):
    def predict(self, X: Any) -> Array:
        """f(x) for each row of X."""
        return self._scores(X)


class SVMRegressor(_Regressor):
    """Support vector regression with the interface of scikit-learn's ``SVR``.

    Parameters
    ----------
    C, epsilon, loss, fit_intercept
        As in `SVRProblem`.
    kernel, degree, gamma, coef0, method
        As in `SVMClassifier`. The default kernel is linear.

    Attributes
    ----------
    solution_ : SVRSolution
    coef_, intercept_, dual_coef_, support_, support_vectors_, n_support_
        With the shapes that ``SVR`` gives them. `coef_` exists for the linear kernel only.
    gap_, rounding_ : float
        The relative gap, and the part of it that is an estimate of rounding error.

    Examples
    --------
    >>> model = SVMRegressor(C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 1, 4])
    >>> model.coef_.round(6), model.predict([[3]]).round(6)
    (array([[2.]]), array([5.5]))
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        epsilon: float = 0.1,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        method: str = "auto",
    ) -> None:
        self.C, self.epsilon, self.loss, self.fit_intercept, self.method = C, epsilon, loss, fit_intercept, method
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0

    def _problem(self, X: Matrix, y: Array, weights: Array) -> SVRProblem:
        return SVRProblem(X, y, self.C, self.epsilon, self._kernel, weights, self.loss, self.fit_intercept)


class NuSVMRegressor(_Regressor):
    """ν-regression with the interface of scikit-learn's ``NuSVR``.

    `C` and `nu` are as in `NuSVRProblem`. The other parameters, and the attributes, are those of `SVMRegressor`.

    Examples
    --------
    >>> model = NuSVMRegressor(C=10, nu=0.5).fit([[0], [1], [2]], [0, 1, 4])
    >>> model.predict([[3]]).round(6), round(model.solution_.epsilon, 6)
    (array([5.5]), 0.5)
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        nu: float = 0.5,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        method: str = "auto",
    ) -> None:
        self.C, self.nu, self.method = C, nu, method
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0

    def _problem(self, X: Matrix, y: Array, weights: Array) -> NuSVRProblem:
        return NuSVRProblem(X, y, self.C, self.nu, self._kernel, weights)


class OneClassSVM(OutlierMixin, _Single):
    """The one-class SVM with the interface of scikit-learn's. Its f is that of `OneClassProblem` times νm.

    `nu` is as in `OneClassProblem`. The other parameters, and the attributes, are those of `SVMRegressor`, and
    `offset_` is minus `intercept_`. The default kernel is linear, but data that surrounds the origin needs "rbf".

    Examples
    --------
    >>> model = OneClassSVM(nu=0.375).fit([[1], [4], [5], [6]])
    >>> model.predict([[2], [4], [9]]), model.offset_.round(6)
    (array([-1,  1,  1]), array([12.]))
    """

    solution_: OneClassSolution

    def __init__(
        self,
        nu: float = 0.5,
        *,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        method: str = "auto",
    ) -> None:
        self.nu, self.method = nu, method
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0

    def _problem(self, X: Matrix, y: Array, weights: Array) -> OneClassProblem:
        return OneClassProblem(X, self.nu, self._kernel, weights)

    def _factor(self) -> float:
        problem = self.solution_.problem
        if self.solution_.is_trivial:
            warn_of_trivial("the samples surround the origin", 'use kernel="rbf"')
            return 0.0
        return float(problem.nu * problem.sample_weight.sum())

    def _constant(self) -> Number:
        return -self.solution_.rho

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve the problem and check the answer. y is not used."""
        super().fit(X, y, sample_weight)
        self.offset_ = 0.0 - self.intercept_
        return self

    def decision_function(self, X: Any) -> Array:
        """f(x), which is negative for an outlier. What is within rounding of the boundary lies on it, and gets 0."""
        scores = self._scores(X)
        return np.where(abs(scores) <= self.solution_.offset_noise, 0, self._scale * scores) + 0.0

    def score_samples(self, X: Any) -> Array:
        """f(x) without its constant term."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """−1 for an outlier, and 1 for any other row of X."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
