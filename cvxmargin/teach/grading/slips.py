"""The classic slips. One is named only if making it gives the typed numbers, to their printed digits."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ...base import limits
from ...base.arrays import fractions
from ...base.numbers import quoted, show, to_float
from ..tolerances import SLIP_BY_CHANCE
from .optimal import Optimal
from .other_problems import other_problems
from .typed import Answer, Typed

MESSAGES = {
    "flipped_signs": "The signs of the hyperplane are flipped, as if the classes were swapped. Here {} is +1.",
    "sign_of_b": "b has the wrong sign. This problem has f(x) = w·x + b, where some books write w·x − b.",
    "rescaled_hyperplane": "This is the optimal hyperplane, but scaled by about {}. Divide w and b by that.",
    "signed_multipliers": "The multipliers carry signs: these are {}. Give λᵢ ≥ 0 itself.",
    "averaged_b": "b is the average of yⱼ − w·xⱼ over {}. That formula needs a free one, with 0 < λⱼ < Cⱼ.",
    "b_from_bounded": "b is yⱼ − w·xⱼ at {}, which lies inside its margin. That formula needs 0 < λⱼ < Cⱼ.",
    "folded_bias": (
        "This solves the problem with the bias folded into w as a constant feature. "
        "That adds ½b² to the objective and drops Σ λᵢyᵢ = 0, so it is another problem."
    ),
    "missing_half_primal": "This solves the problem with ‖w‖² in place of ½‖w‖². Put the ½ back in the primal.",
    "missing_half_dual": "This maximises the dual without the ½ before its double sum. Put the ½ back.",
    "ignored_bound": "This is the hard-margin answer. With a finite C, slack is allowed at a price, which limits λ.",
    "half_squared_slack": (
        "This solves the problem with (C/2) Σ ξᵢ², as some books write it. Here slack costs C Σ ξᵢ², so double their C."
    ),
    "counted_from_one": "These are the support vectors if you count from 1. Here the first sample is number 0.",
    "half_width": "This is 1/‖w‖, the distance from the boundary to one margin. The width between the two is 2/‖w‖.",
}


class Explanation(NamedTuple):
    parts: set[str]  # those that the slips reproduce
    slips: dict[str, Any]  # by name, each with the detail that its message needs


def explain(best: Optimal, answer: Answer, wrong: set[str]) -> tuple[dict[str, str], set[str]]:
    """The slips' messages by name, and the wrong parts that are left unexplained."""
    found, left = _explain(best, answer, wrong)
    if any(answer[name].solver_error for name in left):
        # A solver that stopped early leaves every part a little off, which must not hide a slip in one of them.
        loose = {name: typed.loosely() if typed.solver_error else typed for name, typed in answer.items()}
        near = left & best.admitted(loose)
        more, left = _explain(best, loose, left - near)
        found, left = found | more, left | near
    return found, left


def _explain(best: Optimal, answer: Answer, wrong: set[str]) -> tuple[dict[str, str], set[str]]:
    candidates: list[Explanation] = []
    for candidate in _candidates(best, answer, wrong):
        candidates.append(candidate)
        if candidate.parts >= wrong:  # the simplest come first, and the later ones cost a solve each
            break
    found: dict[str, str] = {}
    while chosen := max((c for c in candidates if c.parts & wrong), key=lambda c: len(c.parts & wrong), default=None):
        found |= {name: MESSAGES[name].format(detail) for name, detail in chosen.slips.items()}
        wrong = wrong - chosen.parts
        candidates = [c for c in candidates if not c.parts & chosen.parts]
    return found, wrong


def _candidates(best: Optimal, answer: Answer, wrong: set[str]) -> Iterator[Explanation]:
    if "support" in wrong and 0 not in answer["support"].value and best.admits("support", answer["support"] - 1):
        yield Explanation({"support"}, {"counted_from_one": None})
    if "margin_width" in wrong and best.admits("margin_width", answer["margin_width"] * 2):
        yield Explanation({"margin_width"}, {"half_width": None})
    # The other slips are told from w, λ and a single b. What was worked out from those is left to follow through.
    answer = {
        name: typed for name, typed in answer.items() if name in ("w", "lam") or (name == "b" and len(typed.value) == 1)
    }
    wrong = wrong & set(answer)
    if "b" in wrong and "w" not in wrong and best.problem.fit_intercept:
        yield from _intercept_slips(best, answer)
    if "w" in wrong:
        yield from _hyperplane_slips(best, answer)
    signs = _signs(best, answer["lam"]) if "lam" in wrong else {}
    if signs:
        yield Explanation({"lam"}, signs)
    # b alone is too little to tell one problem from another.
    if ("w" in wrong or signs is None) and len(best.lam) <= limits.SLIP_SAMPLES:
        yield from _other_problems(best, answer)


def _signs(best: Optimal, lam: Typed) -> dict[str, str] | None:
    """The slip, if any, under which λ is optimal. None if it is not under any."""
    y = best.problem.y
    for form, signs in {"": 1, "yᵢλᵢ": y, "−yᵢλᵢ": -y, "−λᵢ": -1}.items():
        if best.admits("lam", lam * signs):
            return {"signed_multipliers": form} if form else {}
    return None


def _hyperplane_slips(best: Optimal, answer: Answer) -> Iterator[Explanation]:
    plane = {name: typed for name, typed in answer.items() if name != "lam"}
    flipped = {"flipped_signs": quoted(best.problem.classes[1])}
    for sign, slips in ((-1, flipped), (1, {})):
        turned = {name: typed * sign for name, typed in plane.items()}
        if best.admitted(turned) == set(plane):
            yield Explanation(set(plane), slips)
        elif not best.admits("w", turned["w"].loosely()) and (factor := _factor(best, turned)):
            yield Explanation(set(plane), slips | {"rescaled_hyperplane": show(to_float(factor), 3)})


def _factor(best: Optimal, plane: Answer) -> Fraction | None:
    """A t > 0 for which t·(w*, b*) rounds to the plane."""
    (low, high), least, most = best.range_of("w", plane["w"]), best.w, best.w
    if "b" in plane:
        low, high = np.hstack([(low, high), best.range_of("b", plane["b"])])
        least, most = np.r_[least, best.b[0]], np.r_[most, best.b[1]]
    # Each entry asks for t·least ≤ high and t·most ≥ low. One entry alone always fits, and so shows nothing.
    slopes, limits = np.r_[least, -most], np.r_[high, -low]
    if len(low) < 2 or not best.w.any() or (limits[slopes == 0] < 0).any():
        return None
    start, stop = max(limits[slopes < 0] / slopes[slopes < 0]), min(limits[slopes > 0] / slopes[slopes > 0])
    return (start + stop) / 2 if 0 < start <= stop else None


def _intercept_slips(best: Optimal, answer: Answer) -> Iterator[Explanation]:
    problem, b = best.problem, answer["b"]
    if best.admits("b", b * -1):
        yield Explanation({"b"}, {"sign_of_b": None})
    margins = fractions(best.margins)
    inside = (margins < 1) & ~best.movable & problem.counted
    if not inside.any():
        return
    intercepts = problem.y * (1 - margins) + fractions([best.solution.b])  # yⱼ − w·xⱼ
    supports = [best.lam > 0, inside | best.movable, *([answer["lam"].value != 0] if "lam" in answer else [])]
    groups = [(f"all {int(chosen.sum()):,} support vectors", chosen) for chosen in supports if chosen[inside].all()]
    groups += [("the support vectors inside the margin", inside)] * bool(inside.sum() > 1)
    (low,), (high,) = best.range_of("b", b)
    for words, chosen in groups:
        if low <= intercepts[chosen].sum() / int(chosen.sum()) <= high:
            yield Explanation({"b"}, {"averaged_b": words})
    fitting = np.flatnonzero(inside & (low <= intercepts) & (intercepts <= high))
    candidates = np.r_[intercepts[inside], best.b]
    if fitting.size and int(inside.sum()) * (high - low) <= SLIP_BY_CHANCE * (max(candidates) - min(candidates)):
        yield Explanation({"b"}, {"b_from_bounded": problem.source.sample(fitting[0])})


def _other_problems(best: Optimal, answer: Answer) -> Iterator[Explanation]:
    for name, other, restated in other_problems(best, answer):
        signs = _signs(other, restated["lam"]) if "lam" in restated else {}
        plane = {part: typed for part, typed in restated.items() if part != "lam"}
        if signs is not None and other.admitted(plane) == set(plane):
            yield Explanation(set(restated), {name: None} | signs)
