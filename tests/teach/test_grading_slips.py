"""A slip is named when it gives the typed numbers, and not otherwise."""

import math

import cvxpy as cp
import numpy as np
import pytest

import cvxmargin as cm

LINE = cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1])  # w = 2/5, b = −1, λ = (7/25, 1, 1, 7/25)
THREE = cm.SVMProblem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], math.inf)  # w = (½, ½), b = −2, λ = (¼, 0, ¼)
SQUARE = cm.SVMProblem([[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 1, -1, -1], 10)


@pytest.mark.parametrize(
    ("problem", "answer", "slips"),
    [
        (THREE, {"w": [1, 1], "b": -4}, "rescaled_hyperplane"),
        (THREE, {"w": ["0.707", "0.707"], "b": "-2.83"}, "rescaled_hyperplane"),
        (THREE, {"w": [1, 1], "b": -3}, ""),
        (THREE, {"w": [1, "1.2"]}, ""),
        (THREE, {"w": ["0.0", "0.0"], "b": "0.0"}, ""),
        (THREE, {"w": ["0.501", "0.501"], "b": "-2.004"}, ""),
        (LINE, {"w": [3]}, ""),
        (THREE, {"w": ["-1/2", "-1/2"], "b": 2}, "flipped_signs"),
        (THREE, {"w": [-1, -1], "b": 4}, "flipped_signs rescaled_hyperplane"),
        (THREE, {"w": ["-1/2", "-1/2"], "b": 1}, ""),
        (THREE, {"w": ["1/2", "1/2"], "b": 2}, "sign_of_b"),
        (THREE, {"w": [1, 0], "b": 2}, ""),
        (LINE, {"lam": ["-0.28", 1, -1, "0.28"]}, "signed_multipliers"),
        (LINE, {"lam": ["0.28", -1, 1, "-0.28"], "w": "-0.4"}, "flipped_signs signed_multipliers"),
        (SQUARE, {"lam": ["0.167", "0.333", "-0.167", "-0.333"]}, "signed_multipliers"),
        (LINE, {"lam": ["-0.28", -1, 1, "0.28"]}, ""),
        (LINE, {"lam": ["-0.5", 1, -1, "0.5"]}, ""),
        (LINE, {"w": ["0.4"], "b": "-0.8"}, "averaged_b"),
        (LINE, {"b": "-0.6"}, "averaged_b"),
        (LINE, {"b": "-0.8", "lam": ["-0.28", 1, -1, "0.28"]}, "averaged_b signed_multipliers"),
        (LINE, {"b": "0.6"}, "b_from_bounded"),
        (LINE, {"w": ["0.4"], "b": "-0.7"}, ""),
        (LINE, {"w": ["0.9"], "b": "-0.8"}, ""),
        (THREE, {"lam": ["1/2", 0, "1/2"], "w": ["1/2", "1/2"], "b": -2}, "missing_half_primal"),
        (THREE, {"lam": ["1/8", 0, "1/8"], "w": ["1/4", "1/4"], "b": "-1/2"}, "missing_half_dual"),
        (THREE, {"lam": ["1/8", 0, "1/8"], "w": ["1/4", "1/4"], "b": -1}, "missing_half_dual"),
        (LINE, {"lam": ["0.14", "0.5", "0.5", "0.14"]}, ""),
        (THREE, {"lam": ["1/3", 0, "1/3"]}, ""),
        (THREE.replace(C="0.1"), {"lam": ["1/4", 0, "1/4"], "w": ["1/2", "1/2"]}, "ignored_bound"),
    ],
)
def test_slips_are_named_only_when_they_give_the_answer(problem, answer, slips):
    result = cm.grade(problem, **answer)
    assert result.verdict == "wrong" and result.findings
    assert sorted(result.slips) == slips.split()


LABELS = np.resize([-1, 1], 12)
X = (np.random.default_rng(2).normal(size=(12, 2)) + LABELS[:, None] / 2 + 2).round(1)


def digits(values):
    return [f"{value:.3f}" for value in np.ravel(values)]


@pytest.mark.parametrize(("slip", "half", "on_b"), [("missing_half_primal", 1, 0), ("folded_bias", 0.5, 0.5)])
@pytest.mark.parametrize(("loss", "power"), [("hinge", 1), ("squared_hinge", 2)])
def test_a_slip_made_in_a_cvxpy_primal_is_recognised(slip, half, on_b, loss, power):
    w, b, xi = cp.Variable(2), cp.Variable(), cp.Variable(12, nonneg=True)
    margin = cp.multiply(LABELS, X @ w + b) >= 1 - xi
    objective = half * cp.sum_squares(w) + on_b * b**2 + cp.sum(xi**power)
    cp.Problem(cp.Minimize(objective), [margin]).solve("CLARABEL")
    result = cm.grade(cm.SVMProblem(X, LABELS, loss=loss), *map(digits, (w.value, b.value, margin.dual_value)))
    assert result.slips == (slip,) and len(result.findings) == 1


@pytest.mark.parametrize("slip", ["missing_half_dual", "folded_bias"])
@pytest.mark.parametrize("kernel", [cm.kernels.Polynomial(1, 1, 0), cm.kernels.RBF(1)])
def test_a_slip_made_in_a_cvxpy_dual_is_recognised_with_a_kernel(slip, kernel):
    lam, folded = cp.Variable(12), slip == "folded_bias"
    quadratic = cp.quad_form(cp.multiply(lam, LABELS), cp.psd_wrap(kernel.matrix(X, X) + folded))
    constraints = [lam >= 0, lam <= 1] + [lam @ LABELS == 0] * (not folded)
    cp.Problem(cp.Maximize(cp.sum(lam) - quadratic / (1 + folded)), constraints).solve("CLARABEL")
    assert cm.grade(cm.SVMProblem(X, LABELS, kernel=kernel), lam=digits(lam.value)).slips == (slip,)


def test_one_of_many_bounded_support_vectors_fitting_by_chance_is_no_explanation():
    labels = np.resize([-1, 1], 60)
    problem = cm.SVMProblem(np.random.default_rng(0).normal(size=(60, 1)).round(2) + labels[:, None] / 2, labels)
    solution = cm.solve(problem, "fast")
    j = solution.xi.argmax()
    b = labels[j] - problem.X[j] @ solution.w
    assert cm.grade(problem, b=f"{b:.1f}").slips == ()
    assert cm.grade(problem, b=f"{b:.4f}").slips == ("b_from_bounded",)
