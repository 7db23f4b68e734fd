"""`derive`, for both families."""

from typing import Any

import numpy as np

from ...base.errors import InputError
from ...kkt import SoftmaxSolution, SVMSolution
from ...models.softmax import SoftmaxProblem
from ...models.svm import SVMProblem
from . import softmax_steps, svm_steps
from .result import Derivation


def derive(problem: SVMProblem | SoftmaxProblem) -> Derivation:
    """Solve a problem, then check each step from its primal to its dual and back to w* and b*.

    The two sides of a step are computed by different routes, at seeded random points and at the optimum.
    Their agreement is evidence for the formula, not a proof of it.

    Parameters
    ----------
    problem : SVMProblem or SoftmaxProblem

    Returns
    -------
    Derivation
        It has `ok`, `failed` and `steps`, and prints as the derivation.

    Raises
    ------
    InfeasibleError, NoMinimizerError
        If the problem has no optimum to arrive at.

    Examples
    --------
    >>> import cvxmargin as cm
    >>> derivation = derive(cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1))
    >>> derivation.ok
    True
    >>> step = derivation["strong_duality"]
    >>> print(f"{step.left:.6g} {step.relation} {step.right:.6g}")
    2.48 = 2.48
    """
    from ...front.solve import solve

    if not isinstance(problem, SVMProblem | SoftmaxProblem):
        raise InputError(f"the problem is a {type(problem).__name__}; give an SVMProblem or a SoftmaxProblem")
    return derive_from(solve(problem.in_floats))


def derive_from(solution: SVMSolution | SoftmaxSolution) -> Derivation:
    """`derive` for a problem that is already solved, exactly or not."""
    family: Any = svm_steps if isinstance(solution, SVMSolution) else softmax_steps
    with np.errstate(all="ignore"):  # an overflow or a NaN fails its step
        steps, notes = family.walk(solution, np.random.default_rng(0))
    return Derivation(solution.problem, tuple(steps), tuple(notes))
