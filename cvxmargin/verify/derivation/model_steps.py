"""The steps that `dualize` took for any cvxpy model, each set beside another route to the same numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ...base.arrays import Array, dense
from ...base.errors import SolverError
from ...program.algebra import inner, is_symmetric
from ...program.dual import Dual
from ...program.recovery import as_multipliers, completed
from ...program.solving import run_solver
from ...program.steps import Claim
from ...program.symbols import filled, joined
from ...program.trees import Expression, kind, nodes
from .approximate import Approximate
from .evaluation import Values, evaluate, size_of
from .result import Sides, Step, Wording, judge
from .slater import innermost
from .tolerances import CONIC_FLOOR, CONIC_OPTIMUM, STRICTLY_INSIDE

_OPTIMUM = "the optimum"


def solved_values(problem: cp.Problem, what: str) -> Values:
    """Solve a problem of the package's own, as tightly as the solver can."""
    tight: dict[str, Any] = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), CONIC_FLOOR / 10)
    for options in (tight, {}):
        if (status := run_solver(problem, **options)) == cp.OPTIMAL:
            break
    if status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise SolverError(
            f"the solver ended on {what} with the status {status}, so the steps cannot be checked; "
            "scale the data, or use dualize to see the dual without a check"
        )
    return {x.id: dense(x.value) for x in problem.variables()}


@dataclass(frozen=True)
class Checks:
    """Each check is named after the sort of step that it suits."""

    dual: Dual
    best: Values  # the optimal primal and dual variables
    size: float  # of the terms in the two objectives there
    rng: np.random.Generator

    @property
    def gap(self) -> float:
        """How far the solver may have left either objective from the optimum."""
        return CONIC_OPTIMUM * self.size + CONIC_FLOOR

    def lagrangian(self, _: None) -> Iterator[Sides]:
        """The stacked loops and rewritten atoms of L, against the constraints as the user wrote them."""
        L = self.dual.lagrangian
        point = self.best | self._random(L.unknowns)
        given = evaluate(L.program.objective, point).sum() * L.program.sense
        for constraint in L.program.constraints.values():
            cone = kind(constraint) not in ("Equality", "Zero", "Inequality", "NonPos")
            parts = constraint.args if cone else [constraint.expr]
            for multiplier, part in zip(L.multipliers[id(constraint)], parts, strict=True):
                given += self.inner(multiplier, part, point) * (-1 if cone else 1)
        printed = evaluate(L.objective, point).sum() * L.program.sense
        printed += sum(
            self.inner(*pair, point) for priced in L.priced[: L.given] if not priced.inner for pair in priced.pairs
        )
        yield Sides(printed, given, "the optimum, with random multipliers")

    def conjugate(self, one: Any) -> Iterator[Sides]:
        """The optimal slopes attain the atom's value, and give less than it elsewhere."""
        for share in (0, 1e-2, 1):
            step = self._random(self.dual.lagrangian.primal)
            point = self.best | {key: self.best[key] + share * step[key] for key in step if key in self.best}
            if any(x.id not in point for x in one.node.variables()):
                continue
            atom = self.inner(one.weight, one.node, point)
            affine = [self.inner(*pair, point) for pair in zip(one.conjugate.slopes, one.node.args, strict=False)]
            below = evaluate(one.conjugate.value, point) + sum(affine)
            if not share:
                yield Sides(atom, below, _OPTIMUM, allowance=self.gap, unit=self.size)
            elif not any(inside._domain() for inside in nodes([one.node]) if inside.args and not inside.is_constant()):
                allowance = self.gap + CONIC_OPTIMUM * sum(size_of(x, point).sum() for x in one.node.args)
                yield Sides(below, atom, "a random point", relation="≤", allowance=allowance)

    def derivative(self, x: Expression) -> Iterator[Sides]:
        """A difference of L, computed forwards, against the coefficient that the adjoints gave."""
        L = self.dual.lagrangian
        for number in (1, 2):
            point, step = self._random(L.primal | L.unknowns), self._random({x.id: x})[x.id]
            above, below = (self._affine(point | {x.id: point[x.id] + sign * step}) for sign in (1, -1))
            slope = (evaluate(L.coefficient(x), point) * step).sum()
            yield Sides((above - below) / 2, slope, f"random point {number}")

    def eliminate(self, step: Any) -> Iterator[Sides]:
        """Once the variable has this value, L no longer depends on the primal variable."""
        L = self.dual.lagrangian
        point = self._random(L.primal | L.unknowns)
        point[step.variable.id] = evaluate(step.value, point).value
        moved = point | self._random({step.source.id: step.source})
        yield Sides(self._affine(point), self._affine(moved), "two random points", unit=1)

    def dual_function(self, _: None) -> Iterator[Sides]:
        L, reduction = self.dual.lagrangian, self.dual.reduction
        scales = {key: abs(self.best.get(key, np.ones(1))).max() for key in L.primal}
        point = self.best | {key: scales[key] * value / 4 for key, value in self._random(L.primal).items()}
        value = self._affine(point) + sum(evaluate(one.conjugate.value, point) for one in L.replaced)
        where = "the optimal dual variables and a random primal point"
        yield Sides(value, evaluate(reduction.objective, point), where, allowance=self.gap, unit=self.size)

    def recover(self, about: tuple[Expression, Expression]) -> Iterator[Sides]:
        x, formula = about
        yield self._near(x, evaluate(formula, self.best).value, size_of(formula, self.best))

    def multiplier(self, x: Expression) -> Iterator[Sides]:
        """The value need not be unique, so another one is tested by the objective that it leads to."""
        program = self.dual.lagrangian.program
        factor, constraint = as_multipliers(self.dual.lagrangian, self.dual.reduction)[x.id]
        claimed = np.reshape(factor * constraint.dual_value, x.shape)
        near = self._near(x, claimed, abs(claimed))
        if np.any(abs(near.left - near.right) > near.allowance) and (point := completed(program, {x.id: claimed})):
            near = Sides(
                evaluate(program.objective, point),
                evaluate(program.objective, self.best),
                f"{_OPTIMUM}, by the objective",
                allowance=self.gap,
            )
        yield near

    def _near(self, x: Expression, found: Array, size: Array) -> Sides:
        # Where the objective is curved, an error of ε in its value is one of √ε in the point.
        scale = max(np.max(size), np.max(abs(self.best[x.id])))
        largest = max(scale, *(abs(self.best[y.id]).max() for y in self.dual.lagrangian.program.variables.values()))
        allowance = CONIC_OPTIMUM**0.5 / 8 * scale + CONIC_FLOOR**0.5
        return Sides(
            np.ravel(self.best[x.id]), np.ravel(found), _OPTIMUM, "entry {}".format, allowance=allowance, unit=largest
        )

    def inner(self, weight: Expression, node: Expression, point: Values, affine_part: bool = False) -> Approximate:
        return (evaluate(weight, point) * evaluate(node, point, affine_part)).sum()

    def _affine(self, point: Values) -> Approximate:
        """L, but for the conjugates' values, in which no primal variable occurs."""
        return sum((self.inner(*root, point, True) for root in self.dual.lagrangian.roots), Approximate(np.zeros(())))

    def _random(self, variables: dict[int, Expression]) -> Values:
        point = {}
        for key, x in variables.items():
            value = np.asarray(self.rng.normal(size=x.shape))
            if x.attributes["diag"] or x.attributes["sparsity"]:
                mask = np.zeros(x.shape)
                mask[np.diag_indices(x.shape[0]) if x.attributes["diag"] else tuple(x.sparse_idx)] = 1
                value = value * mask
            point[key] = (value + value.T) / 2 if is_symmetric(x) else value
        return point


def walk(dual: Dual, optimum: Values, objective: float, rng: np.random.Generator) -> tuple[list[Step], list[str]]:
    """`optimum` and `objective` come from solving the primal, which the dual had no part in."""
    L, program = dual.lagrangian, dual.lagrangian.program
    best = {key: np.zeros(u.shape) for key, u in L.unknowns.items()} | optimum | solved_values(dual.cvxpy, "the dual")
    for step in reversed(dual.reduction.eliminated):
        best[step.variable.id] = evaluate(step.value, best).value
    size = size_of(program.objective, best).sum() + size_of(dual.reduction.objective, best)
    checks = Checks(dual, best, float(size), rng)
    tested = [(claim, list(getattr(checks, claim.sort)(claim.about))) for claim in dual.steps]
    steps = [judge(claim.name, _wording(claim), sides) for claim, sides in tested if sides]
    duality, notes = _duality(checks, objective)
    cut = 1 + [step.name for step in steps].index("dual_function")
    notes += [
        f"{kind(node)} has no conjugate here, so it was rewritten with new variables and constraints."
        for node in L.lifted
    ]
    return steps[:cut] + duality + steps[cut:], list(dict.fromkeys(notes))


def _wording(claim: Claim) -> Wording:
    return Wording(claim.title, claim.explanation, claim.formula, claim.latex)


def _duality(checks: Checks, objective: float) -> tuple[list[Step], list[str]]:
    dual, best, gap = checks.dual, checks.best, checks.gap
    program, writer, steps, notes = dual.lagrangian.program, dual.writer, [], []
    f, D = writer.piece(dual.lagrangian.objective), writer.piece(dual.cvxpy.objective.expr)
    bound, inside = evaluate(dual.cvxpy.objective.expr, best), innermost(program)

    def add(name: str, title: str, explanation: str, piece: Any, *sides: Sides) -> None:
        steps.append(judge(name, Wording(title, explanation, piece.formula.text, piece.formula.latex), sides))

    order = slice(None, None, program.sense)
    points = {_OPTIMUM: best} | (
        {"a strictly feasible point": inside[1]} if inside and inside[0] > STRICTLY_INSIDE else {}
    )
    pairs = {name: (bound, evaluate(program.objective, point).sum())[order] for name, point in points.items()}
    words = "The dual's objective at any of its feasible points bounds the primal's at any of its own."
    sides = [
        Sides(pair[0], pair[1], name, relation="≤", allowance=gap, unit=checks.size) for name, pair in pairs.items()
    ]
    add("weak_duality", "Weak duality", words, joined(" ≤ ", r" \le ", [D, f][order]), *sides)
    if inside is None:
        reason = (
            "Every constraint is affine or piecewise linear, so Slater's condition asks only for a feasible point, and"
        )
    elif inside[0] > STRICTLY_INSIDE:
        reason = "By Slater's condition,"
        words = "Some point meets the affine constraints, and is strictly inside the others and the atoms' domains."
        piece = filled(
            "the margin s of that point is positive", r"\text{the margin } s \text{ of that point is positive}"
        )
        add(
            "slater",
            "Slater's condition",
            words,
            piece,
            Sides(STRICTLY_INSIDE, inside[0], "the innermost point", relation="≤", unit=1),
        )
    else:
        reason = "Nothing guarantees it here, but this step tests whether"
        found = (
            "The solver could not tell whether Slater's condition holds"
            if np.isnan(inside[0])
            else "Slater's condition fails: no point is strictly feasible"
        )
        notes.append(f"{found}. So the dual may fall short of the primal, or have no optimal point.")
    sides = [Sides(objective, bound, _OPTIMUM, allowance=gap, unit=checks.size)]
    add(
        "strong_duality",
        "Strong duality",
        f"{reason} the bound is met at the optimum.",
        joined(" = ", " = ", [f, D]),
        *sides,
    )
    for priced in dual.lagrangian.priced:
        if priced.cone and not priced.inner:
            product = sum(checks.inner(*pair, best) for pair in priced.pairs)
            piece = filled("# = 0", "# = 0", abs(writer.summands([inner(*pair) for pair in priced.pairs])))
            words = "The bound is met only if this term of L is zero, so a constraint that is slack has no multiplier."
            sides = [Sides(product, 0, _OPTIMUM, allowance=gap, unit=checks.size)]
            add(f"slackness_{dual.lagrangian.label(priced)}", "Complementary slackness", words, piece, *sides)
    return steps, notes
