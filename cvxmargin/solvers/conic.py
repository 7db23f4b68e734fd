"""Solving the cvxpy models, and reading λ, μ and ξ out of them.

Conic solvers want numbers near 1. So the samples are centred and divided by a power of two, s. That is the
same problem with C and the multipliers times s², and w times s.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..base.numbers import quoted
from ..kernels import Precomputed
from ..kkt.points import SoftmaxPoint, SVMPoint
from ..kkt.softmax_claim import complete
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem
from ..program.model import Model
from ..program.solving import run_solver
from .box import Proposal

_SOLVERS = ("CLARABEL", "SCS")  # the second one sometimes succeeds where the first gives up
_EASY_C = (1e-4, 1e4)  # outside this range a solver may fail, and the answer at its nearer end is a good start


def solver_names(solver: str | None) -> tuple[str, ...]:
    import cvxpy as cp

    if solver is None:
        return _SOLVERS
    if str(solver).upper() not in (installed := cp.installed_solvers()):
        raise InputError(f"the solver {quoted(solver)} is not installed; choose from {', '.join(installed)}")
    return (str(solver).upper(),)


def _solved(problem: Any, form: str, solver: str) -> Model | None:
    """The model with the solver's values in it, or None if the solver gave none."""
    import cvxpy as cp

    model = problem.primal() if form == "primal" else problem.dual()
    # The default backend of cvxpy 1.10 takes memory in the square of the samples to compile a row-wise logsumexp.
    backend = cp.SCIPY_CANON_BACKEND if isinstance(problem, SoftmaxProblem) else None
    if run_solver(model.cvxpy, solver, backend) == "solver_error":
        return None
    values = [v.value for v in model.variables.values()] + [c.dual_value for c in model.constraints.values()]
    return model if all(value is not None and np.isfinite(value).all() for value in values) else None


def _unit(problem: Any) -> float:
    space = problem.space
    sizes = np.sqrt([space.squared_radius]) if getattr(problem, "kernel", None) else space.column_sizes
    return 2.0 ** round(math.log2(np.median(sizes[sizes > 0]))) if sizes.any() else 1.0


def svm_answers(
    problem: SVMProblem, form: str, solver: str | None, only_as_given: bool = False
) -> Iterator[tuple[SVMPoint, Proposal]]:
    """Each answer that a solver gives, as it is and as a start for refinement."""
    space, unit, heaviest = problem.for_cvxpy().space, _unit(problem), problem.sample_weight.max()
    X, kernel = (space.X / unit, None) if problem.kernel is None else (space.matrix / unit**2, Precomputed())
    true_C = problem.C * heaviest * unit**2
    easy_C = true_C if problem.infinite_C or only_as_given else float(np.clip(true_C, *_EASY_C))
    for name in solver_names(solver):
        answered = False
        for C in dict.fromkeys([true_C, easy_C]):
            scaled = problem.copy_with(X=X, C=C, sample_weight=problem.sample_weight / heaviest, kernel=kernel)
            if (model := _solved(scaled, form, name)) is None:
                continue
            lam, mu, xi, w, b, surplus = (_read_primal if form == "primal" else _read_dual)(scaled, model)
            if C != true_C and (lam / scaled.costs.clip(np.finfo(float).tiny)).max() > 1e-2:
                lam = lam * (true_C / C)  # multipliers that are of the size of C grow with it
            w = w / unit if kernel is None else None
            b = b if w is None else b - space.centre @ w
            lam, mu = (None if part is None else part.clip(0) / unit**2 for part in (lam, mu))
            answered = True
            yield SVMPoint(lam, mu, xi.clip(0), w, b), Proposal(lam, surplus)
        if answered or problem.infinite_C:  # a hard margin that fails is most likely infeasible
            return


def _read_primal(problem: SVMProblem, model: Model) -> tuple[Any, ...]:
    lam, surplus, xi = np.zeros((3, len(problem.y)))
    margin, rows = model.constraints["margin"], problem.counted if problem.infinite_C else slice(None)
    lam[rows], surplus[rows] = margin.dual_value, -margin.expr.value
    mu = None
    if not problem.infinite_C:
        xi = model.variables["xi"].value
        mu = model.constraints["slack"].dual_value if problem.boxed else np.zeros(len(lam))
    b = float(model.variables["b"].value) if problem.fit_intercept else 0.0
    return lam, mu, xi, model.variables["w"].value, b, surplus - xi * problem.boxed


def _read_dual(problem: SVMProblem, model: Model) -> tuple[Any, ...]:
    """The dual's own multipliers are the primal's variables: b for the balance, and ξ for the upper bounds."""
    lam, above = model.variables["lam"].value, np.zeros(len(problem.y))
    if "upper" in model.constraints:
        above[problem.caps < math.inf] = model.constraints["upper"].dual_value
    mu = None if problem.infinite_C else (problem.costs - lam) * problem.boxed
    b = float(model.constraints["balance"].dual_value) if problem.fit_intercept else 0.0
    w = problem.X.T @ (lam * problem.y) if problem.kernel is None else None
    return lam, mu, above + problem.ridge * lam, w, b, model.constraints["lower"].dual_value - above


def softmax_answer(problem: SoftmaxProblem, form: str, solver: str) -> SoftmaxPoint | None:
    """The solver's answer as it is, or None if it gave up."""
    space, unit = problem.space, _unit(problem)
    scaled = problem.copy_with(X=space.X / unit, C=problem.C * unit**2)
    if (model := _solved(scaled, form, solver)) is None:
        return None
    if form == "primal":
        W, b = model.variables["W"].value / unit, model.variables["b"].value if problem.fit_intercept else 0
        mu = model.constraints["loss"].dual_value.clip(0) / (1 if problem.infinite_C else unit**2)
        point = SoftmaxPoint(mu=mu, xi=model.variables["xi"].value.clip(0), W=W, b=b - space.centre @ W)
    else:
        point = SoftmaxPoint(probabilities=model.variables["P"].value.clip(0))
    claim = complete(problem, point)
    return SoftmaxPoint(claim.lam, claim.mu, claim.xi, claim.P, claim.W, claim.b)
