"""Softmax and cross-entropy over the last axis, accurate at any size of logit."""

import numbers
from typing import Any

import numpy as np
from scipy import special

from .arrays import Array
from .errors import InputError
from .inputs import as_array, floats, holds_only, read_distributions, read_positive


def softmax(z: Any, temperature: float = 1) -> Array:
    """Probabilities exp(zₖ/T) / Σⱼ exp(zⱼ/T).

    Parameters
    ----------
    z : array_like, shape (..., K)
        Logits. −inf masks a class.
    temperature : float
        T > 0. A low one sharpens the distribution.

    Examples
    --------
    >>> softmax([2.0, 1.0, 0.1]).round(3)
    array([0.659, 0.242, 0.099])
    """
    return special.softmax(_read_logits(z, temperature), axis=-1)


def log_softmax(z: Any, temperature: float = 1) -> Array:
    """Log-probabilities zₖ/T − logsumexp(z/T). The parameters are those of `softmax`.

    Examples
    --------
    >>> log_softmax([1000.0, 0.0]).tolist()
    [0.0, -1000.0]
    """
    return log_probabilities(_read_logits(z, temperature))


def cross_entropy(z: Any, target: Any, temperature: float = 1) -> Array:
    """The loss −Σₖ Yₖ log softmax(z/T)ₖ, one for each row.

    Parameters
    ----------
    z : array_like, shape (..., K)
        Logits. −inf masks a class.
    target : array_like
        Class indices of shape (...), or distributions Y of shape (..., K).
    temperature : float

    Examples
    --------
    >>> print(f"{cross_entropy([50.0, 0.0], 0):.6g}")
    1.92875e-22
    """
    logits = _read_logits(z, temperature)
    return losses(log_probabilities(logits), _read_target(target, logits.shape))


def cross_entropy_gradient(z: Any, target: Any, temperature: float = 1) -> Array:
    """The gradient (P − Y)/T of each row's loss in its logits. The parameters are those of `cross_entropy`.

    Examples
    --------
    >>> cross_entropy_gradient([2.0, 1.0, 0.1], 0).round(3)
    array([-0.341,  0.242,  0.099])
    """
    P = softmax(z, temperature)
    return -shortfall(_read_target(target, P.shape), P) / float(read_positive(temperature, "temperature"))


def log_probabilities(z: Array) -> Array:
    """`log_softmax` of logits that are already known to be valid."""
    top = z.argmax(axis=-1, keepdims=True)
    shifted = z - np.take_along_axis(z, top, axis=-1)
    # scipy's log_softmax adds the top class's 1 to the sum, and so rounds a loss of 2e-22 to zero.
    others = np.exp(shifted)
    np.put_along_axis(others, top, 0, axis=-1)
    return shifted - special.log1p(others.sum(axis=-1, keepdims=True))


def losses(log_P: Array, Y: Array) -> Array:
    """−Σₖ Yₖ log Pₖ, in which a class with Yₖ = 0 adds nothing even when it is masked."""
    return 0.0 - (Y * np.where(Y > 0, log_P, 0)).sum(axis=-1)


def shortfall(Y: Array, P: Array) -> Array:
    """Y − P. The likeliest class's entry comes from the others, since 1 − P has lost its digits."""
    difference = Y - P
    top = P.argmax(axis=-1, keepdims=True)
    np.put_along_axis(difference, top, 0, axis=-1)
    np.put_along_axis(difference, top, -difference.sum(axis=-1, keepdims=True), axis=-1)
    return difference


def _as_reals(values: Any, name: str) -> Array:
    array = as_array(values, name)
    return floats(array) if holds_only(array, numbers.Real) else array


def _read_logits(z: Any, temperature: float) -> Array:
    """(z − max z) / T. Shifting first keeps a low temperature from overflowing."""
    logits = _as_reals(z, "z")
    if logits.dtype.kind not in "biuf" or logits.ndim == 0 or logits.shape[-1] == 0:
        raise InputError(f"z has shape {logits.shape} and type {logits.dtype}; give one real logit for each class")
    logits = logits.astype(float)
    if (bad := np.argwhere(~(logits < np.inf))).size:
        raise InputError(f"z{bad[0].tolist()} is {logits[tuple(bad[0])]}; a logit must be finite, or -inf to mask it")
    top = logits.max(axis=-1, keepdims=True)
    if (bad := np.argwhere(top == -np.inf)).size:
        raise InputError(f"every logit in z{bad[0][:-1].tolist() or ''} is -inf; leave at least one class unmasked")
    with np.errstate(over="ignore"):
        return (logits - top) / float(read_positive(temperature, "temperature"))


def _read_target(target: Any, shape: tuple[int, ...]) -> Array:
    values = _as_reals(target, "target")
    if values.shape == shape:
        return floats(read_distributions(values, "target"))
    if values.shape != shape[:-1]:
        remedy = f"give class indices of shape {shape[:-1]} or distributions of shape {shape}"
        raise InputError(f"target has shape {values.shape}; {remedy}")
    Y = values[..., None] == np.arange(shape[-1]) if values.dtype.kind in "biuf" else np.zeros(shape, bool)
    if (bad := np.argwhere(~Y.any(axis=-1, keepdims=True))).size:
        index = bad[0][:-1].tolist()
        raise InputError(f"target{index or ''} is {values[tuple(index)]}; give a class index from 0 to {shape[-1] - 1}")
    return Y.astype(float)
