"""Any cvxpy expression or constraint as mathematics, with the user's names."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..base.arrays import dense
from ..base.display import Block, Formula
from ..base.errors import InputError
from ..base.numbers import a_kind, quoted
from .algebra import Made, fingerprint, is_ones
from .loops import alike, loops
from .notation import spread, written
from .reading import Program, unused
from .symbols import ONES, POWER, Piece, added, entry_at, filled, lowered, numeral, raised, summation, symbol, times
from .trees import Expression, kind, nodes, rebuilt, unwrapped


class Typesetter:
    """Writes the parts of one program. Data without a name gets a letter, which `legend` explains."""

    INDICES = "ijklmnpqrs"

    def __init__(self, program: Program, names: Mapping[str, Any] | None = None) -> None:
        self.names = {leaf.id: name for name, leaf in (*program.variables.items(), *program.parameters.items())}
        self._data: dict[Hashable, Piece] = {}
        self._placeholders: dict[int, Piece] = {}
        self._legend: list[str] = []
        self._bound = ""  # the indices that stand for something around the node that is being written
        self._costs = _factors_of_variables(program.terms, "MulExpression", "multiply")
        self._forms = _factors_of_variables(nodes([program.objective]), "QuadForm")
        data = [node for node in nodes([program.objective, *program.constraints.values()]) if kind(node) == "Constant"]
        given = [(name, node) for node in data if (name := getattr(node, "_name", None))]
        if not isinstance(names, Mapping | None):
            raise InputError(f'names is {a_kind(names)}; give a dictionary such as {{"X": X}}')
        for name, value in [*given, *(names or {}).items()]:
            self._learn(str(name), value)
        self.taken = {"I", "L", "e"} | {symbol(name).text for name in [*self.names.values(), *map(str, names or ())]}
        self.taken |= {symbol(name).text for name, _ in given}

    def _learn(self, name: str, value: Any) -> None:
        if isinstance(value, cp.Variable | cp.Parameter):
            self.names[value.id] = name
            return
        try:
            value = value.value if isinstance(value, cp.Expression) else value
            value = value if sparse.issparse(value) else np.asarray(value, float)
        except (TypeError, ValueError):
            raise InputError(f"names[{quoted(name)}] is not numeric; give the array that the model uses") from None
        if value.ndim == 2:
            self._data.setdefault(fingerprint(value.T), filled("#ᵀ", r"#^\top", symbol(name), level=POWER))
        self._data[fingerprint(value)] = symbol(name)

    def formula(self, node: Any) -> Formula:
        return self.piece(node).formula

    def piece(self, node: Any, index: str = "", bound: str = "") -> Piece:
        """A node, or with an `index` such as "i" or "ij" its general entry. An axis that is kept whole has "_"."""
        outer, self._bound = self._bound, self._bound + index + bound
        try:
            return self._written(node, _fitted(index, node.shape) if index else "")
        finally:
            self._bound = outer

    def shown(self, node: Any) -> Piece:
        """A node in this writer's usual way: whole, or by its general entry."""
        return self.piece(node, self.index_of(node))

    def index_of(self, node: Expression) -> str:
        return ""

    def filled_index(self, index: str) -> str:
        """An index with a letter that is not in use for each "?"."""
        spare = (letter for letter in self.INDICES if letter not in self._bound + index)
        return "".join(next(spare, "_") if letter == "?" else letter for letter in index)

    def series(self, node: Expression, index: str) -> Piece:
        """The sum of the general entry over the axes that have "?" in the index."""
        index = _fitted(index, node.shape)
        full = self.filled_index(index)
        letters = "".join(letter for letter, given in zip(full, index, strict=True) if given == "?")
        return summation(letters, self.piece(node, full)) if letters else self.piece(node, full)

    def _written(self, node: Any, index: str) -> Piece:
        if isinstance(node, cp.Constraint) or node.args:
            return written(self, node, index)
        if isinstance(node, cp.Constant) and (value := _uniform(node)) is not None:
            named = self._data.get(fingerprint(node.value)) if node.size > 1 or getattr(node, "_name", None) else None
            if named is None:
                return numeral(value) if index or node.size == 1 else times(numeral(value), ONES)
        return entry_at(self._leaf(node), index)

    def side(self, node: Expression) -> Piece:
        """One side of a relation, where a number stands for all the entries."""
        return spread(self, node, self.index_of(node))

    def _leaf(self, node: Expression) -> Piece:
        if not isinstance(node, cp.Constant):
            if node.id not in self.names and node.name() == f"var{node.id}":
                self.names[node.id] = unused("tzs", self.taken)
            return self._placeholders.get(node.id) or symbol(self.names.get(node.id) or node.name())
        if isinstance(node, Made) and node.of is not None:
            return raised(self.piece(node.of), numeral(-1))
        if isinstance(node, Made) and node.letter[0] in "Ie":
            return symbol(node.letter)
        if (key := fingerprint(node.value)) not in self._data:
            usual = "P" * (key in self._forms) + "C" * (key in self._costs and node.shape[0] > 1) + "ABFGHMPQ"
            if node.ndim < 2:
                usual = "y" * _is_signs(node) + "c" * (key in self._costs) + "badcfgh"
            name = unused(getattr(node, "letter", "") + usual, self.taken)
            self._learn(name, node)
            what = f"is {' × '.join(map(str, node.shape))}" if node.ndim > 1 else f"has {node.size:,} entries"
            self._legend.append(
                f"{symbol(name).text} {what}" + (f" and {node.meaning}" if isinstance(node, Made) else "")
            )
        return self._data[key]

    def legend(self) -> Iterator[Block]:
        if self._legend:
            yield f"Here {'; '.join(self._legend)}."

    def summands(self, parts: Sequence[Expression], index: str = "") -> Piece:
        """A sum, with Σ for each loop."""
        pieces = []
        for group in self.grouped(parts):
            general = self.general(group) if len(group) > 1 and not index else None
            if general is None:
                pieces += [self.piece(part, index) for part in group]
            else:
                pieces.append(summation("i", self.piece(general, bound="i")))
        return added(pieces)

    def grouped(self, parts: Sequence[Any]) -> list[list[Any]]:
        def family(leaf: Expression) -> str:
            return re.sub(r"_?\d+$", "_", self.names.get(leaf.id) or leaf.name())

        return [[parts[place] for place in places] for places in loops(parts, family)]

    def general(self, group: Sequence[Any]) -> Any:
        """The member i of a loop, counted from 0, or None if its indices follow no simple rule."""
        first = group[0]
        if isinstance(first, cp.Expression) and alike(group):
            return first
        columns = list(zip(*(node.args for node in group), strict=True))
        if isinstance(first, cp.Constant):
            piece = lowered(self._leaf(cp.Constant(np.stack([dense(node.value) for node in group]))), "i")
        elif not first.args:
            parts = [re.fullmatch(r"(.*?)_?(\d+)", self.names.get(leaf.id) or leaf.name()) for leaf in group]
            if not all(parts) or (index := _counted([int(part[2]) for part in parts if part])) is None:
                return None
            piece = lowered(symbol(parts[0][1] if parts[0] else ""), index)
        elif kind(first) == "index" and not all(node.key == first.key for node in group):
            indices = [_index_rule(keys) for keys in zip(*(node.key for node in group), strict=True)]
            if None in indices or not alike(columns[0]):
                return None
            piece = lowered(self.piece(first.args[0]), ",".join(map(str, indices)).removesuffix(",:"))
        else:
            arguments = [self.general(column) for column in columns]
            if any(argument is None for argument in arguments):
                return None
            return rebuilt(first, arguments)
        return self.placeholder(piece, first.shape)

    def placeholder(self, piece: Piece, shape: tuple[int, ...]) -> Expression:
        """A leaf that prints as `piece`."""
        leaf = cp.Parameter(shape)
        self._placeholders[leaf.id] = piece
        return leaf


def _fitted(index: str, shape: tuple[int, ...]) -> str:
    """The part of an index that a shape has once it is broadcast. It is empty if no letter is left."""
    letters = index.rjust(len(shape), "_")[-len(shape) :] if shape else ""
    fitted = "".join(letter if size > 1 else "_" for letter, size in zip(letters, shape, strict=True))
    return fitted if fitted.strip("_") else ""


def _factors_of_variables(parts: Iterable[Expression], *products: str) -> set[Hashable]:
    """The data that stands beside a bare variable in one of these products, for which custom has a letter."""
    parts = (part.args[0] if kind(part) == "Sum" else part for part in parts)
    pairs = [part.args for part in parts if kind(part) in products and "Variable" in map(kind, part.args)]
    data = (unwrapped(factor) for pair in pairs for factor in pair)
    return {fingerprint(factor.value) for factor in data if isinstance(factor, cp.Constant) and factor.shape}


def _counted(numbers: list[int]) -> str | None:
    """Numbers that rise by one, as i plus the first."""
    if numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return None
    return f"i+{numbers[0]}" if numbers[0] else "i"


def _index_rule(keys: Sequence[slice]) -> str | None:
    if all(key == keys[0] for key in keys):
        return str(keys[0].start) if keys[0].stop == keys[0].start + 1 else ":" if keys[0].start == 0 else None
    return _counted([key.start for key in keys]) if all(key.stop == key.start + 1 for key in keys) else None


def _is_signs(node: Expression) -> bool:
    return bool(np.all(abs(dense(node.value)) == 1))


def _uniform(node: Expression) -> float | None:
    if is_ones(node):
        return 1.0
    if sparse.issparse(node.value) or not node.size or isinstance(node, Made):
        return None
    first = np.ravel(node.value)[0]
    return float(first) if np.all(node.value == first) else None
