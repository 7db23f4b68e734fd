"""Seeing through scikit-learn's searches, pipelines and other wrappers, to the model and the data that it saw."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ...base.errors import InputError
from ...base.inputs import as_array, column_names
from ...base.numbers import quoted
from ...base.quiet import quietly
from . import sklearn
from .data import Given, plain
from .fit import Fit
from .linear import AGAINST_REST, against_rest

_SAME = 1e-9  # features that differ by this share of the largest differ by rounding


def read(model: Any, given: Given, doubt: str = "") -> Fit:
    """`doubt` says why the features are not quite those that the model saw."""
    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError):
        raise InputError(f"the {type(model).__name__} is not fitted; call its fit first") from None
    given = replace(given, X=_by_name(model, plain(given.X)), y=plain(given.y))
    if hasattr(model, "best_estimator_"):
        fit = read(model.best_estimator_, given, doubt)
        note = "It is the best estimator of a search, which was refitted on all the data."
    elif isinstance(model, Pipeline):
        X, own_doubt = _features(model, given)
        fit = read(model[-1], replace(given, X=X), doubt or own_doubt)
        note = "It is the last step of a pipeline, audited on the features that the earlier steps give."
    elif isinstance(model, TransformedTargetRegressor):
        values = given.y if given.y is None else _transformed("of y", model.transformer_, _column(given.y))
        fit = read(model.regressor_, replace(given, y=values), doubt)
        note = "It is audited on the transformed values of y."
    elif isinstance(model, OneVsRestClassifier):
        return _one_vs_rest(model, given, doubt)
    else:
        return replace(sklearn.read(model, given, approximate=bool(doubt)), doubt=doubt)
    return replace(fit, findings=[note, *fit.findings])


def _column(y: Any) -> Any:
    return as_array(y, "y").reshape(-1, 1)


def _by_name(model: Any, X: Any) -> Any:
    names, given = getattr(model, "feature_names_in_", None), column_names(X)
    if names is None or not given:
        return X
    if missing := [name for name in names if name not in given]:
        raise InputError(f"X has no column {quoted(missing[0])}; give the data that the model was trained on")
    return X[list(names)]


def _one_vs_rest(model: Any, given: Given, doubt: str) -> Fit:
    # X may be text or a data frame, which only the wrapped pipelines can read.
    labels = Given(np.zeros((len(np.atleast_1d(given.y)), 1)), given.y, None).read("classes")
    labels.require_classes(plain(model.classes_))
    positions = range(len(labels.classes))[-len(model.estimators_) :]
    fits = [
        read(inner, replace(given, y=(labels.index == k).astype(int)), doubt)
        for k, inner in zip(positions, model.estimators_, strict=True)
    ]
    findings = [AGAINST_REST] * (len(fits) > 1) + [text for fit in fits for text in fit.findings]
    pieces = against_rest(labels.classes, [fit.pieces[0] for fit in fits])
    return Fit(fits[0].name, pieces, fits[0].remedy, findings, doubt=max(fit.doubt for fit in fits))


def _features(pipeline: Any, given: Given) -> tuple[Any, str]:
    """What the last step was trained on, and a doubt if that cannot be recovered.

    Training calls each step's `fit_transform`, which need not give what `transform` gives afterwards: TargetEncoder
    holds out folds, and a randomised PCA approximates. Only fitting a copy of the step shows whether it does.
    """
    X, doubt = given.X, ""
    for name, step in pipeline.steps[:-1]:
        if step is None or step == "passthrough":
            continue
        later = _transformed(quoted(name), step, X)
        trained, copy_later = _fitted_again(step, X, given.y) or (later, later)
        if _same(trained, copy_later):
            X = later
        elif _same(copy_later, later) and _same(trained, (_fitted_again(step, X, given.y) or [None])[0]):
            X = trained
        else:
            X = later
            doubt = doubt or (
                f"the pipeline's step {quoted(name)} gave other features in training than it gives now, and fitting "
                "it again does not repeat them; give it a fixed random_state, and pass the rows in their training order"
            )
    return X, doubt


def _transformed(name: str, step: Any, X: Any) -> Any:
    try:
        return step.transform(X)
    except (AttributeError, TypeError, ValueError, LookupError) as error:
        raise InputError(
            f"the step {name} cannot transform this data ({quoted(error, 200)}); give the training data"
        ) from error


def _fitted_again(step: Any, X: Any, y: Any) -> tuple[Any, Any] | None:
    """What a copy of the step gives in training, and afterwards. None if it cannot be fitted from X and y alone."""
    try:
        with quietly():
            copy = clone(step)
            return copy.fit_transform(X, y), copy.transform(X)
    except (AttributeError, TypeError, ValueError, RuntimeError):
        return None


def _same(first: Any, second: Any) -> bool:
    if np.shape(first) != np.shape(second):
        return False
    try:
        a, b = (
            sparse.csr_array(x if sparse.issparse(x) else np.nan_to_num(np.asarray(x, float))) for x in (first, second)
        )
    except (TypeError, ValueError):  # text, for a later step to encode
        return bool((np.asarray(first, object).astype(str) == np.asarray(second, object).astype(str)).all())
    return bool(abs(a - b).max() <= _SAME * abs(a).max())
