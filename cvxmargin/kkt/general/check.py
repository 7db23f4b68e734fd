"""The four KKT conditions of a cvxpy problem, one constraint at a time."""

import html
import numbers
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import cvxpy as cp
import numpy as np

from ...base.display import Formula
from ...base.errors import InputError, SolverError
from ...base.numbers import quoted, visible
from ..report import Condition, Report
from . import cones, rules
from .lifted import Lifted
from .rules import Rule, flat
from .scales import Scales, scales, tangent
from .stationarity import fall

_TOLERANCE = 1e-6  # a hundred times Clarabel's own, which it measures on a rescaled problem
_TEXT_LENGTH = 40  # cvxpy prints a constraint's data in full


def check_cvxpy(problem: cp.Problem, *, tolerance: float = _TOLERANCE) -> Report:
    """Check the KKT conditions of a convex cvxpy problem at its current primal and dual values.

    With each constraint written F(x) ∈ K and the Lagrangian L = f(x) − Σ ⟨λ, F(x)⟩, the conditions are
    F(x) ∈ K, λ ∈ K*, ⟨λ, F(x)⟩ = 0 and 0 ∈ ∂L(x). The problem is only read, and no status is believed.

    Parameters
    ----------
    problem : cvxpy.Problem
        Solved, or with the values of its variables and dual variables set by hand.
    tolerance : float
        The residual that is allowed, relative to the size of the terms in each condition.

    Returns
    -------
    Report
        Its conditions are ``stationarity``, then ``primal_i``, ``dual_i`` and ``slackness_i`` for constraint i
        (or its label), then ``attribute_x`` for a variable's attributes and ``domain_log`` for an atom's domain.

    Raises
    ------
    InputError
        For what cannot be judged, such as integer variables, a problem that is not DCP, or missing values.
    SolverError
        If every other condition holds, and stationarity can be neither confirmed nor refuted.

    Examples
    --------
    >>> import cvxpy as cp
    >>> x = cp.Variable(2)
    >>> problem = cp.Problem(cp.Minimize(cp.norm1(x - [3, 0])), [x <= 2])
    >>> _ = problem.solve("CLARABEL")
    >>> check_cvxpy(problem).ok
    True
    >>> x.value = [1, 0]
    >>> check_cvxpy(problem).failed
    ['slackness_0']
    """
    if isinstance(tolerance, bool) or not (isinstance(tolerance, numbers.Real) and 0 < tolerance < 1):
        raise InputError(f"tolerance is {quoted(tolerance)}; give a number between 0 and 1, such as 1e-6")
    # cvxpy's advice and numpy's warnings would be about the internal copy, and NaN fails a condition anyway.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        _refuse_what_cannot_be_judged(problem)
        try:
            return _check(problem, float(tolerance))
        except InputError:
            raise
        except (ValueError, NotImplementedError, cp.DCPError, cp.SolverError) as error:
            raise InputError(f"cvxpy cannot compile the problem ({quoted(error, 200)}); rewrite that part") from error


def _refuse_what_cannot_be_judged(problem: cp.Problem) -> None:
    if not isinstance(problem, cp.Problem):
        raise InputError(f"check_cvxpy needs a cvxpy.Problem, not a {type(problem).__name__}; for a model pass .cvxpy")
    if not any(variable.size for variable in problem.variables()):
        raise InputError("the problem has no variables, so there is nothing to check")
    for variable in problem.variables():
        for kind in ("boolean", "integer"):
            if variable.attributes[kind] is not False:
                raise InputError(f"variable {quoted(variable.name())} is {kind}, so KKT does not apply; relax it")
    for leaf in [*problem.variables(), *problem.parameters(), *problem.constants()]:
        if leaf.is_complex():
            raise InputError(f"{quoted(leaf.name())} is complex; write the problem in real and imaginary parts")
    for parameter in problem.parameters():
        if parameter.value is None:
            raise InputError(f"parameter {quoted(parameter.name())} has no value; set its .value")
    if problem.status in cp.settings.INF_OR_UNB and any(variable.value is None for variable in problem.variables()):
        raise InputError(
            f"the solver called the problem {problem.status}, so there is no point to check; mend the model"
        )
    for place, part in [("the objective", problem.objective), *enumerate(problem.constraints)]:
        if not part.is_dcp():
            where = place if isinstance(place, str) else f"constraint {place}"
            raise InputError(f"{where} is not DCP, so KKT would not show optimality; rewrite it by cvxpy's DCP rules")


def _value(variable: cp.Variable) -> np.ndarray:
    if variable.value is None:
        raise InputError(f"variable {quoted(variable.name())} has no value; solve the problem first, or set its .value")
    return flat(variable.value)


def _check(problem: cp.Problem, tolerance: float) -> Report:
    stated = {
        rules.read(constraint, getattr(constraint, "label", None) or str(index)): constraint
        for index, constraint in enumerate(problem.constraints)
        if constraint.size
    }
    variables = [variable for variable in problem.variables() if variable.size]
    declared = [rule for variable in variables for rule in rules.attributes(variable)]
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    lifted = Lifted(sign * problem.objective.expr, [*stated, *declared], variables)
    z = lifted.complete(np.concatenate([_value(variable) for variable in variables]))
    values = lifted.A @ z + lifted.b
    lam, convex_lam = np.zeros((2, len(values)))
    for rule, constraint in stated.items():
        rows = lifted.rows[rule]
        lam[rows] = rules.multipliers(constraint, rule)
        # A negative multiplier on a curved constraint fails on its own row. Here it would only make L concave.
        convex_lam[rows] = lam[rows] if rule.parts[0].is_affine() else np.maximum(lam[rows], 0)
    objective = tangent(lifted, z)
    sizes = scales(lifted, z, np.nan_to_num(lam, posinf=0, neginf=0), objective, tolerance)
    allowed = tolerance * sizes.objective
    products = np.where(lam == 0, 0, lam * values)

    conditions = list(_constraint_conditions(lifted, list(stated), values, lam, products, sizes, tolerance))
    for kind, rule in [*(("attribute", rule) for rule in declared), *(("domain", rule) for rule in lifted.domains)]:
        rows = lifted.rows[rule]
        conditions.append(
            _membership(kind, rule, rule.text, rule.cone.primal, values[rows], tolerance * sizes.rows[rows])
        )
    found = fall(lifted, z, objective.slope - lifted.A.T @ convex_lam, objective.remaining, declared, sizes, allowed)
    if np.isnan(found.amount) and all(condition.holds for condition in conditions):
        raise SolverError(
            "stationarity could be neither confirmed nor refuted, though every other condition holds; "
            "rescale the problem, or pass a larger tolerance"
        )
    stationarity = Condition("stationarity", Formula("0 ∈ ∂L(x)", r"0 \in \partial L(x)"), found.amount, allowed)
    if found.amount > allowed:
        stationarity = replace(stationarity, worst=found.entry, where=_entry_name(lifted, found.entry))
    report = Report(_distinct([stationarity, *conditions]), primal=float(sign * values[0]))
    if any(name.startswith(("stationarity", "dual_")) for name in report.failed):
        return report  # L(x, λ) is then no value of the dual function
    gap = products.sum()
    return replace(report, dual=float(sign * (values[0] - gap)), gap=float(gap / max(abs(values[0]), sizes.objective)))


def _constraint_conditions(
    lifted: Lifted,
    rules: list[Rule],
    values: np.ndarray,
    lam: np.ndarray,
    products: np.ndarray,
    sizes: Scales,
    tolerance: float,
) -> Iterator[Condition]:
    # A multiplier is negligible when it shows neither in the Lagrangian nor in its gradient.
    lam_sizes = sizes.objective / np.maximum(sizes.rows, abs(lifted.A[:, : lifted.free]) @ sizes.radii)
    for rule in rules:
        rows, cone = lifted.rows[rule], rule.cone
        yield _membership("primal", rule, rule.text, cone.primal, values[rows], tolerance * sizes.rows[rows])
        if cone.dual is not None:
            lam_allowed = tolerance * np.maximum(lam_sizes[rows], abs(lam[rows]))
            yield _membership("dual", rule, cone.dual_text, cone.dual, lam[rows], lam_allowed)
            each = abs(products[rows][rule.layout].sum(axis=_cone_axes(rule)))
            formula = Formula("λ · slack = 0", r"\lambda \cdot \text{slack} = 0")
            yield _located(
                Condition(f"slackness_{rule.name}", formula, float(each.sum()), tolerance * sizes.objective), each
            )


def _cone_axes(rule: Rule) -> tuple[int, ...]:
    return tuple(range(-rule.cone.axes, 0))


def _membership(
    kind: str, rule: Rule, text: str, excess: cones.Excess, values: np.ndarray, allowed: np.ndarray
) -> Condition:
    ratios = np.maximum(excess(values[rule.layout], allowed[rule.layout]), 0)
    limit = float(allowed[rule.layout].max(axis=_cone_axes(rule)).flat[ratios.argmax()])
    return _located(Condition(f"{kind}_{rule.name}", _as_formula(text), float(ratios.max()) * limit, limit), ratios)


def _located(condition: Condition, violations: np.ndarray) -> Condition:
    if violations.size == 1 or condition.residual == 0:
        return condition
    index = np.unravel_index(violations.argmax(), violations.shape)
    return replace(condition, worst=int(index[0]), where=f"entry {', '.join(map(str, index))}")


def _entry_name(lifted: Lifted, entry: int) -> str:
    variable, entries = next(column for column in lifted.columns if entry < column[1].stop)
    index = np.unravel_index(entry - entries.start, variable.shape, order="F")
    return f"{variable.name()}[{', '.join(map(str, index))}]" if index else variable.name()


class _Verbatim(Formula):
    """The user's own text, which must never be read as LaTeX or as HTML."""

    def mathml(self, display: str = "inline") -> str:
        return html.escape(self.text)


def _as_formula(text: str) -> Formula:
    text = " ".join(text.split())
    if len(text) > _TEXT_LENGTH:
        text = f"{text[: _TEXT_LENGTH // 2]}…{text[-_TEXT_LENGTH // 2 :]}"
    return _Verbatim(visible(text), "")


def _distinct(conditions: list[Condition]) -> tuple[Condition, ...]:
    """Number the conditions that share a name."""
    seen: Counter[str] = Counter()
    renamed = []
    for condition in conditions:
        seen[condition.name] += 1
        count = seen[condition.name]
        renamed.append(replace(condition, name=f"{condition.name}_{count}") if count > 1 else condition)
    return tuple(renamed)
