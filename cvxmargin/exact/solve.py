"""Solving an SVM in rational arithmetic. Floats only suggest where to start."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..base import limits
from ..base.arrays import Array, fractions
from ..base.errors import InfeasibleError, InputError, SolverError
from ..base.linalg import row_reduce, with_ones
from ..base.tolerances import DEPENDENT
from ..kkt import SVMSolution, recover
from ..kkt.points import SVMPoint
from ..models.svm import SVMProblem
from ..solvers.active_set import ActiveSet
from ..solvers.box import Box
from ..solvers.faces import Move, require_exact_face
from ..solvers.routes import solve_by


def solve_exactly(problem: Any, method: str) -> SVMSolution:
    require_rational(problem)
    alpha = optimal_alpha(problem, method)
    return exact_solution(problem.in_fractions, alpha)


def require_rational(problem: Any) -> None:
    """Refuse a problem that has no rational answer, or is too large to hold as fractions."""
    remedy = "solve in floating point, and call bounds(solution) for proved bounds on the optimum"
    if not isinstance(problem, SVMProblem):
        raise InputError(f"softmax involves exponentials, so it has no answer in fractions; {remedy}")
    if not problem.has_rational_answer:
        raise InputError(f"the RBF kernel involves exponentials, so there is no answer in fractions; {remedy}")
    limits.require_exact(problem.X.shape, problem.kernel is not None, remedy)
    if problem.kernel is not None and (space := problem.in_floats.space).may_be_indefinite:
        space.require_provable()


def exact_solution(problem: SVMProblem, alpha: Array) -> SVMSolution:
    return replace(recover(problem, SVMPoint(alpha * problem.y)), method="exact")


def optimal_alpha(problem: SVMProblem, method: str = "fast") -> Array:
    """An optimal αᵢ = λᵢyᵢ, in fractions."""
    floating = problem.in_floats
    try:
        suggestion = solve_by(floating, "fast" if method == "auto" else method)
    except (InfeasibleError, SolverError):
        lam, reluctance = np.zeros((2, len(problem.y)))  # what floats cannot solve, pivots from λ = 0 still do
    else:
        lam, reluctance = _vertex(floating, suggestion.lam), abs(suggestion.report.samples["margin"] - 1)
    free = (lam > 0) & (lam < floating.caps)
    # Floats show the size of the exact system before any time goes into fractions.
    require_exact_face(problem, free.sum())
    box = Box(problem := problem.in_fractions)
    alpha = np.where(lam >= floating.caps, problem.caps, 0 * problem.sample_weight)
    alpha[free] = np.minimum(fractions(lam[free]), problem.caps[free])
    return pivot_from(box, box.balanced(alpha * problem.y, reluctance))


def pivot_from(box: Box, alpha: Array) -> Array:
    """An optimal α whose free samples are independent, so that the data alone fixes their fractions."""
    state = ActiveSet(box, alpha).run()
    while not box.problem.squared_hinge and (rows := np.flatnonzero(box.interior(state.alpha))).size:
        reduced, pivots = row_reduce(_vectors(box.problem, rows).T)
        if len(pivots) == len(rows):
            break
        spare, delta = min(set(range(len(rows))) - set(pivots)), 0 * state.alpha[rows]
        delta[spare] = -state.alpha[rows[spare]]
        delta[pivots] = -delta[spare] * reduced[:, spare]
        state.advance(rows, Move(delta, is_ray=True))
    return state.alpha


def _vectors(problem: SVMProblem, rows: Array) -> Array:
    """A change in α leaves w and Σ αᵢ alone when it combines these vectors to zero."""
    vectors = problem.space.coordinates(rows)
    return with_ones(vectors) if problem.fit_intercept else vectors


def _vertex(problem: SVMProblem, lam: Array) -> Array:
    """An equally good λ with few free samples, which keeps the exact systems small."""
    from scipy.optimize import linprog

    rows = np.flatnonzero((lam > 0) & (lam < problem.caps))
    if problem.squared_hinge or not rows.size:
        return lam
    vectors = _vectors(problem, rows)
    vectors = vectors * problem.y[rows, None] / abs(vectors).max(axis=0).clip(np.finfo(float).tiny)
    basis, sizes, _ = np.linalg.svd(vectors, full_matrices=False)
    equations = basis[:, sizes > DEPENDENT * sizes.max(initial=0)].T
    if len(equations) == len(rows):
        return lam
    unit, caps = lam[rows].max(), problem.caps[rows]
    bounds = np.c_[np.zeros(len(rows)), caps / unit]
    vertex = linprog(np.zeros(len(rows)), A_eq=equations, b_eq=equations @ lam[rows] / unit, bounds=bounds).x
    if vertex is None:
        return lam
    lam = lam.copy()
    lam[rows] = np.where(vertex >= bounds[:, 1] - DEPENDENT, caps, np.where(vertex <= DEPENDENT, 0, vertex * unit))
    return lam
