"""The SVM's other forms: the hard margin, the squared hinge, kernels, and no intercept.

Each is a small change to the soft margin of svm.py.
"""

from ..base.arrays import Array
from .margin import MarginProblem
from .problem import Parts


def primal_lines(problem: MarginProblem, soft: dict[str, str]) -> dict[str, str]:
    if problem.infinite_C:  # no slack can be afforded
        return {"minimise": "½‖w‖²", "margin": soft["margin"].removesuffix(" − ξᵢ")}
    if problem.squared_hinge:  # a negative ξᵢ costs more than 0, so ξᵢ ≥ 0 need not be said
        return {"minimise": soft["minimise"] + "²", "margin": soft["margin"]}
    return soft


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


def dual_lines(problem: MarginProblem, soft: dict[str, str]) -> dict[str, str]:
    lines = dict(soft)
    if problem.squared_hinge:  # the derivative in ξᵢ gives ξᵢ = λᵢ/(2Cᵢ)
        lines["maximise"] += " − Σ λᵢ²/(4Cᵢ)"
    if not problem.boxed:  # with no μ, nothing bounds λ from above, unless a sample is left out
        lines["upper"] = "λᵢ ≤ 0 where Cᵢ = 0"
        if problem.counted.all():
            del lines["upper"]
    return lines


def dual(problem: MarginProblem, y: Array) -> Parts:
    import cvxpy as cp

    lam = cp.Variable(len(y), name="lam")
    value = cp.sum(lam) - problem.squared_norm(cp.multiply(lam, y)) / 2
    if problem.squared_hinge:
        value -= problem.ridge @ cp.square(lam) / 2
    constraints = {"lower": lam >= 0}
    if problem.boxed:
        constraints["upper"] = lam <= problem.costs
    elif not problem.counted.all():
        constraints["upper"] = lam[~problem.counted] <= 0
    if problem.fit_intercept:
        constraints["balance"] = y @ lam == 0
    return cp.Maximize(value), constraints
