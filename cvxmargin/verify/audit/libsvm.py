"""A LIBSVM model file, joined to its training data. The file stores neither C nor which samples it keeps."""

import os
from dataclasses import replace

import numpy as np

from ...base.arrays import Array, dense
from ...base.errors import InputError
from ...base.numbers import quoted, show
from ...kernels import Kernel
from . import model_file, pairs
from .fit import Data, Fit, expansion
from .model_file import ModelFile
from .pairs import Pair

_SAME = 1e-6  # some builds of svm-train round C to single precision
_INSIDE = 0.99  # a free support vector's margin is within svm-train's tolerance of 1, by default 0.001


def read(path: str | os.PathLike[str], data: Data, C: float | None) -> Fit:
    model = model_file.read(path)
    order = _order(data, model)
    classes = np.repeat(order, model.counts)
    if model.kernel == "precomputed":
        data, support = _precomputed(data, model, classes)
    else:
        support = pairs.locate(data, model.vectors, classes, first_index=1)
        if (support < 0).any():  # LIBSVM also accepts features that are numbered from 0
            support = max(support, pairs.locate(data, model.vectors, classes), key=lambda rows: (rows >= 0).sum())
    pairs.require_located(support)
    data, kernel = pairs.with_kernel(data, model.kernel.replace("polynomial", "poly"), model.settings)
    every = pairs.pairs(data, order, support, model.coefficients, np.negative(model.rho))

    caps, reached = _caps(data, kernel, every)
    findings, class_weights = list(pairs.findings(data, kernel)), np.ones(len(order))
    if C is None:
        C = float(caps.max())
        class_weights = np.where(reached & (caps < (1 - _SAME) * C), caps / C, 1)
        findings.append(_inferred(data, C, class_weights, bool(reached[caps >= (1 - _SAME) * C].any())))
    elif (abs(caps[reached] - C) <= _SAME * caps[reached]).all():
        if abs(caps.max() - C) <= _SAME * caps.max():
            C = float(caps.max())
    else:
        findings.append(
            f"C was given as {show(C)}, but the multipliers stop at {_by_class(data, caps, reached)}. "
            "Leave C out to have it inferred, with any class weights."
        )
    pieces = [pairs.piece(data, kernel, pair, C, class_weights) for pair in every]
    remedy = "Check C, then train again with a smaller tolerance (svm-train -e), on scaled features."
    return Fit("LIBSVM's C-SVC", pieces, remedy, findings, pairs.voting(order))


def _order(data: Data, model: ModelFile) -> list[int]:
    """The position of each of the model's labels among the data's classes. Text such as "+1" counts as its number."""
    try:
        numbers = [float(label) for label in data.classes]
    except (TypeError, ValueError):
        numbers = list(data.classes)
    replace(data, classes=np.sort(numbers)).require_classes(sorted(model.labels))
    return [numbers.index(label) for label in model.labels]


def _precomputed(data: Data, model: ModelFile, classes: Array) -> tuple[Data, Array]:
    """In LIBSVM's format, feature 0 is a sample's serial number, which names its column of the kernel matrix."""
    m, width = data.X.shape
    X, serials = data.X, np.arange(1.0, m + 1)
    if width == m + 1:
        X, serials = X[:, 1:], dense(X[:, [0]]).ravel()
    if X.shape[1] != m or not np.array_equal(np.sort(serials), np.arange(1, m + 1)):
        raise InputError(
            f"the model's kernel is precomputed, and X has shape {data.X.shape}; give the square kernel matrix"
        )
    row_of = {serial: row for row, serial in enumerate(serials)}
    support = np.array([row_of.pop(serial, -1) for serial in dense(model.vectors[:, [0]]).ravel()])
    return replace(data, X=dense(X)[:, serials.astype(int) - 1]), np.where(data.index[support] == classes, support, -1)


def _caps(data: Data, kernel: Kernel | None, pairs: list[Pair]) -> tuple[Array, Array]:
    """Each class's largest λ for a unit of weight, and whether a sample inside the margin shows it to be the bound."""
    caps, inside = np.zeros((2, len(data.classes)))
    for pair in pairs:
        used = pair.alpha != 0
        rows, alpha = pair.rows[used], pair.alpha[used]
        margins = np.sign(alpha) * (expansion(kernel, data.X[rows], data.X, rows, alpha) + pair.b)
        lam = abs(alpha) / np.where(data.weights[rows] > 0, data.weights[rows], np.inf)
        np.maximum.at(caps, data.index[rows], lam)
        np.maximum.at(inside, data.index[rows], lam * (margins < _INSIDE))
    if not caps.any():
        raise InputError("every coefficient in the model is 0; give the file as svm-train wrote it")
    return caps, (caps > 0) & (inside == caps)


def _inferred(data: Data, C: float, class_weights: Array, certain: bool) -> str:
    text = f"A LIBSVM file does not store C. It was inferred as {show(C)}, the largest multiplier"
    if (weighted := class_weights != 1).any():
        text += f", with a smaller C of {_by_class(data, C * class_weights, weighted)}, as svm-train -w gives"
    if not certain:
        text += ". No sample inside the margin confirms it, so the true C may be larger, which would widen the gap"
    return f"{text}. Give C to override it."


def _by_class(data: Data, values: Array, chosen: Array) -> str:
    if chosen.all() and np.ptp(values) <= _SAME * values.max():
        return show(values[0])
    return ", ".join(f"{show(values[k])} for class {quoted(data.classes[k])}" for k in np.flatnonzero(chosen)[:8])
