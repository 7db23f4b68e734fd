"""`derive`, for a built-in problem or any cvxpy model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...base.display import Block, Table
from ...base.errors import InputError, SolverError
from ...base.numbers import quoted
from ...base.quiet import quietly
from ...kernels import Precomputed
from ...kkt.families import family_of
from ...kkt.solution import Solution
from ...models.problem import Problem
from ...program.model import is_cvxpy
from . import softmax_steps, svm_steps
from .result import Derivation
from .tolerances import MODEL_SAMPLES

# These have steps that no general method finds, such as the formula for b*. The others go through their model.
_TEXTBOOK: dict[str, Any] = {"svm": svm_steps, "softmax": softmax_steps}


def derive(problem: Any, names: Mapping[str, Any] | None = None) -> Derivation:
    """Solve a problem, then check each step from its primal to its dual and back again.

    The two sides of a step are computed by different routes, at seeded random points and at the optimum.
    Their agreement is evidence for the formula, not a proof of it.

    Parameters
    ----------
    problem : a built-in problem, or a convex cvxpy.Problem or Model
    names : dict of str to array, optional
        What to call a cvxpy model's data, as in `dualize`.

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

    if is_cvxpy(problem):
        return _of_model(problem, names)
    if not isinstance(problem, Problem):
        raise InputError(
            f"the problem is a {type(problem).__name__}; give an SVMProblem, another built-in one or a cvxpy.Problem"
        )
    if names is not None:
        raise InputError("names is for a cvxpy model, and a built-in problem has its own; leave it out")
    return derive_from(solve(problem.in_floats))


def derive_from(solution: Solution) -> Derivation:
    """`derive` for a built-in problem that is already solved, exactly or not."""
    problem, rng = solution.problem, np.random.default_rng(0)
    heading: list[Block] = [problem.describe()]
    with np.errstate(all="ignore"):  # an overflow or a NaN fails its step
        if textbook := _TEXTBOOK.get(family_of(problem).name):
            steps, notes = textbook.walk(solution, rng)
            heading.append(Table([], list(problem.statements()[0].items())))
        else:
            steps, notes = _through_model(solution, heading, rng)
    return Derivation(problem, tuple(steps), tuple(notes), tuple(heading), problem.is_exact)


def _of_model(problem: Any, names: Mapping[str, Any] | None) -> Derivation:
    from ...front.solve import solve
    from ...program.dual import dualize
    from .model_steps import solved_values, walk

    dual = dualize(problem, names)
    program = dual.lagrangian.program
    if unset := [name for name, parameter in program.parameters.items() if parameter.value is None]:
        raise InputError(f"the parameter {quoted(unset[0])} has no value; set one, or use dualize, which needs none")
    twin, copies = program.twin()
    try:
        values = solved_values(twin, "the primal")
    except SolverError:
        solve(problem)  # says why there is no optimum, if that is the cause
        raise
    optimum = {key: values.get(x.id, np.zeros(x.shape)) for key, x in copies.items()}
    with np.errstate(all="ignore"), quietly():
        steps, notes = walk(dual, optimum, float(twin.value), np.random.default_rng(0))
    return Derivation(problem, tuple(steps), tuple(notes), (Table([], dual.primal_lines), *dual.writer.legend()))


def _through_model(solution: Solution, heading: list[Block], rng: np.random.Generator) -> tuple[list[Any], list[str]]:
    from ...program.dual import dualize
    from .model_steps import solved_values, walk

    whole = solution.problem.in_floats
    problem = _thinned(whole)
    model = problem.primal()
    data = {"X" if problem.kernel is None else "Φ": getattr(problem, "features", problem.X)}
    data |= {"C": problem.costs} if np.ptp(problem.costs) else {}  # one number is printed as itself
    data |= {name: getattr(problem, name) for name in ("y", "Y") if getattr(problem, name, None) is not None}
    dual, optimum = dualize(model, data), solved_values(model.cvxpy, "the primal")
    objective = solution.objective if problem is whole else model.cvxpy.value
    with quietly():
        steps, notes = walk(dual, optimum, float(objective), rng)
    heading.append(Table([], dual.primal_lines))
    notes += map(str, dual.writer.legend())
    notes += ["The rows of Φ are features whose inner products are the kernel matrix."] * (problem.kernel is not None)
    notes += [f"The steps use {MODEL_SAMPLES} of the {whole.X.shape[0]:,} samples."] * (problem is not whole)
    return steps, notes


def _thinned(problem: Any) -> Any:
    """The problem on few enough samples, spread evenly over its targets."""
    rows, given = np.flatnonzero(problem.counted), problem.arguments
    if len(rows) <= MODEL_SAMPLES:
        return problem
    if given.get("y") is not None:
        rows = rows[np.argsort(np.asarray(given["y"])[rows], kind="stable")]
    rows = np.sort(rows[np.linspace(0, len(rows) - 1, MODEL_SAMPLES).astype(int)])
    X = problem.X[rows][:, rows] if isinstance(problem.kernel, Precomputed) else problem.X[rows]
    others = {name: np.asarray(given[name])[rows] for name in ("y", "sample_weight") if given.get(name) is not None}
    return problem.replace(X=X, **others)
