"""A problem's optimal value, first as a solver claims it and then with the evidence checked."""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np

from ...base.errors import InfeasibleError, NoMinimizerError, SolverError
from ...solvers.general import solve_program

_ACCURATE = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}  # well below a difference that counts
_ATTEMPTS = (
    {"solver": cp.CLARABEL, **_ACCURATE},
    {"solver": cp.CLARABEL, "max_step_fraction": 0.8},
    {"solver": cp.SCS, "eps": 1e-10, "max_iters": 20_000},
)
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
    """The value of a minimisation and a bound on its error, or NaN. Infinity means that it is infeasible.

    Minus infinity may be only a claim, for `goes_below` to put to the test.
    """
    if not problem.variables():
        value = next(claims(problem), np.nan)  # cvxpy forgives a small violation, which may or may not be rounding
        doubtful = np.isfinite(value) and any(np.any(constraint.violation()) for constraint in problem.constraints)
        return np.nan if doubtful else value, 0.0
    try:
        solution = solve_program(problem)
    except InfeasibleError:
        return np.inf, 0.0
    except NoMinimizerError:
        return -np.inf, 0.0
    except SolverError:
        return (-np.inf if -np.inf in claims(problem) else np.nan), 0.0
    return float(solution.objective), float(solution.report.conditions[-1].residual)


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
