"""Each contender takes X, y = ±1 or class indices, and the problem's options. C is 1, and peers use their defaults.

It returns an `Answer`, whose objective is then computed here, apart from any library.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse, special
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC

import cvxmargin as cm

SVC_ITERATIONS = 10**7  # on unscaled data SVC can run for minutes


@dataclass
class Answer:
    w: Any  # with a kernel, λᵢyᵢ
    b: Any
    lam: Any = None  # only cvxmargin's, which give the dual value


def ours(X, y, method="auto", exact=False, **options):
    solution = cm.solve(cm.SVMProblem(X, y, **options), method, exact)
    return Answer(solution.lam * y if solution.w is None else solution.w, solution.b, solution.lam)


def svc(X, y, kernel=None):
    options = {"gamma": kernel.gamma} if kernel else {"kernel": "linear"}
    fit = SVC(max_iter=SVC_ITERATIONS, **options).fit(X, y)
    alpha = np.zeros(len(y))
    alpha[fit.support_] = sparse.csr_array(fit.dual_coef_).toarray()[0]
    return Answer(alpha if kernel else X.T @ alpha, fit.intercept_[0])


def linear_svc(X, y, **options):
    return Answer(LinearSVC(random_state=0, **options).fit(X, y).coef_[0], 0)


def by_hand(X, y, C=1):
    w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi))
    cp.Problem(objective, [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0]).solve("CLARABEL")
    return Answer(w.value, b.value)


def our_path(X, y):
    cm.path(cm.SVMProblem(X, y), "0.001", 1000)


def grid_by_hand(X, y):
    for C in np.geomspace(1e-3, 1e3, 200):
        by_hand(X, y, C)


def our_softmax(X, y):
    solution = cm.solve(cm.SoftmaxProblem(X, y))
    return Answer(solution.W, solution.b, solution.lam)


def logistic(X, y, **options):
    fit = LogisticRegression(**options).fit(X, y)
    return Answer(fit.coef_.T, fit.intercept_)


def values(X, y, answer, kernel=None, loss="hinge", fit_intercept=True):
    """The primal value of an answer and, if it has λ, the dual value. Sums are in extended precision."""
    w, b, lam = (
        None if part is None else np.asarray(part, float).astype(np.longdouble) for part in vars(answer).values()
    )
    if w.ndim == 2:
        Z = X @ w + b
        primal = (w**2).sum() / 2 + (np.logaddexp.reduce(Z, axis=1) - Z[np.arange(len(y)), y]).sum()
        if lam is None:
            return primal, None
        P = (np.eye(w.shape[1])[y] - lam).astype(float).clip(0)
        return primal, special.entr(P).sum(dtype=np.longdouble) - ((X.T @ lam) ** 2).sum() / 2
    if kernel:
        used = np.flatnonzero(w)
        scores = np.exp(-kernel.gamma * cdist(X, X[used], "sqeuclidean")) @ w[used]
        norm = w @ scores
    else:
        scores, norm = X @ w, w @ w
    squared = loss == "squared_hinge"
    primal = norm / 2 + (np.maximum(0, 1 - y * (scores + b)) ** (1 + squared)).sum()
    if lam is None:
        return primal, None
    if not kernel:
        centred = X - X.mean(axis=0) if fit_intercept and not sparse.issparse(X) else X
        norm = ((centred.T @ (lam * y)) ** 2).sum()
    return primal, lam.sum() - norm / 2 - squared * (lam @ lam) / 4
