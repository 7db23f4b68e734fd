"""Piecewise-linear and quadratic atoms, rewritten with new variables and linear constraints.

A form takes an atom and its arguments, which are already affine. It gives an expression and constraints. The
least value of the expression over the new variables is the atom (for a concave atom, the greatest). Only affine
atoms, squares and `quad_form` occur in it, and no number is computed, so it can be read in fractions.
"""

from typing import TypeAlias

import cvxpy as cp
import numpy as np

from ..trees import Constraint, Expression

Form: TypeAlias = tuple[Expression, list[Constraint]] | None  # None if this use of the atom has no such form


def spread(atom: Expression, value: Expression) -> Expression:
    """A value in the shape of a reducing atom, repeated along the axis that the atom reduces."""
    shape = atom.args[0].shape
    if value.size == 1:
        return cp.promote(cp.sum(value) if value.shape else value, shape) if shape else value
    kept = np.empty(shape, bool).any(axis=atom.axis, keepdims=True).shape
    return cp.reshape(value, kept, order="F") + np.zeros(shape)


def total(atom: Expression, value: Expression) -> Expression:
    """The sum over the axis that an atom reduces."""
    return cp.sum(value, axis=getattr(atom, "axis", None), keepdims=getattr(atom, "keepdims", False))


def absolute(atom: Expression, x: Expression) -> Form:
    t = cp.Variable(x.shape)
    return t, [x <= t, -x <= t]


def maximum(atom: Expression, *arguments: Expression) -> Form:
    t = cp.Variable(atom.shape)
    return t, [x <= t for x in arguments]


def minimum(atom: Expression, *arguments: Expression) -> Form:
    t = cp.Variable(atom.shape)
    return t, [x >= t for x in arguments]


def largest(atom: Expression, x: Expression) -> Form:
    t = cp.Variable(atom.shape)
    return t, [x <= spread(atom, t)]


def smallest(atom: Expression, x: Expression) -> Form:
    t = cp.Variable(atom.shape)
    return t, [x >= spread(atom, t)]


def norm1(atom: Expression, x: Expression) -> Form:
    t = cp.Variable(x.shape)
    return total(atom, t), [x <= t, -x <= t]


def norm_inf(atom: Expression, x: Expression) -> Form:
    t = cp.Variable(atom.shape)
    return t, [x <= spread(atom, t), -x <= spread(atom, t)]


def sum_largest(atom: Expression, x: Expression) -> Form:
    level, excess = cp.Variable(atom.shape), cp.Variable(x.shape)
    k = min(atom.k, x.size // atom.size)
    return k * level + total(atom, excess), [excess >= 0, x <= excess + spread(atom, level)]


def cummax(atom: Expression, x: Expression) -> Form:
    t = cp.Variable(x.shape)
    return t, [x <= t, *([cp.diff(t, axis=atom.axis) >= 0] if x.shape[atom.axis] > 1 else [])]


def dotsort(atom: Expression, x: Expression, weights: Expression) -> Form:
    x, weights = cp.reshape(x, (x.size, 1), order="F"), cp.reshape(weights, (1, weights.size), order="F")
    if weights.size < x.size:
        weights = cp.hstack([weights, np.zeros((1, x.size - weights.size))])
    rows, columns = cp.Variable((x.size, 1)), cp.Variable((1, x.size))
    return cp.sum(rows) + cp.sum(columns), [x @ weights <= rows + columns]


def huber(atom: Expression, x: Expression) -> Form:
    inner, outer = cp.Variable(x.shape), cp.Variable(x.shape)
    return cp.square(inner) + 2 * (atom.M * outer), [x - inner <= outer, inner - x <= outer]


def power(atom: Expression, x: Expression) -> Form:
    if not isinstance(atom.p, cp.Constant):
        return None
    return {0.0: (cp.Constant(np.ones(x.shape)), []), 1.0: (x, []), 2.0: (cp.square(x), [])}.get(float(atom.p.value))


def quad_over_lin(atom: Expression, x: Expression, y: Expression) -> Form:
    return (total(atom, cp.square(x)) / cp.sum(y), []) if y.is_constant() else None


def quad_form(atom: Expression, x: Expression, P: Expression) -> Form:
    return atom.copy([x, P]), []
