"""Of the many α that can be optimal in a `BoxQP`, the one of least norm. It is the same whichever solver ran."""

import numpy as np

from ..base import limits
from ..base.arrays import Array, distinct_row_index, fractions
from ..base.linalg import Cholesky, row_reduce
from ..base.polyhedra import shortest
from ..base.tolerances import DEPENDENT, TIE
from ..kernels import RBF
from ..models.boxqp import BoxQP
from ..models.space import KernelSpace
from .refine import at_nearby_bounds


def least_norm(qp: BoxQP, alpha: Array, tight: Array) -> Array | None:
    """The shortest optimal α, from any optimal one and the flags of its zero residuals. None if it is that one."""
    unknowns = np.flatnonzero(tight & qp.movable)
    if qp.has_ridge or qp.space.X.shape[0] > limits.LEAST_NORM_SAMPLES:  # a ridge leaves one optimum only
        return None
    if isinstance(qp.space, KernelSpace) and isinstance(qp.space.kernel, RBF) and unknowns.size:
        point = distinct_row_index(qp.space.X[qp.samples(unknowns)])  # only copies of one point can trade
        unknowns = unknowns[np.bincount(point)[point] > 1]
    if len(unknowns) < 2 - (not qp.equalities) or (basis := _basis(qp, unknowns)) is None:
        return None
    best = alpha.copy()
    best[unknowns] = shortest(basis, alpha[unknowns], qp.low[unknowns], qp.high[unknowns])
    if qp.is_exact:
        return best if (best != alpha).any() else None
    if abs(best - alpha).max() <= TIE * abs(alpha).max():
        return None
    return best if (cleaned := at_nearby_bounds(qp, best)) is None else cleaned


def _basis(qp: BoxQP, unknowns: Array) -> Array | None:
    """Independent columns that span what a change in these unknowns must leave alone. None if nothing can change."""
    vectors = qp.vectors(unknowns)
    if qp.is_exact:
        pivots = row_reduce(vectors)[1]
        basis = vectors[:, pivots] if pivots else fractions(np.zeros((len(vectors), 1), int))
        return basis if len(pivots) < len(unknowns) else None
    sizes = abs(vectors).max(axis=0)
    vectors = vectors[:, sizes > 0] / sizes[sizes > 0]
    if not vectors.size:
        return np.zeros((len(unknowns), 1))
    if vectors.shape[1] >= len(vectors):  # a quick look spares the usual case its singular values
        quick = Cholesky.of(vectors @ vectors.T)
        if quick.rank == len(vectors) and quick.lower.diagonal().min() ** 2 > DEPENDENT * vectors.shape[1]:
            return None
    left, singular_values, _ = np.linalg.svd(vectors, full_matrices=False)
    basis = left[:, singular_values > TIE * singular_values[0]]
    return basis if basis.shape[1] < len(unknowns) else None
