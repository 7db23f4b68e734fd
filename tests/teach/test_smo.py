import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import cvxmargin as cm

LINE = cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1])
LABELS = np.arange(12) % 2
X = (np.random.default_rng(0).normal(size=(12, 2)) + LABELS[:, None]).round(1)
VARIANTS = {
    "hinge": cm.SVMProblem(X, LABELS),
    "hard": cm.SVMProblem(X + 4 * LABELS[:, None], LABELS, math.inf),
    "squared": cm.SVMProblem(X, LABELS, loss="squared_hinge"),
    "weighted": cm.SVMProblem(X, LABELS, sample_weight=np.resize([0, 1, 0.3], 12)),
    "long decimals": cm.SVMProblem(X * math.pi + 1e4, LABELS),
    "copies": cm.SVMProblem([[0], [0], [1]], [1, -1, 1]),
    "rbf": cm.SVMProblem(X, LABELS, 5, kernel=cm.kernels.RBF(1)),
}


def test_a_clipped_step_agrees_with_the_working_by_hand():
    (step,) = cm.smo(LINE, pairs=[(1, 0)]).steps
    assert (step.errors, step.eta, step.bounds, step.unclipped, step.clipped) == ((-1, 1), 1, (0, 1), 2, 1)
    assert list(step.lam) == [1, 1, 0, 0] and step.dual == Fraction(3, 2) and step.reason == "your choice"


def test_smo_can_reach_the_optimum_exactly():
    run = cm.smo(LINE)
    assert run.violation == 0 and run.steps[-1].b == -1 and run.steps[-1].dual == Fraction(62, 25)
    assert "(7/25, 1, 1, 7/25) is optimal" in repr(run)
    assert cm.smo(LINE, start="(7/25, 1, 1, 7/25)").steps == ()
    assert "not yet optimal" in repr(cm.smo(LINE, pairs=[(0, 1)]))


@pytest.mark.parametrize("name", VARIANTS)
def test_each_step_stays_feasible_and_climbs_until_the_optimum(name):
    problem = VARIANTS[name]
    run, model = cm.smo(problem), problem.dual()
    for step in run.steps[:5] + run.steps[-5:]:
        model.variables["lam"].value = np.array(step.lam, float)
        assert max(np.max(constraint.violation()) for constraint in model.constraints.values()) < 1e-12
        assert float(step.dual) == pytest.approx(model.cvxpy.objective.value)
    assert all(before.dual < after.dual for before, after in pairwise(run.steps))
    assert run.finished and float(run.steps[-1].dual) == pytest.approx(float(run.solution.objective), rel=1e-4)
    low, high = map(float, run.solution.b_interval)
    assert np.clip(float(run.steps[-1].b), low, high) == pytest.approx(float(run.steps[-1].b), rel=1e-2, abs=1e-2)
    assert isinstance(run.steps[0].dual, Fraction) == (name != "rbf") and len(repr(run).splitlines()) < 60


def test_a_pair_that_cannot_move_leaves_lam_as_it_is():
    (step,) = cm.smo(LINE, pairs=[(0, 2)]).steps
    assert step.bounds == (0, 0) and not any(step.lam)


@pytest.mark.parametrize(
    ("problem", "arguments", "message"),
    [
        (LINE, {"start": [2, 2, 0, 0]}, r"start\[0\]"),
        (LINE, {"start": [1, 0, 0, 0]}, "must be 0"),
        (LINE, {"pairs": [(0, 4)]}, "from 0 to 3"),
        (LINE, {"pairs": [(1, 1)]}, "different"),
        (LINE, {"pairs": (0, 1)}, "list of pairs"),
        (LINE.replace(fit_intercept=False), {}, "intercept"),
        (cm.SoftmaxProblem([[0], [1]], [0, 1]), {}, "SVMProblem"),
        (cm.SVMProblem(np.ones((1001, 1)), np.arange(1001) % 2), {}, "past the limit"),
    ],
)
def test_what_smo_cannot_do_is_refused(problem, arguments, message):
    with pytest.raises(cm.InputError, match=message):
        cm.smo(problem, **arguments)


def test_a_dual_with_no_top_is_refused():
    with pytest.raises(cm.InfeasibleError):
        cm.smo(LINE.replace(C=math.inf))
