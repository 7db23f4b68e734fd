"""scikit-learn's classifiers, and what each one really minimises."""

import inspect
import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from ...base.arrays import Array
from ...base.errors import InputError
from ...base.inputs import column_names
from ...base.numbers import quoted, show
from ...kkt.points import SVMPoint
from ...models.svm import SVMProblem
from . import pairs, weights
from .fit import Data, Fit, Piece, against_rest, coefficients, plain

_REMEDY = (
    "Check that this is the training data, with any sample_weight. "
    "Then fit again with a smaller tol and a larger max_iter, on standardised features."
)
_AGAINST_REST = "It is one-vs-rest: each class has a problem of its own, and the highest score wins."


def unwrap(model: Any, X: Any) -> tuple[Any, Any, list[str]]:
    """The classifier inside any searches and pipelines, and X as that classifier saw it."""
    findings = []
    while True:
        try:
            check_is_fitted(model)
        except (NotFittedError, TypeError):
            raise InputError(f"the {type(model).__name__} is not fitted; call its fit first") from None
        names, given = getattr(model, "feature_names_in_", None), column_names(X)
        if names is not None and given:
            if missing := [name for name in names if name not in given]:
                raise InputError(f"X has no column {quoted(missing[0])}; give the data that the model was trained on")
            X = X[list(names)]
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
            findings.append("It is the best estimator of a search, which was refitted on all the data.")
        elif isinstance(model, Pipeline):
            X, model = _transformed(model, X), model[-1]
            findings.append("It is the last step of a pipeline, audited on the features that the earlier steps give.")
        else:
            return model, X, findings


def _transformed(pipeline: Any, X: Any) -> Any:
    for name, step in pipeline.steps[:-1]:
        try:
            X = X if step in (None, "passthrough") else step.transform(X)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"the pipeline's step {quoted(name)} cannot transform X ({quoted(error, 200)}); give the training data"
            ) from error
    return X


def read(model: Any, data: Data) -> Fit:
    readers = {SVC: _svc, LinearSVC: _linear_svc, LogisticRegression: _logistic, OneVsRestClassifier: _one_vs_rest}
    reader = next((reader for kind, reader in readers.items() if isinstance(model, kind)), None)
    if reader is None:
        raise InputError(
            f"{type(model).__name__} cannot be audited; give an SVC, a LinearSVC or a LogisticRegression, "
            "alone or in a pipeline, a refitted search or a OneVsRestClassifier"
        )
    data.require_classes(plain(model.classes_))
    if (width := getattr(model, "n_features_in_", data.X.shape[1])) != data.X.shape[1]:
        raise InputError(f"X has {data.X.shape[1]} columns but the model has {width}; give the data it was trained on")
    fit = reader(model, data)
    if 0 <= (limit := getattr(model, "max_iter", -1)) <= np.max(plain(getattr(model, "n_iter_", -1))):
        fit.findings.append(f"It stopped at max_iter = {limit}, before it met its own tolerance.")
    return fit


def _one_vs_rest(model: Any, data: Data) -> Fit:
    positions = range(len(data.classes))[-len(model.estimators_) :]
    fits = []
    for k, wrapped in zip(positions, model.estimators_, strict=True):
        inner, X, notes = unwrap(wrapped, data.X)
        own = data if X is data.X else Data.of(X, data.labels, data.weights, replace(data.source, feature_names=None))
        fit = read(inner, own.one_against_rest(k))
        fits.append(replace(fit, findings=notes + fit.findings))
    findings = dict.fromkeys([_AGAINST_REST] * (len(fits) > 1) + [text for fit in fits for text in fit.findings])
    return Fit(fits[0].name, against_rest(data, [fit.pieces[0] for fit in fits]), _REMEDY, list(findings))


def _svc(model: Any, data: Data) -> Fit:
    if (count := model.shape_fit_[0]) != len(data.index):
        raise InputError(f"X has {len(data.index):,} rows but the SVC was fitted on {count:,}; give that data")
    support, order = _support(model, data), range(len(data.classes))
    # Only `_gamma` holds the number that "scale" or "auto" stood for.
    settings = {"degree": model.degree, "gamma": model._gamma, "coef0": model.coef0}
    data, kernel = pairs.with_kernel(data, model.kernel, settings)
    sign = -1 if len(order) == 2 else 1  # for two classes, scikit-learn negates what LIBSVM gives
    alpha, b = sign * coefficients(model.dual_coef_, "dual_coef_"), sign * coefficients(model.intercept_, "intercept_")
    every = pairs.pairs(data, order, support, alpha, b)
    pieces = [pairs.piece(data, kernel, pair, model.C, model.class_weight_) for pair in every]
    findings = list(pairs.findings(data, kernel))
    if model.support_vectors_.shape[0] == 0 and (support != model.support_).any():
        findings.append(
            "Its support_ skips the samples of zero weight, so its own predict reads the wrong columns of the kernel "
            "matrix. This audit uses the right ones. Drop those samples before fitting."
        )
    return Fit("scikit-learn's SVC", pieces, _REMEDY, findings, pairs.voting(order, model.break_ties))


def _support(model: Any, data: Data) -> Array:
    """The support vectors' rows in X. `support_` counts only the samples whose weight is positive."""
    if len(model.n_support_) != len(data.classes):
        raise InputError("the SVC was fitted with zero weight on a whole class; drop that class and fit it again")
    classes, vectors = np.repeat(np.arange(len(data.classes)), model.n_support_), model.support_vectors_
    stored = vectors.shape[0] > 0  # not with a precomputed or callable kernel
    kept = np.flatnonzero(data.weights > 0)
    rows = kept[np.minimum(model.support_, len(kept) - 1)]
    rows = np.where((model.support_ < len(kept)) & (data.index[rows] == classes), rows, -1)
    if stored and ((rows < 0).any() or (sparse.csr_array(data.X[rows]) != sparse.csr_array(vectors)).nnz):
        rows = pairs.locate(data, vectors, classes)  # the same samples may have come in another order
    return pairs.require_located(rows)


def _class_weights(model: Any, data: Data) -> Array:
    # From version 1.7, "balanced" counts sample weights, and this function takes them.
    counts_weights = "sample_weight" in inspect.signature(compute_class_weight).parameters
    options = {"sample_weight": data.weights} if counts_weights else {}
    return compute_class_weight(model.class_weight, classes=data.classes, y=data.labels, **options)


def _liblinear(model: Any, data: Data) -> tuple[list[tuple[Data, Array]], list[str]]:
    """Each two-class problem's data and w. The intercept is the weight of a constant feature."""
    W, class_weights, findings = coefficients(model.coef_, "coef_"), _class_weights(model, data), []
    if model.fit_intercept:
        scaling = 1 if model.intercept_scaling == "deprecated" else model.intercept_scaling
        W = np.column_stack([W, coefficients(model.intercept_, "intercept_") / scaling])
        data = data.with_constant(scaling)
        findings.append(
            f"It penalises the intercept, by fitting it as one more feature that is always {show(scaling)} "
            "(intercept_scaling). So the optimum changes when the data is shifted."
        )
    # A search multiplies the class weights into the samples' before LIBLINEAR sees them.
    everywhere = len(W) == 1 or isinstance(model, LogisticRegressionCV)
    if len(W) > 1:
        findings.append(_AGAINST_REST)
        findings += ["A class's weight applies in its own problem only."] * bool(model.class_weight and not everywhere)
    problems = []
    for k, w in enumerate(W):
        weights = data.weights * np.where(everywhere | (data.index == k), class_weights[data.index], 1)
        problems.append((replace(data.one_against_rest(k) if len(W) > 1 else data, weights=weights), w))
    return problems, findings


def _linear_svc(model: Any, data: Data) -> Fit:
    for option, supported in (("penalty", "l2"), ("multi_class", "ovr")):
        if (value := getattr(model, option)) != supported:
            raise InputError(f'LinearSVC with {option}="{value}" cannot be audited; use {option}="{supported}"')
    problems, findings = _liblinear(model, data)
    pieces = []
    for own, w in problems:
        problem = SVMProblem(own.X, own.labels, model.C, None, own.weights, model.loss, False).with_source(own.source)
        lam = 2 * problem.costs * np.maximum(0, 1 - problem.y * (own.X @ w)) if problem.squared_hinge else None
        pieces.append(Piece("both classes", problem, SVMPoint(lam, w=w, b=0.0), own.X, np.arange(len(own.index))))
    if model.loss == "squared_hinge":
        loss = "It minimises the squared hinge, not the hinge. It stores no multipliers, so they are λᵢ = 2Cᵢξᵢ."
    else:
        loss = "It stores no multipliers, so its w is checked with the optimum's λ, which gives the smallest gap."
    return Fit("scikit-learn's LinearSVC", against_rest(data, pieces), _REMEDY, [loss, *findings])


def _penalty(model: Any) -> Array:
    """C for each row of coef_. Version 1.8 replaced `penalty` by `l1_ratio`, and 1.10 replaced C by alpha = 1/C."""
    if isinstance(model, LogisticRegressionCV):
        if not model.refit:
            raise InputError("LogisticRegressionCV with refit=False averages several fits; use refit=True")
        ratios = getattr(model, "l1_ratio_", 0)
        C = _reciprocal(model.alpha_) if hasattr(model, "alpha_") else model.C_
    else:
        ratios = model.l1_ratio
        C = _reciprocal(model.alpha) if model.C == "deprecated" else model.C
    penalty, C = getattr(model, "penalty", "deprecated"), np.resize(C, model.coef_.shape[0]).astype(float)
    if penalty is None or np.isinf(C).all():
        return np.full(len(C), math.inf)
    if penalty == "l1" or (penalty != "l2" and any(np.ravel(ratios))):
        raise InputError("LogisticRegression with an L1 or elastic-net penalty cannot be audited; use l1_ratio=0")
    return C


def _reciprocal(alpha: Any) -> Array:
    with np.errstate(divide="ignore"):
        return 1 / np.asarray(alpha, float)


def _logistic(model: Any, data: Data) -> Fit:
    C, W = _penalty(model), coefficients(model.coef_, "coef_")
    b = coefficients(model.intercept_, "intercept_") if model.fit_intercept else None
    scheme = getattr(model, "multi_class", None)  # a choice until version 1.7
    findings: list[str] = []
    if model.solver == "liblinear":
        problems, findings = _liblinear(model, data)
        pieces = [weights.piece(own, w[:, None], None, cost) for (own, w), cost in zip(problems, C, strict=True)]
    elif scheme == "ovr" and len(W) > 1:
        pieces, findings = [], [_AGAINST_REST]
        for k in range(len(W)):
            own = data.one_against_rest(k)
            weighed = own if model.class_weight == "balanced" and not isinstance(model, LogisticRegressionCV) else data
            own = replace(own, weights=data.weights * _class_weights(model, weighed)[weighed.index])
            pieces.append(weights.piece(own, W[[k]].T, None if b is None else b[[k]], C[k]))
    else:
        if scheme == "multinomial" and len(W) == 1:  # it keeps the second of two opposite rows
            W, b = np.vstack([-W, W]), None if b is None else np.append(-b, b)
        weighted = replace(data, weights=data.weights * _class_weights(model, data)[data.index])
        pieces = [weights.piece(weighted, W.T, b, C[0])]
    findings += [weights.HALVED] * (len(W) == 1 or len(pieces) > 1)
    return Fit("scikit-learn's LogisticRegression", against_rest(data, pieces), _REMEDY, findings)
