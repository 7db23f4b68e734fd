"""Refusing a kernel matrix that is no matrix of inner products, since its problem would not be convex."""

import numpy as np
from scipy import linalg

from ..base import limits
from ..base.arrays import Array, rounding, to_flint
from ..base.errors import InputError
from ..kernels import Precomputed
from .space import KernelSpace


def require_valid(space: KernelSpace) -> None:
    """Refuse a kernel matrix that overflows, or that is indefinite by more than rounding."""
    if isinstance(space.kernel, Precomputed) and space.X.shape[0] != space.X.shape[1]:
        raise InputError(f"X has shape {space.X.shape}; a precomputed kernel matrix must be square")
    remedy = "use fewer, or the linear kernel"
    limits.require_at_most(space.X.shape[0], limits.KERNEL_SAMPLES, "samples with a kernel", remedy)
    if space.squared_radius >= 0 and not space.may_be_indefinite:
        return
    K = space.matrix
    if not (skew := abs(K - K.T)).max() <= rounding(len(K)) * abs(K).max():
        i, j = np.unravel_index(skew.argmax(), K.shape)
        raise InputError(f"the kernel matrix is not symmetric: K[{i}, {j}] differs from K[{j}, {i}]; use (K + Kᵀ)/2")
    # Each entry's rounding can move an eigenvalue, so the allowance grows with a row's length.
    allowance = rounding(len(K)) * abs(K).sum(axis=1).max()
    if allowance and linalg.lapack.dpotrf(K + allowance * np.eye(len(K)), overwrite_a=1)[1]:
        lowest = linalg.eigvalsh(K, subset_by_index=[0, 0])[0]
        raise InputError(
            f"the kernel matrix has the negative eigenvalue {lowest:.3g}, so the problem is not convex; "
            "use a positive semidefinite kernel, computed in double precision"
        )


def require_provable(samples: int) -> None:
    what = "samples in a kernel matrix that must be proved semidefinite"
    limits.require_at_most(samples, limits.PROVED_MATRIX_SAMPLES, what, "use fewer, or floating point")


def prove_semidefinite(space: KernelSpace) -> None:
    """A symmetric matrix of fractions has no negative eigenvalue when det(t + K) has no negative coefficient."""
    require_provable(space.X.shape[0])
    K: Array = space.matrix
    remedy = "give its entries as fractions, since rounded ones can lose that, or use floating point"
    if (skew := np.argwhere(K != K.T)).size:
        i, j = skew[0]
        raise InputError(f"the kernel matrix is not exactly symmetric: K[{i}, {j}] is not K[{j}, {i}]; {remedy}")
    if any(coefficient < 0 for coefficient in (-to_flint(K)).charpoly().coeffs()):
        raise InputError(f"the kernel matrix has a negative eigenvalue, so it is not exactly semidefinite; {remedy}")
