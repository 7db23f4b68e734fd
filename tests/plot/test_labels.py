from itertools import combinations

import numpy as np
import pytest
from plot.drawn import PROJECTED, dots, legend_texts, match, new_axes

import cvxmargin as cm
from cvxmargin import plot

LINE = cm.SVMProblem([[0], [1], [2], [5], [9]], [-1, 1, -1, 1, 1])
TWINS = cm.SVMProblem([[0, 0], [0, 0], [2, 2], [2.1, 2], [2, 2.1]], [-1, -1, 1, 1, 1])


def written(ax):
    return {text.get_text(): tuple(text.xy) for text in ax.texts}


def test_the_problem_alone_gives_nothing_away_and_need_have_no_answer():
    problem = cm.SVMProblem([[0, 0], [1, 1], [0, 1], [1, 0]], [1, 1, -1, -1], C=np.inf)
    ax = plot.data(problem, new_axes())
    match(dots(ax), problem.X)
    (markers,) = ax.collections
    assert len(set(markers.get_sizes())) == 1 and not ax.lines and legend_texts(ax) == ["y = −1", "y = +1"]


@pytest.mark.parametrize("name", PROJECTED)
def test_a_wide_problem_is_shown_on_its_principal_components(name):
    ax = plot.data(PROJECTED[name], new_axes())
    assert "first principal component" in ax.get_xlabel() and np.ptp(dots(ax), axis=0).all()


def test_support_vectors_are_labelled_with_their_fractions():
    ax = plot.boundary(cm.solve(LINE, exact=True), new_axes(), labels="lam")
    expected = [("λ = 7/25", 0), ("λ = 1", 1), ("λ = 1", 2), ("λ = 7/25", 5)]
    assert [(text.get_text(), text.xy[0]) for text in ax.texts] == expected


def test_samples_at_one_place_share_a_label_or_are_counted():
    assert written(plot.data(TWINS, new_axes(), labels="number"))["0, 1"] == (0, 0)
    assert written(plot.data(TWINS, new_axes())) == {"×2": (0, 0)}
    assert written(plot.data(TWINS, new_axes(), labels=["A", "", None, "$", ""])) == {"A": (0, 0), "$": (2.1, 2)}


def test_the_labels_of_close_samples_cover_neither_each_other_nor_the_legend():
    ax = plot.regions(cm.solve(cm.SoftmaxProblem(TWINS.X, TWINS.y)), new_axes(), labels="number")
    ax.figure.draw_without_rendering()
    boxes = [part.get_window_extent() for part in (*ax.texts, ax.get_legend())]
    assert len(boxes) == 5 and not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize("labels", ["lam", "names", ["A"], True, "ABCDE"])
def test_labels_that_cannot_be_written_are_refused(labels):
    with pytest.raises(cm.InputError, match='give "number", or a text for each of the 5 samples'):
        plot.data(LINE, new_axes(), labels=labels)


def test_too_many_labels_are_refused():
    with pytest.raises(cm.InputError, match="101 labels is past the limit of 100"):
        plot.data(cm.SVMProblem(np.arange(101)[:, None], np.arange(101) % 2), new_axes(), labels="number")
