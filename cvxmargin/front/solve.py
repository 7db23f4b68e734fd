"""The front door: propose a point, check it, and recover the solution."""

from typing import Any, overload

from ..base.errors import InputError
from ..base.numbers import quoted
from ..kkt import SoftmaxSolution, SVMSolution
from ..kkt.decide import as_point, require_problem
from ..kkt.points import SoftmaxPoint, SVMPoint
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem
from ..program.model import is_cvxpy
from ..solvers.routes import raw_point, solve_by


@overload
def solve(problem: SVMProblem, method: str = "auto", exact: bool = False) -> SVMSolution: ...
@overload
def solve(problem: SoftmaxProblem, method: str = "auto", exact: bool = False) -> SoftmaxSolution: ...
def solve(problem: Any, method: str = "auto", exact: bool = False) -> SVMSolution | SoftmaxSolution:
    """Solve a problem. The answer is returned only after its KKT conditions have been checked.

    Parameters
    ----------
    problem : SVMProblem or SoftmaxProblem
    method : {"auto", "primal", "dual", "fast"}
        "primal" and "dual" go through the cvxpy models. "auto" uses those up to 200 samples and the
        fast route beyond, and tries the other route if a check fails.
    exact : bool
        Solve in fractions, with a gap of exactly zero. `method` then only suggests where to start.

    Raises
    ------
    InfeasibleError, NoMinimizerError
        If the problem has no solution. The error carries the evidence.
    SolverError
        If no point passes the check.

    Examples
    --------
    >>> problem = SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1)
    >>> solve(problem).lam.round(12).tolist()
    [0.28, 1.0, 1.0, 0.28]
    >>> solution = solve(problem, exact=True)
    >>> print(solution.w[0], solution.b, solution.report.gap)
    2/5 -1 0
    """
    if is_cvxpy(problem):
        return _solve_cvxpy(problem, method, exact)
    require_problem(problem)
    if method not in ("auto", "primal", "dual", "fast"):
        raise InputError(f'method is {quoted(method)}; choose "auto", "primal", "dual" or "fast"')
    if exact:
        from ..exact.solve import solve_exactly

        return solve_exactly(problem, method)
    return solve_by(problem.in_floats, method)


@overload
def solve_primal(problem: SVMProblem, solver: str | None = None, refine: bool = True) -> SVMPoint: ...
@overload
def solve_primal(problem: SoftmaxProblem, solver: str | None = None, refine: bool = True) -> SoftmaxPoint: ...
def solve_primal(problem: Any, solver: str | None = None, refine: bool = True) -> SVMPoint | SoftmaxPoint:
    """Solve ``problem.primal()`` with cvxpy, and give λ, μ and ξ at full length and in input order.

    Parameters
    ----------
    problem : SVMProblem or SoftmaxProblem
    solver : str, optional
        Any installed cvxpy solver. The default is Clarabel.
    refine : bool
        False gives the solver's own answer, in which zeros are only small. It may fail `kkt.check`.

    Examples
    --------
    >>> point = solve_primal(SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1))
    >>> point.xi.round(12).tolist()
    [0.0, 1.6, 0.8, 0.0]
    """
    return _point(problem, "primal", solver, refine)


@overload
def solve_dual(problem: SVMProblem, solver: str | None = None, refine: bool = True) -> SVMPoint: ...
@overload
def solve_dual(problem: SoftmaxProblem, solver: str | None = None, refine: bool = True) -> SoftmaxPoint: ...
def solve_dual(problem: Any, solver: str | None = None, refine: bool = True) -> SVMPoint | SoftmaxPoint:
    """Solve ``problem.dual()`` with cvxpy. The parameters and the result are those of `solve_primal`.

    Examples
    --------
    >>> point = solve_dual(SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1))
    >>> point.mu.round(12).tolist()
    [0.72, 0.0, 0.0, 0.72]
    """
    return _point(problem, "dual", solver, refine)


def _solve_cvxpy(problem: Any, method: str, exact: bool) -> Any:
    if method != "auto":
        raise InputError(f"method is {quoted(method)}, but a cvxpy model has one route; leave method out")
    if exact:
        from ..exact.programs import solve_program_exactly

        return solve_program_exactly(problem)
    from ..solvers.general import solve_program

    return solve_program(problem)


def _point(problem: Any, form: str, solver: str | None, refine: bool) -> Any:
    require_problem(problem)
    problem = problem.in_floats
    return as_point(problem, solve_by(problem, form, solver)) if refine else raw_point(problem, form, solver)
