"""The linear or quadratic form of each atom that has one.

A rule takes the atom's arguments as arrays of polynomials. A piecewise-linear atom becomes a new unknown that is held
above each of its pieces. In a DCP model nothing gains from raising that unknown, so the optimum is unchanged.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from flint import fmpq

from ..base.arrays import Array, dense
from .rational import Entry, Polynomial, combination

if TYPE_CHECKING:
    from .linear import Unfolding

Rule: TypeAlias = Callable[["Unfolding", Any, list[Array]], "Array | Entry"]  # each class of atom has its own fields


class NotRational(Exception):
    """This use of an atom has no linear or quadratic form."""


def _rearranged(u: "Unfolding", atom: Any, args: list[Array]) -> Array:
    """An atom that only moves entries shows where they go when it is given their positions. 0 is a new zero."""
    starts = np.cumsum([1, *(arg.size for arg in args)])
    positions = [np.arange(arg.size, dtype=float).reshape(arg.shape) + starts[k] for k, arg in enumerate(args)]
    entries = np.concatenate([np.array([fmpq(0)]), *(arg.ravel() for arg in args)])
    return entries[np.asarray(dense(atom.numeric(positions)), dtype=int)]


def _along_axis(rule: Callable[["Unfolding", Any, Array], Entry]) -> Rule:
    """A rule for one vector, applied to each slice along the atom's axis."""

    def apply(u: "Unfolding", atom: Any, args: list[Array]) -> Array:
        axes = range(args[0].ndim) if getattr(atom, "axis", None) is None else np.atleast_1d(atom.axis).tolist()
        slices = np.moveaxis(args[0], axes, range(-len(axes), 0)).reshape(atom.size, -1)
        return np.array([rule(u, atom, vector) for vector in slices], dtype=object)

    return apply


def _each(function: Callable[[Entry], Entry], entries: Array) -> Array:
    return np.frompyfunc(function, 1, 1)(entries)


def _across(function: Callable[..., Entry], args: list[Array]) -> Array:
    """A function of the entries that stand at the same place in each argument."""
    flat = (arg.ravel() for arg in np.broadcast_arrays(*args))
    return np.array([function(*entries) for entries in zip(*flat, strict=True)], dtype=object)


def _total(entries: Any) -> Entry:
    return combination((1, entry) for entry in entries)


def _product(A: Array, B: Array) -> Array | Entry:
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


def _reciprocal(entry: Entry) -> fmpq:
    if isinstance(entry, Polynomial) or not entry:
        raise NotRational
    return 1 / entry


def _abs(u: "Unfolding", entry: Entry) -> Entry:
    return u.largest(entry, -entry)


def _square(u: "Unfolding", entry: Entry) -> Entry:
    return (short := u.shortened(entry)) * short


def _power(u: "Unfolding", atom: Any, args: list[Array]) -> Array:
    p = u.number(atom.p)
    if p == 2:
        return _each(lambda entry: _square(u, entry), args[0])
    if p == 1:
        return args[0]
    if p != 0:
        raise NotRational
    return np.full(atom.shape, fmpq(1))


def _squared_norm(u: "Unfolding", atom: Any, vector: Array) -> Entry:
    return _total(_square(u, entry) for entry in vector)


def _quad_over_lin(u: "Unfolding", atom: Any, args: list[Array]) -> Array:
    if (scale := _reciprocal(args[1].item())) < 0:
        raise NotRational
    return squared_norm(u, atom, args) * scale


def _quad_form(u: "Unfolding", atom: Any, args: list[Array]) -> Entry:
    x = _each(u.shortened, args[0].ravel())
    return _product(x, _product(args[1].reshape(len(x), len(x)), x))


def _pnorm(u: "Unfolding", atom: Any, vector: Array) -> Entry:
    if atom.p != 1 and not (atom.p > 1 and len(vector) == 1):
        raise NotRational
    return _total(_abs(u, entry) for entry in vector)


def _huber(u: "Unfolding", atom: Any, args: list[Array]) -> Array:
    """huber(x) is the least of v² + 2M|x − v| over v."""
    M = u.read(atom.M).item()

    def huber(x: Entry) -> Entry:
        v = u.unknown() if isinstance(x, Polynomial) or isinstance(M, Polynomial) else max(-M, min(x, M))
        return v * v + 2 * M * _abs(u, x - v)

    return _each(huber, args[0])


def _sum_largest(u: "Unfolding", vector: Array, k: fmpq) -> Entry:
    """The sum of the k largest entries is the least of k·v + Σ max(xᵢ − v, 0) over v."""
    if k >= len(vector):
        return _total(vector)
    fixed = not any(isinstance(entry, Polynomial) for entry in vector)
    v = sorted(vector)[-math.ceil(k)] if fixed else u.unknown()
    return k * v + _total(u.largest(entry - v, fmpq(0)) for entry in vector)


def _dotsort(u: "Unfolding", atom: Any, args: list[Array]) -> Entry:
    """With the weights in falling order, each drop between two of them prices one sum of largest entries."""
    x, weights = args[0].ravel(), [u.fixed(weight) for weight in args[1].ravel()]
    weights = [*sorted(weights + [fmpq(0)] * (len(x) - len(weights)), reverse=True), fmpq(0)]
    drops = {k: weights[k - 1] - weights[k] for k in range(1, len(weights))}
    return combination((drop, _sum_largest(u, x, fmpq(k))) for k, drop in drops.items() if drop)


def _cummax(u: "Unfolding", atom: Any, args: list[Array]) -> Array:
    x, axis = (args[0].ravel(), 0) if atom.axis is None else (args[0], atom.axis)
    return np.frompyfunc(u.largest, 2, 1).accumulate(x, axis=axis)


squared_norm = _along_axis(_squared_norm)
_MOVES = (
    "index special_index reshape transpose Promote broadcast_to Hstack Vstack Concatenate diag_vec diag_mat upper_tri"
)

# By the name of cvxpy's class, or of a class that it derives from.
FORMS: dict[str, Rule] = dict.fromkeys(_MOVES.split(), _rearranged) | {
    "Wrap": lambda u, atom, args: args[0],
    "real": lambda u, atom, args: args[0],
    "conj": lambda u, atom, args: args[0],
    "AddExpression": lambda u, atom, args: _across(lambda *entries: _total(entries), args),
    "NegExpression": lambda u, atom, args: -args[0],
    "MulExpression": lambda u, atom, args: _product(*args),
    "multiply": lambda u, atom, args: args[0] * args[1],
    "DivExpression": lambda u, atom, args: args[0] * _each(_reciprocal, args[1]),
    "Sum": _along_axis(lambda u, atom, vector: _total(vector)),
    "cumsum": lambda u, atom, args: np.cumsum(args[0], axis=atom.axis),
    "Trace": lambda u, atom, args: np.trace(args[0], axis1=-2, axis2=-1),
    "kron": lambda u, atom, args: np.kron(*args),
    "conv": lambda u, atom, args: np.convolve(args[0].ravel(), args[1].ravel()),
    "convolve": lambda u, atom, args: np.convolve(args[0].ravel(), args[1].ravel()),
    "abs": lambda u, atom, args: _each(lambda entry: _abs(u, entry), args[0]),
    "maximum": lambda u, atom, args: _across(u.largest, args),
    "minimum": lambda u, atom, args: -_across(u.largest, [-arg for arg in args]),
    "max": _along_axis(lambda u, atom, vector: u.largest(*vector)),
    "min": _along_axis(lambda u, atom, vector: -u.largest(*-vector)),
    "cummax": _cummax,
    "norm1": _along_axis(lambda u, atom, vector: _total(_abs(u, entry) for entry in vector)),
    "norm_inf": _along_axis(lambda u, atom, vector: u.largest(*vector, *-vector)),
    "Pnorm": _along_axis(_pnorm),
    "sum_largest": _along_axis(lambda u, atom, vector: _sum_largest(u, vector, u.number(atom.k))),
    "dotsort": _dotsort,
    "HuberAtom": _huber,
    "huber": _huber,
    "Power": _power,
    "power": _power,
    "quad_over_lin": _quad_over_lin,
    "QuadForm": _quad_form,
}
