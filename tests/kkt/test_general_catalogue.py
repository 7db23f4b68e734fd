"""Right answers pass and wrong ones fail, for every kind of problem."""

import cvxpy as cp
import numpy as np
import pytest

from cvxmargin.kkt.general import check_cvxpy


def catalogue(seed=0):
    """Each problem has a single optimum and fresh variables."""
    rng = np.random.default_rng(seed)
    A, b, c = rng.normal(size=(8, 4)), rng.normal(size=8), rng.normal(size=4)
    M = rng.normal(size=(3, 3))
    S, N = M @ M.T + np.eye(3), M + M.T - np.trace(M) * 2 / 3 * np.eye(3)
    x, t, X = cp.Variable(4, name="x"), cp.Variable(name="t"), cp.Variable((3, 3), name="X")
    near, low, high = cp.sum_squares(x - c), cp.Minimize, cp.Maximize
    weight = cp.Parameter(nonneg=True, value=0.7)
    cube = cp.Variable((2, 3, 2))

    def declared(shape=(3, 3), target=N, **attribute):
        V = cp.Variable(shape, **attribute)
        return low(cp.sum_squares(V - target)), []

    def semidefinite():
        V = cp.Variable((3, 3), PSD=True)
        return low(cp.trace(N @ V)), [cp.trace(V) == 1]

    def covariance():
        V = cp.Variable((3, 3), symmetric=True)
        return high(cp.log_det(V) - cp.trace(S @ V)), [cp.trace(V) <= 0.3]

    def simplex():
        p = cp.Variable(4, nonneg=True)
        return low(c @ p), [cp.sum(p) == 1]

    return {
        "rotated cone": lambda: (low(near + t), [cp.constraints.RSOC(t, 2, x)]),
        "rotated cones": lambda: (low(cp.sum_squares(X - M) + near), [cp.constraints.RSOC(x[:3], abs(c[:3]) / 9, X)]),
        "huber with a scale": lambda: (low(cp.sum(cp.huber(A @ x - b, 1.3, t)) + t), []),
        "squares along an axis": lambda: (low(cp.sum_squares(X - M)), [cp.sum_squares(X, axis=0) <= 0.1]),
        "exact mean": lambda: (high(cp.geo_mean(x, [1, 2, 3, 4], approx=False) - near), []),
        "matrix of cones": lambda: (low(cp.sum_squares(X - M)), [cp.ExpCone(X[:2], 1 + 0 * X[:2], abs(M[1:]) / 9)]),
        "linear": lambda: (low(c @ x), [A @ x <= 1 + abs(b), x >= -3, x <= 3]),
        "maximise": lambda: (high(c @ x + 5), [cp.sum(x) == 1, x >= 0]),
        "least squares": lambda: (low(cp.sum_squares(A @ x - b)), []),
        "exact fit": lambda: (low(cp.sum_squares(A @ x - A @ c)), [x <= 10]),
        "exact 1-norm fit": lambda: (low(cp.norm1(A @ x - A @ c)), []),
        "degenerate": lambda: (low(cp.sum_squares(x)), [x >= 0]),
        "quad_form": lambda: (low(cp.quad_form(x, A.T @ A) + c @ x), [x >= 0.1]),
        "concave quad_form": lambda: (high(c @ x), [cp.quad_form(x, -A.T @ A) >= -1]),
        "lasso": lambda: (low(cp.sum_squares(A @ x - b) + 2 * cp.norm1(x)), []),
        "lasso at zero": lambda: (low(cp.sum_squares(A @ x - b) + 100 * cp.norm1(x)), []),
        "group lasso at zero": lambda: (low(near + 50 * cp.norm2(x)), []),
        "chebyshev": lambda: (low(cp.norm_inf(A @ x - b)), [cp.sum(x) == 1]),
        "hinge": lambda: (low(cp.sum_squares(x) / 2 + cp.sum(cp.pos(1 - A @ x))), []),
        "squared hinge": lambda: (low(cp.sum_squares(x) + cp.sum_squares(cp.pos(1 - A @ x))), []),
        "huber": lambda: (low(cp.sum(cp.huber(A @ x - 3 * b, 0.5))), [x >= 0]),
        "total variation": lambda: (low(near + cp.tv(x)), []),
        "largest": lambda: (low(near + cp.sum_largest(x, 2) + cp.max(x) - cp.min(x)), []),
        "cumsum": lambda: (low(near), [cp.cumsum(x) <= -2]),
        "1-norm ball": lambda: (low(c @ x), [cp.norm1(x) <= 1]),
        "2-norm ball": lambda: (low(c @ x), [cp.norm2(x - 1) <= 2, cp.sum_squares(x) <= 100]),
        "3-norm": lambda: (low(cp.pnorm(A @ x - b, 3)), [cp.sum(x) == 2]),
        "powers": lambda: (low(cp.sum(cp.power(x, 3) + cp.inv_pos(x) - cp.sqrt(x))), [cp.sum(x) <= 2]),
        "edge of a domain": lambda: (low(cp.sum(cp.power(x, 1.5)) + c @ x), []),
        "geometric mean": lambda: (high(cp.geo_mean(x)), [abs(A) @ x <= 1]),
        "logistic": lambda: (low(cp.sum(cp.logistic(A @ x)) + weight * cp.norm1(x) + near), []),
        "log_sum_exp": lambda: (low(cp.log_sum_exp(A @ x + b) + near), [cp.sum(cp.exp(x)) <= 2]),
        "entropy": lambda: (high(cp.sum(cp.entr(x)) + 10 * c @ x), [cp.sum(x) == 1]),
        "water filling": lambda: (high(cp.sum(cp.log(x + abs(c)))), [x >= 0, cp.sum(x) == 1]),
        "divergence": lambda: (low(cp.sum(cp.kl_div(x, abs(c)))), [cp.sum(x) == 1]),
        "parameters": lambda: (low(weight * near), [x <= cp.Parameter(4, value=c - 1)]),
        "infinite bound": lambda: (low(near), [x <= np.array([np.inf, -3, np.inf, 0])]),
        "explicit signs": lambda: (low(near), [cp.NonNeg(x - 1), cp.Zero(cp.sum(x) - 9)]),
        "matrix": lambda: (low(cp.sum_squares(X - M)), [cp.sum(X, axis=0) == [1, 2, 3], X[:2] >= np.arange(3) / 4]),
        "three axes": lambda: (low(cp.sum_squares(cube - np.arange(12).reshape(2, 3, 2))), [cp.sum(cube, 1) <= 9]),
        "nuclear norm": lambda: (low(cp.sum_squares(X - M) + 2 * cp.normNuc(X)), []),
        "spectral norm": lambda: (low(cp.sum_squares(X - M)), [cp.sigma_max(X) <= 0.5]),
        "eigenvalue": lambda: (low(cp.lambda_max(N + cp.diag(x[:3])) + near), []),
        "cone": lambda: (low(t + 0.1 * c @ x), [cp.SOC(t, A @ x - b)]),
        "cones by column": lambda: (low(cp.sum_squares(X - M)), [cp.SOC(np.array([0.1, 0.2, 9]), X[:2])]),
        "cones by row": lambda: (low(cp.sum_squares(X - M)), [cp.SOC(np.array([0.1, 0.2]), X[:2], axis=1)]),
        "exponential cone": lambda: (low(t - x[0] + near), [cp.ExpCone(x[0], x[1], t)]),
        "exponential cones": lambda: (low(near), [cp.ExpCone(x, 1 + 0 * x, abs(c) / 9)]),
        "power cone": lambda: (low(near - 9 * x[2]), [cp.PowCone3D(x[0], x[1], x[2], 0.3)]),
        "wide power cone": lambda: (low(near - 9 * x[3]), [cp.PowConeND(x[:3], x[3], np.array([0.2, 0.3, 0.5]))]),
        "semidefinite cone": lambda: (low(cp.sum_squares(X - N)), [X >> 0]),
        "matrix inequality": lambda: (high(t), [S - t * np.eye(3) >> 0]),
        "semidefinite variable": semidefinite,
        "log_det": covariance,
        "simplex": simplex,
        "nonneg": lambda: declared(nonneg=True),
        "nonpos": lambda: declared(nonpos=True),
        "bounds": lambda: declared(4, 3 * c, bounds=[np.array([-1, -np.inf, 0, -2]), 1]),
        "symmetric": lambda: declared(target=M, symmetric=True),
        "PSD": lambda: declared(PSD=True),
        "NSD": lambda: declared(NSD=True),
        "diag": lambda: declared(diag=True),
        "sparsity": lambda: declared(sparsity=([0, 1], [1, 2])),
    }


pytestmark = pytest.mark.filterwarnings("ignore")


def solved(name, seed=0):
    problem = cp.Problem(*catalogue(seed)[name]())
    problem.solve("CLARABEL")
    return problem


@pytest.mark.parametrize("name", catalogue())
def test_a_plain_solve_passes_and_every_change_to_it_fails(name):
    problem = solved(name)
    report = check_cvxpy(problem)
    assert report.ok, report
    assert report.primal == pytest.approx(problem.solution.opt_val, abs=1e-5)
    assert report.dual == pytest.approx(report.primal, abs=1e-5)
    for variable in [*problem.variables(), *(v for c in problem.constraints for v in c.dual_variables)]:
        right = variable.value
        dense = right.toarray() if hasattr(right, "toarray") else np.asarray(right)
        variable.save_value(1.02 * dense + 0.02)
        assert not check_cvxpy(problem).ok, variable
        variable.save_value(right)
