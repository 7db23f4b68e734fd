"""Softmax regression's steps in order, each in words and in symbols."""

import numpy as np

from ...kkt import SoftmaxSolution
from ...models.softmax import SoftmaxProblem
from . import softmax_duality as duality
from . import softmax_loss as loss
from .result import Step, Wording, judge
from .softmax_points import logits, optimum

_LOGSUMEXP = r"\log\sum_k e^{z_k}"


def walk(solution: SoftmaxSolution, rng: np.random.Generator) -> tuple[list[Step], list[str]]:
    problem, best = solution.problem, optimum(solution)
    points, steps = logits(best, rng), []
    for name, words in _OF_THE_LOSS.items():
        steps.append(judge(name, words, (sides for point in points for sides in getattr(loss, name)(point, rng))))
    for name, words in _of_the_problem(problem).items():
        steps.append(judge(name, words, getattr(duality, name)(best, rng)))
    notes = ["With b fixed at 0, there is no constraint Σ λᵢ = 0 and no b* to recover."] * (not problem.fit_intercept)
    return steps, notes + best.samples.note(f"Steps 1 to {len(_OF_THE_LOSS)}")


_OF_THE_LOSS = {
    "distribution": Wording(
        "The outputs form a distribution",
        "Softmax turns a sample's logits z into one probability for each class.",
        "Pₖ = exp(zₖ) / Σⱼ exp(zⱼ) ≥ 0, and Σₖ Pₖ = 1",
        r"P_k = \frac{e^{z_k}}{\sum_j e^{z_j}} \ge 0,\quad \sum_k P_k = 1",
    ),
    "shift": Wording(
        "Shift invariance",
        "Adding one number to every logit changes nothing. So the largest can be subtracted, and exp never overflows.",
        "softmax(z + c) = softmax(z)",
        r"\mathrm{softmax}(z + c) = \mathrm{softmax}(z)",
    ),
    "cross_entropy": Wording(
        "Cross-entropy is logsumexp minus the true logit",
        "For a one-hot target Y, the product Y·z is the true class's logit.",
        "loss = −Σₖ Yₖ log Pₖ = logsumexp(z) − Y·z",
        rf"\mathrm{{loss}} = -\sum_k Y_k \log P_k = {_LOGSUMEXP} - Y\cdot z",
    ),
    "gradient": Wording(
        "The gradient",
        "The gradient of logsumexp is softmax, so the loss falls as the probabilities move towards the target.",
        "∂loss/∂z = P − Y",
        r"\frac{\partial\,\mathrm{loss}}{\partial z} = P - Y",
    ),
    "hessian": Wording(
        "The Hessian",
        "The target is constant, so only softmax is differentiated again, by the quotient rule.",
        "∂²loss/∂z² = diag(P) − PPᵀ",
        r"\frac{\partial^2\,\mathrm{loss}}{\partial z^2} = \mathrm{diag}(P) - PP^\top",
    ),
    "convexity": Wording(
        "The Hessian is positive semidefinite",
        "Its quadratic form is a variance, so the loss is convex.",
        "vᵀ(diag(P) − PPᵀ)v = Σₖ Pₖ(vₖ − P·v)² ≥ 0",
        r"v^\top(\mathrm{diag}(P) - PP^\top)v = \sum_k P_k(v_k - P\cdot v)^2 \ge 0",
    ),
    "conjugate": Wording(
        "Negative entropy is the conjugate of logsumexp",
        "With H(P) = −Σₖ Pₖ log Pₖ, softmax(z) reaches this maximum, and other distributions stay below it.",
        "max over distributions P of P·z + H(P) = logsumexp(z)",
        rf"\max_P\ (P\cdot z + H(P)) = {_LOGSUMEXP}",
    ),
}


def _of_the_problem(problem: SoftmaxProblem) -> dict[str, Wording]:
    free, D = problem.infinite_C, problem.statements()[1]["maximise"]
    norm, norm_latex = ("", "") if free else ("½‖W‖² + ", r"\frac{1}{2}\lVert W\rVert^2 + ")
    P, P_latex = f"{norm}Σ Cᵢ lossᵢ", rf"{norm_latex}\sum_i C_i\,\mathrm{{loss}}_i"
    stationary = ("Xᵀλ = 0" if free else "W = Xᵀλ") + " and Σ λᵢ = 0" * problem.fit_intercept
    steps = {
        "dual_function": Wording(
            "Substitution gives the dual function",
            "Put that maximum in place of each logsumexp, and write λᵢ = Cᵢ(Yᵢ − Pᵢ). "
            f"The result is least where {stationary}, and there it depends on P alone.",
            f"{norm}Σ Cᵢ H(Pᵢ) − Σ λᵢ·zᵢ = D(P) = {D.text}",
            rf"{norm_latex}\sum_i C_i H(P_i) - \sum_i \lambda_i\cdot z_i = D(P) = {D.latex}",
        ),
        "weak_duality": Wording(
            "Weak duality",
            "Every feasible P gives a lower bound on the objective everywhere.",
            f"D(P) ≤ {P}",
            rf"D(P) \le {P_latex}",
        ),
        "strong_duality": Wording(
            "Strong duality",
            "At the optimum Pᵢ = softmax(zᵢ), and the bound is met.",
            f"{P} = D(P)",
            rf"{P_latex} = D(P)",
        ),
        "multipliers": Wording(
            "The multipliers are the errors",
            "No probability is 0 or 1, so there are no support vectors: every sample counts, by its error.",
            "λᵢ = Cᵢ(Yᵢ − softmax(zᵢ))",
            r"\lambda_i = C_i(Y_i - \mathrm{softmax}(z_i))",
        ),
        "weights": Wording(
            "Recovering W*",
            "The derivative in W is zero, so W is the sum of the samples, weighted by their multipliers.",
            "W* = Xᵀλ",
            r"W^* = X^\top\lambda",
        ),
        "intercept": Wording(
            "Recovering b*",
            "Every sample gives the same differences between classes, and Σₖ bₖ = 0 fixes the rest.",
            "bₖ − bₗ = log(Pᵢₖ/Pᵢₗ) − (Wₖ − Wₗ)·xᵢ",
            r"b_k - b_l = \log\frac{P_{ik}}{P_{il}} - (W_k - W_l)\cdot x_i",
        ),
    }
    if free:
        steps["weights"] = Wording(
            "W* matches the moments",
            "With no penalty, λ does not give W*. At W*, each class's predicted feature totals are the true ones.",
            "0 = Xᵀλ",
            r"0 = X^\top\lambda",
        )
    if not problem.fit_intercept:
        del steps["intercept"]
    return steps
