"""The value of a cvxpy expression at a point, with its rounding error. The expression is not touched."""

import numpy as np
from scipy import sparse

from ...base.arrays import Array, dense, rounding
from ...program.atoms.table import entry
from ...program.trees import Expression, kind
from .approximate import Approximate
from .tolerances import CONIC_OPTIMUM

Values = dict[int, Array]  # by cvxpy's id of each variable
_NEEDS_POSITIVE = {"entr", "rel_entr", "kl_div", "GeoMean"}


def evaluate(node: Expression, values: Values, affine_part: bool = False) -> Approximate:
    """With `affine_part`, each nonlinear atom of the variables counts as zero."""
    value, size = _value_and_size(node, values, affine_part)
    return Approximate(dense(value), 64 * rounding(node.size) * dense(size))


def size_of(node: Expression, values: Values) -> Array:
    """What the value would be if none of its terms cancelled."""
    return dense(_value_and_size(node, values, False)[1])


def _value_and_size(node: Expression, values: Values, affine_part: bool) -> tuple[Array, Array]:
    if not node.args:
        value = values[node.id] if kind(node) == "Variable" else node.value
        value = value if sparse.issparse(value) else np.asarray(value, float)
        return value, abs(value)
    if affine_part and not entry(node).adjoint and not node.is_constant():
        return np.zeros(node.shape), np.zeros(node.shape)
    arguments, sizes = map(list, zip(*(_value_and_size(x, values, affine_part) for x in node.args), strict=True))
    if entry(node).adjoint:
        sizes[1:] = [abs(arguments[1])] if kind(node) == "DivExpression" else sizes[1:]
        return _numeric(node, arguments), abs(_numeric(node, sizes))
    arguments = [dense(x) for x in arguments]
    if _needs_positive(node):  # a solver may end just outside the domain
        arguments = [np.where((x <= 0) & (x > -CONIC_OPTIMUM), np.finfo(float).tiny ** 0.5, x) for x in arguments]
    value = _numeric(node, arguments)
    moved = _numeric(node, [x + CONIC_OPTIMUM * dense(size) for x, size in zip(arguments, sizes, strict=True)])
    return value, abs(value) + np.nan_to_num(abs(moved - value), posinf=0) / CONIC_OPTIMUM


def _needs_positive(node: Expression) -> bool:
    if kind(node) == "Power":
        return bool(node.p.value % 1)
    return kind(node) in _NEEDS_POSITIVE or (kind(node) == "Pnorm" and node.p < 1)


def _numeric(node: Expression, arguments: list[Array]) -> Array:
    if kind(node) == "quad_over_lin" and -CONIC_OPTIMUM < arguments[1].item() <= 0:
        arguments = [arguments[0], np.array(np.finfo(float).eps)]
    value = node.numeric(arguments)
    return value if sparse.issparse(value) else np.reshape(np.asarray(value, float), node.shape)
