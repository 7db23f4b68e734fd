"""Using each equation of stationarity to remove a dual variable, as a person would."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from ..base.arrays import dense
from .algebra import Made, Term, fingerprint, is_symmetric, simplified, summed, terms
from .lagrangian import Lagrangian
from .limits import FACTORED_ROWS, INVERTIBLE, SPELLED_ENTRIES
from .trees import Constraint, Expression, kind, nodes, rebuilt, substituted

_KEPT = 4  # the rank of a multiplier that a textbook would keep


@dataclass(eq=False)
class Part:
    """A summand of the dual's objective, or one of its constraints, with the ids of the variables in it."""

    node: Any
    source: cp.Variable | None = None  # the primal variable whose stationarity it states
    ids: set[int] = field(init=False)

    def __post_init__(self) -> None:
        self.ids = _ids(self.node)


@dataclass(frozen=True)
class Eliminated:
    """Stationarity in `source` says that `variable` equals `value`."""

    source: cp.Variable
    variable: cp.Variable
    value: Expression


class Reduction:
    """The dual: maximise `objective` subject to `constraints`, in the variables that are not `eliminated`."""

    def __init__(self, lagrangian: Lagrangian) -> None:
        self._of_constraints = {u.id for priced in lagrangian.priced for u in priced.multipliers}
        self._signs = {id(cone) for priced in lagrangian.priced for cone in priced.cone if len(priced.pairs) == 1}
        self._values = [Part(value) for value in map(simplified, lagrangian.values)]
        self._parts = [Part(constraint) for constraint in lagrangian.constraints]
        self._equations = [Part(lagrangian.coefficient(x), x) for x in lagrangian.primal.values()]
        self.eliminated: list[Eliminated] = []
        for equation in list(self._equations):
            self._use(equation)
        for part in self._values:
            part.node = self._without_zero_weights(part.node)
        self.objective = simplified(summed([term for part in self._values for term in terms(part.node)], ()))
        parts = self._parts + [Part(equation.node == 0, equation.source) for equation in self._equations]
        distinct = {fingerprint(new.node): new for part in parts for new in _tidied(part)}
        self.constraints = list(distinct.values())

    def resolved(self, node: Expression) -> Expression:
        """An expression in the variables that remain."""
        for step in self.eliminated:
            if step.variable.id in _ids(node):
                node = substituted(node, {step.variable.id: step.value})
        return simplified(node)

    def _without_zero_weights(self, node: Expression) -> Expression:
        """u log(u/0) only says that u = 0. Left in the objective, it is infinite at a solver's u = 1e-12."""
        if kind(node) == "rel_entr" and node.args[1].is_constant() and not node.args[1].parameters():
            u, t = node.args[0], np.broadcast_to(dense(node.args[1].value), node.shape)
            if (t == 0).any() and u.shape == t.shape:
                self._parts.append(Part((u if (t == 0).all() else u[t == 0]) == 0))
                return cp.rel_entr(cp.multiply(1.0 * (t != 0), u) + (t == 0), t + (t == 0))
        return rebuilt(node, [self._without_zero_weights(argument) for argument in node.args])

    def _use(self, equation: Part) -> None:
        found = terms(equation.node)
        uses = Counter(u for _, product in found for u in _ids(product))
        choices = []
        for place, (_, product) in enumerate(found):
            u = product.args[1] if kind(product) in ("multiply", "MulExpression") else product
            if isinstance(u, cp.Variable) and uses[u.id] == 1 and u.shape == product.shape:
                choices.append((self._rank(u, equation), place, u))
        for rank, place, u in sorted(choices, key=lambda choice: choice[:2]):
            if rank == _KEPT or sum(other[0] == rank for other in choices) > 3:  # no turn of a loop is singled out
                return
            factor, product = found[place]
            rest = [(-other / factor, part) for other, part in found[:place] + found[place + 1 :]]
            if (value := _solved(product, u, rest)) is not None:
                self._equations.remove(equation)
                self._substitute(Eliminated(equation.source, u, simplified(value)))
                return

    def _rank(self, u: cp.Variable, equation: Part) -> int:
        """First to go is a conjugate's free variable, then a mere slack, then any other of a conjugate."""
        constraints = [part for part in self._parts if u.id in part.ids]
        if u.id not in self._of_constraints:
            return 2 if constraints else 0
        elsewhere = any(u.id in part.ids for part in self._values + self._equations if part is not equation)
        if not elsewhere and all(id(part.node) in self._signs for part in constraints):
            return 1
        return 3 if len(equation.ids) == 1 and (u.size > 1 or not terms(equation.node)[2:]) else _KEPT

    def _substitute(self, step: Eliminated) -> None:
        u, value = step.variable, step.value
        self.eliminated.append(step)
        for part in self._values + self._parts + self._equations:
            if u.id in part.ids:
                if id(part.node) in self._signs:
                    part.source = step.source
                part.node = substituted(part.node, {u.id: value})
                part.ids = _ids(part.node)
        if is_symmetric(u) and not is_symmetric(step.source) and terms(value - value.T):
            self._parts.append(Part(value == value.T))


def _ids(node: Any) -> set[int]:
    return {leaf.id for leaf in nodes([node]) if isinstance(leaf, cp.Variable)}


def _solved(product: Expression, u: cp.Variable, rest: list[Term]) -> Expression | None:
    """The u for which `product` equals the rest, if there is just one."""
    if product is u:
        return summed(rest, u.shape)
    A = product.args[0]
    if A.parameters() or A.variables():
        return None
    if kind(product) == "multiply":
        return summed(rest, u.shape) / A if np.all(dense(A.value) != 0) else None
    if is_symmetric(A) and A.shape[0] <= FACTORED_ROWS:
        sizes = np.linalg.eigvalsh(dense(A.value))
        if sizes[0] > INVERTIBLE * sizes[-1]:
            inverse = np.linalg.inv(dense(A.value))
            return Made((inverse + inverse.T) / 2, "", "", of=A) @ summed(rest, u.shape)
    return None


def _tidied(part: Part) -> list[Part]:
    """A constraint with no negative term on either side. One that always holds is dropped."""
    node, name = part.node, kind(part.node)
    if name not in ("Equality", "Inequality"):
        return [Part(rebuilt(node, [simplified(argument) for argument in node.args]), part.source)]
    found = terms(node.expr)
    if not _ids(node) or not found:
        rest = summed(found, node.shape)
        if not rest.parameters() and np.all(dense(rest.value) == 0 if name == "Equality" else dense(rest.value) <= 0):
            return []
    spelled = any(getattr(leaf, "letter", "").startswith("e_") for leaf in nodes([node]))
    if spelled and len(node.shape) == 1 and node.size <= SPELLED_ENTRIES:
        whole = summed(found, node.shape)
        return [new for i in range(node.size) for new in _tidied(Part(type(node)(whole[i], cp.Constant(0))))]
    return [Part(_balanced(node, found), part.source)]


def _balanced(node: Constraint, found: list[Term]) -> Constraint:
    """The same constraint, with the same multiplier, with its negative terms moved to the right."""
    left = summed([term for term in found if term[0] > 0], node.shape)
    right = summed([(-factor, product) for factor, product in found if factor < 0], node.shape)
    return type(node)(left, right)
