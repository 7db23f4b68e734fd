"""The SVM's other forms: the hard margin, the squared hinge, kernels, and no intercept.

Each is a small change to the soft margin of svm.py.
"""

from ..base.arrays import Array
from .margin import MarginProblem
from .problem import Parts


def formulas(problem: MarginProblem, primal: dict[str, str], dual: dict[str, str]) -> list[dict[str, str]]:
    """The soft margin's primal and dual, as the loss changes them."""
    if problem.infinite_C:  # no slack can be afforded
        primal = primal | {"minimise": "½‖w‖²", "margin": primal["margin"].removesuffix(" − ξᵢ")}
    if problem.squared_hinge:  # the derivative in ξᵢ gives ξᵢ = λᵢ/(2Cᵢ)
        primal = primal | {"minimise": primal["minimise"] + "²"}
        dual = dual | {"maximise": dual["maximise"] + " − Σ λᵢ²/(4Cᵢ)"}
    return [primal, dual]


def primal(problem: MarginProblem, y: Array) -> Parts:
    import cvxpy as cp

    X, C = problem.features, problem.costs
    w, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(len(y), name="xi")
    margin = cp.multiply(y, X @ w + cp.Variable(name="b") if problem.fit_intercept else X @ w)
    if problem.infinite_C:
        kept = margin if problem.counted.all() else margin[problem.counted]
        return cp.Minimize(cp.sum_squares(w) / 2), {"margin": kept >= 1}
    if problem.squared_hinge:
        return cp.Minimize(cp.sum_squares(w) / 2 + C @ cp.square(xi)), {"margin": margin >= 1 - xi}
    return cp.Minimize(cp.sum_squares(w) / 2 + C @ xi), {"margin": margin >= 1 - xi, "slack": xi >= 0}


def dual(problem: MarginProblem, y: Array) -> Parts:
    import cvxpy as cp

    lam = cp.Variable(len(y), name="lam")
    value = cp.sum(lam) - problem.squared_norm(cp.multiply(lam, y)) / 2
    if problem.squared_hinge:
        value -= problem.ridge @ cp.square(lam) / 2
    balance = {"balance": y @ lam == 0} if problem.fit_intercept else {}
    return cp.Maximize(value), problem.bounds_on(lam) | balance
