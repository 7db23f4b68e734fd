"""A cvxpy problem as one affine map A z + b, where z holds the variables and then each nonlinear atom's value.

All later work is done on this copy, which is why the user's objects are only ever read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.atom import Atom
from scipy import sparse
from scipy.sparse.linalg import splu

from ...base.arrays import Matrix
from ...base.errors import InputError
from ...program.trees import kind
from .rules import Rule, flat, read
from .tolerances import INDEFINITE

# These hide a whole optimisation problem, with variables and multipliers of its own.
_OPAQUE = {
    "perspective": "perspective",
    "PerspectiveAtom": "perspective",
    "SuppFuncAtom": "suppfunc",
    "PartialProblem": "partial_optimize",
}
# Where cvxpy has the second name, the first is a function, and elsewhere it is the class.
Huber: Any = getattr(cp, "HuberAtom", cp.huber)
Power: Any = getattr(cp, "Power", cp.power)


@dataclass(frozen=True, eq=False)
class Node:
    """A nonlinear atom: its entries of z, the rows of each argument that varies, and its domain."""

    atom: Atom
    entries: slice
    rows: dict[int, slice]
    domain: list[Rule]
    floors: dict[int, Any]
    semidefinite: set[int]

    def arguments(self, values: dict[int, np.ndarray]) -> list[Any]:
        """Every argument's value. One that strays outside the domain is mirrored back, so that it has a value."""
        arguments = []
        for index, argument in enumerate(self.atom.args):
            value = values[index].reshape(argument.shape, order="F") if index in values else argument.value
            if index in self.floors:
                value = np.where(value < self.floors[index], 2 * self.floors[index] - value, value)
            if index in self.semidefinite and np.isfinite(value).all():
                roots, vectors = np.linalg.eigh((value + value.mT) / 2)
                value = (vectors * abs(roots)[..., None, :]) @ vectors.mT
            arguments.append(value)
        return arguments


class Lifted:
    """Row 0 is the objective, to be minimised. `rows[rule]` are a rule's rows, `columns` the variables' entries."""

    def __init__(self, objective: cp.Expression, rules: Sequence[Rule], variables: Sequence[cp.Variable]) -> None:
        atoms: dict[int, Atom] = {}
        _collect([objective, *(part for rule in rules for part in rule.parts)], atoms, set())
        leaves = [*variables, *atoms.values()]
        entries = dict(zip(map(id, leaves), _slices(leaf.size for leaf in leaves), strict=True))
        self.columns = [(variable, entries[id(variable)]) for variable in variables]
        self.free = sum(variable.size for variable in variables)
        self.blocks: list[slice] = []
        self._expressions: list[cp.Expression] = []
        self._add([objective])
        self.nodes = [self._node(atom, entries[key]) for key, atom in atoms.items()]
        self.first_rule_row = self.blocks[-1].stop
        self.domains = [rule for node in self.nodes for rule in node.domain]
        self.rules = list(rules)
        self.rows = {rule: self._add(rule.parts) for rule in [*rules, *self.domains]}
        z = cp.Variable(sum(leaf.size for leaf in leaves))
        copies = {id(leaf): cp.reshape(z[entries[id(leaf)]], leaf.shape, order="F") for leaf in leaves if leaf.size}
        self.A, self.b = _coefficients([_substitute(expression, copies) for expression in self._expressions], z)
        self._inputs = [{index: self.A[rows] for index, rows in node.rows.items()} for node in self.nodes]

    def _add(self, expressions: Sequence[cp.Expression]) -> slice:
        start = self.blocks[-1].stop if self.blocks else 0
        self._expressions += expressions
        self.blocks.append(slice(start, start + sum(expression.size for expression in expressions)))
        return self.blocks[-1]

    def _node(self, atom: Atom, entries: slice) -> Node:
        rows = {index: self._add([arg]) for index, arg in enumerate(atom.args) if not arg.is_constant()}
        if isinstance(atom, cp.QuadForm) and list(rows) == [0]:
            _require_semidefinite((1 if atom.is_atom_convex() else -1) * atom.args[1].value)
        demands = [demand for demand in atom._domain() if demand.variables()]
        floors, semidefinite = {}, set()
        for demand in demands:
            for index in rows:
                if isinstance(demand, cp.constraints.PSD) and atom.args[index].shape == demand.shape:
                    semidefinite.add(index)
                elif isinstance(demand, cp.constraints.Inequality) and demand.args[1] is atom.args[index]:
                    floors[index] = demand.args[0].value
        domain = [read(demand, type(atom).__name__) for demand in demands]
        return Node(atom, entries, rows, domain, floors, semidefinite)

    def complete(self, x: np.ndarray) -> np.ndarray:
        """z, from the variables' entries. An atom that has no value there is NaN or infinite."""
        z = np.zeros(self.A.shape[1])
        z[: self.free] = x
        for node, inputs in zip(self.nodes, self._inputs, strict=True):
            values = {index: A @ z + self.b[node.rows[index]] for index, A in inputs.items()}
            try:
                z[node.entries] = flat(np.real(node.atom.numeric(node.arguments(values))))
            except (ValueError, np.linalg.LinAlgError):
                z[node.entries] = np.nan
        return z


def _require_semidefinite(matrix: Matrix) -> None:
    """cvxpy believes `psd_wrap`, but on an indefinite matrix the conditions hold at points that are no minimum."""
    matrix = sparse.csc_array(matrix)
    shift = INDEFINITE * (abs(matrix).sum(axis=0).max() or 1) * sparse.eye_array(matrix.shape[0])
    # Without pivoting, the pivots of a symmetric matrix have the signs of its eigenvalues.
    factors = splu(((matrix + matrix.T) / 2 + shift).tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    if not (factors.U.diagonal() > 0).all():
        raise InputError("a matrix in quad_form is declared semidefinite but is not; mend it, or remove psd_wrap")


def _slices(sizes: Iterable[int]) -> list[slice]:
    ends = np.cumsum([0, *sizes]).tolist()
    return list(map(slice, ends, ends[1:]))


def _collect(expressions: Iterable[cp.Expression], atoms: dict[int, Atom], seen: set[int]) -> None:
    """Find the nonlinear atoms, inner ones first."""
    for expression in expressions:
        if id(expression) in seen or isinstance(expression, cp.Variable) or expression.is_constant():
            continue
        seen.add(id(expression))
        name = kind(expression)
        if not isinstance(expression, Atom) or name in _OPAQUE:
            name = _OPAQUE.get(name, name)
            raise InputError(f"{name} hides constraints whose multipliers cvxpy does not keep; write them out")
        _collect(expression.args, atoms, seen)
        # cvxpy gives cumsum variables of its own, so it has no matrix to read.
        if not isinstance(expression, AffAtom) or isinstance(expression, cp.cumsum):
            atoms[id(expression)] = expression


def _substitute(expression: cp.Expression, copies: dict[int, cp.Expression]) -> cp.Expression:
    if id(expression) not in copies:
        if expression.is_constant():
            copies[id(expression)] = cp.Constant(expression.value) if expression.size else expression
        else:
            copies[id(expression)] = expression.copy([_substitute(arg, copies) for arg in expression.args])
    return copies[id(expression)]


def _coefficients(expressions: list[cp.Expression], z: cp.Variable) -> tuple[sparse.csr_array, np.ndarray]:
    """Let cvxpy compile the affine expressions. It states b − A z ≥ 0."""
    signs = [cp.constraints.NonNeg(cp.vec(expression, order="F")) for expression in expressions]
    data = cp.Problem(cp.Minimize(cp.sum(z)), signs).get_problem_data(cp.CLARABEL)[0]
    A = -sparse.csr_array(data["A"])
    A.eliminate_zeros()
    return A, data["b"]
