import math

import numpy as np
import pytest
from cases import clouds

import cvxmargin as cm
from cvxmargin import kkt

PROBLEM = cm.SoftmaxProblem(*clouds(24, 2, classes=3), C=2)
NAMES = ("lam", "mu", "xi", "probabilities", "W", "b")
SLIPS = {
    "stationarity_w": ("W", [1e-6, -1e-6, 0]),
    "stationarity_b": ("lam", [1e-6, -1e-6, 0]),
    "stationarity_xi": ("mu", 1e-6),
    "stationarity_z": ("b", 1e-6),
    "primal_loss": ("xi", -1e-6),
    "dual_lam": ("probabilities", [1e-6, -1e-6, 0]),
    "dual_probabilities": ("probabilities", [1e-6, 0, 0]),
    "dual_mu": ("mu", -2.001),
    "slackness_loss": ("xi", 1e-6),
    "fenchel_young": ("probabilities", [1e-3, -1e-3, 0]),
    "duality_gap": ("W", [1e-3, -1e-3, 0]),
}


@pytest.fixture(scope="module")
def optimum():
    return cm.solve(PROBLEM)


def changed(solution, name, change):
    values = {key: getattr(solution, key).copy() for key in NAMES}
    values[name][1] += change
    return cm.SoftmaxPoint(**values)


@pytest.mark.parametrize("name", SLIPS)
def test_each_condition_can_fail_and_blocks_recovery(name, optimum):
    assert [condition.name for condition in optimum.report.conditions] == list(SLIPS)
    with pytest.raises(cm.KKTError) as caught:
        kkt.recover(PROBLEM, changed(optimum, *SLIPS[name]))
    assert name in caught.value.report.failed


@pytest.mark.parametrize("name", NAMES)
def test_nan_fails(name, optimum):
    assert not kkt.check(PROBLEM, changed(optimum, name, math.nan)).ok


@pytest.mark.parametrize("C", [1e-8, 2, 1e4, math.inf])
@pytest.mark.parametrize("given", [["lam"], ["probabilities"], ["W", "b"]], ids=str)
def test_any_one_side_recovers_the_other(given, C):
    solution = cm.solve(PROBLEM.replace(C=C))
    found = kkt.recover(solution.problem, cm.SoftmaxPoint(**{name: getattr(solution, name) for name in given}))
    for name in NAMES:
        np.testing.assert_allclose(getattr(found, name), getattr(solution, name), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("C", [1e-12, 1, 1e6])
def test_the_answer_to_a_nearby_problem_fails_at_any_scale(C):
    problem = PROBLEM.replace(C=C)
    assert not kkt.check(problem.replace(X=problem.X * 1.0001), cm.solve(problem)).ok


def test_recovery_centres_b(optimum):
    np.testing.assert_allclose(kkt.recover(PROBLEM, cm.SoftmaxPoint(W=optimum.W, b=optimum.b + 5)).b, optimum.b)


@pytest.mark.parametrize("seed", range(5))
def test_the_gap_brackets_the_optimum_at_any_point(seed, optimum):
    rng = np.random.default_rng(seed)
    report = kkt.check(PROBLEM, cm.SoftmaxPoint(W=rng.normal(size=(2, 3)), b=rng.normal(size=3)))
    assert report.dual < optimum.objective < report.primal


def test_huge_weights_on_separated_classes_are_not_called_optimal():
    problem = cm.SoftmaxProblem([[-1], [0], [0], [1]], [0, 0, 1, 1], math.inf)
    assert "existence" in kkt.check(problem, cm.SoftmaxPoint(W=[[-40, 40]], b=[0, 0])).failed


def test_a_point_must_say_enough():
    with pytest.raises(cm.InputError, match="too little"):
        kkt.check(PROBLEM, cm.SoftmaxPoint(b=[0, 0, 0]))


def with_a_far_sample_of_no_weight(problem):
    weights = np.append(problem.sample_weight, 0)
    return problem.replace(X=np.vstack([problem.X, [1e12, 1e12]]), y=[*problem.labels, 0], sample_weight=weights)


def test_a_sample_of_no_weight_does_not_widen_the_allowed_gap():
    gap = cm.solve(with_a_far_sample_of_no_weight(PROBLEM)).report.conditions[-1]
    assert gap.name == "duality_gap" and gap.tolerance < 2e-9


def test_a_sample_of_no_weight_does_not_fail_the_answer():
    problem = PROBLEM.replace(C=1e-12, fit_intercept=False)
    assert cm.solve(with_a_far_sample_of_no_weight(problem)).W == pytest.approx(cm.solve(problem).W, rel=1e-9, abs=0)
