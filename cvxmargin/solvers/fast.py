"""The fast route's proposals for an SVM, best first."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..base.arrays import Array, dense
from ..base.progress import waiting_for
from ..kernels import RBF, Polynomial
from ..models.svm import SVMProblem
from .box import Proposal
from .interior import Program
from .screening import solve_tall

_LIBSVM_STEPS_A_SAMPLE = 200  # it needs a few when all is well, and millions at a large C
_SMALL_KERNEL = 3_000  # up to here, factorising the kernel matrix beats pivoting from a poor start
_FEW_DOCUMENTS = 500  # past this, wide sparse data too starts from libsvm, which spares a dozen factorisations


def proposals(problem: SVMProblem) -> Iterator[Proposal]:
    space, counted = problem.space, problem.counted
    m, d = int(counted.sum()), problem.X.shape[1]
    like_text = sparse.issparse(problem.X) and d >= m > _FEW_DOCUMENTS
    if (problem.kernel is not None or like_text) and problem.boxed and problem.fit_intercept:
        lam, converged = _libsvm(problem)
        if converged or m > _SMALL_KERNEL:
            yield _at_full_length(problem, Proposal(lam, np.zeros(m)))
    if problem.kernel is None and problem.boxed and d * d < m:
        X = space.X if counted.all() else space.X[counted]
        y, caps = 1.0 * problem.y[counted], problem.caps[counted]
        iterate = solve_tall(X, y, caps, problem.fit_intercept, space.squared_radius or 1)
    else:
        iterate = Program.of(problem).solve()
    if iterate.converged or not problem.infinite_C:
        yield _at_full_length(problem, iterate)


def _at_full_length(problem: SVMProblem, proposal: Proposal) -> Proposal:
    lam, surplus = np.zeros((2, len(problem.y)))
    lam[problem.counted], surplus[problem.counted] = proposal.lam, proposal.surplus
    return Proposal(lam, surplus)


def _libsvm(problem: SVMProblem) -> tuple[Array, bool]:
    """libsvm's λ for the samples of positive weight, and whether it finished."""
    from sklearn.svm import SVC

    kernel, rows = problem.kernel, np.flatnonzero(problem.counted)
    options: dict[str, Any] = {"kernel": "precomputed"}
    if isinstance(kernel, RBF | Polynomial):
        X, options = problem.X[rows], {"kernel": "rbf", "gamma": float(kernel.gamma)}
        if isinstance(kernel, Polynomial):
            options |= {"kernel": "poly", "degree": kernel.degree, "coef0": float(kernel.coef0)}
        elif not sparse.issparse(X):
            X = X - X.mean(axis=0)  # libsvm expands ‖x − z‖², which loses digits far from the origin
        if sparse.issparse(X):
            X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    else:
        X = problem.space.gram(rows, rows)
    model = SVC(C=problem.C, max_iter=10_000 + _LIBSVM_STEPS_A_SAMPLE * len(rows), random_state=0, **options)
    lam = np.zeros(len(rows))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            waiting_for("libsvm", lambda: model.fit(X, problem.y[rows], problem.sample_weight[rows]))
        except ValueError:  # its single-precision kernel values overflowed
            return lam, False
    lam[model.support_] = abs(dense(model.dual_coef_)[0])
    return lam, model.fit_status_ == 0
