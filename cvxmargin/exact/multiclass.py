"""The multiclass SVM in rational arithmetic: its primal, written out for the general exact engine."""

from dataclasses import replace

import numpy as np

from ..base.arrays import fractions
from ..base.limits import require_at_most
from ..kkt.decide import recover
from ..kkt.points import SVMPoint
from ..kkt.solution import Solution
from ..models.multiclass import MulticlassSVMProblem
from ..solvers.least_norm import least_norm_multiclass
from .programs.engine import optimum
from .programs.limits import PROGRAM_ENTRIES, PROGRAM_SIZE
from .programs.qp import ONE, ZERO, RationalQP, Row, as_fractions, as_rows, as_vector

_SMALLER = "use fewer samples, features or classes, or solve in floating point"


def solve_exactly(problem: MulticlassSVMProblem, method: str) -> Solution:
    """The engine finds its own start, so `method` changes nothing."""
    (m, K), d, rows = problem.Y.shape, problem.X.shape[1], np.flatnonzero(problem.counted)
    require_at_most((m + d + 1) * K + m, PROGRAM_SIZE, "unknowns and constraints in exact mode", _SMALLER)
    require_at_most(2 * m * K * d, PROGRAM_ENTRIES, "coefficients in exact mode", _SMALLER)
    problem = problem.in_fractions
    multipliers = as_fractions(optimum(_primal(problem))[1][: len(rows) * K])
    lam = fractions(0 * problem.Y)
    lam[rows] = multipliers.reshape(-1, K) * (1 - problem.Y[rows])
    solution = recover(problem, SVMPoint(lam))
    if (shorter := least_norm_multiclass(solution)) is not None:
        solution = recover(problem, shorter)
    return replace(solution, method="exact")


def _primal(problem: MulticlassSVMProblem) -> RationalQP:
    """The unknowns are the rows of W, then b, then ξ. Each sample of positive weight has one constraint a class."""
    K, d, counted = len(problem.classes), problem.X.shape[1], problem.counted
    first_xi = (d + problem.fit_intercept) * K
    A: list[Row] = []
    for i, (x, own) in enumerate(zip(as_rows(problem.X[counted]), problem.class_index[counted].tolist(), strict=True)):
        x |= {d: ONE} if problem.fit_intercept else {}
        for k in range(K):  # zᵢₖ − Yᵢ·zᵢ − ξᵢ ≤ Yᵢₖ − 1
            pair = [(k, ONE), (own, -ONE)] if k != own else []
            A.append({j * K + c: sign * x[j] for j in x for c, sign in pair} | {first_xi + i: -ONE})
    bounds, equal = as_vector((problem.Y[counted] - 1).ravel()), [False] * len(A)
    if problem.fit_intercept:
        A, bounds, equal = [*A, {d * K + k: ONE for k in range(K)}], [*bounds, ZERO], [*equal, True]
    q = [ZERO] * first_xi + as_vector(problem.costs[counted])
    return RationalQP([{j: ONE} if j < d * K else {} for j in range(len(q))], q, A, bounds, equal)
