"""scikit-learn classifiers whose every fit is a checked optimum."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .base.arrays import Array, dense
from .base.errors import InputError
from .base.inputs import floats, read_labels, read_matrix, read_weights
from .base.logits import log_probabilities
from .base.numbers import quoted
from .base.progress import progress
from .front.solve import solve
from .kernels import Precomputed
from .models import libsvm
from .models.softmax import SoftmaxProblem
from .models.source import Source

__all__ = ["SVMClassifier", "SoftmaxClassifier"]


class _Classifier(ClassifierMixin, BaseEstimator):
    class_weight: Any

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array, Source]:
        """X, each sample's position in `classes_` (−1 if it is left out), its own weight, and the features' names."""
        self.__dict__.pop("intercept_", None)  # a fit that fails must not leave the last one's answer in use
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        classes, index = read_labels(y, len(y))
        weights = floats(read_weights(sample_weight, len(y)))
        totals = np.bincount(index, weights)
        kept = totals > 0  # bagging draws its samples by weight, and may miss a rare class
        if kept.sum() < 2:
            empty = quoted(classes[totals.argmin()])
            raise InputError(f"class {empty} has zero total weight; give at least two classes a positive weight")
        self.classes_, index = classes[kept], np.where(kept, kept.cumsum() - 1, -1)[index]
        if self.class_weight == "balanced":  # before version 1.7, scikit-learn's own ignores the sample weights
            self.class_weight_ = totals[kept].mean() / totals[kept]
        else:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=classes, y=y)[kept]
        if not (self.class_weight_ > 0).all():
            raise InputError(f"class_weight is {quoted(self.class_weight)}; give each class a positive weight")
        return read_matrix(X), index, weights, Source(tuple(getattr(self, "feature_names_in_", ())) or None)

    def _read_new(self, X: Any) -> Array:
        check_is_fitted(self)
        return read_matrix(validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SVMClassifier(_Classifier):
    """A support vector machine with the interface of scikit-learn's ``SVC``, one-vs-one for more than two classes.

    Parameters
    ----------
    C, loss, fit_intercept
        As in `SVMProblem`.
    kernel : {"linear", "poly", "rbf", "sigmoid", "precomputed"} or callable
        Its matrix must be positive semidefinite. The default is linear, where that of ``SVC`` is "rbf".
    degree, gamma, coef0, class_weight, decision_function_shape, break_ties
        As in ``SVC``, except that ``gamma="scale"`` and ``class_weight="balanced"`` count sample weights.
    method : {"auto", "primal", "dual", "fast"}
        As in `solve`.

    Attributes
    ----------
    solutions_ : tuple of SVMSolution
        One for each pair of classes, in the order of `intercept_`. In each, the later class is +1.
    coef_, intercept_, dual_coef_, support_, support_vectors_, n_support_, classes_, class_weight_
        With the shapes and signs that ``SVC`` gives them. `coef_` exists for the linear kernel only.

    Examples
    --------
    >>> model = SVMClassifier(C=1).fit([[0], [1], [2], [5]], ["a", "b", "a", "b"])
    >>> model.coef_.round(6), model.intercept_.round(6), model.solutions_[0].report.ok
    (array([[0.4]]), array([-1.]), True)
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        loss: str = "hinge",
        fit_intercept: bool = True,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        method: str = "auto",
    ) -> None:
        self.C, self.loss, self.fit_intercept, self.class_weight = C, loss, fit_intercept, class_weight
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.decision_function_shape, self.break_ties, self.method = decision_function_shape, break_ties, method

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and check the SVM of each pair of classes."""
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError(f'decision_function_shape is {quoted(self.decision_function_shape)}; give "ovr" or "ovo"')
        if not isinstance(self.break_ties, bool | np.bool_):
            raise InputError(f"break_ties is {quoted(self.break_ties)}; give True or False")
        X, index, weights, source = self._read_training(X, y, sample_weight)
        gamma = _gamma(self.gamma, X, weights) if self.kernel in ("poly", "rbf", "sigmoid") else None
        kernel, self._function = libsvm.named_kernel(self.kernel, self.degree, gamma, self.coef0)
        self._training = X if self._function else X[:0]
        inputs, source = self._inputs(X), Source() if isinstance(kernel, Precomputed) else source
        if isinstance(kernel, Precomputed) and inputs.shape != (len(index), len(index)):
            raise InputError(f"the kernel matrix has shape {inputs.shape}; give one row and column for each sample")
        labels, weights = self.classes_[index], weights * self.class_weight_[index]
        options = {"C": self.C, "loss": self.loss, "fit_intercept": self.fit_intercept}

        self._rows = [np.flatnonzero(np.isin(index, pair)) for pair in libsvm.class_pairs(len(self.classes_))]
        solutions = []
        with progress("fitting") as report:
            for number, rows in enumerate(self._rows, 1):
                report(f"pair {number} of {len(self._rows)}")
                problem = libsvm.pair_problem(inputs, labels, weights, rows, kernel, **options).with_source(source)
                solutions.append(solve(problem, self.method))
                libsvm.forget_kernel_matrix(problem)
        self.solutions_ = tuple(solutions)
        self._set_coefficients(X, index)
        return self

    def _inputs(self, X: Array) -> Array:
        return X if self._function is None else dense(floats(read_matrix(self._function(X, self._training))))

    @property
    def _sign(self) -> int:
        """SVC's scores are positive for the later of two classes, but for the earlier of a pair among more."""
        return 1 if len(self.classes_) == 2 else -1

    def _set_coefficients(self, X: Array, index: Array) -> None:
        count = len(self.classes_)
        table = np.zeros((count - 1, len(index)))
        for (i, j), rows, solution in zip(libsvm.class_pairs(count), self._rows, self.solutions_, strict=True):
            own = index[rows]
            table[libsvm.table_row(own, i + j - own), rows] = self._sign * solution.lam * solution.problem.y + 0.0
        used = np.flatnonzero(table.any(axis=0))
        self.support_ = used[np.argsort(index[used], kind="stable")]
        self.support_vectors_ = np.empty((0, 0)) if self.kernel == "precomputed" else X[self.support_]
        self.n_support_, self.dual_coef_ = np.bincount(index[used], minlength=count), table[:, self.support_]
        self.intercept_ = self._sign * np.array([solution.b for solution in self.solutions_]) + 0.0

    @property
    def coef_(self) -> Array:
        """w, with one row for each pair of classes."""
        check_is_fitted(self)
        if self.solutions_[0].w is None:
            raise AttributeError("coef_ exists for the linear kernel only; use dual_coef_")
        return self._sign * np.array([solution.w for solution in self.solutions_]) + 0.0

    def _scores(self, X: Any) -> Array:
        X = self._read_new(X)
        X, precomputed = self._inputs(X), isinstance(self.solutions_[0].problem.kernel, Precomputed)
        pairs = zip(self.solutions_, self._rows, strict=True)
        return np.column_stack([solution.decide(X[:, rows] if precomputed else X) for solution, rows in pairs])

    def decision_function(self, X: Any) -> Array:
        """f(x) for two classes. For more, each class's votes ("ovr") or each pair's f(x) ("ovo")."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        return -scores if self.decision_function_shape == "ovo" else libsvm.votes(len(self.classes_), scores, True)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs. A tie goes to the first, or with `break_ties` to the best total score."""
        scores = self._scores(X)
        return self.classes_[libsvm.votes(len(self.classes_), scores, self.break_ties).argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"  # so that cross-validation cuts the columns too
        return tags


def _gamma(gamma: Any, X: Array, weights: Array) -> Any:
    """The number that "scale" or "auto" stands for. A weight of 2 counts as the same sample twice."""
    if gamma == "scale":
        mean = np.average(X.mean(axis=1), weights=weights)
        squares = (X * X).mean(axis=1) - mean**2 if sparse.issparse(X) else ((X - mean) ** 2).mean(axis=1)
        variance = np.average(squares, weights=weights)
        return 1 / (X.shape[1] * variance) if variance > 0 else 1.0
    return 1 / X.shape[1] if gamma == "auto" else gamma


class SoftmaxClassifier(_Classifier):
    """Softmax regression with the interface of scikit-learn's ``LogisticRegression``.

    For two classes it equals ``LogisticRegression`` at 2C, because each class has weights of its own.

    Parameters
    ----------
    C, fit_intercept
        As in `SoftmaxProblem`.
    class_weight : dict, "balanced" or None
    method : {"auto", "primal", "dual", "fast"}
        As in `solve`.

    Attributes
    ----------
    solution_ : SoftmaxSolution
    coef_, intercept_, classes_, class_weight_
        `coef_` is Wᵀ. For two classes it has one row, the later class's weights minus the earlier's.

    Examples
    --------
    >>> model = SoftmaxClassifier(C=10).fit([[0], [1], [2]], ["a", "b", "c"])
    >>> model.predict([[-1], [3]]).tolist(), model.coef_.shape, model.solution_.report.ok
    (['a', 'c'], (3, 1), True)
    """

    def __init__(
        self, C: float = 1.0, *, fit_intercept: bool = True, class_weight: Any = None, method: str = "auto"
    ) -> None:
        self.C, self.fit_intercept, self.class_weight, self.method = C, fit_intercept, class_weight, method

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem and check the answer."""
        X, index, weights, source = self._read_training(X, y, sample_weight)
        if not (kept := index >= 0).all():
            X, index, weights = X[kept], index[kept], weights[kept]
        weights = weights * self.class_weight_[index]
        problem = SoftmaxProblem(X, self.classes_[index], self.C, weights, self.fit_intercept).with_source(source)
        self.solution_ = solve(problem, self.method)
        parts = self.solution_.W.T, self.solution_.b
        self.coef_, self.intercept_ = (np.diff(part, axis=0) if len(part) == 2 else part.copy() for part in parts)
        return self

    def _logits(self, X: Any) -> Array:
        X = self._read_new(X)
        return self.solution_.decide(X)

    def decision_function(self, X: Any) -> Array:
        """The logits. For two classes, the later one's minus the earlier one's."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row of X."""
        likeliest = self._logits(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which stays finite where a probability underflows."""
        return log_probabilities(self._logits(X))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row of X."""
        return np.exp(self.predict_log_proba(X))
