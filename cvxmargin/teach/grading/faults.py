"""What is wrong with a part of an answer that no slip explains. Each fault holds however the numbers were rounded."""

from collections.abc import Iterator

import numpy as np

from ...base.arrays import fractions
from ...base.numbers import Number, show, to_float
from .optimal import Optimal
from .typed import Typed


def faults(best: Optimal, name: str, typed: Typed) -> list[str]:
    if name == "lam":
        return list(_in_lam(best, typed)) or [
            "λ fails stationarity: it does not give w* = Σ λᵢyᵢxᵢ"
            f"{' together with Σ λᵢyᵢ = 0' * best.problem.fit_intercept}. "
            "Solve the support vectors' margin equations again."
        ]
    return [
        {"w": _in_w, "b": _in_b, "xi": _in_xi, "support": _in_support, "margin_width": _in_width}[name](best, typed)
    ]


def shown(best: Optimal, value: Number) -> str:
    return show(value if best.problem.is_exact else to_float(value))


def _in_w(best: Optimal, typed: Typed) -> str:
    low, high = best.range_of("w", typed)
    j = int(np.maximum(low - best.w, best.w - high).argmax())
    source = best.problem.source
    place = f"for {source.feature(j)}" if source.feature_names else f"{j + 1} of {len(best.w)}"
    return f"w is not w* = Σ λᵢyᵢxᵢ, which is unique. Its entry {place} should be {shown(best, best.w[j])}."


def _in_b(best: Optimal, typed: Typed) -> str:
    if not best.problem.fit_intercept:
        return "This problem has no intercept, so b must be 0."
    low, high = (shown(best, end) for end in best.b)
    if best.b[0] != best.b[1]:
        return f"b must lie in [{low}, {high}]. No support vector is free, so the samples only bound it."
    if best.problem.squared_hinge:
        return f"b should be {low}. Solve yⱼf(xⱼ) = 1 − λⱼ/(2Cⱼ) for b at any support vector."
    return f"b should be {low}. Solve yⱼf(xⱼ) = 1 for b at a support vector that lies on its margin."


def _in_xi(best: Optimal, typed: Typed) -> str:
    rule = "ξ is not the least slack, ξᵢ = max(0, 1 − yᵢf(xᵢ))."
    if best.b[0] != best.b[1]:
        return f"{rule} It depends on which optimal b you take, so use the same b for every sample."
    (low, high), xi = best.range_of("xi", typed), fractions(best.solution.xi)
    i = int(np.maximum(low - xi, xi - high).argmax())
    return f"{rule} At {best.problem.source.sample(i)} it should be {shown(best, xi[i])}."


def _in_support(best: Optimal, typed: Typed) -> str:
    rule = "The support vectors are the samples with λᵢ > 0, counted from 0."
    if best.chosen_lam is None and not best.solution.lam_is_unique:
        return f"{rule} No optimal λ is positive at just these."
    support = np.flatnonzero(best.own_lam > 0).tolist()
    i = min(set(support) ^ set(typed.value))
    return f"{rule} Sample {show(i)} is {'missing' if i in support else 'not one of them'}."


def _in_width(best: Optimal, typed: Typed) -> str:
    if best.width is None:
        return "Here w* = 0, so the margin has no finite width."
    return f"The margin's width is 2/‖w*‖, which is about {show(to_float(best.width))}."


def _in_lam(best: Optimal, typed: Typed) -> Iterator[str]:
    problem, (low, high) = best.problem, best.range_of("lam", typed)
    feasible, fixed = (high >= 0) & (low <= best.caps), ~best.movable & ((low > best.lam) | (high < best.lam))
    must_be = "2Cᵢξᵢ" if problem.squared_hinge else "Cᵢ"
    broken = {
        "is negative, which breaks λᵢ ≥ 0": high < 0,
        "is above its bound, which breaks λᵢ ≤ Cᵢ": low > best.caps,
        "must be 0, since that sample is no support vector of the optimal hyperplane": (
            feasible & fixed & (best.lam == 0)
        ),
        f"must be {must_be}, since that sample lies inside the optimal margin": feasible & fixed & (best.lam > 0),
    }
    for words, samples in broken.items():
        if (rows := np.flatnonzero(samples)).size:
            others = f" The same goes for {len(rows) - 1:,} more." * (len(rows) > 1)
            yield f"λᵢ at {problem.source.sample(rows[0])} {words}.{others}"
    y = problem.y
    if problem.fit_intercept and not np.where(y > 0, low, -high).sum() <= 0 <= np.where(y > 0, high, -low).sum():
        total = to_float(typed.value @ y)
        yield f"Σ λᵢyᵢ is {show(total)} and must be 0: the two classes' multipliers must have the same total."
