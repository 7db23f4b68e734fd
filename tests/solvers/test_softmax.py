import math
import subprocess
import sys

import numpy as np
import pytest
from cases import clouds
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LogisticRegression

import cvxmargin as cm
from cvxmargin.solvers import softmax

every_route = pytest.mark.parametrize("method", ["primal", "dual", "fast"])


def largest_gradient(problem, solution):
    penalised = problem.C < math.inf
    error = special.softmax(problem.X @ solution.W + solution.b, axis=1) - problem.Y
    error *= problem.sample_weight[:, None]
    of_W = (problem.X.T @ error + penalised * solution.W / problem.C) / abs(problem.X).max()
    return max(abs(of_W).max(), abs(error.sum(axis=0)).max() * problem.fit_intercept)


@every_route
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_the_coefficients_are_scikit_learns(load, method):
    X, y = load(return_X_y=True)
    peer, solution = (
        LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y),
        cm.solve(cm.SoftmaxProblem(X, y), method),
    )
    np.testing.assert_allclose(solution.W, peer.coef_.T, atol=1e-8)
    np.testing.assert_allclose(solution.b, peer.intercept_ - peer.intercept_.mean(), atol=1e-7)
    np.testing.assert_allclose(solution.predict_proba(X), peer.predict_proba(X), atol=1e-8)


def test_two_classes_at_C_are_logistic_regression_at_twice_C():
    X, y = clouds(50, 3)
    solution, peer = (
        cm.solve(cm.SoftmaxProblem(X, y, 0.3)),
        LogisticRegression(C=0.6, solver="newton-cholesky", tol=1e-12),
    )
    np.testing.assert_allclose(solution.W[:, 1] - solution.W[:, 0], peer.fit(X, y).coef_[0], atol=1e-10)


@every_route
@pytest.mark.parametrize("C", [1e-6, 1, 1e9, math.inf])
@pytest.mark.parametrize("soft, fit_intercept", [(False, True), (True, True), (False, False)])
def test_every_variant_reaches_the_last_digits(soft, fit_intercept, C, method):
    X, y = clouds(60, 3, classes=3)
    targets = np.random.default_rng(0).dirichlet([1, 2, 3], 60) if soft else y
    problem = cm.SoftmaxProblem(X, targets, C, np.arange(60) % 4, fit_intercept)
    solution = cm.solve(problem, method)
    assert largest_gradient(problem, solution) <= 1e-12 and solution.report.gap <= 1e-12
    assert abs(solution.W.sum(axis=1)).max() <= 1e-12 * abs(solution.W).max()


@pytest.mark.parametrize("solve", [cm.solve_primal, cm.solve_dual])
@pytest.mark.parametrize("refine, tolerance", [(True, 1e-12), (False, 1e-3)])
def test_solvers_return_every_multiplier(solve, refine, tolerance):
    X, y = clouds(30, 2, classes=3)
    point, optimum = solve(cm.SoftmaxProblem(X, y, 2), refine=refine), cm.solve(cm.SoftmaxProblem(X, y, 2), "fast")
    P = optimum.predict_proba(X)
    expected = {"probabilities": P, "lam": 2 * (np.eye(3)[y] - P), "mu": 2, "xi": -np.log(P[range(30), y])}
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(point, name), values, atol=tolerance)


@every_route
@pytest.mark.parametrize("shift, scale", [(0, 1), (2000, 1), (0, 1e9)])
def test_without_a_penalty_the_probabilities_are_the_frequencies(shift, scale, method):
    X = np.repeat([[0.0], [1.0]], 4, axis=0) * scale + shift
    solution = cm.solve(cm.SoftmaxProblem(X, list("aabcabcc"), math.inf), method)
    np.testing.assert_allclose(solution.predict_proba(X[[0, 4]]), np.array([[2, 1, 1], [1, 1, 2]]) / 4, atol=1e-11)


@every_route
def test_without_a_penalty_copies_of_a_feature_share_its_weight(method):
    X, y = clouds(40, 1, classes=3)
    once, twice = (cm.solve(cm.SoftmaxProblem(data, y, math.inf), method) for data in (X, np.c_[X, X]))
    np.testing.assert_allclose(twice.W, np.r_[once.W, once.W] / 2, atol=1e-12)


@every_route
def test_probabilities_may_underflow(method):
    solution = cm.solve(cm.SoftmaxProblem([[-1], [0], [1], [5000]], [0, 1, 2, 2], 100), method)
    assert solution.probabilities[3].tolist() == [0, 0, 1]
    assert largest_gradient(solution.problem, solution) <= 1e-14


def test_newton_finishes_where_the_conic_solver_gives_up(monkeypatch):
    monkeypatch.setattr(softmax, "solved", lambda *arguments, **options: None)
    problem = cm.SoftmaxProblem(*clouds(30, 2, classes=3))
    assert largest_gradient(problem, cm.solve(problem, "dual")) <= 1e-12
    with pytest.raises(cm.SolverError, match="refine=True"):
        cm.solve_dual(problem, refine=False)


@pytest.mark.parametrize("shape", [(300, 40), (100, 600)], ids=["a reused Hessian", "conjugate gradients"])
def test_many_parameters(shape):
    X, y = clouds(*shape, classes=4)
    problem = cm.SoftmaxProblem(sparse.csr_array(X * (abs(X) > 1)), y)
    assert largest_gradient(problem, cm.solve(problem, "fast")) <= 1e-12


def assert_separates(direction, X, y):
    logits = X @ direction[0] + direction[1]
    lead = logits[range(len(y)), y][:, None] - logits
    assert lead.min() >= -1e-12 and lead.max() > 1e-6


@every_route
@pytest.mark.parametrize(
    "x, y, kind",
    [([-1, 1], [0, 1], "completely"), ([-1, 0, 1], [0, 1, 2], "separated"), ([-1, 0, 0, 1], [0, 0, 1, 1], "quasi")],
)
def test_separated_classes_have_no_minimiser(x, y, kind, method):
    X = np.array(x)[:, None] + 100
    with pytest.raises(cm.NoMinimizerError, match=kind) as caught:
        cm.solve(cm.SoftmaxProblem(X, y, math.inf), method)
    assert_separates(caught.value.direction, X, y)


def test_one_separable_class_of_three_is_enough():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(cm.NoMinimizerError, match="quasi") as caught:
        cm.solve(cm.SoftmaxProblem(X, y, math.inf))
    assert_separates(caught.value.direction, X, y)


@given(
    st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2), st.integers(0, 2)), max_size=9),
    st.sampled_from([0.1, 10, math.inf]),
)
def test_the_routes_agree_on_a_grid(rows, C):
    rows = np.array([(0, 0, 0), (1, 0, 1), (0, 1, 2), *rows])
    problem, outcomes = cm.SoftmaxProblem(rows[:, :2], rows[:, 2], C), []
    for method in ("primal", "dual", "fast"):
        try:
            outcomes.append(cm.solve(problem, method).W)
        except cm.NoMinimizerError as error:
            assert_separates(error.direction, rows[:, :2], rows[:, 2])
    assert len(outcomes) in (0, 3)
    for W in outcomes:
        np.testing.assert_allclose(W, outcomes[0], atol=1e-10)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_the_primal_model_of_thousands_of_samples_takes_little_memory():
    program = """
import numpy as np, cvxmargin as cm
cm.solve(cm.SoftmaxProblem(np.random.default_rng(0).normal(size=(4000, 2)), np.arange(4000) % 3), "primal")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    kilobytes = int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout)
    assert kilobytes < 600_000  # memory in the square of the samples is twice this
