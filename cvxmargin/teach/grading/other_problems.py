"""Slips that amount to solving another problem. Each gives that problem's optima, and the answer in its terms."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import numpy as np

from ...base.errors import CvxmarginError
from ...base.linalg import with_ones
from ...base.numbers import to_fraction
from ...kernels import Precomputed
from .optimal import Optimal
from .typed import Answer


def other_problems(best: Optimal, answer: Answer) -> Iterator[tuple[str, Optimal, Answer]]:
    attempts = {"half_squared_slack": _half_squared_slack} if best.problem.squared_hinge else {}
    attempts |= {"missing_half_primal": _missing_half_primal, "missing_half_dual": _missing_half_dual}
    attempts |= {"folded_bias": _folded_bias} if best.problem.fit_intercept else {}
    attempts |= {} if best.problem.infinite_C else {"ignored_bound": _ignored_bound}
    for name, attempt in attempts.items():
        with suppress(CvxmarginError):  # when that problem has no answer, the slip leads to none
            yield name, *attempt(best, answer)


def _half_squared_slack(best: Optimal, answer: Answer) -> tuple[Optimal, Answer]:
    return _with_C_times(best, Fraction(1, 2)), answer


def _missing_half_primal(best: Optimal, answer: Answer) -> tuple[Optimal, Answer]:
    """‖w‖² + C Σ ξᵢ is twice the objective at C/2, which doubles the multipliers."""
    half = Fraction(1, 2)
    return _with_C_times(best, half), {name: typed * (half if name == "lam" else 1) for name, typed in answer.items()}


def _missing_half_dual(best: Optimal, answer: Answer) -> tuple[Optimal, Answer]:
    """In terms of 2λ, that dual is half the dual at 2C."""
    other, doubled = _with_C_times(best, Fraction(2)), {name: typed * 2 for name, typed in answer.items()}
    if (b := doubled.pop("b", None)) is not None:
        # With w halved, b = yⱼ − w·xⱼ depends on the class of j, or lies midway between the two.
        for label in (-1, 0, 1):
            if other.admits("b", b - label):
                doubled["b"] = b - label
    return other, doubled


def _folded_bias(best: Optimal, answer: Answer) -> tuple[Optimal, Answer]:
    problem = best.problem
    if problem.kernel is None:
        folded = problem.replace(X=with_ones(problem.X), fit_intercept=False)
    else:
        everything = np.arange(len(problem.y))
        folded = problem.replace(
            X=problem.space.gram(everything, everything) + 1, kernel=Precomputed(), fit_intercept=False
        )
    return Optimal.of(folded, problem.is_exact, folded=True), answer


def _ignored_bound(best: Optimal, answer: Answer) -> tuple[Optimal, Answer]:
    return Optimal.of(best.problem.replace(C=math.inf), best.problem.is_exact), answer


def _with_C_times(best: Optimal, factor: Fraction) -> Optimal:
    problem = best.problem
    return (
        best if problem.infinite_C else Optimal.of(problem.replace(C=to_fraction(problem.C) * factor), problem.is_exact)
    )
