from fractions import Fraction
from itertools import pairwise

import numpy as np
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


def assert_pieces_are_the_solutions(path):
    """`at` finds the λ of least norm at one C, by another method than the pieces do."""
    assert [path.C_min, *(piece.stop for piece in path.pieces)] == [*(piece.start for piece in path.pieces), path.C_max]
    assert set(path.breakpoints) <= {piece.start for piece in path.pieces}
    for piece in path.pieces:
        for C in (piece.start or min(piece.stop, 1) / Fraction(10**6), min(piece.stop, piece.start + 10**6)):
            solution = path.at(C)
            assert list(piece.lam(C)) == list(solution.lam) and piece.objective(C) == solution.objective
            assert solution.b_interval[0] <= piece.b(C) <= solution.b_interval[1]
            assert piece.squared_norm(C) == solution.squared_norm and np.array_equal(piece.w(C), solution.w)


@settings(max_examples=40)
@given(grid_problems(costs=["1/8", "1/3", "1", "20"], losses=["hinge"]))
def test_the_path_agrees_with_a_fresh_solve_on_a_grid(problem):
    path, fresh = cm.path(problem, "1/100", 100), cm.solve(problem, exact=True)
    assert_whole(path)
    read = path.at(fresh.problem.C)
    assert (read.objective, read.b_interval, list(read.lam)) == (fresh.objective, fresh.b_interval, list(fresh.lam))
    assert_pieces_are_the_solutions(cm.path(problem, 0, "inf"))


@pytest.mark.parametrize("name", CASES)
def test_duplicates_ties_an_empty_margin_and_no_w(name):
    assert_whole(cm.path(CASES[name].problem(), "1e-9", "1e9"))


def test_the_path_on_two_irises():
    X, y = load_iris(return_X_y=True)
    path = cm.path(cm.SVMProblem(X[50:], y[50:]), "1/1000", 1000)
    assert len(path.breakpoints) == 165
    assert all(path.at(C).report.gap == 0 for C in path.breakpoints[::8])
    assert_whole(cm.path(path.problem, 1, 3))


def test_the_whole_range_has_the_textbooks_formulas():
    path = cm.path(cm.SVMProblem(*FOUR_POINTS), 0, "inf")
    first, last = (" ".join(str(piece).split()) for piece in path.pieces)
    assert first == "for 0 ≤ C ≤ 1/10 w (4C) b −10C λ (C, C, C, C) objective 4C − 8C²"
    assert last == "for 1/10 ≤ C w (2/5) b −1 λ (2/25 + C/5, C, C, 2/25 + C/5) objective 2/25 + 12C/5"


def test_the_end_of_the_range_is_the_hard_margin():
    path = cm.path(cm.SVMProblem([[0], [2], [3]], [0, 1, 1]), 0, "inf")
    assert path.at("inf").w[0] == path.pieces[-1].w(10**9)[0] == 1


def test_the_least_norm_multipliers_can_bend_where_w_does_not():
    path = cm.path(cm.SVMProblem([[-1], [-1], [1]], [0, 0, 1], sample_weight=[1, 3, 4]), 0, "inf")
    assert path.breakpoints == (Fraction(1, 8),) and [piece.start for piece in path.pieces] == [0, 1 / 8, 1 / 4]
    assert list(path.pieces[1].lam("1/5")) == [Fraction(1, 5), Fraction(3, 10), Fraction(1, 2)]


def test_twins_enter_the_margin_together():
    path = cm.path(cm.SVMProblem([[-1], [-1], [1], [1]], [-1, -1, 1, 1]), "1/100", 100)
    assert path.events == tuple(Event(Fraction(1, 4), i, "inside", "on the margin") for i in range(4))
    assert "1/4" in str(path) and "sample 0 moves from inside to the margin" in str(path)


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
        (lambda problem: cm.path(problem, -1, 1), "C_min is -1"),
        (lambda problem: cm.path(problem, 1, 2).at(3), "runs from 1 to 2"),
        (lambda problem: cm.path(problem.replace(loss="squared_hinge"), 1, 2), "only the hinge"),
        (lambda problem: cm.path(problem.replace(kernel=cm.kernels.RBF()), 1, 2), "exponentials"),
        (lambda _: cm.path(cm.SVMProblem(*clouds(limits.PATH_SAMPLES + 1, 1)), 1, 2), "past the limit"),
    ],
)
def test_a_path_that_cannot_be_traced_is_refused(call, message):
    with pytest.raises(cm.InputError, match=message):
        call(cm.SVMProblem(*FOUR_POINTS))
