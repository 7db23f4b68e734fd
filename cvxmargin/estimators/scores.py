"""Classifiers that give each class a linear score, and fit them all in one problem."""

from typing import Any, ClassVar, Self

import numpy as np

from ..base.arrays import Array
from ..base.logits import log_probabilities
from ..kkt.solution import ScoresSolution
from ..models.multiclass import MulticlassSVMProblem
from ..models.softmax import SoftmaxProblem
from .base import Classifier


class _Scores(Classifier):
    _PROBLEM: ClassVar[type[SoftmaxProblem | MulticlassSVMProblem]]

    def __init__(
        self, C: float = 1.0, *, fit_intercept: bool = True, class_weight: Any = None, method: str = "auto"
    ) -> None:
        self.C, self.fit_intercept, self.class_weight, self.method = C, fit_intercept, class_weight, method

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the problem and check the answer."""
        X, y, weights = self._read_training(X, y, sample_weight)
        index = self._read_classes(y, weights)
        if not (kept := index >= 0).all():
            X, index, weights = X[kept], index[kept], weights[kept]
        weights = weights * self.class_weight_[index]
        solution = self._solve(self._PROBLEM(X, self.classes_[index], self.C, weights, self.fit_intercept))
        assert isinstance(solution, ScoresSolution)
        self.solution_, parts = solution, (solution.W.T, solution.b)
        self._keep_accuracy([solution])
        self.coef_, self.intercept_ = (np.diff(part, axis=0) if len(part) == 2 else part.copy() for part in parts)
        return self

    def _scores(self, X: Any) -> Array:
        X = self._read_new(X)
        return self.solution_.decide(X)

    def decision_function(self, X: Any) -> Array:
        """Each class's score. For two classes, the later one's minus the earlier one's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        """The class with the highest score, for each row of X."""
        highest = self._scores(X).argmax(axis=1)
        return self.classes_[highest]


class SoftmaxClassifier(_Scores):
    """Softmax regression with the interface of scikit-learn's ``LogisticRegression``.

    For two classes it equals ``LogisticRegression`` at 2C, because each class has weights of its own.

    Parameters
    ----------
    C, fit_intercept
        As in `SoftmaxProblem`.
    class_weight : dict, "balanced" or None
    method : {"auto", "primal", "dual", "fast"}
        As in `SVMClassifier`.

    Attributes
    ----------
    solution_ : SoftmaxSolution
    coef_, intercept_, classes_, class_weight_
        `coef_` is Wᵀ. For two classes it has one row, the later class's weights minus the earlier's.
    gap_, rounding_ : float
        The relative gap, and the part of it that is an estimate of rounding error.

    Examples
    --------
    >>> model = SoftmaxClassifier(C=10).fit([[0], [1], [2]], ["a", "b", "c"])
    >>> model.predict([[-1], [3]]).tolist(), model.coef_.shape, model.solution_.report.ok
    (['a', 'c'], (3, 1), True)
    """

    _PROBLEM = SoftmaxProblem

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which stays finite where a probability underflows."""
        return log_probabilities(self._scores(X))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row of X."""
        return np.exp(self.predict_log_proba(X))


class MulticlassSVMClassifier(_Scores):
    """The SVM of Crammer and Singer, with the parameters and attributes of `SoftmaxClassifier`.

    With ``fit_intercept=False`` it equals ``LinearSVC(multi_class="crammer_singer")``, which otherwise penalises b.

    Examples
    --------
    >>> model = MulticlassSVMClassifier(C=10).fit([[-1], [0], [1]], ["a", "b", "c"])
    >>> model.predict([[-2], [0.2]]).tolist(), model.coef_.shape, model.solution_.report.ok
    (['a', 'b'], (3, 1), True)
    """

    _PROBLEM = MulticlassSVMProblem
