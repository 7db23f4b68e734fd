import math

import cvxpy as cp
import numpy as np
import pytest
from cases import FOUR_POINTS, clouds

import cvxmargin as cm
from cvxmargin.kernels import RBF, Polynomial

X, y = clouds(14, 2, spread=0.2)
X += y[:, None]  # separable, for the hard margins
WEIGHTS = np.arange(14) % 3
VARIANTS = [
    *(
        cm.SVMProblem(X + 1, y, C, kernel, WEIGHTS, loss, fit_intercept)
        for C, loss in [(2, "hinge"), (2, "squared_hinge"), (math.inf, "hinge")]
        for kernel, fit_intercept in [(None, True), (Polynomial(2), False), (RBF(), True)]
    ),
    *(
        cm.SoftmaxProblem(*clouds(14, 1, classes=3, spread=3), C, WEIGHTS + 0.5, fit_intercept)
        for C in (2, math.inf)
        for fit_intercept in (True, False)
    ),
]


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("problem", VARIANTS, ids=lambda problem: str(problem).split(".")[0])
def test_each_model_alone_has_the_optimal_value_and_prints_its_constraints(problem, form):
    model = getattr(problem, form)()
    assert model.cvxpy.solve("CLARABEL") == pytest.approx(cm.solve(problem, "fast").objective, rel=1e-6)
    assert all(f"\n{name} " in str(model) for name in model.constraints)


def test_the_primals_multipliers_are_lam_and_mu():
    model = cm.SVMProblem(*FOUR_POINTS).primal()
    model.cvxpy.solve("CLARABEL")
    np.testing.assert_allclose(model.constraints["margin"].dual_value, [0.28, 1, 1, 0.28], atol=1e-6)
    np.testing.assert_allclose(model.constraints["slack"].dual_value, [0.72, 0, 0, 0.72], atol=1e-6)


def test_the_duals_multipliers_are_b_and_xi():
    model = cm.SVMProblem(*FOUR_POINTS).dual()
    model.cvxpy.solve("CLARABEL")
    assert model.constraints["balance"].dual_value == pytest.approx(-1, abs=1e-6)
    np.testing.assert_allclose(model.constraints["upper"].dual_value, [0, 1.6, 0.8, 0], atol=1e-6)


def test_a_model_can_be_extended_without_touching_the_next_one():
    problem = cm.SVMProblem(*FOUR_POINTS)
    model = problem.primal()
    narrowed = cp.Problem(model.cvxpy.objective, [*model.cvxpy.constraints, model.variables["w"] <= 0])
    assert narrowed.solve("CLARABEL") == pytest.approx(4)
    assert problem.primal().variables["w"].value is None
