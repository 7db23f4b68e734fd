"""A cvxpy problem as one affine map A z + b, where z holds the variables and then each nonlinear atom's value.

All later work is done on this copy, which is why the user's objects are only ever read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.atom import Atom
from scipy import sparse
from scipy.sparse.linalg import splu

from ...base.arrays import Matrix
from ...base.errors import InputError
from ...program.atoms.table import entry
from ...program.trees import kind, nodes, rebuilt
from .rules import Rule, flat, read
from .tolerances import INDEFINITE

# These hide a whole optimisation problem, with variables and multipliers of its own.
_OPAQUE = {"indicator": "indicator", "SuppFuncAtom": "suppfunc", "PartialProblem": "partial_optimize"}
_OPAQUE |= dict.fromkeys(["perspective", "PerspectiveAtom"], "perspective")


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
        roots = [objective, *(part for rule in rules for part in rule.parts)]
        atoms = {id(node): node for node in nodes(roots) if _is_nonlinear(node)}  # inner ones first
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
        self.A, self.b = _coefficients(self._expressions, copies, z)
        self.cost = self.A[[0]].toarray()[0]
        self._inputs = [{index: self.A[rows] for index, rows in node.rows.items()} for node in self.nodes]

    def _add(self, expressions: Sequence[cp.Expression]) -> slice:
        start = self.blocks[-1].stop if self.blocks else 0
        self._expressions += expressions
        self.blocks.append(slice(start, start + sum(expression.size for expression in expressions)))
        return self.blocks[-1]

    def _node(self, atom: Atom, entries: slice) -> Node:
        rows = {index: self._add([arg]) for index, arg in enumerate(atom.args) if not arg.is_constant()}
        if kind(atom) == "QuadForm" and list(rows) == [0]:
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

    def terms(self, z: np.ndarray) -> np.ndarray:
        """The sum of the sizes of each row's terms."""
        return abs(self.A) @ abs(z) + np.nan_to_num(abs(self.b), posinf=0)

    def excess(self, rule: Rule, z: np.ndarray, allowed: np.ndarray) -> float:
        """How far z violates a rule, in units of what each row is `allowed`."""
        rows = self.rows[rule]
        values, limits = self.A[rows] @ z + self.b[rows], allowed[rows] + np.finfo(float).tiny
        return float(np.maximum(rule.cone.primal(values[rule.layout], limits[rule.layout]).max(), 0))

    def gradient(self, z: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """A subgradient of slope·z in the variables, by the chain rule. It is NaN where cvxpy knows none."""
        slope = slope.copy()
        for node, inputs in zip(self.nodes[::-1], self._inputs[::-1], strict=True):
            if (weight := slope[node.entries]).any():
                values = {index: A @ z + self.b[node.rows[index]] for index, A in inputs.items()}
                try:
                    jacobians = node.atom._grad(node.arguments(values))
                    slope += sum(A.T @ flat(sparse.csr_array(jacobians[index]) @ weight) for index, A in inputs.items())
                except (TypeError, ValueError, IndexError, NotImplementedError):
                    return np.full(self.free, np.nan)
        return slope[: self.free]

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


def _is_nonlinear(node: cp.Expression) -> bool:
    if isinstance(node, cp.Variable | cp.Constraint) or node.is_constant():
        return False
    if name := _OPAQUE.get(kind(node)):
        raise InputError(f"{name} hides constraints whose multipliers cvxpy does not keep; write them out")
    return not entry(node).adjoint or kind(node) == "cumsum"  # cvxpy compiles that with variables of its own


def _coefficients(
    expressions: list[cp.Expression], copies: dict[int, cp.Expression], z: cp.Variable
) -> tuple[sparse.csr_array, np.ndarray]:
    """Let cvxpy compile the expressions, which `copies` make affine in z. It states b − A z ≥ 0."""
    for node in nodes(expressions):
        if node.is_constant():
            copies[id(node)] = cp.Constant(node.value) if node.size and not isinstance(node, cp.Constant) else node
        elif id(node) not in copies:
            copies[id(node)] = rebuilt(node, [copies[id(argument)] for argument in node.args])
    signs = [cp.constraints.NonNeg(cp.vec(copies[id(expression)], order="F")) for expression in expressions]
    data = cp.Problem(cp.Minimize(cp.sum(z)), signs).get_problem_data(cp.CLARABEL)[0]
    A = -sparse.csr_array(data["A"])
    A.eliminate_zeros()
    return A, data["b"]
