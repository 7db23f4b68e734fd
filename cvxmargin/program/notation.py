"""How each kind of node is written, where the table of atoms has no template for it."""

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.elementwise import Elementwise

from .algebra import is_ones, number
from .atoms.table import entry
from .symbols import (
    POWER,
    PRODUCT,
    SERIES,
    SUM,
    SYMBOL,
    Piece,
    added,
    divided,
    escaped,
    filled,
    joined,
    listed,
    lowered,
    numeral,
    raised,
    times,
)
from .trees import Expression, kind, nodes

if TYPE_CHECKING:
    from .typeset import Typesetter

_ENTRYWISE = {"AddExpression", "NegExpression", "multiply", "DivExpression", "Promote", "conj"}
_ONES = Piece("𝟏", r"\mathbf{1}")
_RELATIONS = {"Zero": ("# = 0", "# = 0"), "NonNeg": ("# ≥ 0", r"# \ge 0"), "NonPos": ("# ≤ 0", r"# \le 0")}
_RELATIONS["PSD"] = ("# ⪰ 0", r"# \succeq 0")


def written(writer: "Typesetter", node: Any, index: str) -> Piece:
    name = kind(node)
    if isinstance(node, cp.Constraint):
        return _constraint(writer, node)
    if index and node.size > 1 and not (name in _ENTRYWISE or isinstance(node, Elementwise)):
        return _entry_of(writer, node, index)
    index = index if node.size > 1 else ""
    if name in _RULES:
        return _RULES[name](writer, node, index)
    known, pieces = entry(node), [writer.piece(argument, index) for argument in node.args]
    if known.text == "#":
        return pieces[0]
    if isinstance(node, Elementwise):
        pieces = [spread(writer, argument, index) for argument in node.args]
    data = [numeral(node.k)] if getattr(node, "k", 0) else [writer.piece(node.M)] if name == "HuberAtom" else []
    if name == "GeoMean" and len(set(node.w)) > 1:
        data = [writer.piece(cp.Constant([float(weight) for weight in node.w]))]
    text, latex = known.text or f"{name}(#)", known.latex or rf"\operatorname{{{escaped(name)}}}(#)"
    return _by_axis(node, filled(text, latex, listed(pieces + data)))


def _by_axis(node: Expression, whole: Piece) -> Piece:
    """Mark an atom that acts on each row or column."""
    if (axis := getattr(node, "axis", None)) is None or node.args[0].ndim < 2:
        return whole
    way = f"axis {axis}" if node.args[0].ndim > 2 or isinstance(axis, tuple) else "rows" if axis else "columns"
    return filled(f"[# by {way}]", rf"[#\ \text{{by {way}}}]", whole)


def _entry_of(writer: "Typesetter", node: Expression, index: str) -> Piece:
    """The general entry of a node that does not act entry by entry."""
    if kind(node) == "MulExpression" and len(index) == 2:
        for place, (ones, line) in enumerate((node.args[::-1], node.args)):
            if line.shape[1 - place :][:1] == (1,) and number(ones) == 1:  # a column or a row, repeated
                return writer.piece(
                    line.args[0] if kind(line) == "reshape" and line.args[0].ndim < 2 else line, index[place]
                )
    reduces = node.args[0].ndim == 2 and getattr(node, "axis", None) in (0, 1) and node.size < node.args[0].size
    if reduces and len(index) == 1 and kind(node) not in ("Sum", "GeoMean"):
        line = lowered(writer.piece(node.args[0]), index if node.axis else f":,{index}")
        whole = copy(node)
        whole.args, whole.axis = [writer.placeholder(line, (2,)), *node.args[1:]], None
        return writer.piece(whole)
    return lowered(writer.piece(node), index)


def spread(writer: "Typesetter", node: Expression, index: str = "") -> Piece:
    """A node in a place where a number stands for all the entries."""
    if kind(node) == "NegExpression":
        return -spread(writer, node.args[0], index)
    node = node.args[0] if kind(node) == "Promote" else node
    return writer.piece(node, "i" if isinstance(node, cp.Constant) and not index and _is_plain(writer, node) else index)


def _is_plain(writer: "Typesetter", node: Expression) -> bool:
    """Whether data is written as one number times 𝟏."""
    return writer.piece(node).text.endswith(_ONES.text)


def _constraint(writer: "Typesetter", node: Any) -> Piece:
    name = kind(node)
    if name in _RELATIONS:
        return filled(*_RELATIONS[name], writer.piece(node.args[0]), level=SUM)
    if name in ("Equality", "Inequality"):
        by_line = any(getattr(part, "axis", None) is not None and kind(part) != "Sum" for part in nodes(node.args))
        left, right = (spread(writer, side, "i" * (by_line and len(node.shape) == 1)) for side in node.args)
        turned = node.args[0].is_constant() and not node.args[1].is_constant()
        turned |= name == "Inequality" and _is_slack(node.args[0]) and not node.args[1].is_constant()
        signs = (" = ", " = ") if name == "Equality" else (" ≥ ", r" \ge ") if turned else (" ≤ ", r" \le ")
        return joined(*signs, [right, left] if turned else [left, right])
    pieces = [writer.piece(argument) for argument in node.args]
    if name == "SOC":
        size = filled("‖#‖", r"\lVert #\rVert", pieces[1])
        return joined(
            " ≤ ",
            r" \le ",
            [
                _by_axis(cp.sum(node.args[1], axis=node.axis) if node.args[1].ndim > 1 else node.args[1], size),
                pieces[0],
            ],
        )
    if name == "ExpCone":
        x, y, z = pieces
        return joined(" ≤ ", r" \le ", [times(y, filled("exp(#)", r"\exp(#)", divided(x, y))), z])
    if name == "PowCone3D" and (alpha := number(node.alpha)):
        x, y, z = pieces
        mean = times(raised(x, numeral(alpha)), raised(y, numeral(1 - alpha)))
        return joined(" ≤ ", r" \le ", [filled("|#|", r"\lvert #\rvert", z), mean])
    pieces += [writer.piece(node.alpha)] if hasattr(node, "alpha") else []
    return filled(f"(#) ∈ {name}", rf"(#) \in \mathrm{{{escaped(name)}}}", listed(pieces), level=SUM)


def _is_slack(side: Expression) -> bool:
    """Whether a side is like 1 − ξ, which people write on the right."""
    if kind(side) != "AddExpression" or kind(side.args[-1]) != "NegExpression":
        return False
    return kind(side.args[0]) in ("Promote", "Constant") and isinstance(side.args[-1].args[0], cp.Variable)


def _addition(writer: "Typesetter", node: Expression, index: str) -> Piece:
    if any(kind(part) == "Promote" for part in node.args) and not index:
        return added([spread(writer, part) for part in node.args]) if node.ndim == 1 else writer.summands(node.args)
    return writer.summands(node.args, index)


def _promotion(writer: "Typesetter", node: Expression, index: str) -> Piece:
    scalar = writer.piece(node.args[0])
    return scalar if index or scalar.text == "0" else times(scalar, _ONES)


def _entrywise(writer: "Typesetter", node: Expression, index: str) -> Piece:
    a, b = sorted(node.args, key=lambda factor: kind(factor) != "Promote" and factor.size > 1)
    scalar = kind(a) == "Promote" or a.size == 1
    return times(spread(writer, a, index), writer.piece(b, index), entrywise=not (scalar or index))


def _quotient(writer: "Typesetter", node: Expression, index: str) -> Piece:
    above, below = writer.piece(node.args[0], index), spread(writer, node.args[1], index)
    return times(numeral(0.5), above) if below == numeral(2) else divided(above, below)


def _transposed(piece: Piece) -> Piece:
    whole = filled("#ᵀ", r"#^\top ", abs(piece).within(SYMBOL), level=POWER)
    return -whole if piece.negative else whole


def _transpose(writer: "Typesetter", node: Expression, index: str) -> Piece:
    piece = writer.piece(node.args[0])
    if node.ndim > 2:
        return filled(f"transpose(#, {node.axes})", rf"\operatorname{{transpose}}(#, {node.axes})", piece)
    return piece if node.ndim < 2 or node.axes in ((0, 1), [0, 1]) else _transposed(piece)


def _product(writer: "Typesetter", node: Expression, index: str) -> Piece:
    a, b = node.args
    left, right = writer.piece(a), writer.piece(b)
    if a.ndim == b.ndim == 1 and isinstance(a, cp.Constant) and _is_plain(writer, a):
        return times(spread(writer, a), writer.piece(cp.sum(b)))
    if a.ndim == 1 and b.ndim == 2:  # a vector is a column
        return times(_transposed(right), left if left.level > SERIES else left.within(PRODUCT))
    left = _transposed(left) if a.ndim == 1 or (a.shape[0] == 1 and left == _ONES) else left
    right = _transposed(right) if b.ndim == 2 and b.shape[0] == 1 and right == _ONES else right
    return times(left, right if right.level > SERIES else right.within(PRODUCT))


def _total(writer: "Typesetter", node: Expression, index: str) -> Piece:
    x = node.args[0]
    if x.size == 1:
        return writer.piece(x)
    if node.size > 1:
        if x.ndim > 2:
            return _by_axis(node, filled("sum(#)", r"\operatorname{sum}(#)", writer.piece(x)))
        return times(writer.piece(x) if node.axis in (1, (1,)) else _transposed(writer.piece(x)), _ONES)
    if (
        kind(x) == "multiply"
        and all(factor.is_affine() for factor in x.args)
        and not any(kind(factor) == "Promote" for factor in x.args)
    ):
        a, b = (writer.piece(factor) for factor in x.args)
        if x.ndim == 1:
            return times(_transposed(a), b if b.level > SERIES else b.within(PRODUCT))
        return filled("⟨#⟩", r"\langle #\rangle", listed([a, b]))
    if kind(x) == "Sum":
        return writer.piece(cp.sum(x.args[0]))
    letters = "ijk"[: x.ndim] if x.ndim <= 3 else "i"
    general = writer.piece(x, letters)
    sign = lowered(Piece("Σ", r"\sum"), letters)
    whole = joined(" ", " ", [sign, abs(general).within(SERIES)], SERIES)
    return -whole if general.negative else whole


def _reshape(writer: "Typesetter", node: Expression, index: str) -> Piece:
    x, piece = node.args[0], writer.piece(node.args[0])
    if x.shape == node.shape or (x.size in (*x.shape, 1) and x.size in (*node.shape, 1)):
        was_row, is_row = (len(shape) == 2 and shape[1] > 1 and shape[0] == 1 for shape in (x.shape, node.shape))
        return piece if was_row == is_row else _transposed(piece)
    name = "vec" if node.ndim == 1 else "mat"
    name += "" if node.order == "F" else "r"  # row by row
    return filled(f"{name}(#)", rf"\operatorname{{{name}}}(#)", piece)


def _index(writer: "Typesetter", node: Expression, index: str) -> Piece:
    def part(key: slice, size: int) -> str:
        if (key.start, key.stop, key.step) == (0, size, 1):
            return ":"
        if key.stop == key.start + 1 and key.step == 1:
            return str(key.start)
        return f"{key.start}:{'' if key.stop is None else key.stop}" + f":{key.step}" * (key.step != 1)

    keys = [part(key, size) for key, size in zip(node.key, node.args[0].shape, strict=False)]
    return lowered(writer.piece(node.args[0]), ",".join(keys))


def _selection(writer: "Typesetter", node: Expression, index: str) -> Piece:
    if np.array_equal(node._select_mat.ravel("F"), np.arange(node.args[0].size)) and node.size in node.shape:
        return writer.piece(cp.reshape(node.args[0], node.shape, order="F"))
    chosen = writer.piece(cp.Constant(node._select_mat))
    return filled("#[#]", "#[#]", writer.piece(node.args[0]).within(SYMBOL), chosen)


def _norm(writer: "Typesetter", node: Expression, index: str) -> Piece:
    p = numeral(float(node.p)).formula
    text, latex = ("", "") if node.p == 2 else (f"_{p.text}", f"_{{{p.latex}}}")
    return _by_axis(node, filled(f"‖#‖{text}", rf"\lVert #\rVert{latex}", writer.piece(node.args[0])))


def _squares(writer: "Typesetter", node: Expression, index: str) -> Piece:
    x, y = node.args
    size = (
        writer.piece(x)
        if x.size == 1
        else filled("‖#‖", r"\lVert #\rVert" + "_F" * (x.ndim > 1 and node.size == 1), writer.piece(x))
    )
    square = _by_axis(node, raised(size, numeral(2)))
    return square if is_ones(y) else divided(square, writer.piece(y))


def _power(writer: "Typesetter", node: Expression, index: str) -> Piece:
    return raised(writer.piece(node.args[0], index), writer.piece(node.p))


def _quadratic(writer: "Typesetter", node: Expression, index: str) -> Piece:
    x, P = (writer.piece(argument) for argument in node.args)
    return times(times(_transposed(x), P), x.within(PRODUCT))


def _entropy(writer: "Typesetter", node: Expression, index: str) -> Piece:
    x, *y = (spread(writer, argument, index) for argument in node.args)
    inside = divided(x, y[0]) if y else x
    log = (
        filled("log #", r"\log #", inside, level=PRODUCT)
        if inside.level == SYMBOL
        else filled("log(#)", r"\log(#)", inside)
    )
    whole = times(x, log)
    return {"entr": -whole, "rel_entr": whole}.get(kind(node)) or added([whole, -x, *y])


def _stack(writer: "Typesetter", node: Expression, index: str) -> Piece:
    pieces = [writer.piece(argument) for argument in node.args]
    across = kind(node) == "Hstack"
    return filled("[#]", "[#]", listed(pieces) if across else joined("; ", r";\ ", pieces))


_RULES: dict[str, Callable[["Typesetter", Expression, str], Piece]] = {
    "AddExpression": _addition,
    "NegExpression": lambda writer, node, index: -writer.piece(node.args[0], index),
    "Promote": _promotion,
    "multiply": _entrywise,
    "DivExpression": _quotient,
    "MulExpression": _product,
    "transpose": _transpose,
    "Sum": _total,
    "reshape": _reshape,
    "index": _index,
    "special_index": _selection,
    "Pnorm": _norm,
    "quad_over_lin": _squares,
    "Power": _power,
    "QuadForm": _quadratic,
    **dict.fromkeys(["entr", "rel_entr", "kl_div"], _entropy),
    **dict.fromkeys(["Hstack", "Vstack"], _stack),
}
