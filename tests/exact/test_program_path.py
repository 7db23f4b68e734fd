import math
from fractions import Fraction
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest

import cvxmargin as cm


def words(shown):
    return " ".join(str(shown).split())


def test_the_lasso_path_of_an_orthonormal_design_is_a_soft_threshold():
    t, x = cp.Parameter(name="t", nonneg=True), cp.Variable(3, name="x")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - np.array([3, -0.5, 1.2])) / 2 + t * cp.norm1(x)))
    path = cm.path(problem, 0, "inf", parameter=t)
    assert path.breakpoints == (Fraction(1, 2), Fraction(6, 5), 3) and t.value is None
    assert (
        list(path.at(0.75).value(x)) == list(path.pieces[1].value("x", "3/4")) == [Fraction(9, 4), 0, Fraction(9, 20)]
    )
    assert "for 1/2 ≤ t ≤ 6/5 objective 1/8 + 21t/5 − t² x (3 − t, 0, 6/5 − t)" in words(path.pieces)


def test_a_right_hand_side_gives_its_sensitivity_ranges_and_where_the_model_ends():
    t, x = cp.Parameter(name="t"), cp.Variable(2, name="x", nonneg=True)
    hours = 3 * x[0] + 2 * x[1] <= t
    path = cm.path(cp.Problem(cp.Maximize(3 * x[0] + 5 * x[1]), [hours, x <= np.array([4, 6])]), "-inf", "inf")
    assert (path.low, path.breakpoints, path.high) == (0, (12, 24), math.inf)
    assert [piece.multiplier(hours, piece.start) for piece in path.pieces] == [Fraction(5, 2), 1, 0]
    assert "For t below 0 there is no optimum" in words(path) and "18 + t" in words(path)
    with pytest.raises(cm.InfeasibleError) as error:
        path.at(-1)
    assert error.value.certificate.report.ok


def test_an_optimum_at_one_value_only_is_found():
    t, x = cp.Parameter(), cp.Variable()
    path = cm.path(cp.Problem(cp.Minimize((3 * t - 1) * x)), -5, 5)
    assert path.low == path.high == Fraction(1, 3) and path.at(1 / 3).objective == 0
    with pytest.raises(cm.NoMinimizerError, match="anywhere in the range"):
        cm.path(cp.Problem(cp.Minimize((3 * t - 1) * x)), 1, 5)


@pytest.mark.parametrize("seed", range(25))
def test_a_degenerate_path_agrees_with_fresh_solves(seed):
    random = np.random.default_rng(seed)
    F, G, (q, u), (g, h) = (random.integers(-1, 2, shape) for shape in [(1 + seed % 2, 3), (5, 3), (2, 3), (2, 5)])
    t, x = cp.Parameter(), cp.Variable(3)
    objective = seed % 3 * cp.sum_squares(F @ x - t) + (q + t * u) @ x + cp.norm1(x - t) / 2
    problem = cp.Problem(cp.Minimize(objective), [G @ x <= abs(g) + t * h, cp.norm_inf(x) <= 2])
    path = cm.path(problem, -4, 4)
    assert all(before.stop == after.start for before, after in pairwise(path.pieces))
    for value in np.arange(-4, 4.1, 1.6).round(1):
        t.value = value
        if not path.low <= Fraction(str(value)) <= path.high:
            with pytest.raises(cm.InfeasibleError):
                cm.solve(problem, exact=True)
            continue
        piece = next(piece for piece in path.pieces if Fraction(str(value)) <= piece.stop)
        assert piece.objective(value) == path.at(value).objective == cm.solve(problem, exact=True).objective


def test_an_svm_written_in_cvxpy_bends_where_the_built_in_one_does():
    X, y = np.array([[3, 3], [4, 3], [1, 1], [2, 2], [3, 1], [0, 2]]), np.array([1, 1, -1, 1, -1, -1])
    C, w = cp.Parameter(nonneg=True), cp.Variable(2)
    path = cm.path(
        cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(cp.pos(1 - cp.multiply(y, X @ w))))), 0, 99
    )
    assert path.breakpoints == cm.path(cm.SVMProblem(X, y, fit_intercept=False), 0, 99).breakpoints != ()


@pytest.mark.parametrize(
    "build, low, message",
    [
        (lambda x, t: [t * cp.square(x)], 0, "multiplies a quadratic"),
        (lambda x, t: [x, t * x >= 1], 0, "multiplied by a variable"),
        (lambda x, t: [x, x >= t**2], 0, "by itself"),
        (lambda x, t: [x, x >= cp.abs(t - 1)], 0, "parameter alone"),
        (lambda x, t: [x / t], 1, "divides by"),
        (lambda x, t: [t * cp.abs(x)], -1, "declared nonnegative"),
        (lambda x, t: [t * cp.abs(x)], 5, "smaller end first"),
        (lambda x, t: [cp.abs(x)], 0, "no parameter of this problem"),
    ],
)
def test_a_path_that_is_not_piecewise_linear_is_refused(build, low, message):
    t = cp.Parameter(nonneg=True)
    objective, *constraints = build(cp.Variable(), t)
    with pytest.raises(cm.InputError, match=message):
        cm.path(cp.Problem(cp.Minimize(objective), constraints), low, 2, parameter=t)
