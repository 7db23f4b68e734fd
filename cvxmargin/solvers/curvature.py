"""A `BoxQP`'s matrix of inner products, for products and for linear systems, without holding more than is needed."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from ..base.arrays import Array, Matrix, squared_row_norms, submatrix
from ..base.linalg import positive_inverse
from ..base.tolerances import TIE
from ..models.boxqp import BoxQP
from ..models.space import KernelSpace, LinearSpace

Operator = Callable[[Array], Array]

FACTORISED = 2_500  # a larger system is solved by conjugate gradients, with a guide of low rank
_FEW = 350  # the same for sparse samples, which are cheap to multiply by, and for a rough answer
_HELD = 8_000  # up to here the matrix is kept, at 512 MB; beyond, each product computes it again in blocks
_WELL_RIDGED = 0.02  # with less ridge than this share of k(x, x), conjugate gradients are slower than a factorisation
_LANDMARKS = 600  # the rank of the approximation that guides conjugate gradients on a kernel
_STEPS = 1_000


def is_sparse(qp: BoxQP) -> bool:
    return isinstance(qp.space, LinearSpace) and sparse.issparse(qp.space.X)


def is_large(qp: BoxQP, count: int) -> bool:
    """Whether a system on this many unknowns is solved by conjugate gradients."""
    return count > (_FEW if is_sparse(qp) else FACTORISED)


class Curvature:
    """K on some of the unknowns."""

    def __init__(self, qp: BoxQP, unknowns: Array, K: Array | None = None) -> None:
        self.qp, self.unknowns, self.samples, self.K = qp, unknowns, qp.samples(unknowns), K
        self._whole: tuple[Curvature, Array] | None = None  # of which this is a part
        self.rows: Matrix | None = None
        if is_sparse(qp) and is_large(qp, len(unknowns)):
            self.rows = qp.space.X if qp.rows is None and len(unknowns) == len(qp.target) else qp.space.X[self.samples]
            self._columns = self.rows.T
        elif K is None and len(unknowns) <= _HELD:
            everything = isinstance(qp.space, KernelSpace) and qp.rows is None and len(unknowns) == len(qp.target)
            self.K = (
                qp.space.matrix
                if everything and isinstance(qp.space, KernelSpace)
                else qp.space.gram(self.samples, self.samples)
            )

    def part(self, kept: Array) -> "Curvature":
        """The same on those of its unknowns that `kept` flags."""
        if len(chosen := np.flatnonzero(kept)) == len(kept):
            return self
        part = Curvature(self.qp, self.unknowns[chosen], None if self.K is None else submatrix(self.K, chosen, chosen))
        part._whole = self, chosen
        return part

    @property
    def inexact(self) -> float:
        """The share of its residual that one step's solve may leave. A kernel's smooth errors add up, so it is less."""
        return 0.1 if self.rows is not None or len(self.unknowns) <= FACTORISED else 0.003

    def times(self, v: Array) -> Array:
        if self.rows is not None:
            return self.rows @ (self._columns @ v)
        if self.K is not None:
            return v @ self.K if len(v) <= _FEW else blas.dsymv(1.0, self.K.T, v)  # which reads only half of it
        return self.qp.space.products(self.samples, self.samples, v)

    def solver(
        self, extra: Array, members: Array, slack: float = 0, rough: bool = False
    ) -> Callable[[Array, Array, float], tuple[Array, Array]]:
        """Solves (K + diag(extra))x + members·offsets = rhs and membersᵀx − slack·offsets = totals, for both.

        Its arguments are `rhs`, `totals`, and the error that may be left in each of the first equations.
        """
        n = len(extra)
        hard = n > FACTORISED and extra.mean() < _WELL_RIDGED * self.qp.space.squared_radius
        direct = self.K is not None and (hard or not (n > _FEW if rough else is_large(self.qp, n)))
        if direct and self.K is not None:
            H = self.K.copy()
            H.flat[:: len(H) + 1] += extra
            inverse = positive_inverse(H)
        else:
            inverse = self._approximate_inverse(extra, rough)
        per_offset = inverse(members) if members.size else members
        balancing = positive_inverse(members.T @ per_offset + slack * np.eye(members.shape[1]))

        def guess(rhs: Array, totals: Array | float = 0) -> tuple[Array, Array]:
            x = inverse(rhs)
            if not members.shape[1]:
                return x, np.zeros(0)
            offsets = balancing(x @ members - totals)
            return x - per_offset @ offsets, offsets

        if direct:
            return lambda rhs, totals, error: guess(rhs, totals)
        return partial(_conjugate_gradients, lambda v: self.times(v) + extra * v, guess, members)

    def _approximate_inverse(self, extra: Array, rough: bool) -> Operator:
        """The inverse of the diagonal where that will do, and otherwise of a diagonal plus a matrix of low rank."""
        if self.rows is not None or (rough and len(extra) <= FACTORISED):
            scale = 1 / (self.qp.space.diagonal[self.samples] + extra).clip(np.finfo(float).tiny)
            return lambda v: (v.T * scale).T
        space, L = self.qp.space, self._low_rank
        diagonal = space.diagonal[self.samples]
        scale = 1 / (extra + np.maximum(diagonal - squared_row_norms(L), TIE**0.75 * space.squared_radius))
        scaled = L * scale[:, None]
        core = positive_inverse(np.eye(L.shape[1]) + L.T @ scaled)
        return lambda v: (v.T * scale).T - scaled @ core(scaled.T @ v)

    @cached_property
    def _low_rank(self) -> Array:
        """An L with LLᵀ near K, from the inner products with a few random samples."""
        if self._whole is not None:
            return self._whole[0]._low_rank[self._whole[1]]
        space, samples = self.qp.space, self.samples
        landmarks = np.random.default_rng(0).choice(samples, min(_LANDMARKS, len(samples) // 6), replace=False)
        values, vectors = np.linalg.eigh(space.gram(landmarks, landmarks))
        kept = values > TIE * values[-1]
        return space.gram(samples, landmarks) @ (vectors[:, kept] / np.sqrt(values[kept]))


def _conjugate_gradients(
    times: Operator, guess: Callable[..., tuple[Array, Array]], members: Array, rhs: Array, totals: Array, error: float
) -> tuple[Array, Array]:
    """Every direction comes from `guess`, and so keeps the totals that the start meets."""
    x, offsets = guess(0 * rhs, totals)
    residual = rhs - times(x) - members @ offsets if x.any() else rhs - members @ offsets
    direction, previous = 0 * x, 1.0
    for step in range(_STEPS):
        change, shift = guess(residual)
        if shift.size:
            residual, offsets = residual - members @ shift, offsets + shift
        if (step and not abs(residual).max() > error) or not (progress := residual @ change) > 0:
            break
        direction, previous = change + progress / previous * direction, progress
        if not (curvature := direction @ (image := times(direction))) > 0:
            break
        x, residual = x + progress / curvature * direction, residual - progress / curvature * image
    return x, offsets
