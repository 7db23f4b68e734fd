"""The problems, and who solves each. The data comes with scikit-learn or is generated from a seed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import contenders as by
import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import normalize, scale

import cvxmargin as cm


@dataclass
class Workload:
    """The first contender is cvxmargin, and the others' times are given as multiples of its time."""

    data: Callable
    contenders: dict[str, Callable]
    options: dict = field(default_factory=dict)


def irises():
    X, y = datasets.load_iris(return_X_y=True)
    return X[50:], 2 * y[50:] - 3


def cancer(standardised=False):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    return scale(X) if standardised else X, 2 * y - 1


def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X / 16, y


def synthetic(m, d, decimals=None):
    X, y = datasets.make_classification(m, d, n_informative=d // 2, n_redundant=0, flip_y=0.05, random_state=0)
    return X if decimals is None else X.round(decimals), 2 * y - 1


def documents(m, d):
    X = normalize(sparse.random(m, d, density=50 / d, format="csr", random_state=np.random.default_rng(0)))
    return X, np.where(X @ np.random.default_rng(1).normal(size=d) > 0, 1, -1)


FAST = {"cvxmargin": partial(by.ours, method="fast")}
BY_HAND = {"cvxpy by hand": by.by_hand}
LINEAR = FAST | {'cvxmargin, `"primal"`': partial(by.ours, method="primal")} | BY_HAND | {"`SVC`": by.svc}
LIBLINEAR = FAST | {"`LinearSVC`": by.linear_svc}
EXACT = {"cvxmargin": partial(by.ours, exact=True)} | BY_HAND
SOFTMAX = {
    "cvxmargin": by.our_softmax,
    "newton-cholesky, tol=1e-12": partial(by.logistic, solver="newton-cholesky", tol=1e-12),
    "lbfgs": by.logistic,
}

WORKLOADS = {
    "Two irises, 100 × 4": Workload(irises, LINEAR),
    "Breast cancer, 569 × 30": Workload(cancer, LINEAR),
    "The same, standardised": Workload(partial(cancer, standardised=True), LINEAR),
    "Synthetic, 20,000 × 20": Workload(partial(synthetic, 20_000, 20), LINEAR),
    "Synthetic, 100,000 × 20": Workload(partial(synthetic, 100_000, 20), FAST),
    "Synthetic, 1,000,000 × 20": Workload(partial(synthetic, 1_000_000, 20), FAST),
    "Squared hinge, no b, 100,000 × 20": Workload(
        partial(synthetic, 100_000, 20), LIBLINEAR, {"loss": "squared_hinge", "fit_intercept": False}
    ),
    "Sparse, 3,000 × 50,000": Workload(partial(documents, 3_000, 50_000), FAST | {"`SVC`": by.svc}),
    "Sparse, no b, 3,000 × 50,000": Workload(
        partial(documents, 3_000, 50_000), LIBLINEAR, {"loss": "hinge", "fit_intercept": False}
    ),
    "RBF, 10,000 × 10": Workload(
        partial(synthetic, 10_000, 10), FAST | {"`SVC`": by.svc}, {"kernel": cm.kernels.RBF(0.1)}
    ),
    "Softmax, digits, 1,797 × 64": Workload(digits, SOFTMAX),
    "Exact, breast cancer, 569 × 30": Workload(cancer, EXACT),
    "Exact, 3 decimals, 5,000 × 20": Workload(partial(synthetic, 5_000, 20, decimals=3), EXACT),
    "Exact, 17 digits, 5,000 × 20": Workload(partial(synthetic, 5_000, 20), EXACT),
    "Path, two irises, C from 0.001 to 1000": Workload(
        irises, {"cvxmargin": by.our_path, "200 cvxpy solves": by.grid_by_hand}
    ),
}
