"""Comparing a primal and a dual on one instance."""

from collections.abc import Mapping
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from ...base.errors import InputError
from ...base.numbers import quoted, show_vector
from ...base.quiet import quietly
from ...program.reading import Program
from . import convexity, forms, optimum
from .instances import Instance
from .pairs import Formulas, Pair

AGREES = "agrees"
NO_OPTIMUM = "no optimum"
NEGLIGIBLE = "too small to tell"
INCONCLUSIVE = "inconclusive"
# The ways to be wrong, the most telling first.
FAULTS = ("not convex", "unbounded", "infeasible", "breaks weak duality", "not tight", "wrong recovery")

_RELATIVE = 1e-6  # values this close agree: ten thousand times the accuracy asked of the solver
_ZERO = 1e-8  # and values this small, in the objective's unit, are zero, which has no relative error
_SAFETY = 10  # a difference counts only when it is this many times the estimated errors
_RECOVERED = 1e-3  # a recovered value may be off by this share: an x has half the digits of its objective


@dataclass(frozen=True, eq=False)
class Trial:
    """What one instance showed. `dual` is negated when `flipped`, so that it compares with `primal`."""

    instance: Instance
    outcome: str
    primal: float = np.nan
    dual: float = np.nan
    flipped: bool = False
    reason: str = ""


def run(pair: Pair, instance: Instance, careful: bool = True) -> Trial:
    """Solve both problems. If `careful`, a difference is reported only after both values were checked."""
    written = pair.problems(instance)
    with quietly(), np.errstate(all="ignore"):  # inaccuracy is dealt with here, so cvxpy's advice would only mislead
        first, second = map(readable, written)
        if flaw := convexity.flaw(first):
            raise InputError(f"cvxpy cannot solve the primal: {flaw[1]}; state it as a convex problem, by DCP rules")
        if flaw := convexity.flaw(second):
            remedy = "" if flaw[0] else ", though it may be convex; write products with sum_squares or quad_form"
            return Trial(instance, "not convex" if flaw[0] else INCONCLUSIVE, reason=flaw[1] + remedy)
        # Whichever way they were written, the primal is now min f and the dual is min −g, with g ≤ f.
        try:
            unit = optimum.unit(first)
            primal, dual = _minimisation(first, unit), _minimisation(second, unit)
            outcome, upper, lower = _compare(primal, dual, careful)
        except InputError as refusal:
            return Trial(instance, INCONCLUSIVE, reason=f"the values differ, but cannot be checked: {refusal}")
        except (ValueError, cp.error.ParameterError) as error:
            raise InputError(f"cvxpy cannot solve {instance.described()}: {quoted(error, 200)}; mend that") from error
        reason = ""
        if outcome == AGREES and pair.formulas and np.isfinite(next(optimum.claims(dual), np.nan)):
            outcome, reason = _recovery(primal, upper, pair.formulas(instance, written[1]))
    factor = unit if isinstance(first.objective, cp.Minimize) else -unit
    reason = "no solver gave an answer that passed its check" if outcome == INCONCLUSIVE else reason
    upper, lower = (0.0 if abs(value) <= _ZERO else factor * value for value in (upper, lower))
    return Trial(instance, outcome, upper, lower, type(first.objective) is type(second.objective), reason)


def readable(problem: cp.Problem) -> cp.Problem:
    """The same problem, with products as people type them put in forms that cvxpy accepts."""
    if unset := [parameter.name() for parameter in problem.parameters() if parameter.value is None]:
        raise InputError(f"cvxpy cannot solve with the parameter {quoted(unset[0])} unset; set its .value")
    parts = [problem.objective, *problem.constraints]
    objective, *constraints = (forms.readable(forms.with_quadratics(forms.readable(part))) for part in parts)
    return cp.Problem(objective, constraints)


def _recovery(primal: cp.Problem, best: float, formulas: Formulas) -> tuple[str, str]:
    """The primal may have many optima, so it is solved again with the variables held near what the formulas give."""
    if not isinstance(formulas, Mapping) or not formulas:
        raise InputError("recover must give a dict from primal variables to formulas, such as {w: X.T @ lam}")
    program, near, told = Program.read(primal), [], []
    for key, formula in formulas.items():
        variable = program.variable(key)
        name, value = program.name_of(variable), getattr(formula, "value", formula)
        if value is None or np.squeeze(value).shape != np.empty(variable.shape).squeeze().shape:
            raise InputError(f"the formula for {quoted(name)} needs the shape {variable.shape} and dual variables only")
        value = np.reshape(value, variable.shape)
        room = _RECOVERED * max(abs(value).max(), np.max(abs(variable.value)), _RECOVERED**0.5)
        near += [variable <= value + room, variable >= value - room]
        found, right = (show_vector(np.ravel(entries).round(6)) for entries in (value, variable.value))
        told.append(f"the formula gives {name} = {found}, where an optimum has {right}")
    held = cp.Problem(primal.objective, primal.constraints + near)
    if _close(next(optimum.claims(held), np.nan), best):
        return AGREES, ""
    value, error = optimum.checked(held)
    if value - best > _SAFETY * (error + _ZERO + _RELATIVE * abs(best)):
        return "wrong recovery", "; ".join(told)
    return (AGREES if _close(value, best) else INCONCLUSIVE), ""


def _minimisation(problem: cp.Problem, unit: float) -> cp.Problem:
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    return cp.Problem(cp.Minimize(sign / unit * problem.objective.expr), problem.constraints)


def _close(a: float, b: float) -> bool:
    size = max(abs(a), abs(b))
    return bool(size <= _ZERO or abs(a - b) <= _RELATIVE * size < np.inf)


def _compare(primal: cp.Problem, dual: cp.Problem, careful: bool) -> tuple[str, float, float]:
    upper, lower = next(optimum.claims(primal), np.nan), -next(optimum.claims(dual), np.nan)
    if _close(upper, lower):  # two separate solves do not reach the same number by mistake
        return AGREES, upper, lower
    upper_error = lower_error = 0.0
    if careful:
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
