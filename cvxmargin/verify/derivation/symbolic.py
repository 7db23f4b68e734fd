"""A built-in problem's own primal, with a symbol in place of each piece of data, and written sample by sample."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from scipy import sparse

from ...program.model import Model
from ...program.reading import Program
from ...program.symbols import PRODUCT, Piece, entry_at, filled, summation, symbol, times
from ...program.trees import Expression, kind, rebuilt, substituted
from ...program.typeset import Typesetter
from .evaluation import Sized, Values


def symbolic(problem: Any) -> tuple[Program, Values]:
    """The primal of a linear problem, and the values of its symbols. Numbers would be multiplied out."""
    model = problem.copy_with(X=sparse.csr_array(problem.X.shape)).primal()  # X is then its only sparse matrix
    values: Values = {}

    def parameter(name: str, value: Any, **sign: bool) -> Expression:
        leaf = cp.Parameter(np.shape(value), name=name, **sign)
        values[leaf.id] = Sized(value, abs(value)) if np.ndim(value) else value
        return leaf

    X, C = parameter("X", problem.X), parameter("C", problem.costs, pos=True)
    in_objective, in_margins = [(problem.costs, C)], []
    if (nu := getattr(problem, "nu", None)) is not None:
        letter = parameter("nu", nu, pos=True)
        in_objective.append((problem.width_cost, letter * cp.sum(C)) if "C" in problem.arguments else (nu, letter))
    for name in ("y", "Y", "epsilon"):
        if (value := getattr(problem, name, None)) is not None:
            in_margins.append((value, letter := parameter(name, 1.0 * value)))
            in_margins += [(1 - value, 1 - letter)] if name == "Y" else []
    parts: dict[str, Any] = {"": _lettered(model.cvxpy.objective.expr, X, in_objective)}
    for name, constraint in model.constraints.items():
        if not name.startswith("centred"):  # those only choose among optima that differ by a shift
            has_X = any(sparse.issparse(data.value) for data in constraint.constants())
            parts[name] = _lettered(constraint, X, in_margins if has_X else [])
    if (xi := model.variables.get("xi")) is not None and xi.ndim == 2:
        parts = dict(_by_column(parts, xi))
    return Program.read(Model.of(cp.Minimize(parts.pop("")), parts)), values


def _lettered(node: Any, X: Expression, symbols: list[tuple[Any, Expression]]) -> Any:
    if isinstance(node, cp.Constant):
        if sparse.issparse(node.value):
            return X
        return next((letter for value, letter in symbols if np.array_equal(value, node.value)), node)
    kept = 1 if kind(node) in ("DivExpression", "quad_over_lin") else len(node.args)  # the 2 of ‖w‖²/2 is no data
    return rebuilt(node, [*(_lettered(argument, X, symbols) for argument in node.args[:kept]), *node.args[kept:]])


def _by_column(parts: Mapping[str, Any], xi: cp.Variable) -> Iterator[tuple[str, Any]]:
    """The same parts with ξ and ξ* as two vectors, where the model has them as two columns."""
    columns = [cp.Variable(xi.shape[0], name=name) for name in ("xi", "xi*")]

    def split(node: Any) -> Any:
        if kind(node) == "index" and node.args[0] is xi:
            return columns[node.key[1].start]
        if kind(node) == "Sum" and node.args[0].shape == xi.shape and node.shape:
            return AddExpression([substituted(node.args[0], {xi.id: column}) for column in columns])
        return rebuilt(node, [split(argument) for argument in node.args])

    for name, part in parts.items():
        if name == "slack":
            yield from {"slack": columns[0] >= 0, "slack*": columns[1] >= 0}.items()
        else:
            yield name, split(part)


class SampleWriter(Typesetter):
    """Writes Xᵀv as Σ vᵢxᵢ and Xw as w·xᵢ. The index i counts samples, and k counts classes."""

    INDICES = "ijl"

    def __init__(self, program: Program, has_kernel: bool) -> None:
        super().__init__(program)
        self._X, self._has_kernel = program.parameters["X"], has_kernel

    def index_of(self, node: Expression) -> str:
        if isinstance(node, cp.Variable) and node.name() in ("w", "W", "b"):
            return {"w": "", "W": "_k", "b": "k" * node.ndim}[node.name()]
        return "ik"[: node.ndim] if node.shape[:1] == self._X.shape[:1] else "k" * node.ndim

    def series(self, node: Expression, index: str) -> Piece:
        over_classes = node.ndim == 2 and index[1] == "?" and "k" not in self._bound
        if not over_classes:
            return super().series(node, index)
        full = self.filled_index(f"{index[0]}k")
        return summation(full if index[0] == "?" else "k", self.piece(node, full))

    def sample(self, index: str) -> Piece:
        """xᵢ, or with no index a new sample x."""
        return entry_at(symbol("x"), index)

    def features(self, index: str) -> Piece:
        return filled("φ(#)", r"\varphi(#)", self.sample(index)) if self._has_kernel else self.sample(index)

    def inner_sum(self, coefficients: Expression, index: str) -> Piece:
        """Σᵢ vᵢ xᵢ·x, with `index` on the last x."""
        i = self.filled_index(f"?{index}")[0]
        return summation(i, _spaced(self.piece(coefficients, i), self._product(i, index)))

    def _product(self, i: str, j: str) -> Piece:
        templates = ("k(#, #)", "k(#, #)") if self._has_kernel else ("#·#", r"# \cdot #")
        return filled(*templates, self.sample(i), self.sample(j), level=PRODUCT)

    def _coefficients(self, node: Expression) -> Expression | None:
        """The v of Xᵀv."""
        is_sum = kind(node) == "MulExpression" and kind(node.args[0]) == "transpose" and node.args[0].args[0] is self._X
        return node.args[1] if is_sum else None

    def _written(self, node: Any, index: str) -> Piece:
        name, arguments = kind(node), node.args
        if name == "MulExpression" and arguments[0] is self._X:
            if (v := self._coefficients(arguments[1])) is not None:
                return self.inner_sum(v, index)
            w = self.piece(arguments[1], f"_{index[1:]}")
            return filled("#·#", r"# \cdot #", w, self.features(index[:1]), level=PRODUCT)
        if (v := self._coefficients(node)) is not None:
            i = self.filled_index("?")
            return summation(i, times(self.piece(v, i + index[1:]), self.features(i)))
        if name == "quad_over_lin" and (v := self._coefficients(arguments[0])) is not None:
            if v.ndim == 2:
                return summation("k", filled("‖#‖²", r"\lVert #\rVert^2", self.piece(arguments[0], "_k")))
            factors = v.args[::-1] if kind(v) == "multiply" else [v]
            pairs = reduce(times, (self.piece(factor, letter) for factor in factors for letter in "ij"))
            return summation("ij", _spaced(pairs, self._product("i", "j")))
        if name == "MulExpression" and not node.shape:
            return self.series(cp.multiply(*arguments), "?")
        if name == "Sum" and not node.shape:
            return self.series(arguments[0], "?" * arguments[0].ndim)
        if name == "multiply" and index and kind(arguments[1]) == "Variable" and self._is_label(arguments[0]):
            return times(self.piece(arguments[1], index), self.piece(arguments[0], index))  # λᵢyᵢ
        return super()._written(node, index)

    def _is_label(self, node: Expression) -> bool:
        return kind(node) == "Parameter" and node.name() == "y"


def _spaced(factor: Piece, product: Piece) -> Piece:
    whole = filled("# #", r"#\, #", abs(factor).within(PRODUCT), product, level=PRODUCT)
    return -whole if factor.negative else whole
