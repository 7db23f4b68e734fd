"""The fast route's proposals for a `BoxQP`, best first."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..base.arrays import Array, dense
from ..base.progress import waiting_for
from ..base.quiet import quietly
from ..kernels import RBF, Polynomial
from ..models.boxqp import BoxQP
from ..models.space import KernelSpace, LinearSpace
from .interior import solve_interior
from .proposal import Proposal
from .screening import solve_tall

_LIBSVM_STEPS_A_SAMPLE = 200  # it needs a few when all is well, and millions at a large C
_SMALL_KERNEL = 3_000  # up to here, factorising the kernel matrix beats pivoting from a poor start
_FEW_DOCUMENTS = 500  # past this, wide sparse data too starts from libsvm, which spares a dozen factorisations


def proposals(qp: BoxQP) -> Iterator[Proposal]:
    n, d, linear = int(qp.movable.sum()), qp.space.X.shape[1], isinstance(qp.space, LinearSpace)
    like_text = sparse.issparse(qp.space.X) and d >= n > _FEW_DOCUMENTS
    if (not linear or like_text) and qp.can_stretch and len(qp.equalities) == 1 and (abs(qp.target) == 1).all():
        alpha, converged = _libsvm(qp)
        if converged or n > _SMALL_KERNEL:
            yield Proposal(alpha, np.zeros(len(alpha)))
    screenable = linear and qp.is_bounded and not qp.has_ridge and qp.low.max() <= 0 <= qp.high.min()
    iterate = solve_tall(qp) if screenable and d * d < n else solve_interior(qp)
    if iterate.converged or qp.is_bounded or qp.has_ridge:
        yield iterate


def _libsvm(qp: BoxQP) -> tuple[Array, bool]:
    """libsvm's α, and whether it finished."""
    from sklearn.svm import SVC

    space, rows = qp.space, np.flatnonzero(qp.movable)
    kernel = space.kernel if isinstance(space, KernelSpace) else None
    options: dict[str, Any] = {"kernel": "precomputed"}
    if isinstance(kernel, RBF | Polynomial):
        X, options = space.X[qp.samples(rows)], {"kernel": "rbf", "gamma": float(kernel.gamma)}
        if isinstance(kernel, Polynomial):
            options |= {"kernel": "poly", "degree": kernel.degree, "coef0": float(kernel.coef0)}
        elif not sparse.issparse(X):
            X = X - X.mean(axis=0)  # libsvm expands ‖x − z‖², which loses digits far from the origin
        if not isinstance(X, np.ndarray):
            X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    else:
        X = qp.gram(rows)
    model = SVC(max_iter=10_000 + _LIBSVM_STEPS_A_SAMPLE * len(rows), random_state=0, **options)
    alpha = np.zeros(len(qp.target))
    with quietly():
        try:
            waiting_for("libsvm", lambda: model.fit(X, qp.target[rows], (qp.high - qp.low)[rows]))
        except ValueError:  # its single-precision kernel values overflowed
            return alpha, False
    alpha[rows[model.support_]] = dense(model.dual_coef_)[0]
    return alpha, model.fit_status_ == 0
