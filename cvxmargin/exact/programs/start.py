"""A basis suggested by floats. A poor suggestion costs pivots, and cannot change the optimum."""

from collections.abc import Sequence

import clarabel
import numpy as np
from flint import fmpq
from scipy import sparse
from scipy.optimize import milp

from ...base.arrays import Array
from ...base.numbers import to_float
from ...base.progress import waiting_for
from .elimination import independent_columns
from .pivots import Basis, Conditions
from .qp import RationalQP, Row
from .tolerances import START_ACCURACY, VERTEX_ZERO


def suggested_basis(qp: RationalQP) -> tuple[Basis, bool]:
    """A basis that is probably optimal, and whether floats believe that there is an optimum."""
    conditions, n = Conditions(qp), len(qp.q)
    signed, M, c = np.array(conditions.signed), _matrix(conditions.M), _floats(conditions.c)
    z = np.zeros(len(c))
    tight, hopeful = ~signed, True
    if np.isfinite(M.data).all() and np.isfinite(c).all():
        # Rows of unit size make a slack comparable with its multiplier.
        sizes = abs(M).max(axis=1).toarray().ravel()
        sizes[:n], sizes[sizes < np.finfo(float).tiny] = 1, 1
        with np.errstate(all="ignore"):
            M, c = (sparse.diags_array(1 / sizes) @ M @ sparse.diags_array(1 / sizes)).tocsr(), c / sizes
            z, w, hopeful = _interior_point(M, c, signed, n)
        tight = ~signed | (z > w)
    pairs = np.flatnonzero(tight).tolist()
    members = independent_columns(conditions.block(pairs), pairs, [])
    if len(members) < len(pairs) and z.any():  # the optimum is not unique, and only a vertex has a basis
        used, pairs = _vertex(M, c, signed, tight, z)
        members = independent_columns(conditions.block(pairs), used, sorted(set(pairs) - set(used)))
    return Basis(conditions, frozenset(members)), hopeful


def _interior_point(M: sparse.csr_array, c: Array, signed: Array, n: int) -> tuple[Array, Array, bool]:
    """Clarabel's z and w, which lie in the middle of the set of optima."""
    rows = n + np.argsort(signed[n:], kind="stable")
    cones = [clarabel.ZeroConeT(len(rows) - int(signed.sum())), clarabel.NonnegativeConeT(int(signed.sum()))]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = START_ACCURACY
    data = sparse.triu(M[:n, :n], format="csc"), c[:n], -M[rows, :n].tocsc(), c[rows], cones, settings
    answer = waiting_for("CLARABEL", lambda: clarabel.DefaultSolver(*data).solve())
    z, w = np.zeros((2, len(c)))
    hopeful = "Infeasible" not in str(answer.status)
    if hopeful and np.isfinite([*answer.x, *answer.z]).all():
        z[:n], z[rows], w[rows] = answer.x, answer.z, answer.s
    return z, w, hopeful


def _vertex(M: sparse.csr_array, c: Array, signed: Array, tight: Array, z: Array) -> tuple[list[int], list[int]]:
    """The pairs with zᵢ ≠ 0, and those with wᵢ = 0, at a vertex of the set of optima."""
    M, z, signed = M[:, tight], z[tight], signed[tight]
    level = M @ z  # what the floats reached stands in for −c, so that rounding cannot make the set empty
    low = np.where(tight, level, np.minimum(-c, level))
    bounds, rows = (np.where(signed, 0, -np.inf), np.inf), (M, low, np.where(tight, level, np.inf))
    vertex = waiting_for("HiGHS", lambda: milp(np.zeros(len(z)), bounds=bounds, constraints=rows).x)
    z = z if vertex is None else vertex
    met = tight | (M @ z - low <= VERTEX_ZERO * (abs(M) @ abs(z) + 1))
    return np.flatnonzero(tight)[abs(z) > VERTEX_ZERO].tolist(), np.flatnonzero(met).tolist()


def _floats(values: Sequence[fmpq]) -> Array:
    return np.array([to_float(value) for value in values], dtype=float)


def _matrix(rows: list[Row]) -> sparse.csr_array:
    entries = _floats([entry for row in rows for entry in row.values()])
    columns = np.array([j for row in rows for j in row], dtype=int)
    return sparse.csr_array((entries, columns, np.cumsum([0, *map(len, rows)])), shape=(len(rows), len(rows)))
