"""Proved bounds on the optimal value, for problems that have no answer in fractions."""

import math
import threading
from collections.abc import Callable, Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any, cast

from flint import ctx

from ..base.errors import InputError, SolverError
from ..base.numbers import a_kind, show
from ..base.progress import progress
from ..base.tolerances import BOUNDS_WIDTH
from ..kernels import RBF
from ..kkt.families import family_of
from ..kkt.solution import Solution
from ..models.problem import Problem
from . import bounds_box, bounds_softmax
from .balls import Work, fraction

_DIGITS = 20  # they are rounded outwards to this many, far below the width that they may have
_ESTIMATES: dict[str, Callable[[Any, Work], Iterator[tuple[Any, Any]]]] = {
    "box": bounds_box.estimates,
    "softmax": bounds_softmax.estimates,
}
_BITS = 192  # of precision, beyond those that cancel
_precision_lock = threading.Lock()


def bounds(solution: Solution) -> tuple[Fraction, Fraction]:
    """Fractions that are proved to enclose the optimal value, and differ by less than 1e-11 of it.

    By weak duality, dual(λ) ≤ optimum ≤ primal(w, b) for any feasible λ and any (w, b). The solution's λ is
    repaired to be exactly feasible, and both sides are evaluated in ball arithmetic, which tracks every rounding
    error. As in exact mode, a float in the problem stands for its shortest decimal.

    Parameters
    ----------
    solution : SVMSolution, or that of another built-in problem
        Softmax needs a finite C. An exact solution gives its objective twice.

    Returns
    -------
    lower, upper : Fraction

    Raises
    ------
    SolverError
        If bounds this close cannot be proved. The message gives those that can.

    Examples
    --------
    >>> import cvxmargin as cm
    >>> problem = cm.SVMProblem([[0], [1]], [-1, 1], C=10, kernel=cm.kernels.RBF(1))
    >>> lower, upper = bounds(cm.solve(problem))
    >>> print(f"{float(lower):.11f} {float(upper):.11f}")  # the optimum is 1/(1 − 1/e)
    1.58197670687 1.58197670687
    """
    if not isinstance(solution, Solution):
        raise InputError(f"{a_kind(solution)} has no bounds; give the solution of a built-in problem")
    problem = solution.problem
    if problem.is_exact:
        optimum = cast(Fraction, solution.objective)
        return optimum, optimum
    if (estimates := _ESTIMATES.get(family_of(problem).form)) is None:
        raise InputError(f"bounds does not take {a_kind(problem)}; solve it with exact=True")
    lower, upper = cast(Fraction, -math.inf), cast(Fraction, math.inf)
    # FLINT's precision is global, so threads take turns.
    with _precision_lock, progress("Proving bounds") as report, ctx.workprec(_precision(problem)):
        for below, above in estimates(solution, Work(report)):
            if below.is_finite():
                lower = max(lower, _rounded(below.lower(), ROUND_FLOOR))
            if above.is_finite():
                upper = min(upper, _rounded(above.upper(), ROUND_CEILING))
            if lower == upper or 0 < upper - lower < min(abs(lower), abs(upper)) * Fraction(BOUNDS_WIDTH):
                return lower, upper
    cause = "the problem is too ill-conditioned; standardise X, or lower C"
    if getattr(problem.space, "may_be_indefinite", False):
        cause = "rounding may have left the kernel matrix indefinite; lower C, or give the kernel by its formula"
    raise SolverError(
        f"the optimum is proved to lie between about {show(float(lower), 15)} and {show(float(upper), 15)}, "
        f"but not within {BOUNDS_WIDTH:g} of itself: {cause}"
    )


def _precision(problem: Problem) -> int:
    """Sums of terms as large as Cᵢ‖xᵢ‖² cancel down to about 1, and the data is not centred here."""
    kernel, counted = problem.kernel, problem.counted
    size = float(abs(problem.X).max())
    factors = [size, size, problem.space.squared_radius, float(kernel.gamma) if isinstance(kernel, RBF) else 1]
    factors += [
        1 if problem.infinite_C else float(problem.parameters.get("C", 1)),
        problem.sample_weight.max(),
        problem.sample_weight[counted].min(),
    ]
    return _BITS + sum(abs(math.frexp(factor)[1]) for factor in factors)


def _rounded(point: Any, direction: str) -> Fraction:
    value = fraction(point)
    return Fraction(Context(_DIGITS, direction).divide(value.numerator, value.denominator))
