"""The value of a cvxpy expression at a point, with its rounding error. The expression is not touched."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...base.arrays import Array, Matrix, dense, rounding
from ...program.atoms.table import entry
from ...program.trees import Expression, kind, nodes
from .approximate import Approximate
from .tolerances import CONIC_OPTIMUM, NUDGE


class Sized(NamedTuple):
    """A value, and what it would be if none of its terms cancelled."""

    value: Matrix
    size: Matrix


Values = dict[int, Array | Sized]  # by cvxpy's id of each variable, and of any parameter that has no value of its own
_NEEDS_POSITIVE = {"entr", "rel_entr", "kl_div", "GeoMean"}


def evaluate(node: Expression, values: Values, affine_part: bool = False) -> Approximate:
    """With `affine_part`, each nonlinear atom of the variables counts as zero."""
    value, size = sized(node, values, affine_part)
    longest = max(max(part.shape, default=1) for part in nodes([node]))
    return Approximate(dense(value), 2 * rounding(longest) * dense(size))


def sized(node: Expression, values: Values, affine_part: bool = False) -> Sized:
    if not node.args:
        value = values[node.id] if getattr(node, "id", None) in values else node.value
        if isinstance(value, Sized):
            return value
        value = value if sparse.issparse(value) else np.asarray(value, float)
        return Sized(value, abs(value))
    if affine_part and not entry(node).adjoint and not node.is_constant():
        return Sized(np.zeros(node.shape), np.zeros(node.shape))
    arguments, sizes = map(list, zip(*(sized(x, values, affine_part) for x in node.args), strict=True))
    if entry(node).adjoint:
        sizes[1:] = [abs(arguments[1])] if kind(node) == "DivExpression" else sizes[1:]
        return Sized(_numeric(node, arguments), abs(_numeric(node, sizes)))
    arguments = [dense(x) for x in arguments]
    if _needs_positive(node):  # a solver may end just outside the domain
        arguments = [np.where((x <= 0) & (x > -CONIC_OPTIMUM), np.finfo(float).tiny ** 0.5, x) for x in arguments]
    value = _numeric(node, arguments)
    size = abs(value)
    for place, (x, reach) in enumerate(zip(arguments, sizes, strict=True)):
        if node.args[place].variables():
            nudged = [*arguments[:place], x + NUDGE * np.copysign(dense(reach), x), *arguments[place + 1 :]]
            size = size + np.nan_to_num(abs(_numeric(node, nudged) - value), posinf=0) / NUDGE
    return Sized(value, size)


def _needs_positive(node: Expression) -> bool:
    if kind(node) == "Power":
        return bool(node.p.value % 1)
    return kind(node) in _NEEDS_POSITIVE or (kind(node) == "Pnorm" and node.p < 1)


def _numeric(node: Expression, arguments: list[Array]) -> Array:
    if kind(node) == "quad_over_lin" and -CONIC_OPTIMUM < arguments[1].item() <= 0:
        arguments = [arguments[0], np.array(np.finfo(float).eps)]
    value = node.numeric(arguments)
    return value if sparse.issparse(value) else np.reshape(np.asarray(value, float), node.shape)
