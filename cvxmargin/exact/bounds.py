"""Proved bounds on the optimal value, for problems that have no answer in fractions."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any, cast

from flint import ctx

from ..base.errors import InputError, SolverError
from ..base.numbers import show
from ..base.progress import progress
from ..kernels import RBF
from ..kkt import SoftmaxSolution, SVMSolution
from . import bounds_softmax, bounds_svm
from .balls import Work, fraction

_WIDTH = Fraction(1, 10**11)  # the most that the bounds may differ, as a share of the lower one
_DIGITS = 20  # they are rounded outwards to this many, far below that width
_BITS = 192  # of precision, beyond those that cancel


def bounds(solution: SVMSolution | SoftmaxSolution) -> tuple[Fraction, Fraction]:
    """Fractions that are proved to enclose the optimal value, and differ by less than 1e-11 of it.

    By weak duality, dual(λ) ≤ optimum ≤ primal(w, b) for any feasible λ and any (w, b). The solution's λ is
    repaired to be exactly feasible, and both sides are evaluated in ball arithmetic, which tracks every rounding
    error. As in exact mode, a float in the problem stands for its shortest decimal.

    Parameters
    ----------
    solution : SVMSolution or SoftmaxSolution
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
    if not isinstance(solution, SVMSolution | SoftmaxSolution):
        raise InputError(f"a {type(solution).__name__} has no bounds; give the result of solve")
    problem = solution.problem
    if problem.is_exact:
        optimum = cast(Fraction, solution.objective)
        return optimum, optimum
    if isinstance(solution, SoftmaxSolution) and problem.infinite_C:
        raise InputError(
            "bounds cannot be proved for softmax with no penalty, whose dual needs Xᵀλ = 0 exactly; use a finite C"
        )
    family: Any = bounds_softmax if isinstance(solution, SoftmaxSolution) else bounds_svm
    lower, upper = Fraction(0), cast(Fraction, math.inf)
    with progress("Proving bounds") as report, ctx.workprec(_precision(problem)):
        for below, above in family.estimates(solution, Work(report)):
            if below > 0:
                lower = max(lower, _rounded(below.lower(), ROUND_FLOOR))
            if above.is_finite():
                upper = min(upper, _rounded(above.upper(), ROUND_CEILING))
            if lower <= upper < lower * (1 + _WIDTH):
                return lower, upper
    cause = "the problem is too ill-conditioned; standardise X, or lower C"
    if getattr(problem.space, "may_be_indefinite", False):
        cause = "rounding may have left the kernel matrix indefinite; lower C, or give the kernel by its formula"
    raise SolverError(
        f"the optimum is proved to lie between about {show(float(lower), 15)} and {show(float(upper), 15)}, "
        f"but not within {float(_WIDTH):g} of itself: {cause}"
    )


def _precision(problem: Any) -> int:
    """Sums of terms as large as Cᵢ‖xᵢ‖² cancel down to about 1, and the data is not centred here."""
    kernel, counted = getattr(problem, "kernel", None), problem.counted
    size = float(abs(problem.X).max())
    factors = [size, size, problem.space.squared_radius, float(kernel.gamma) if isinstance(kernel, RBF) else 1]
    factors += [
        1 if problem.infinite_C else problem.C,
        problem.sample_weight.max(),
        problem.sample_weight[counted].min(),
    ]
    return _BITS + sum(abs(math.frexp(factor)[1]) for factor in factors)


def _rounded(point: Any, direction: str) -> Fraction:
    value = fraction(point)
    return Fraction(Context(_DIGITS, direction).divide(value.numerator, value.denominator))
