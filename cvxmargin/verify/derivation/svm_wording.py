"""Each step of the SVM's derivation in words and in symbols, as the problem's variant has it."""

from ...base.display import Formula
from ...models.svm import SVMProblem
from .result import Wording

_NOTHING = Formula("", "")


def wording(problem: SVMProblem) -> dict[str, Wording]:
    hard, boxed, squared, linear = problem.infinite_C, problem.boxed, problem.squared_hinge, problem.kernel is None

    def part(present: bool, text: str, latex: str) -> Formula:
        return Formula(f" {text}", f" {latex}") if present else _NOTHING

    def product(text: str, latex: str) -> Formula:
        if linear:
            return Formula(f"xᵢ·{text}", rf"x_i\cdot {latex}")
        return Formula(f"k(xᵢ, {text})", f"k(x_i, {latex})")

    x = Formula("xᵢ", "x_i") if linear else Formula("φ(xᵢ)", r"\varphi(x_i)")
    new_x = Formula("x", "x") if linear else Formula("φ(x)", r"\varphi(x)")
    w = Formula(f"Σ λᵢyᵢ{x.text}", rf"\sum_i \lambda_i y_i {x.latex}")
    k, new_k, b = product("xⱼ", "x_j"), product("x", "x"), " + b" * problem.fit_intercept
    primal, dual = problem.statements()
    P, D = primal["minimise"], dual["maximise"]
    xi = part(not hard, "+ ξᵢ", r"+ \xi_i")
    surplus = Formula(f"(yᵢf(xᵢ) − 1{xi.text})", rf"(y_i f(x_i) - 1{xi.latex})")
    mu_terms = part(boxed, "− Σ μᵢξᵢ", r"- \sum_i \mu_i\xi_i")
    in_b = part(problem.fit_intercept, "− b Σ λᵢyᵢ", r"- b\sum_i \lambda_i y_i")
    in_xi = part(boxed, "+ Σ (Cᵢ − λᵢ − μᵢ)ξᵢ", r"+ \sum_i (C_i - \lambda_i - \mu_i)\xi_i")
    if squared:
        in_xi = part(True, "+ Σ (Cᵢξᵢ − λᵢ)ξᵢ", r"+ \sum_i (C_i\xi_i - \lambda_i)\xi_i")
    slope = Formula("2Cᵢξᵢ − λᵢ", r"2C_i\xi_i - \lambda_i")
    if boxed:
        slope = Formula("Cᵢ − λᵢ − μᵢ", r"C_i - \lambda_i - \mu_i")
    multipliers = Formula("λ, μ ≥ 0", r"\lambda,\mu \ge 0") if boxed else Formula("λ ≥ 0", r"\lambda \ge 0")
    target = Formula("yⱼ(1 − λⱼ/(2Cⱼ))", r"y_j\left(1 - \frac{\lambda_j}{2C_j}\right)")
    target = target if squared else Formula("yⱼ", "y_j")
    b_j = Formula(f"{target.text} − Σ λᵢyᵢ {k.text}", rf"{target.latex} - \sum_i \lambda_i y_i\, {k.latex}")
    free = Formula("0 < λⱼ < Cⱼ", r"0 \lt \lambda_j \lt C_j") if boxed else Formula("λⱼ > 0", r"\lambda_j \gt 0")
    half_norm = r"\frac{1}{2}\lVert w\rVert^2"

    return {
        "slack": Wording(
            "Slack is the hinge loss",
            f"Write f(x) = w·{new_x.text}{b}. Slack has a price, so each ξᵢ is as small as it can be: "
            "the amount by which the sample's margin falls short of 1, or 0 if it does not.",
            "ξᵢ = max(0, 1 − yᵢf(xᵢ))",
            r"\xi_i = \max(0,\ 1 - y_i f(x_i))",
        ),
        "nearest_margin": Wording(
            "The nearest sample has margin 1",
            f"Otherwise f(x) = w·{new_x.text}{b} could be scaled down. So that sample lies 1/‖w‖ from the hyperplane, "
            "and the least ‖w‖ gives the widest margin.",
            "minᵢ yᵢf(xᵢ) = 1",
            r"\min_i\ y_i f(x_i) = 1",
        ),
        "lagrangian": Wording(
            "The Lagrangian",
            "Each constraint joins the objective, priced by a multiplier that cannot be negative. "
            "The second line collects the terms by variable, ready to be minimised.",
            f"L = {P.text} − Σ λᵢ{surplus.text}{mu_terms.text}\n  = ½‖w‖² − w·{w.text}{in_b.text}{in_xi.text} + Σ λᵢ",
            rf"\begin{{array}}{{rl}} L &= {P.latex} - \sum_i \lambda_i{surplus.latex}{mu_terms.latex} \\ "
            rf"&= {half_norm} - w\cdot{w.latex}{in_b.latex}{in_xi.latex} + \sum_i \lambda_i \end{{array}}",
        ),
        "primal": Wording(
            "Its maximum over the multipliers is the primal",
            "Where a constraint holds, its multiplier can only lower L, so it is best at 0. Where one is broken, "
            "its multiplier raises L without limit. The dual swaps the order, and minimises first.",
            f"max of L over {multipliers.text} = {P.text} if feasible, and ∞ if not",
            rf"\max_{{{multipliers.latex}}} L = \begin{{cases}} {P.latex} & \text{{if feasible}} \\ "
            r"\infty & \text{if not} \end{cases}",
        ),
        "derivative_w": Wording(
            "The derivative in w",
            "L is a convex quadratic in w, so it is least where this gradient is zero.",
            f"∂L/∂w = w − {w.text}",
            rf"\frac{{\partial L}}{{\partial w}} = w - {w.latex}",
        ),
        "derivative_b": Wording(
            "The derivative in b",
            "L is linear in b, so it falls without limit unless this slope is zero. That constrains λ.",
            "∂L/∂b = −Σ λᵢyᵢ",
            r"\frac{\partial L}{\partial b} = -\sum_i \lambda_i y_i",
        ),
        "derivative_xi": Wording(
            "The derivative in ξ",
            "L is linear in each ξᵢ, so it falls without limit unless this slope is zero."
            if boxed
            else "L is a convex quadratic in each ξᵢ, so it is least where this slope is zero.",
            f"∂L/∂ξᵢ = {slope.text}",
            rf"\frac{{\partial L}}{{\partial \xi_i}} = {slope.latex}",
        ),
        "dual_function": Wording(
            "Substitution gives the dual function",
            "Where its derivatives are zero, L is at its minimum and depends on λ alone.",
            f"min L = D(λ) = {D.text}",
            rf"\min L = D(\lambda) = {D.latex}",
        ),
        "box": Wording(
            "μ drops out",
            "The derivative in ξᵢ gives μᵢ = Cᵢ − λᵢ. A multiplier of an inequality cannot be negative, so λᵢ ≤ Cᵢ. "
            "That is all that μ does.",
            "λᵢ ≥ 0 and μᵢ = Cᵢ − λᵢ ≥ 0  ⇔  0 ≤ λᵢ ≤ Cᵢ",
            r"\lambda_i \ge 0,\ \mu_i = C_i - \lambda_i \ge 0 \quad\Leftrightarrow\quad 0 \le \lambda_i \le C_i",
        ),
        "no_box": Wording(
            "λ has no upper bound",
            "∂L/∂ξᵢ = 0 has a root for every λᵢ, so it fixes the slack and leaves the multiplier free.",
            "ξᵢ = λᵢ/(2Cᵢ)",
            r"\xi_i = \frac{\lambda_i}{2C_i}",
        ),
        "weak_duality": Wording(
            "Weak duality",
            "Every feasible λ gives a lower bound on the objective at every feasible point.",
            f"D(λ) ≤ {P.text}",
            rf"D(\lambda) \le {P.latex}",
        ),
        "strong_duality": Wording(
            "Strong duality",
            "The problem is convex with affine constraints, so at the optimum the bound is met.",
            f"{P.text} = D(λ)",
            rf"{P.latex} = D(\lambda)",
        ),
        "slackness_margin": Wording(
            "Complementary slackness for the margin",
            "A sample beyond its margin has λᵢ = 0. The samples with λᵢ > 0 are the support vectors.",
            f"λᵢ{surplus.text} = 0",
            rf"\lambda_i{surplus.latex} = 0",
        ),
        "slackness_xi": Wording(
            "Complementary slackness for the slack",
            "A sample that uses slack has μᵢ = 0, and so λᵢ = Cᵢ.",
            "μᵢξᵢ = 0",
            r"\mu_i\xi_i = 0",
        ),
        "weights": Wording(
            "Recovering w*",
            "The derivative in w is zero at the optimum, and only the support vectors count in the sum."
            if linear
            else "w* lies in feature space and is never written out. Its length follows from slackness.",
            f"w* = {w.text}" + ("" if linear else f", and ‖w*‖² = Σ λᵢ{'(1 − ξᵢ)' * (not hard)}"),
            f"w^* = {w.latex}"
            + ("" if linear else r",\quad \lVert w^*\rVert^2 = \sum_i \lambda_i" + r"(1 - \xi_i)" * (not hard)),
        ),
        "intercept": Wording(
            "Recovering b*",
            f"Every {'free ' * boxed}support vector has margin {'1 − ξⱼ' if squared else '1'}, "
            "so each of them gives the b that minimises the primal.",
            f"{b_j.text} = b*  if {free.text}",
            rf"{b_j.latex} = b^* \quad\text{{if }} {free.latex}",
        ),
        "intercept_interval": Wording(
            "Recovering b* with no free support vector",
            "No sample need lie on its margin, so each only bounds b. Set A holds the samples with yⱼ = 1 and λⱼ = 0, "
            "or with yⱼ = −1 and λⱼ = Cⱼ. Any b between the bounds is optimal, and the solution takes the midpoint.",
            f"max of bⱼ in A ≤ b* ≤ min of bⱼ not in A, with bⱼ = {b_j.text}",
            rf"\max_{{j \in A}} b_j \le b^* \le \min_{{j \notin A}} b_j,\quad b_j = {b_j.latex}",
        ),
        "bounded": Wording(
            "The formula for b* fails at a bounded support vector",
            "Such a sample can lie inside its margin, and the formula is then off by its slack.",
            f"{b_j.text} = b* + yⱼξⱼ  if λⱼ = Cⱼ",
            rf"{b_j.latex} = b^* + y_j\xi_j \quad\text{{if }} \lambda_j = C_j",
        ),
        "decision": Wording(
            "The decision function",
            "Its sign is the prediction. The second form needs only the support vectors and inner products.",
            f"f(x) = w·{new_x.text}{b} = Σ λᵢyᵢ {new_k.text}{b}",
            rf"f(x) = w\cdot {new_x.latex}{b} = \sum_i \lambda_i y_i\, {new_k.latex}{b}",
        ),
    }
