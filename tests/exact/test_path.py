from fractions import Fraction
from itertools import pairwise

import pytest
from cases import CASES, FOUR_POINTS, clouds, grid_problems
from hypothesis import given, settings
from sklearn.datasets import load_iris

import cvxmargin as cm
from cvxmargin.base import limits
from cvxmargin.exact.path import Event


def scores(solution):
    return solution.decision_function(solution.problem.X) - solution.b


def places(solution):
    return [position.replace("misclassified", "inside") for position in solution.report.samples["position"]]


def assert_whole(path):
    """`at` checks each answer itself. This checks that every bend and every event is listed, and nothing else."""
    slopes = []
    for left, right in pairwise([path.C_min, *path.breakpoints, path.C_max]):
        low, middle, high = (scores(path.at(C)) for C in (left, (2 * left + right) / 3, right))
        assert (2 * low + high == 3 * middle).all()
        slopes.append((high - low) / (right - left))
    assert all((before != after).any() for before, after in pairwise(slopes))

    knots = sorted({path.C_min, path.C_max, *path.breakpoints, *(event.C for event in path.events)})
    between = [places(path.at((left + right) / 2)) for left, right in pairwise(knots)]
    moves = [
        Event(C, i, before[i], after[i])
        for C, (before, after) in zip(knots[1:-1], pairwise(between), strict=True)
        for i, weight in enumerate(path.problem.sample_weight)
        if weight and before[i] != after[i]
    ]
    assert list(path.events) == moves


@settings(max_examples=60)
@given(grid_problems(costs=["1/8", "1/3", "1", "20"], losses=["hinge"]))
def test_the_path_agrees_with_a_fresh_solve_on_a_grid(problem):
    path, fresh = cm.path(problem, "1/100", 100), cm.solve(problem, exact=True)
    assert_whole(path)
    read = path.at(fresh.problem.C)
    assert (read.objective, read.b_interval) == (fresh.objective, fresh.b_interval)


@pytest.mark.parametrize("name", CASES)
def test_duplicates_ties_an_empty_margin_and_no_w(name):
    assert_whole(cm.path(CASES[name].problem(), "1e-9", "1e9"))


def test_the_path_on_two_irises():
    X, y = load_iris(return_X_y=True)
    path = cm.path(cm.SVMProblem(X[50:], y[50:]), "1/1000", 1000)
    assert len(path.breakpoints) == 165
    assert all(path.at(C).report.gap == 0 for C in path.breakpoints[::8])
    assert_whole(cm.path(path.problem, 1, 3))


def test_twins_enter_the_margin_together():
    path = cm.path(cm.SVMProblem([[-1], [-1], [1], [1]], [-1, -1, 1, 1]), "1/100", 100)
    assert path.events == tuple(Event(Fraction(1, 4), i, "inside", "on the margin") for i in range(4))
    assert "1/4" in str(path) and "sample 0 enters the margin" in str(path)


@pytest.mark.parametrize("ends", [("1/4", 1), ("1/8", "1/4")])
def test_a_bend_at_an_end_is_no_breakpoint(ends):
    path = cm.path(cm.SVMProblem([[-1], [-1], [1], [1]], [-1, -1, 1, 1]), *ends)
    assert path.breakpoints == () and path.at("1/4").w[0] == 1


def test_bends_closer_than_floats_can_tell_are_both_found():
    path = cm.path(cm.SVMProblem([[1, 0], [0, -1 - Fraction(1, 10**30)]], [1, -1], fit_intercept=False), "1/2", 2)
    assert path.breakpoints == (1 / (1 + Fraction(1, 10**30)) ** 2, 1)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda problem: cm.path(problem, 2, 1), "make C_min the smaller"),
        (lambda problem: cm.path(problem, 0, 1), "C_min is 0"),
        (lambda problem: cm.path(problem, 1, 2).at(3), "runs from 1 to 2"),
        (lambda problem: cm.path(problem.replace(loss="squared_hinge"), 1, 2), "only the hinge"),
        (lambda problem: cm.path(problem.replace(kernel=cm.kernels.RBF()), 1, 2), "exponentials"),
        (lambda _: cm.path(cm.SVMProblem(*clouds(limits.PATH_SAMPLES + 1, 1)), 1, 2), "past the limit"),
    ],
)
def test_a_path_that_cannot_be_traced_is_refused(call, message):
    with pytest.raises(cm.InputError, match=message):
        call(cm.SVMProblem(*FOUR_POINTS))
