"""Softmax regression with no intercept, or with no penalty. Each is a small change to the models of softmax.py."""

import numpy as np

from ..base.arrays import Array
from .problem import Parts, Problem


def primal_lines(problem: Problem, plain: dict[str, str]) -> dict[str, str]:
    lines = dict(plain)
    if not problem.fit_intercept:
        lines["loss"] = lines["loss"].removesuffix(" + b")
        del lines["centred_b"]
    if problem.infinite_C:  # the penalty no longer picks one W out of many
        lines |= {"minimise": "Σ Cᵢξᵢ", "centred_W": "Σₖ Wⱼₖ = 0"}
    return lines


def primal(problem: Problem, Y: Array, C: Array) -> Parts:
    import cvxpy as cp

    (m, K), d = Y.shape, problem.X.shape[1]
    W, b, xi = cp.Variable((d, K), name="W"), cp.Variable(K, name="b"), cp.Variable(m, name="xi")
    Z = problem.X @ W + np.ones((m, 1)) @ b[None, :] if problem.fit_intercept else problem.X @ W
    constraints = {"loss": xi >= cp.log_sum_exp(Z, axis=1) - cp.sum(cp.multiply(Y, Z), axis=1)}
    if problem.fit_intercept:
        constraints["centred_b"] = cp.sum(b) == 0
    if problem.infinite_C:
        return cp.Minimize(C @ xi), constraints | {"centred_W": cp.sum(W, axis=1) == 0}
    return cp.Minimize(cp.sum_squares(W) / 2 + C @ xi), constraints


def dual_lines(problem: Problem, plain: dict[str, str]) -> dict[str, str]:
    lines = {name: text for name, text in plain.items() if problem.fit_intercept or name != "balance"}
    if problem.infinite_C:  # L is then linear in W, and has a minimum only where its slope is 0
        lines |= {"maximise": "Σ Cᵢ H(Pᵢ)", "moments": "Xᵀλ = 0"}
    return lines


def dual(problem: Problem, Y: Array, C: Array) -> Parts:
    import cvxpy as cp

    P = cp.Variable(Y.shape, name="P")
    lam = cp.multiply(np.broadcast_to(C[:, None], Y.shape), Y - P)
    entropy, constraints = C @ cp.sum(cp.entr(P), axis=1), {"distribution": cp.sum(P, axis=1) == 1}
    if problem.fit_intercept:
        constraints["balance"] = cp.sum(lam, axis=0) == 0
    if problem.infinite_C:
        return cp.Maximize(entropy), constraints | {"moments": problem.X.T @ lam == 0}
    return cp.Maximize(entropy - cp.sum_squares(problem.X.T @ lam) / 2), constraints
