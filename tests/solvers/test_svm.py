import math
from fractions import Fraction

import numpy as np
import pytest
from cases import CASES, FOUR_POINTS, clouds, grid_problems, independent_gap, numbers
from hypothesis import given, settings
from scipy import sparse
from sklearn.datasets import load_breast_cancer

import cvxmargin as cm
from cvxmargin.kernels import RBF, Polynomial

METHODS = ["primal", "dual", "fast"]
every_route = pytest.mark.parametrize("method", METHODS)


def assert_close(found, expected):
    expected = np.array(expected, float)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10 * (abs(expected).max() or 1))


@every_route
@pytest.mark.parametrize("name", CASES)
def test_known_answers(name, method):
    case = CASES[name]
    solution = cm.solve(case.problem(), method)
    assert solution.method == ("replaced" if (name, method) == ("huge C", "dual") else method)  # Clarabel fails there
    assert_close(solution.objective, Fraction(case.objective))
    assert_close([*solution.b_interval, solution.b], [*case.interval, sum(case.interval) / 2])
    if case.w:
        assert_close(solution.w, numbers(case.w))
    assert solution.lam_is_unique == case.unique
    if case.unique:
        assert_close(solution.lam, numbers(case.lam))
        assert solution.support.tolist() == np.flatnonzero(numbers(case.lam)).tolist()


@settings(max_examples=120)
@given(grid_problems())
def test_every_route_agrees_with_exact_arithmetic(problem):
    try:
        exact = cm.solve(problem, exact=True)
    except cm.InfeasibleError:
        for method in METHODS:
            with pytest.raises(cm.InfeasibleError):
                cm.solve(problem, method)
        return
    for method in METHODS:
        solution = cm.solve(problem, method)
        assert_close(solution.objective, exact.objective)
        assert_close([*solution.b_interval, 1], [*exact.b_interval, 1])
        assert_close(solution.decision_function(problem.X), exact.decision_function(problem.X))
        assert solution.lam_is_unique == exact.lam_is_unique
        if exact.lam_is_unique:
            assert solution.support.tolist() == exact.support.tolist()


@every_route
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("kernel", [None, Polynomial(2, 0.25), RBF(0.3)], ids=str)
def test_every_variant_reaches_the_last_digits(kernel, loss, fit_intercept, method):
    X, y = clouds(120, 4)
    problem = cm.SVMProblem(X, y, 2, kernel, np.arange(120) % 7 / 3, loss, fit_intercept)
    solution = cm.solve(problem, method)
    assert independent_gap(problem, solution) <= 1e-12
    assert not solution.lam[::7].any() and 0 < len(solution.support) < 102


@every_route
@pytest.mark.parametrize("C", [1e-6, 1, 1e4, 1e9])
def test_unscaled_real_data_at_any_cost(C, method):
    problem = cm.SVMProblem(*load_breast_cancer(return_X_y=True), C)
    solution = cm.solve(problem, method)
    # At C = 1e9 the terms of w·x reach 10⁴, and no w in floats puts a margin nearer to 1 than their rounding.
    rounding = 16 * np.finfo(float).eps * (abs(problem.X) @ abs(solution.w)).max()
    assert independent_gap(problem, solution) <= max(1e-12, rounding)


@every_route
def test_zeros_are_zero_and_bounds_are_met_exactly(method):
    solution = cm.solve(cm.SVMProblem(*clouds(150, 3), C=0.7), method)
    position = solution.report.samples["position"]
    assert (solution.lam[position == "outside"] == 0).all() and (solution.xi[position == "outside"] == 0).all()
    assert (solution.lam[solution.xi > 0] == 0.7).all() and (solution.mu[solution.xi > 0] == 0).all()
    assert (position == "on the margin").sum() == 4


@every_route
@pytest.mark.parametrize("shift, scale", [(1e6, 1), (0, 1e-8), (0, 1e8)])
def test_moving_and_scaling_the_data_only_moves_and_scales_the_answer(shift, scale, method):
    X, y = clouds(40, 2)
    X = np.round(X * 64) / 64  # these sums are exact
    plain, moved = cm.solve(cm.SVMProblem(X, y)), cm.solve(cm.SVMProblem(X * scale + shift, y, scale**-2), method)
    assert_close(moved.w * scale, plain.w)
    assert moved.support.tolist() == plain.support.tolist()


@every_route
def test_a_weight_counts_as_copies_of_a_sample(method):
    X, y = clouds(30, 2)
    copies = np.arange(30) % 4
    weighted = cm.solve(cm.SVMProblem(X, y, sample_weight=copies), method)
    repeated = cm.solve(cm.SVMProblem(X.repeat(copies, axis=0), y.repeat(copies)), method)
    assert_close([*weighted.w, weighted.b, weighted.objective], [*repeated.w, repeated.b, repeated.objective])


@every_route
@pytest.mark.parametrize("kernel", [None, Polynomial(2), RBF(0.5)], ids=str)
@pytest.mark.parametrize("shape", [(60, 8), (12, 40)])
def test_sparse_and_dense_data_give_one_answer(shape, kernel, method):
    X, y = clouds(*shape)
    X[abs(X) < 1] = 0
    dense, thin = (cm.solve(cm.SVMProblem(data, y, kernel=kernel), method) for data in (X, sparse.csc_matrix(X)))
    assert sparse.issparse(thin.problem.X)
    assert_close(thin.decision_function(sparse.csr_array(X)), dense.decision_function(X))


def test_a_huge_cost_on_separable_data_gives_the_hard_margin():
    problem = CASES["five points on a line"].problem()
    solution = cm.solve(problem.replace(C=1e9))
    assert_close(solution.lam, cm.solve(problem.replace(C=math.inf), exact=True).lam)
    assert solution.report.gap <= 1e-8


@every_route
def test_overlap_is_shown_by_a_point_in_both_hulls(method):
    X, y = clouds(30, 2)
    with pytest.raises(cm.InfeasibleError, match=r"convex hulls.*finite C") as caught:
        cm.solve(cm.SVMProblem(X, y, math.inf), method)
    weights = caught.value.weights
    assert (weights >= 0).all()
    for side in (y == 0, y == 1):
        assert_close(weights[side].sum(), 1)
        assert_close(weights[side] @ X[side], caught.value.witness)


@every_route
def test_no_kernel_separates_a_point_from_itself(method):
    with pytest.raises(cm.InfeasibleError, match="feature space") as caught:
        cm.solve(cm.SVMProblem([[0], [1], [1], [3]], [0, 0, 1, 1], math.inf, RBF()), method)
    assert caught.value.weights.tolist() == [0, 1, 1, 0]


@every_route
def test_a_thin_margin_is_not_called_infeasible(method):
    solution = cm.solve(cm.SVMProblem([[-1], [0], [2.0**-30], [1]], [0, 0, 1, 1], math.inf), method)
    assert_close(solution.w, [2.0**31])


@pytest.mark.parametrize("refine, tolerance", [(True, 1e-14), (False, 1e-6)])
@pytest.mark.parametrize("solve", [cm.solve_primal, cm.solve_dual])
def test_both_models_give_every_vector_with_the_textbook_signs(solve, refine, tolerance):
    point = solve(cm.SVMProblem(*FOUR_POINTS), refine=refine)
    expected = {"lam": [0.28, 1, 1, 0.28], "mu": [0.72, 0, 0, 0.72], "xi": [0, 1.6, 0.8, 0], "w": [0.4], "b": -1}
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(point, name), values, rtol=0, atol=tolerance)


@pytest.mark.parametrize("solve", [cm.solve_primal, cm.solve_dual])
@pytest.mark.parametrize("changes", [{}, {"loss": "squared_hinge"}, {"kernel": RBF()}, {"C": math.inf}], ids=str)
def test_a_raw_answer_is_near_the_optimum_but_has_no_true_zeros(solve, changes):
    X, y = clouds(30, 2, spread=0.1 if "C" in changes else 0.5)
    problem = cm.SVMProblem(X * 8 + 100, y, **changes)
    raw, solution = solve(problem, refine=False), cm.solve(problem)
    np.testing.assert_allclose(raw.lam, solution.lam, atol=1e-3 * solution.lam.max())
    assert raw.b == pytest.approx(solution.b, rel=1e-3)
    assert (raw.lam != solution.lam).all() or (raw.lam > 0).sum() > len(solution.support)


@pytest.mark.parametrize("solve", [cm.solve_primal, cm.solve_dual])
@pytest.mark.parametrize("solver", ["SCS", "osqp"])
def test_another_solver_ends_at_the_same_digits(solve, solver):
    problem = cm.SVMProblem(*clouds(60, 3))
    assert_close(solve(problem, solver=solver).lam, cm.solve(problem).lam)
