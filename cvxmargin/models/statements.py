"""Each variant's primal and dual as formulas, keyed by the names that its cvxpy model uses."""

from typing import TYPE_CHECKING, TypeAlias

from ..base.display import Formula

if TYPE_CHECKING:
    from .softmax import SoftmaxProblem
    from .svm import SVMProblem

Statement: TypeAlias = dict[str, Formula]


def _joined(*parts: Formula | None) -> Formula:
    present = [part for part in parts if part]
    return Formula(" ".join(part.text for part in present), " ".join(part.latex for part in present))


def svm_primal(problem: "SVMProblem") -> Statement:
    norm = Formula("½‖w‖²", r"\frac{1}{2}\lVert w\rVert^2")
    x = Formula("xᵢ", "x_i") if problem.kernel is None else Formula("φ(xᵢ)", r"\varphi(x_i)")
    b = " + b" * problem.fit_intercept
    margin = Formula(f"yᵢ(w·{x.text}{b}) ≥ 1", rf"y_i(w\cdot {x.latex}{b}) \ge 1")
    if problem.infinite_C:
        return {"minimise": norm, "margin": margin}
    margin = _joined(margin, Formula("− ξᵢ", r"- \xi_i"))
    if problem.squared_hinge:
        return {"minimise": _joined(norm, Formula("+ Σ Cᵢξᵢ²", r"+ \sum_i C_i\xi_i^2")), "margin": margin}
    return {
        "minimise": _joined(norm, Formula("+ Σ Cᵢξᵢ", r"+ \sum_i C_i\xi_i")),
        "margin": margin,
        "slack": Formula("ξᵢ ≥ 0", r"\xi_i \ge 0"),
    }


def svm_dual(problem: "SVMProblem") -> Statement:
    statement = {
        "maximise": _joined(
            Formula("Σ λᵢ − ½ ΣΣ λᵢλⱼyᵢyⱼ", r"\sum_i \lambda_i - \frac{1}{2}\sum_{i,j} \lambda_i\lambda_j y_i y_j\,"),
            Formula("xᵢ·xⱼ", r"x_i\cdot x_j") if problem.kernel is None else Formula("k(xᵢ, xⱼ)", "k(x_i, x_j)"),
            Formula("− Σ λᵢ²/(4Cᵢ)", r"- \sum_i \frac{\lambda_i^2}{4C_i}") if problem.squared_hinge else None,
        ),
        "lower": Formula("λᵢ ≥ 0", r"\lambda_i \ge 0"),
    }
    if problem.boxed:
        statement["upper"] = Formula("λᵢ ≤ Cᵢ", r"\lambda_i \le C_i")
    elif not problem.counted.all():
        statement["upper"] = Formula("λᵢ ≤ 0 where Cᵢ = 0", r"\lambda_i \le 0 \text{ where } C_i = 0")
    if problem.fit_intercept:
        statement["balance"] = Formula("Σ λᵢyᵢ = 0", r"\sum_i \lambda_i y_i = 0")
    return statement


def softmax_primal(problem: "SoftmaxProblem") -> Statement:
    b = " + b" * problem.fit_intercept
    statement = {
        "minimise": _joined(
            None if problem.infinite_C else Formula("½‖W‖² +", r"\frac{1}{2}\lVert W\rVert^2 +"),
            Formula("Σ Cᵢξᵢ", r"\sum_i C_i\xi_i"),
        ),
        "loss": Formula(
            f"ξᵢ ≥ logsumexp(zᵢ) − Yᵢ·zᵢ, with zᵢ = Wᵀxᵢ{b}",
            rf"\xi_i \ge \log\sum_k e^{{z_{{ik}}}} - Y_i\cdot z_i,\quad z_i = W^\top x_i{b}",
        ),
    }
    if problem.fit_intercept:
        statement["centred_b"] = Formula("Σₖ bₖ = 0", r"\sum_k b_k = 0")
    if problem.infinite_C:
        statement["centred_W"] = Formula("Σₖ Wⱼₖ = 0", r"\sum_k W_{jk} = 0")
    return statement


def softmax_dual(problem: "SoftmaxProblem") -> Statement:
    statement = {
        "maximise": _joined(
            Formula("Σ Cᵢ H(Pᵢ)", r"\sum_i C_i H(P_i)"),
            None if problem.infinite_C else Formula("− ½‖Xᵀλ‖²", r"- \frac{1}{2}\lVert X^\top\lambda\rVert^2"),
        ),
        "where": Formula("λᵢ = Cᵢ(Yᵢ − Pᵢ)", r"\lambda_i = C_i(Y_i - P_i)"),
        "distribution": Formula("Pᵢ ≥ 0 and Σₖ Pᵢₖ = 1", r"P_i \ge 0,\quad \sum_k P_{ik} = 1"),
    }
    if problem.fit_intercept:
        statement["balance"] = Formula("Σ λᵢ = 0", r"\sum_i \lambda_i = 0")
    if problem.infinite_C:
        statement["moments"] = Formula("Xᵀλ = 0", r"X^\top\lambda = 0")
    return statement
