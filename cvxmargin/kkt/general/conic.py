"""Clarabel's proposals for a conic program, and what they show once they are recomputed.

The program is: minimise cᵀu subject to b − A u ∈ K. For any y in the dual cone,
cᵀu ≥ −bᵀy + (c + Aᵀy)ᵀu. The solver's status is never read.
"""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from . import cones

_ACCURATE = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}  # far below any tolerance of the check
_SETTINGS: tuple[dict[str, Any], ...] = (
    _ACCURATE,
    _ACCURATE | {"max_step_fraction": 0.8},
    _ACCURATE | {"equilibrate_enable": False},
    {},
)
_ROUNDING = 1e-12  # an interior point may lie this far outside its cone, relative to its largest entry


def proposals(problem: cp.Problem, variable: cp.Variable, radii: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Values of `variable`, each with a lower bound on an objective that is linear and has no constant.

    The problem must hold the variable's first entries to Σ |uⱼ| / radiiⱼ ≤ 1.
    """
    data, chain, _ = problem.get_problem_data(cp.CLARABEL)
    start = data["param_prob"].var_id_to_col[variable.id]
    for settings in _SETTINGS:
        try:
            answer = chain.solve_via_data(problem, data, solver_opts=dict(settings))
        except cp.SolverError:
            continue
        u, y = np.array(answer.x), np.array(answer.z)
        imbalance = abs(data["c"] + data["A"].T @ y)
        # The other entries were scaled to be of size 1, so that is the least at which they are charged.
        charge = (imbalance[start : start + len(radii)] * radii).max() + imbalance @ np.maximum(abs(u), 1)
        bound = -data["b"] @ y - charge
        yield u[start : start + variable.size], float(bound) if in_dual_cone(y, data["dims"]) else -np.inf


def in_dual_cone(y: np.ndarray, dims: Any) -> bool:
    """Whether multipliers in Clarabel's order lie in the dual of the cone that cvxpy's `dims` describes."""
    allowed = _ROUNDING * abs(y).max(initial=0) + np.finfo(float).tiny
    return all(
        cone.dual is None or (cone.dual(points, np.full(points.shape, allowed)) <= 1).all()
        for cone, points in _split(y[dims.zero :], dims)
    )


def _split(y: np.ndarray, dims: Any) -> Iterator[tuple[cones.Cone, np.ndarray]]:
    def take(count: int) -> np.ndarray:
        nonlocal y
        head, y = y[:count], y[count:]
        return head

    yield cones.NONNEGATIVE, take(dims.nonneg)
    for size in dims.soc:
        yield cones.SECOND_ORDER, take(size)
    for size in dims.psd:
        matrix = np.zeros((size, size))
        matrix[np.tril_indices(size)] = take(size * (size + 1) // 2)
        yield cones.SEMIDEFINITE, np.where(np.eye(size), matrix, (matrix + matrix.T) / np.sqrt(2))
    yield cones.EXPONENTIAL, take(3 * dims.exp).reshape(-1, 3)
    alpha = np.array(dims.p3d, dtype=float)
    yield cones.power(np.column_stack([alpha, 1 - alpha])), take(3 * len(alpha)).reshape(-1, 3)
    for weights in getattr(dims, "pnd", ()):
        yield cones.power(np.array([weights])), take(len(weights) + 1)[None]
