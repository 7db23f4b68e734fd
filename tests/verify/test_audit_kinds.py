"""For every kind of model, a converged fit passes and one that stopped early fails."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

import cvxmargin as cm

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")

RANDOM = np.random.default_rng(0)
LABELS = np.array(list("caab"))[np.arange(48) % 4]
X = RANDOM.normal(size=(48, 3)) + 1 + 1.5 * (LABELS[:, None] == np.array(list("abc")))
VALUES = X @ [1, -2, 0.5] + RANDOM.normal(size=48)
WEIGHTS = RANDOM.integers(0, 4, 48).astype(float)
TIGHT = {"tol": 1e-9, "max_iter": 1_000_000}


def logistic(share, **options):
    penalty = {"penalty": "elasticnet" if share < 1 else "l1"} if "penalty" in LogisticRegression().get_params() else {}
    return LogisticRegression(l1_ratio=share, **penalty, **options)


MODELS = [
    NuSVC(nu=0.4),
    NuSVC(nu=0.6, kernel="linear", class_weight={"a": 3}),
    OneClassSVM(nu=0.3),
    OneClassSVM(kernel="linear"),
    SVR(C=3, epsilon=0.4),
    SVR(kernel="linear", epsilon=0),
    NuSVR(C=2, nu=0.3),
    NuSVR(nu=1, kernel="poly", degree=2, coef0=1),
    LinearSVR(C=2, epsilon=0.3, intercept_scaling=2),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.3, fit_intercept=False, dual=True),
    LinearSVC(penalty="l1", C=0.5, intercept_scaling=2, class_weight={"a": 2}),
    logistic(0.4, solver="saga", C=2),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_converged_fit_passes_and_one_stopped_early_fails(model):
    y = LABELS if is_classifier(model) else None if isinstance(model, OneClassSVM) else VALUES
    model = clone(model).set_params(**{"random_state": 0} if "random_state" in model.get_params() else {})
    good, early = (clone(model).set_params(**o).fit(X, y, WEIGHTS) for o in (TIGHT, {"max_iter": 1}))
    result = cm.audit(good, X, y, sample_weight=WEIGHTS)
    assert result.suboptimality < 1e-5 and result.gap < 1e-3
    assert result.differing_predictions == (None if y is VALUES else 0)
    result = cm.audit(early, X, y, sample_weight=WEIGHTS)
    assert not result.ok and "stopped at max_iter" in " ".join(result.findings)
    if y is LABELS:
        assert result.differing_predictions == (early.predict(X) != good.predict(X)).sum()


@pytest.mark.parametrize("y", [LABELS, LABELS == "a"], ids=["three", "two"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_crammer_singer_is_the_multiclass_svm_with_b_penalised(y, weights):
    model = LinearSVC(multi_class="crammer_singer", C=0.5, class_weight="balanced", random_state=0)
    good, early = (clone(model).set_params(tol=tol).fit(X, y, weights) for tol in (1e-7, 5))
    result = cm.audit(good, X, y, sample_weight=weights)
    assert result.suboptimality < 1e-5 and isinstance(result.problem, cm.MulticlassSVMProblem)
    assert not cm.audit(early, X, y, sample_weight=weights).ok


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (SGDClassifier(class_weight="balanced"), LABELS),
        (SGDClassifier("log_loss", class_weight={True: 2}), LABELS == "a"),
        (SGDClassifier("squared_hinge", fit_intercept=False, learning_rate="invscaling", eta0=0.01), LABELS == "a"),
        (SGDRegressor("epsilon_insensitive", epsilon=0.5, learning_rate="optimal"), VALUES),
    ],
    ids=["hinge", "log", "squared", "regression"],
)
def test_stochastic_descent_solves_the_problem_with_C_of_one_over_m_alpha(model, y):
    model = clone(model).set_params(alpha=0.1, tol=None, random_state=0)
    good, early = (clone(model).set_params(max_iter=n).fit(X, y, sample_weight=WEIGHTS) for n in (30_000, 2))
    assert cm.audit(good, X, y, sample_weight=WEIGHTS).ok and not cm.audit(early, X, y, sample_weight=WEIGHTS).ok


def test_an_l1_fit_is_measured_by_its_own_objective():
    y = LABELS == "a"
    fitted = logistic(1, solver="liblinear", tol=0.2, random_state=0).fit(sparse.csr_array(X), y)
    loss = np.logaddexp(0, np.where(y, -1, 1) * fitted.decision_function(X)).sum()
    result = cm.audit(fitted, sparse.csr_array(X), y)
    assert result.parts[0].objective == pytest.approx(abs(fitted.coef_).sum() + abs(fitted.intercept_[0]) + loss)
    assert not result.ok and "‖w‖₁ + Σ Cᵢ log" in str(result)


def test_a_trivial_optimum_passes_only_a_model_that_is_trivial_too():
    centred = X - X.mean(axis=0)
    result = cm.audit(OneClassSVM(kernel="linear", tol=0.1).fit(centred), centred)
    assert result.suboptimality == math.inf and not result.ok and "optimum is trivial" in str(result)
    assert cm.audit(SVR(epsilon=100).fit(X, VALUES), X, VALUES).ok


def test_regression_is_not_excused_by_other_values_or_none():
    fitted = SVR().fit(X, VALUES)
    assert cm.audit(fitted, X[::-1], VALUES[::-1]).ok and not cm.audit(fitted, X, VALUES[::-1]).ok
    with pytest.raises(cm.InputError, match="y is missing"):
        cm.audit(fitted, X)
    for option in {"epsilon": 0.2}, {"penalised_bias": True}:
        with pytest.raises(cm.InputError, match=f"leave {next(iter(option))} out"):
            cm.audit(fitted, X, VALUES, **option)


FRAME = pd.DataFrame({"x": X[:, 0], "kind": RANDOM.choice(list("pqrstu"), 48)})
WIDE = RANDOM.normal(size=(48, 40))
TEXTS = [" ".join(RANDOM.choice(["aa", "bb", "cc", "dd", 2 * label], 5)) for label in LABELS]


def encoded(encoder):
    return make_column_transformer((encoder, ["kind"]), remainder="passthrough")


def rough_pca(seed):
    return PCA(3, svd_solver="randomized", n_oversamples=2, iterated_power=1, random_state=seed)


@pytest.mark.parametrize(
    ("model", "given", "y"),
    [
        (make_pipeline(rough_pca(0), SVC(**TIGHT)), WIDE, LABELS),
        (make_pipeline(rough_pca(0), LogisticRegression(**TIGHT)), WIDE, LABELS),
        (make_pipeline(encoded(TargetEncoder(random_state=0)), LogisticRegression(**TIGHT)), FRAME, LABELS),
        (OneVsRestClassifier(make_pipeline(encoded(OneHotEncoder()), SVC(**TIGHT))), FRAME, LABELS),
        (OneVsRestClassifier(make_pipeline(TfidfVectorizer(), LinearSVC(**TIGHT))), TEXTS, LABELS),
        (TransformedTargetRegressor(SVR(**TIGHT), transformer=StandardScaler()), X, VALUES),
    ],
    ids=["pca-svc", "pca", "target-encoder", "frame", "text", "transformed-y"],
)
def test_a_wrapped_model_is_audited_on_what_it_saw_in_training(model, given, y):
    result = cm.audit(model.fit(given, y), given, y)
    assert result.suboptimality < 1e-6 and "approximate" not in " ".join(result.findings)


def test_features_that_cannot_be_repeated_are_not_blamed_on_the_model():
    fitted = make_pipeline(encoded(TargetEncoder(random_state=0)), LogisticRegression(**TIGHT)).fit(FRAME, LABELS)
    with pytest.raises(cm.InputError, match=r"cannot decide.*random_state"):
        cm.audit(fitted.set_params(columntransformer__targetencoder__random_state=None), FRAME, LABELS)
