"""A conic program, and Clarabel's proposals for it. The solver's status is never read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...base.arrays import EPSILON, Array, rounding
from ...base.progress import waiting_for
from . import cones

_ACCURATE = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}  # far below any tolerance of the check
SETTINGS: tuple[dict[str, Any], ...] = (
    _ACCURATE,
    _ACCURATE | {"max_step_fraction": 0.8},
    _ACCURATE | {"equilibrate_enable": False},
    {},
)
_WHITENED_ENTRIES = 1_000_000  # whitening makes the columns dense
_GUESSES = 4  # at which rows are tight; an accurate proposal leaves few in doubt
_REFINEMENTS = 6  # each gains the digits that the damping leaves
_DUST = 1e-14  # what rounding leaves of a zero, beside the largest entry
_DAMPING = 1e-13  # directions flatter than this are left alone, so that dependent equations do no harm
_PIVOTED_SIZE = 2_000  # past this, pivoting fills the factors, and a safer damping takes its place
_UNPIVOTED_DAMPING = 1e-7


@dataclass(frozen=True, eq=False)
class Block:
    """Cones of one kind. Each row of `places` holds the entries of one curved cone. Flat cones have one axis."""

    cone: cones.Cone
    places: Array

    def moved(self, offset: int) -> "Block":
        return Block(self.cone, self.places + offset)


@dataclass(frozen=True, eq=False)
class Conic:
    """Minimise ½uᵀPu + cᵀu subject to Au + s = b, with s in the cones of `blocks`, which are in the order of the rows.

    Its dual maximises −½wᵀPw − bᵀy subject to Pw + Aᵀy + c = 0, with y in the dual cones.
    """

    P: sparse.csr_array
    c: Array
    A: sparse.csr_array
    b: Array
    blocks: list[Block]

    @classmethod
    def compiled(cls, problem: cp.Problem, variable: cp.Variable) -> tuple["Conic", int]:
        """cvxpy's conic form of a problem whose objective has no constant, and where `variable` starts in u."""
        data = problem.get_problem_data(cp.CLARABEL)[0]
        count = len(data["c"])
        P, A = sparse.csr_array(data.get("P", (count, count))), sparse.csr_array(data["A"])
        start = data["param_prob"].var_id_to_col[variable.id]
        return cls(P, data["c"], A, data["b"], list(_blocks(data["dims"]))), start

    @property
    def is_curved(self) -> bool:
        return any(block.cone.axes for block in self.blocks)

    def proposal(self, settings: dict[str, Any], centre: Array, basis: sparse.csr_array | None = None) -> list[Array]:
        """u, s and y, from solving for the step in u = centre + basis·step."""
        basis = sparse.eye_array(len(centre), format="csr") if basis is None else basis
        slack = self.b - self.A @ centre
        weights = self._row_weights(slack)
        options = clarabel.DefaultSettings()
        for name, value in {"verbose": False, **settings}.items():
            setattr(options, name, value)
        P, c = sparse.triu(basis.T @ self.P @ basis, format="csc"), basis.T @ (self.c + self.P @ centre)
        A = (sparse.diags_array(weights) @ self.A @ basis).tocsc()
        kinds = [kind for block in self.blocks for kind in block.cone.for_clarabel(block.places)]

        def solve() -> Any:
            try:
                return clarabel.DefaultSolver(P, c, A, weights * slack, kinds, options).solve()
            except BaseException:  # Clarabel's panics are no Exception, and Ctrl-C never arrives in this thread
                return None

        if (answer := waiting_for("Clarabel", solve)) is None:
            return [np.full(len(part), np.nan) for part in (centre, slack, slack)]
        return [centre + basis @ np.array(answer.x), np.array(answer.s) / weights, np.array(answer.z) * weights]

    def polished(self, u: Array, s: Array, y: Array) -> list[Array] | None:
        """For a linear or quadratic program, a proposal in which each slack or its multiplier is exactly zero."""
        if self.is_curved:
            return None
        signed = np.zeros(len(s), dtype=bool)
        for block in self.blocks:
            signed[block.places] = block.cone is cones.NONNEGATIVE
        tight = ~signed | (y > s)
        for _ in range(_GUESSES):
            A, point, y = self.A[tight], np.r_[u, y[tight]], np.zeros(len(y))
            system, target = sparse.block_array([[self.P, A.T], [A, None]], format="csc"), np.r_[-self.c, self.b[tight]]
            solve = damped_solver(system, len(u))
            for _ in range(_REFINEMENTS):
                point += solve(target - system @ point)
            u, y[tight] = (np.where(abs(p) > _DUST * abs(p).max(initial=0), p, 0) for p in np.split(point, [len(u)]))
            s = np.where(tight, 0, self.b - self.A @ u)
            wrong = signed & ((y < 0) | (s < -rounding(len(u)) * (abs(self.A) @ abs(u) + abs(self.b))))
            if not wrong.any():
                return [u, s.clip(0), y] if np.isfinite(point).all() else None
            tight ^= wrong
        return None

    def _row_weights(self, slack: Array) -> Array:
        """A far bound, such as x ≤ 1e9, is scaled down, or the solver would measure its errors against that."""
        weights = np.ones(len(slack))
        for block in self.blocks:
            if block.cone is cones.NONNEGATIVE:
                weights[block.places] = 1 / np.maximum(slack[block.places], 1)
        return weights

    def whitening(self, centre: Array, columns: slice) -> sparse.csr_array | None:
        """A basis in which these columns of A are orthonormal, so that a flat valley is as steep as any other."""
        count = columns.stop - columns.start
        if not count <= len(self.b) <= _WHITENED_ENTRIES / count:
            return None
        part = self._row_weights(self.b - self.A @ centre)[:, None] * self.A[:, columns].toarray()
        if not np.isfinite(part).all():
            return None
        lengths = np.where(part.any(axis=0), np.linalg.norm(part, axis=0), 1)
        _, gains, directions = np.linalg.svd(part / lengths, full_matrices=False)
        gains = np.where(gains > count * EPSILON * gains[0], gains, 1)
        before, after = sparse.eye_array(columns.start), sparse.eye_array(len(centre) - columns.stop)
        return sparse.block_diag([before, directions.T / gains / lengths[:, None], after], format="csr")


def damped_solver(system: sparse.csc_array, count: int) -> Callable[[Array], Array]:
    """Solves with [[P, Aᵀ], [A, 0]], where P is semidefinite and has `count` rows. It gives NaN if it cannot."""
    pivoted = system.shape[0] <= _PIVOTED_SIZE
    damping = np.where(np.arange(system.shape[0]) < count, 1, -1) * (_DAMPING if pivoted else _UNPIVOTED_DAMPING)
    system = system + sparse.diags_array(damping, format="csc")
    try:
        return (splu(system) if pivoted else splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})).solve
    except RuntimeError:  # singular after all
        return lambda target: np.nan * target


def _blocks(dims: Any) -> Iterator[Block]:
    """The cones that cvxpy's `dims` describes."""
    alpha = np.array(dims.p3d, dtype=float)
    shapes: list[tuple[cones.Cone, tuple[int, ...]]] = [(cones.ZERO, (dims.zero,)), (cones.NONNEGATIVE, (dims.nonneg,))]
    shapes += [(cones.SECOND_ORDER, (len(list(run)), size)) for size, run in groupby(dims.soc)]
    shapes += [(cones.TRIANGLE, (1, size * (size + 1) // 2)) for size in dims.psd]
    shapes += [(cones.EXPONENTIAL, (dims.exp, 3)), (cones.power(np.column_stack([alpha, 1 - alpha])), (len(alpha), 3))]
    shapes += [(cones.power(np.array([weights])), (1, len(weights) + 1)) for weights in getattr(dims, "pnd", ())]
    start = 0
    for cone, shape in shapes:
        if size := int(np.prod(shape)):
            yield Block(cone, start + np.arange(size).reshape(shape))
        start += size
