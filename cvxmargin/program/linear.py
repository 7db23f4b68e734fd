"""cvxpy's affine atoms, evaluated on arrays of rationals and polynomials. cvxpy itself would multiply in floats."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from flint import fmpq

from ..base.arrays import Array, dense
from ..base.errors import InputError
from .rational import Entry, Polynomial, combination
from .trees import Expression

Rule: TypeAlias = Callable[[Expression, list[Array]], Array | Entry]


def total(entries: Iterable[Entry]) -> Entry:
    return combination((1, entry) for entry in entries)


def matrix_product(A: Array, B: Array) -> Array:
    if A.ndim == 0 or B.ndim == 0:
        return A * B
    if max(A.ndim, B.ndim) > 2:
        return A @ B
    rows, columns = A.reshape(-1, A.shape[-1]), B.reshape(len(B), -1).T
    left, right = rows.astype(bool), columns.astype(bool)
    result = np.empty((len(rows), len(columns)), object)
    for i, j in np.ndindex(result.shape):
        both = left[i] & right[j]
        result[i, j] = combination(zip(rows[i, both], columns[j, both], strict=True))
    return result.reshape(A.shape[:-1] + B.shape[1:])


def _rearranged(atom: Expression, args: list[Array]) -> Array:
    """An atom that only moves entries shows where they go when it is given their positions. 0 is a new zero."""
    starts = np.cumsum([1, *(arg.size for arg in args)])
    positions = [np.arange(arg.size, dtype=float).reshape(arg.shape) + starts[k] for k, arg in enumerate(args)]
    entries = np.concatenate([np.array([fmpq(0)]), *(arg.ravel() for arg in args)])
    return entries[np.asarray(dense(atom.numeric(positions)), dtype=int)]


def _add(atom: Expression, args: list[Array]) -> Array:
    flat = (arg.ravel() for arg in np.broadcast_arrays(*args))
    return np.array([total(entries) for entries in zip(*flat, strict=True)], dtype=object)


def _sum(atom: Expression, args: list[Array]) -> Array:
    axes = range(args[0].ndim) if atom.axis is None else np.atleast_1d(atom.axis).tolist()
    slices = np.moveaxis(args[0], axes, range(-len(axes), 0)).reshape(atom.size, -1)
    return np.array([total(entries) for entries in slices], dtype=object)


def _divide(atom: Expression, args: list[Array]) -> Array:
    if any(isinstance(entry, Polynomial) for entry in args[1].flat):
        raise InputError("the model divides by the path's parameter; make its reciprocal the parameter instead")
    if not args[1].all():
        raise InputError("the model divides by zero; check its data and its parameters")
    return args[0] * (1 / args[1])


_MOVES = "index special_index reshape transpose Promote broadcast_to Hstack Vstack Concatenate diag_vec diag_mat"
_CLAIMS = "psd_wrap nsd_wrap symmetric_wrap hermitian_wrap skew_symmetric_wrap real conj"

AFFINE: dict[str, Rule] = {
    **dict.fromkeys([*_MOVES.split(), "upper_tri"], _rearranged),
    **dict.fromkeys(_CLAIMS.split(), lambda atom, args: args[0]),
    **dict.fromkeys(["conv", "convolve"], lambda atom, args: np.convolve(args[0].ravel(), args[1].ravel())),
    "AddExpression": _add,
    "NegExpression": lambda atom, args: -args[0],
    "MulExpression": lambda atom, args: matrix_product(*args),
    "multiply": lambda atom, args: args[0] * args[1],
    "DivExpression": _divide,
    "Sum": _sum,
    "cumsum": lambda atom, args: np.cumsum(args[0], axis=atom.axis),
    "Trace": lambda atom, args: np.trace(args[0], axis1=-2, axis2=-1),
    "kron": lambda atom, args: np.kron(*args),
}
