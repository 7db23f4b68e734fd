"""Believing nothing that a file says about its answer."""

from typing import Any

import numpy as np

from .. import kkt
from ..base.errors import KKTError
from ..base.numbers import show
from ..base.tolerances import RELATIVE
from ..kkt import svm_claim
from ..kkt.points import SoftmaxPoint, SVMPoint
from ..models.svm import SVMProblem
from .layout import least_slack


def recheck(problem: Any, answer: dict[str, Any]) -> Any:
    """The solution, if the stored point is optimal and every other stored number follows from it."""
    kind = SVMPoint if isinstance(problem, SVMProblem) else SoftmaxPoint
    point = kind(**{name: value for name, value in answer.items() if name not in ("objective", "b_interval")})
    try:
        solution = kkt.recover(problem, point)
    except KKTError as error:
        raise KKTError(f"its answer does not solve its problem. {error.report.verdict()}", error.report) from None
    derived = {name: getattr(solution, name) for name in answer if name in ("objective", "b", "b_interval")}
    if solution.problem.is_exact:
        derived["xi"] = least_slack(solution)
    for name, value in derived.items():
        stored, found = np.ravel(answer[name]), np.ravel(value)
        if (stored != found).any() and (wrong := ~(abs(stored - found) <= _allowance(solution, point, name))).any():
            i = wrong.argmax()
            raise KKTError(
                f"its {name}{f'[{i}]' * (len(found) > 1)} is {show(stored[i], 17)}, "
                f"but its answer gives {show(found[i], 17)}.",
                solution.report,
            )
    return solution


def _allowance(solution: Any, point: Any, name: str) -> float:
    """How far another machine's rounding can move a derived value."""
    problem = solution.problem
    if problem.is_exact:
        return 0
    if not isinstance(problem, SVMProblem):
        share = next(condition.tolerance for condition in solution.report.conditions if condition.name == "duality_gap")
        return share * (solution.objective if name == "objective" else 1 + abs(solution.b).max())
    claim = svm_claim.complete(problem, point, RELATIVE)
    noise = 2 * claim.tolerances.noise[problem.counted].max()
    if name != "objective":
        return RELATIVE + noise
    prices = problem.costs[claim.margin <= 1 + noise] if problem.boxed else solution.lam  # of a unit of margin
    return RELATIVE * solution.objective + noise * prices.sum()
