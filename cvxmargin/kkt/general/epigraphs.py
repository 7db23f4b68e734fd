"""Each atom as a constraint on a step, in numbers of size 1, so that a solver sees the same problem at any scale."""

from collections.abc import Iterable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import nonneg_wrap, symmetric_wrap
from cvxpy.atoms.elementwise.elementwise import Elementwise
from scipy import sparse

from ...base.arrays import Array, rounding
from ...program.trees import kind
from .lifted import Lifted, Node
from .rules import flat

# f(s·a) = s·f(a) for these.
_HOMOGENEOUS = (
    *(cp.abs, cp.maximum, cp.minimum, cp.kl_div, cp.rel_entr, cp.max, cp.min, cp.cummax, cp.cumsum, cp.sum_largest),
    *(cp.norm1, cp.norm_inf, cp.Pnorm, cp.quad_over_lin, cp.lambda_max, cp.sigma_max, cp.normNuc, cp.MatrixFrac),
)


def scaled_atoms(
    lifted: Lifted, nodes: Iterable[Node], z: Array, origin: Array, step: cp.Variable, units: Array
) -> Iterator[tuple[Node, cp.Expression]]:
    """Each atom at origin + units·step, divided by its size near z. That size is written into `units`."""
    values, starts = lifted.A @ z + lifted.b, lifted.A @ origin + lifted.b
    for node in nodes:
        arguments = node.arguments({index: values[rows] for index, rows in node.rows.items()})
        spans = [abs(value.toarray() if sparse.issparse(value) else value) for value in arguments]
        moved = list(node.atom.args)
        for index, rows in node.rows.items():
            matrix, shape = lifted.A[rows] @ sparse.diags_array(units), moved[index].shape
            # A step from z itself starts inside the domain, where the atom's value was taken.
            start = arguments[index] if origin is z else starts[rows].reshape(shape, order="F")
            moved[index] = start + cp.reshape(matrix @ step, shape, order="F")
            spans[index] = spans[index] + np.sqrt(matrix.power(2).sum(axis=1)).reshape(shape, order="F")
        expression, unit = _rescaled(node, arguments, moved, spans)
        units[node.entries] = flat(np.broadcast_to(unit, node.atom.shape))
        yield node, cp.vec(expression, order="F")


def epigraph(node: Node, excess: cp.Expression) -> cp.Constraint:
    """Hold an atom on the convex side of the entries that stand for it. `excess` is the atom minus those."""
    return excess == 0 if node.atom.is_atom_affine() else excess <= 0 if node.atom.is_atom_convex() else excess >= 0


def _rescaled(node: Node, values: list[Any], moved: list[cp.Expression], spans: list[Any]) -> tuple[Any, Any]:
    """The atom of `moved` as (e, unit), where it equals unit·e. `spans` are the arguments' sizes near `values`."""
    atom, name = node.atom, kind(node.atom)
    if name == "exp":
        return cp.exp(moved[0] - np.maximum(values[0], 0)), np.exp(np.maximum(values[0], 0))
    if name == "quad_over_lin":
        top, bottom = (_positive(np.max(span)) for span in spans)
        return atom.copy([moved[0] / top, moved[1] / bottom]), top**2 / bottom
    if name == "QuadForm":
        size, weight = _positive(np.max(spans[0])), _positive(np.max(spans[1]))
        matrix = cp.psd_wrap((1 if atom.is_atom_convex() else -1) * atom.args[1].value / weight)
        return (1 if atom.is_atom_convex() else -1) * cp.quad_form(moved[0] / size, matrix), size**2 * weight
    if name == "HuberAtom":
        size = _positive(np.max(spans[0]))
        return cp.huber(moved[0] / size, atom.M.value / size), size**2
    if isinstance(atom, Elementwise):
        size = _positive(np.max(np.broadcast_arrays(*spans), axis=0))
    else:
        size = _positive(max(np.max(span) for span in spans))
    shrunk = [cp.multiply(1 / size, arg) for arg in moved]
    if isinstance(atom, _HOMOGENEOUS) or name == "HuberPerspectiveAtom":
        return atom.copy(shrunk), size
    if name == "Power":
        # cvxpy evaluates x^1.3333 as written, but would hand x^(4/3) to the solver.
        p = float(atom.p.value)
        return cp.Power(shrunk[0], p) if atom.approx_error > rounding(0) else atom.copy(shrunk), size**p
    if name == "log":
        return cp.log(shrunk[0]) + np.log(size), 1.0
    if name == "entr":
        return cp.entr(shrunk[0]) - cp.multiply(np.log(size), shrunk[0]), size
    if name == "log_det":
        return cp.log_det(shrunk[0]) + atom.args[0].shape[0] * np.log(size), 1.0
    return atom.copy([_like(old, new) for old, new in zip(atom.args, moved, strict=True)]), 1.0


def _like(original: cp.Expression, moved: cp.Expression) -> cp.Expression:
    """Keep the sign and the symmetry that cvxpy knew of, since some atoms insist on them."""
    if original.is_constant():
        return original
    if original.ndim == 2 and original.is_symmetric():
        return symmetric_wrap(moved)
    return nonneg_wrap(moved) if original.is_nonneg() else moved


def _positive(size: Any) -> Any:
    return np.where(size > 0, size, 1.0)
