"""A basis suggested by floats. A poor suggestion costs pivots, and cannot change the optimum."""

from collections.abc import Iterator, Sequence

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

_SCALING_PASSES = 10
_FEW_FAULTS = 6  # exact pivots mend this many sooner than floats would solve again


def suggested_basis(qp: RationalQP) -> tuple[Basis, bool]:
    """A basis that is probably optimal, and whether floats believe that there is an optimum.

    No one choice of units suits every programme, so a poor suggestion is followed by one in other units.
    """
    conditions, n = Conditions(qp), len(qp.q)
    M, c, tried, hopeful = _matrix(conditions.M), _floats(conditions.c), [], True
    with np.errstate(all="ignore"):
        for columns, rows, value in _units(M, c, n):
            factors = 2.0 ** np.r_[columns - value / 2, rows + value / 2]
            scaled = (sparse.diags_array(factors) @ M @ sparse.diags_array(factors)).tocsr()
            if basis := _from_floats(conditions, scaled, c * factors / 2.0 ** (value / 2), n):
                tried.append(basis)
                if len(basis.unmet) <= _FEW_FAULTS:
                    return basis, True
            hopeful = hopeful and basis is not None
    if tried:
        return min(tried, key=lambda basis: len(basis.unmet)), hopeful
    pairs = [i for i, signed in enumerate(conditions.signed) if not signed]
    return Basis(conditions, frozenset(independent_columns(conditions.block(pairs), pairs, []))), False


def _units(M: sparse.csr_array, c: Array, n: int) -> Iterator[tuple[Array, Array, float]]:
    """Logarithms of factors for the columns and the rows of A, and of a unit for the objective."""
    A = M[n:, :n].tocoo()
    (i, j), sizes, m = A.coords, np.log2(abs(A.data).clip(np.finfo(float).tiny)), len(c) - n
    rows, columns = np.zeros(m), np.zeros(n)
    for _ in range(_SCALING_PASSES):  # brings each row's and each column's geometric mean to 1
        rows = -np.bincount(i, sizes + columns[j], m) / np.bincount(i, minlength=m).clip(1)
        columns = -np.bincount(j, sizes + rows[i], n) / np.bincount(j, minlength=n).clip(1)

    def balanced(quantile: float) -> tuple[Array, Array, float]:
        length = _typical(np.log2(abs(c[n:])) + rows, quantile)
        costs = np.log2(abs(c[:n])) + (columns + length), np.log2(abs(M.diagonal()[:n])) + 2 * (columns + length)
        return columns + length, rows - length, _typical(np.concatenate(costs), quantile)

    yield balanced(0.75)
    largest = abs(M).max(axis=1).toarray().ravel()[n:]
    yield np.zeros(n), -np.log2(np.where(largest > 0, largest, 1)), 0
    yield balanced(0.25)


def _typical(logarithms: Array, quantile: float) -> float:
    finite = logarithms[np.isfinite(logarithms)]
    return float(np.quantile(finite, quantile)) if finite.size else 0.0


def _from_floats(conditions: Conditions, M: sparse.csr_array, c: Array, n: int) -> Basis | None:
    """The basis of an optimum of these floats, if they have one."""
    signed = np.array(conditions.signed)
    if not (np.isfinite(M.data).all() and np.isfinite(c).all() and (point := _interior_point(M, c, signed, n))):
        return None
    z, w = point
    tight = ~signed | (z > w)
    pairs = np.flatnonzero(tight).tolist()
    members = independent_columns(conditions.block(pairs), pairs, [])
    if len(members) < len(pairs):  # the optimum is not unique, and only a vertex has a basis
        used, pairs = _vertex(M, c, signed, tight, z)
        members = independent_columns(conditions.block(pairs), used, sorted(set(pairs) - set(used)))
    return Basis(conditions, frozenset(members))


def _interior_point(M: sparse.csr_array, c: Array, signed: Array, n: int) -> tuple[Array, Array] | None:
    """Clarabel's z and w, which lie in the middle of the set of optima."""
    rows = n + np.argsort(signed[n:], kind="stable")
    cones = [clarabel.ZeroConeT(len(rows) - int(signed.sum())), clarabel.NonnegativeConeT(int(signed.sum()))]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = START_ACCURACY
    data = sparse.triu(M[:n, :n], format="csc"), c[:n], -M[rows, :n].tocsc(), c[rows], cones, settings
    answer = waiting_for("CLARABEL", lambda: clarabel.DefaultSolver(*data).solve())
    if "Infeasible" in str(answer.status) or not np.isfinite([*answer.x, *answer.z, *answer.s]).all():
        return None
    z, w = np.zeros((2, len(c)))
    z[:n], z[rows], w[rows] = answer.x, answer.z, answer.s
    return z, w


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
