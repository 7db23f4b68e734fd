"""Each step fails when one of its formulas is swapped for a wrong one."""

import math
from functools import cache

import numpy as np
import pytest

import cvxmargin as cm
from cvxmargin.verify.derivation import derive_from
from cvxmargin.verify.derivation import softmax_formulas as softmax
from cvxmargin.verify.derivation import svm_formulas as svm
from cvxmargin.verify.derivation.approximate import Approximate, maximum

LABELS = np.arange(30) % 2
X = np.random.default_rng(0).normal(size=(30, 2)) + LABELS[:, None]
PROBLEMS = {
    "hinge": cm.SVMProblem(X, LABELS, 3),
    "hard": cm.SVMProblem(X + 6 * LABELS[:, None], LABELS, math.inf),
    "squared": cm.SVMProblem(X, LABELS, loss="squared_hinge"),
    "rbf": cm.SVMProblem(X, LABELS, kernel=cm.kernels.RBF(0.5)),
    "interval": cm.SVMProblem([[0], [1], [1.25]], [-1, 1, 1]),
    "huge C": cm.SVMProblem(X * [1e-2, 1e3], LABELS, 1e9),
    "tiny C": cm.SVMProblem(X * 1e-3 + 100, LABELS, 1e-6),
    "softmax": cm.SoftmaxProblem(X, np.arange(30) % 3),
    "no penalty": cm.SoftmaxProblem(X, np.arange(30) % 3, math.inf),
}


def no_quadratic_term(right, p):
    return p.lam.sum()


def no_half(right, p):
    return right(p) - p.samples.double_sum(p.lam * p.y) / 2


def no_y(right, p):
    return p.samples.combine(p.lam)


def negated(right, *arguments):
    return right(*arguments) * -1


def off_by_a_millionth(right, *arguments):
    return right(*arguments) * (1 + 1e-6)


# Each is the step, the problem, the formula, and a wrong one that may call the right one.
IDENTITIES = [
    ("slack", "hinge", lambda right, p: 1 - svm.margin(p)),
    ("slack", "hinge", lambda right, p: maximum(0, -svm.margin(p))),
    ("lagrangian", "sample_terms", lambda right, p: right(p) + 2 * p.mu * p.xi),
    ("lagrangian", "collected_lagrangian", lambda right, p: right(p) - p.lam.sum()),
    ("lagrangian", "collected_lagrangian", lambda right, p: right(p) + p.w.dot(p.w) / 2),
    ("primal", "sample_terms", lambda right, p: right(p) + 2 * p.lam * svm.surplus(p)),
    ("primal", "capped_maximum", lambda right, p, cap: svm.objective(p)),
    ("derivative_w", "derivative_w", lambda right, p: right(p) + p.w),
    ("derivative_w", "derivative_w", lambda right, p: p.w - p.samples.combine(p.lam)),
    ("derivative_b", "derivative_b", negated),
    ("derivative_xi", "derivative_xi", lambda right, p: p.C - p.lam + p.mu),
    ("derivative_xi", "derivative_xi", lambda right, p: right(p) - p.C),
    ("dual_function", "dual", no_half),
    ("box", "distance_from_box", lambda right, p: maximum(0, -p.lam)),
    ("box", "distance_from_box", lambda right, p: maximum(0, p.lam - p.C)),
    ("decision", "decision", lambda right, p: right(p) - p.b),
]
SVM = [(step, problem, *slip) for step, *slip in IDENTITIES for problem in ("hinge", "huge C", "tiny C")] + [
    ("nearest_margin", "hard", "margin", lambda right, p: p.w.scores + p.b),
    ("derivative_xi", "squared", "derivative_xi", lambda right, p: p.C * p.xi - p.lam),
    ("dual_function", "squared", "dual", lambda right, p: right(p) - (p.lam * p.lam / (4 * p.C)).sum()),
    ("dual_function", "rbf", "dual", off_by_a_millionth),
    ("no_box", "squared", "squared_hinge_slack", lambda right, p: p.lam / p.C),
    ("weak_duality", "hinge", "dual", no_quadratic_term),
    ("weak_duality", "hard", "dual", no_quadratic_term),
    ("strong_duality", "hinge", "dual", no_half),
    ("strong_duality", "hinge", "dual", off_by_a_millionth),
    ("slackness_margin", "hinge", "margin_slackness", lambda right, p: p.lam * (svm.margin(p) - 1)),
    ("slackness_xi", "hinge", "xi_slackness", lambda right, p: p.lam * p.xi),
    ("weights", "hinge", "weights", no_y),
    ("weights", "hinge", "weights", off_by_a_millionth),
    ("weights", "rbf", "weights", no_y),
    ("weights", "rbf", "squared_norm", lambda right, p: p.lam.sum()),
    ("intercept", "hinge", "intercepts", lambda right, p: 1 - p.w.scores),
    ("intercept", "rbf", "intercepts", negated),
    ("intercept", "squared", "intercepts", lambda right, p: p.y - p.w.scores),
    ("intercept_interval", "interval", "intercepts", negated),
    ("bounded", "hinge", "bounded_error", lambda right, p: 0 * p.xi),
    ("bounded", "hinge", "bounded_error", lambda right, p: p.xi),
    ("decision", "rbf", "decision", lambda right, p: p.samples.inner_sums(p.lam) + p.b),
]
SOFTMAX = [
    ("distribution", "softmax", "softmax", lambda right, z: Approximate(1 / (1 + np.exp(-z)))),
    ("distribution", "softmax", "softmax", lambda right, z: Approximate(np.exp(z)) / np.exp(z).sum(1, keepdims=True)),
    ("shift", "softmax", "shifted", lambda right, z, shift: Approximate(z) * shift),
    ("cross_entropy", "softmax", "cross_entropy", lambda right, z, Y: softmax.logsumexp(z) + (z * Y).sum(axis=1)),
    ("gradient", "softmax", "gradient", negated),
    ("gradient", "softmax", "gradient", off_by_a_millionth),
    ("hessian", "softmax", "hessian_times", lambda right, z, v: softmax.softmax(z) * (1 - softmax.softmax(z)) * v),
    ("convexity", "softmax", "hessian_times", negated),
    ("conjugate", "softmax", "entropy", negated),
    ("conjugate", "softmax", "entropy", lambda right, P: right(P) / math.log(2)),
    ("dual_function", "softmax", "dual", lambda right, p: (p.C * softmax.entropy(p.P)).sum()),
    ("dual_function", "no penalty", "dual", off_by_a_millionth),
    ("weak_duality", "softmax", "dual", lambda right, p: (p.C * softmax.entropy(p.P)).sum()),
    ("strong_duality", "softmax", "objective", lambda right, p: right(p) + p.W.dot(p.W) / 2),
    ("strong_duality", "no penalty", "entropy", off_by_a_millionth),
    ("multipliers", "softmax", "multipliers", negated),
    ("weights", "softmax", "weights", negated),
    ("weights", "no penalty", "weights", lambda right, p, lam: right(p, Approximate(p.Y))),
    ("intercept", "softmax", "intercept_differences", lambda right, log_ratio, scores: log_ratio + scores),
]


@cache
def solved(problem):
    solution = cm.solve(PROBLEMS[problem], "fast")
    assert derive_from(solution).ok
    return solution


@pytest.mark.parametrize(("step", "problem", "formula", "wrong"), SVM + SOFTMAX)
def test_a_wrong_formula_fails_its_step(monkeypatch, step, problem, formula, wrong):
    solution, module = solved(problem), svm if isinstance(PROBLEMS[problem], cm.SVMProblem) else softmax
    right = getattr(module, formula)
    monkeypatch.setattr(module, formula, lambda *arguments: wrong(right, *arguments))
    derivation = derive_from(solution)
    assert step in derivation.failed and not derivation.ok


@pytest.mark.parametrize("slips", [SVM, SOFTMAX])
def test_every_step_has_a_wrong_formula_above(slips):
    steps = {step.name for problem in {slip[1] for slip in slips} for step in derive_from(solved(problem))}
    assert steps == {slip[0] for slip in slips}
