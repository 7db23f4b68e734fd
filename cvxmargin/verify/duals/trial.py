"""Comparing a primal and a dual on one instance."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import cvxpy as cp
import numpy as np

from ...base.errors import InputError
from ...base.numbers import quoted, show
from . import convexity, optimum
from .instances import Instance

Builder: TypeAlias = Callable[[np.ndarray, np.ndarray, float], cp.Problem]

AGREES = "agrees"
NO_OPTIMUM = "no optimum"
NEGLIGIBLE = "too small to tell"
INCONCLUSIVE = "inconclusive"
# The ways to be wrong, the most telling first.
FAULTS = ("not convex", "unbounded", "infeasible", "breaks weak duality", "not tight")

_RELATIVE = 1e-6  # values this close agree: ten thousand times the accuracy asked of the solver
_ZERO = 1e-8  # and values this small, in the objective's unit, are zero, which has no relative error
_SAFETY = 10  # a difference counts only when it is this many times the estimated errors


@dataclass(frozen=True, eq=False)
class Trial:
    """What one instance showed. `dual` is negated when `flipped`, so that it compares with `primal`."""

    instance: Instance
    outcome: str
    primal: float = np.nan
    dual: float = np.nan
    flipped: bool = False
    reason: str = ""


def run(primal: Builder, dual: Builder, instance: Instance) -> Trial:
    """Solve both problems. A difference is reported only after both values were checked."""
    first, second = _build(primal, "primal", instance), _build(dual, "dual", instance)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # inaccuracy is dealt with here, so cvxpy's advice would only mislead
        if flaw := convexity.flaw(first):
            raise InputError(f"cvxpy cannot solve the primal: {flaw[1]}; state it as a convex problem, by DCP rules")
        if flaw := convexity.flaw(second):
            remedy = "" if flaw[0] else ", though it may be convex; write products with sum_squares or quad_form"
            return Trial(instance, "not convex" if flaw[0] else INCONCLUSIVE, reason=flaw[1] + remedy)
        # Whichever way they were written, the primal is now min f and the dual is min −g, with g ≤ f.
        try:
            unit = optimum.unit(first)
            outcome, upper, lower = _compare(_minimisation(first, unit), _minimisation(second, unit))
        except InputError as refusal:
            return Trial(instance, INCONCLUSIVE, reason=f"the values differ, but cannot be checked: {refusal}")
        except (ValueError, cp.error.ParameterError) as error:
            raise InputError(f"cvxpy cannot solve {_named(instance)}: {quoted(error, 200)}; mend that first") from error
    factor = unit if isinstance(first.objective, cp.Minimize) else -unit
    reason = "no solver gave an answer that passed its check" if outcome == INCONCLUSIVE else ""
    upper, lower = (0.0 if abs(value) <= _ZERO else factor * value for value in (upper, lower))
    return Trial(instance, outcome, upper, lower, type(first.objective) is type(second.objective), reason)


def _named(instance: Instance) -> str:
    return f"{instance.name} ({len(instance.X)} × {instance.X.shape[1]}, C = {show(instance.C)})"


def _build(builder: Builder, role: str, instance: Instance) -> cp.Problem:
    try:
        problem = builder(instance.X.copy(), instance.y.copy(), instance.C)
    except Exception as error:
        raise InputError(
            f"the {role} raised {type(error).__name__} {quoted(error, 200)} on the data {_named(instance)}; "
            "make it a function of any (X, y, C), or pass targets= or instances="
        ) from error
    if not isinstance(problem, cp.Problem):
        remedy = "its .cvxpy" if hasattr(problem, "cvxpy") else "a cvxpy.Problem, without solving it"
        raise InputError(f"the {role} returned a {type(problem).__name__}; return {remedy}")
    objective, *constraints = map(convexity.with_gram_matrices_accepted, [problem.objective, *problem.constraints])
    return cp.Problem(objective, constraints)


def _minimisation(problem: cp.Problem, unit: float) -> cp.Problem:
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    return cp.Problem(cp.Minimize(sign / unit * problem.objective.expr), problem.constraints)


def _close(a: float, b: float) -> bool:
    size = max(abs(a), abs(b))
    return bool(size <= _ZERO or abs(a - b) <= _RELATIVE * size < np.inf)


def _compare(primal: cp.Problem, dual: cp.Problem) -> tuple[str, float, float]:
    upper, lower = next(optimum.claims(primal), np.nan), -next(optimum.claims(dual), np.nan)
    if _close(upper, lower):  # two separate solves do not reach the same number by mistake
        return AGREES, upper, lower
    (upper, upper_error), (negated, lower_error) = optimum.checked(primal), optimum.checked(dual)
    lower = -negated
    if np.isnan(upper) or np.isnan(lower):
        return INCONCLUSIVE, upper, lower
    if np.isinf(upper) and (upper == lower or lower == -np.inf):
        return NO_OPTIMUM, upper, lower  # as duality allows: one is infeasible, the other unbounded or infeasible
    if _close(upper, lower):
        return AGREES, upper, lower
    if abs(upper - lower) <= _SAFETY * (upper_error + lower_error + _ZERO):
        return (NEGLIGIBLE if abs(upper - lower) <= _ZERO else INCONCLUSIVE), upper, lower
    if lower == np.inf:
        outcome = "unbounded" if optimum.goes_below(dual, -upper if np.isfinite(upper) else 0) else INCONCLUSIVE
    elif upper == -np.inf:
        outcome = "breaks weak duality" if optimum.goes_below(primal, lower) else INCONCLUSIVE
    else:
        outcome = "infeasible" if lower == -np.inf else "breaks weak duality" if lower > upper else "not tight"
    return outcome, upper, lower
