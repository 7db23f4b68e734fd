"""A problem's optimal value, first as a solver claims it and then with the evidence checked."""

import contextlib
from collections.abc import Iterator

import cvxpy as cp
import numpy as np

from ...base.errors import SolverError
from ...kkt.general import check_cvxpy
from ...kkt.general.conic import in_dual_cone

_ACCURATE = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}  # well below a difference that counts
_ATTEMPTS = (
    {"solver": cp.CLARABEL, **_ACCURATE},
    {"solver": cp.CLARABEL, "max_step_fraction": 0.8},
    {"solver": cp.SCS, "eps": 1e-10, "max_iters": 20_000},
)
_KKT_TOLERANCE = 1e-7  # so that a checked value is good to well within a difference that counts
_CERTIFICATE_TOLERANCE = 1e-7  # ten times what Clarabel allows its certificates
_FEASIBILITY_TOLERANCE = 1e-8  # relative to the sides of a constraint: Clarabel's own


def unit(problem: cp.Problem) -> float:
    """The number nearest to 1 within the range of the objective's coefficients. Solvers' errors are absolute."""
    if problem.objective.expr.is_constant():
        return 1.0
    data = problem.get_problem_data(cp.CLARABEL)[0]
    sizes = abs(np.append(data["c"], data["P"].diagonal() if "P" in data else []))
    return float(np.clip(1, sizes[sizes > 0].min(), sizes.max())) if sizes.any() else 1.0


def claims(problem: cp.Problem) -> Iterator[float]:
    """The optimal value according to each solver in turn. Each leaves its answer in the problem."""
    for options in _ATTEMPTS:
        try:
            problem.solve(warm_start=False, **options)
        except cp.SolverError:
            continue
        if problem.status in cp.settings.SOLUTION_PRESENT:
            # cvxpy's own value is NaN or infinite when rounding puts the point just outside an atom's domain.
            value = problem.value if np.isfinite(problem.value) else problem.solution.opt_val
            if np.isfinite(value) and problem.status != cp.USER_LIMIT:
                yield float(value)
        elif problem.value is not None and np.isinf(problem.value):
            yield float(problem.value)


def checked(problem: cp.Problem) -> tuple[float, float]:
    """The value of a minimisation and an estimate of its error, or NaN. Infinity means that it is infeasible.

    Minus infinity is only a claim, for `goes_below` to put to the test.
    """
    for value in claims(problem):
        if value == -np.inf or (value == np.inf and _is_infeasible(problem)):
            return value, 0.0
        if not problem.variables():
            return value, 0.0
        if np.isfinite(value):
            with contextlib.suppress(SolverError):
                report = check_cvxpy(problem, tolerance=_KKT_TOLERANCE)
                if report.ok:
                    return report.primal, abs(report.primal - report.dual) + report.conditions[0].residual
    return np.nan, np.nan


def _is_infeasible(problem: cp.Problem) -> bool:
    """Look for Farkas's certificate: y in the dual cone with Aᵀy = 0 and bᵀy < 0."""
    try:
        data, chain, _ = problem.get_problem_data(cp.CLARABEL)
        y = np.array(chain.solve_via_data(problem, data, solver_opts={}).z)
    except cp.SolverError:
        return False
    A, b = data["A"], np.where(y == 0, 0, data["b"])
    balanced = abs(A.T @ y) <= _CERTIFICATE_TOLERANCE * abs(y).max(initial=0) * (abs(A).T @ np.ones(len(y)))
    return bool(
        balanced.all() and b @ y < -_CERTIFICATE_TOLERANCE * (abs(b) @ abs(y)) and in_dual_cone(y, data["dims"])
    )


def goes_below(problem: cp.Problem, level: float) -> bool:
    """Whether a feasible point of a minimisation was found, well below `level`."""
    margin = max(abs(level), 1)
    capped = cp.Problem(cp.Minimize(cp.maximum(problem.objective.expr, level - 2 * margin)), problem.constraints)
    return any(
        np.isfinite(value) and value < level - margin and all(map(_holds, problem.constraints))
        for value in claims(capped)
    )


def _holds(constraint: cp.Constraint) -> bool:
    size = max(np.max(abs(side.value)) for side in constraint.args)
    return bool(np.max(constraint.violation()) <= _FEASIBILITY_TOLERANCE * max(size, 1))
