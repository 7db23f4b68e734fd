"""The same figures serve regression, the ν models, the one-class and the multiclass SVM."""

import itertools
from functools import cache

import numpy as np
import pytest
from plot.drawn import WIDE, XOR, X, dots, floats, legend_texts, match, new_axes, part, parts, y
from scipy import sparse

import cvxmargin as cm
from cvxmargin import plot
from cvxmargin.kernels import RBF, Precomputed

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.sin(X[:, 0]) + X[:, 1] / 4
TUBES = {
    "line": cm.SVRProblem(X[:, :1], VALUES, epsilon=0.2),
    "curve": cm.SVRProblem(X[:, :1], VALUES, epsilon=0.2, kernel=RBF(0.5)),
    "wide": cm.SVRProblem(sparse.csr_array(WIDE), VALUES, sample_weight=np.arange(24) % 3),
    "squared": cm.SVRProblem(X, VALUES, loss="squared_epsilon_insensitive", fit_intercept=False),
    "exact nu": cm.NuSVRProblem(X.round(1), VALUES.round(1), nu="1/3"),
    "precomputed": cm.NuSVRProblem(WIDE @ WIDE.T, VALUES, kernel=Precomputed()),
}
MARGINS = {
    "nu": cm.NuSVMProblem(X, y, nu=0.7),
    "wide nu": cm.NuSVMProblem(WIDE, y, kernel=RBF(0.2)),
    "exact one class": cm.OneClassProblem(X.round(1) + 4, nu="3/10"),
    "wide one class": cm.OneClassProblem(WIDE + 2),
}
ODD = {
    "no support": cm.SVRProblem(X[:, :1], VALUES, epsilon=9, kernel=RBF(1)),
    "no tube": cm.SVRProblem(X, VALUES, epsilon=0),
    "trivial nu": cm.NuSVMProblem(XOR, [1, 1, -1, -1]),
    "largest nu": cm.NuSVMProblem(X, y, nu=1),
    "around the origin": cm.OneClassProblem([*np.eye(3), *-np.eye(3)]),
    "all outliers": cm.OneClassProblem(X + 4, nu=1),
    "curved one class": cm.OneClassProblem(X, kernel=RBF(0.3)),
    "exact multiclass": cm.MulticlassSVMProblem(WIDE.round(1), np.arange(24) % 3),
    "two classes": cm.MulticlassSVMProblem(sparse.csr_array(WIDE), y),
}


@cache
def solved(name):
    return cm.solve((TUBES | MARGINS | ODD)[name], exact="exact" in name)


def corners(ax, label):
    return [path.vertices for path in part(ax, label).get_paths()]


@pytest.mark.parametrize("name", TUBES)
def test_a_tube_has_its_width_and_slack_reaches_its_edge(name):
    solution = solved(name)
    ax, epsilon, counted = plot.boundary(solution, new_axes()), float(solution.level), solution.problem.counted
    f, values = floats(solution.decision_function(solution.problem.X)), floats(solution.problem.y)
    one = solution.problem.X.shape[1] == 1
    match(dots(ax), np.column_stack([X[:, 0] if one else f, values])[counted])

    def height(points):
        return points[:, 1] - (solution.decision_function(points[:, :1]) if one else points[:, 0])

    upper, lower = corners(ax, "margins")
    assert height(upper) == pytest.approx(epsilon, abs=1e-3) and height(lower) == pytest.approx(-epsilon, abs=1e-3)
    starts, ends = np.array(part(ax, "slack").get_segments()).transpose(1, 0, 2)
    assert height(ends) == pytest.approx(np.sign(height(starts)) * epsilon)
    assert f"{len(starts)} outside the tube" in ax.get_title()
    assert len(starts) == (abs(values - f)[counted] > epsilon + 1e-9).sum()


def test_the_margins_of_a_nu_svm_lie_at_rho():
    solution = solved("nu")
    lower, upper = (
        solution.decision_function(line) for line in corners(plot.boundary(solution, new_axes()), "margins")
    )
    assert lower == pytest.approx(-solution.rho) and upper == pytest.approx(solution.rho)


def test_one_class_has_one_line_and_its_outliers_are_counted():
    solution = solved("exact one class")
    ax = plot.boundary(solution, new_axes())
    assert corners(ax, "boundary")[0] @ floats(solution.w) == pytest.approx(float(solution.rho))
    assert not parts(ax, "margins") and f"{(solution.predict(solution.problem.X) < 0).sum()} outliers" in ax.get_title()


@pytest.mark.parametrize("name", MARGINS)
def test_the_hulls_of_a_nu_model_are_apart_by_the_length_of_w(name):
    solution = solved(name)
    ends = part(plot.hulls(solution, new_axes()), "closest points").get_xydata()
    total = float(solution.lam.sum()) / (1 + solution.problem.fit_intercept)
    assert np.linalg.norm(ends[1] - ends[0]) * total == pytest.approx(float(solution.squared_norm) ** 0.5)


@pytest.mark.parametrize("name", TUBES | MARGINS)
def test_every_sample_lies_on_the_curve_of_slackness_until_lam_is_wrong(name):
    solution = solved(name)
    ax = plot.slackness(solution, new_axes())
    curve = part(ax, "curve").get_xydata()
    line = np.vstack([np.linspace(start, end, 999) for start, end in itertools.pairwise(curve)])
    assert (abs(dots(ax)[:, None] - line) / np.ptp(curve, axis=0)).max(axis=2).min(axis=1).max() < 1e-3
    wrong = plot.slackness(solution, new_axes(), claim=cm.SVMPoint(solution.lam / 2))
    assert "off the curve" in legend_texts(wrong)


@pytest.mark.parametrize("name", ODD)
def test_an_unusual_optimum_still_has_its_figures(name):
    solution = solved(name)
    for ax in (plot.data(solution.problem, new_axes()), plot.boundary(solution, new_axes(), labels="lam")):
        assert ax.viewLim.count_contains(dots(ax)) == solution.problem.X.shape[0]
    assert "Optimal" in plot.slackness(solution, new_axes()).get_title()
    assert plot.convergence(solution, new_axes()).viewLim.containsy(float(solution.objective))


def test_the_multiclass_margin_is_where_a_class_leads_by_one():
    solution = cm.solve(cm.MulticlassSVMProblem(X + 3 * np.eye(3)[np.arange(24) % 3, :2], np.arange(24) % 3))
    scores = np.sort(solution.decision_function(corners(plot.boundary(solution, new_axes()), "sure")[0]))
    assert scores[:, -1] - scores[:, -2] == pytest.approx(1, abs=0.03)


def test_a_regression_has_no_hulls():
    with pytest.raises(cm.InputError, match="a regression, which has no classes"):
        plot.hulls(solved("line"))
