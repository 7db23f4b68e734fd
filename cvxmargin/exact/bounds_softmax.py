"""Weak duality for penalised softmax regression, in ball arithmetic."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import arb, ctx

from ..base.arrays import Array
from ..base.errors import InputError
from ..kkt import SoftmaxSolution
from ..models.softmax import SoftmaxProblem
from ..solvers.newton import Position, steps
from .balls import ENTRY_COST, Rows, Work, as_written, midpoints, points

_ROUNDS = 10  # each Newton step gains at least a digit


def estimates(solution: SoftmaxSolution, work: Work) -> Iterator[tuple[Any, Any]]:
    """Balls around a value below the optimum and one above it: from the solution, and then from better points."""
    problem, (m, K) = solution.problem, solution.lam.shape
    if problem.infinite_C:
        raise InputError(
            "bounds cannot be proved for softmax with no penalty, whose dual needs Xᵀλ = 0 exactly; use a finite C"
        )
    entries = problem.X.size
    work.begin((entries + 2 * m * K + solution.W.size) * ENTRY_COST + 2 * entries * K, "the losses")
    X, written = Rows(problem.arguments["X"], work), problem.arguments
    C = as_written(written["sample_weight"])[:, None] * as_written(written["C"])
    Y = as_written(written["y"] if written["y"].ndim == 2 else problem.Y)
    Y = Y / Y.sum(axis=1, keepdims=True)  # rounded targets need not sum to exactly 1
    W, b = points(solution.W), points(solution.b * problem.fit_intercept)
    for _ in range(_ROUNDS):
        logits = X.times(W) + b
        work.report("the losses")
        logits = logits - midpoints(logits).max(axis=1, keepdims=True)
        powers = np.exp(logits)
        totals = powers.sum(axis=1, keepdims=True)
        primal = (W * W).sum() / 2 + (C * (np.log(totals) - (Y * logits).sum(axis=1, keepdims=True))).sum()
        softmax = powers / totals

        P = _feasible(softmax, Y, C, problem.fit_intercept)
        implied = X.times(C * (Y - P), transposed=True)
        work.report("the entropies")
        yield -(C * P * np.log(P)).sum() - (implied * implied).sum() / 2, primal

        lam = C * (Y - softmax)
        W, b = _newton_step(problem, W, b, X.times(lam, transposed=True) - W, lam.sum(axis=0))


def _feasible(P: Array, Y: Array, C: Array, intercept: bool) -> Array:
    """Balls around positive distributions with Σ Cᵢ(Yᵢ − Pᵢ) = 0 exactly: P, mixed with one constant distribution."""
    floor = arb(2) ** (16 - ctx.prec)  # keeps a probability that underflows clear of 0, where log has no bound
    if not intercept:
        return P * (1 - floor) + floor / P.shape[1]
    totals = (C * P).sum(axis=0)
    excess = (C * Y).sum(axis=0) - totals
    # With 1 ≥ share ≥ −excess/totals nothing is negative, and each row sums to 1 because the excesses sum to 0.
    ratios = [(2 * abs(part) / total + floor).upper() for part, total in zip(excess, totals, strict=True)]
    share = max(ratios) if all(ratio < 1 for ratio in ratios) else arb(1)
    return P * (1 - share) + (excess + totals * share) / C.sum()


def _newton_step(
    problem: SoftmaxProblem, W: Array, b: Array, W_descent: Array, b_descent: Array
) -> tuple[Array, Array]:
    """The gradient is known to many digits, so a Hessian in floats is enough to gain digits in W and b."""
    centre, d = points(problem.space.centre), len(W)
    position = Position.at(problem)
    rows = len(position.parameters)
    position = position.moved(np.vstack([W, b + centre @ W])[:rows].astype(float))
    descent = np.vstack([W_descent - centre[:, None] * b_descent, b_descent])[:rows].astype(float)
    vars(position)["descent"] = descent - descent.mean(axis=1, keepdims=True)
    step = points(next(steps(position))[1])
    W = midpoints(W + step[:d])
    return W, midpoints(b + step[d] - centre @ step[:d]) if problem.fit_intercept else b
