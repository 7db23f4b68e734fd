"""LIBSVM's layout, which scikit-learn's SVC shares: one SVM for each pair of classes, and a vote."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from ... import _limits
from ..._arrays import Array, product
from ..._errors import InputError
from ..._numbers import quoted
from ...kernels import RBF, Kernel, Polynomial, Precomputed
from ...kkt.points import SVMPoint
from ...models.svm import SVMProblem
from ._fit import Data, Piece

_WRITTEN_DIGITS = 8  # svm-train writes a support vector with %.8g
_FAR = 100  # LIBSVM keeps kernel values in single precision, and this offset costs four of its seven digits


@dataclass(frozen=True, eq=False)
class Pair:
    """f(x) = Σ αᵢk(xᵢ, x) + b over the samples `rows`, positive for the later of the two sorted classes."""

    negative: int
    positive: int
    rows: Array
    alpha: Array
    b: float


def pairs(data: Data, order: Sequence[int], support: Array, coefficients: Array, intercepts: Any) -> list[Pair]:
    """Unpack LIBSVM's table. `order` is the model's order of the classes, and each f is positive for the earlier."""
    found = []
    for (i, j), b in zip(combinations(range(len(order)), 2), intercepts, strict=True):
        alpha = np.zeros(len(data.index))
        for own, row in ((i, j - 1), (j, i)):
            members = data.index[support] == order[own]
            alpha[support[members]] = coefficients[row, members]
        rows, sign = np.flatnonzero(np.isin(data.index, (order[i], order[j]))), 1 if order[i] > order[j] else -1
        found.append(Pair(min(order[i], order[j]), max(order[i], order[j]), rows, sign * alpha[rows], float(sign * b)))
    return found


def piece(data: Data, kernel: Kernel | None, pair: Pair, C: float, class_weights: Array) -> Piece:
    rows = pair.rows
    X = data.X[rows][:, rows] if isinstance(kernel, Precomputed) else data.X[rows]
    weights = (data.weights * class_weights[data.index])[rows]
    problem = SVMProblem(X, data.labels[rows], C, kernel, weights)._from(data.source_of(rows))
    point = SVMPoint(pair.alpha * problem.y + 0.0, w=X.T @ pair.alpha if kernel is None else None, b=pair.b)
    name = f"{quoted(data.classes[pair.negative])} vs {quoted(data.classes[pair.positive])}"
    return Piece(name, problem, point, data.X, rows)


def voting(order: Sequence[int], found: Sequence[Pair], break_ties: bool = False) -> Any:
    return partial(_vote, np.array(order), [(pair.negative, pair.positive) for pair in found], break_ties)


def _vote(order: Array, classes: list[tuple[int, int]], break_ties: bool, scores: list[Array]) -> Array:
    """The class with most wins. A tie goes to the first in the model's order, or to the greatest total score."""
    wins, totals = np.zeros((2, len(scores[0]), len(order)))
    for (negative, positive), score in zip(classes, scores, strict=True):
        wins[np.arange(len(score)), np.where(score > 0, positive, negative)] += 1
        totals[:, positive] += score
        totals[:, negative] -= score
    merit = np.where(wins == wins.max(axis=1, keepdims=True), totals * break_ties, -np.inf)
    return order[merit[:, order].argmax(axis=1)]


def with_kernel(data: Data, name: str, settings: Mapping[str, Any]) -> tuple[Data, Kernel | None]:
    """LIBSVM's kernel as one of ours. The sigmoid has no class, so its matrix takes the place of X."""
    if name == "linear":
        return data, None
    if name == "rbf":
        return data, RBF(settings["gamma"])
    if name in ("poly", "polynomial"):
        return data, Polynomial(settings["degree"], settings["gamma"], settings["coef0"])
    if name == "sigmoid":
        _limits.require_dense(len(data.index), len(data.index), "the sigmoid kernel's matrix")
        data = replace(data, X=np.tanh(settings["gamma"] * product(data.X, data.X.T) + settings["coef0"]))
        try:
            SVMProblem(data.X, data.index == 0, kernel=Precomputed())
        except InputError as error:
            raise InputError(f"the sigmoid kernel cannot be audited on this data: {error}") from None
    return data, Precomputed()


def locate(data: Data, vectors: Array, classes: Array, first_index: int = 0) -> Array:
    """The sample that each support vector is, or −1. Equal samples of one class are taken in order."""
    waiting = defaultdict(deque)
    for row, key in enumerate(_keys(data.X, data.index, first_index)):
        if data.weights[row] > 0:
            waiting[key].append(row)
    return np.array([waiting[key].popleft() if waiting[key] else -1 for key in _keys(vectors, classes, 0)], dtype=int)


def _keys(X: Array, classes: Array, first_index: int) -> Iterator[str]:
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    for label, start, stop in zip(classes, X.indptr, X.indptr[1:], strict=False):
        entries = zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True)
        yield f"{label} " + " ".join(f"{index + first_index}:{value:.{_WRITTEN_DIGITS}g}" for index, value in entries)


def require_located(support: Array) -> Array:
    if missing := int((support < 0).sum()):
        raise InputError(
            f"{missing:,} of the model's {len(support):,} support vectors are not among the samples of their class; "
            "give the data that it was trained on, scaled in the same way"
        )
    return support


def findings(data: Data, kernel: Kernel | None) -> Iterator[str]:
    if len(data.classes) > 2:
        yield "It is one-vs-one: each pair of classes has an SVM of its own, and they vote."
    if kernel is None or isinstance(kernel, Polynomial):
        mean, mean_square = data.X.mean(axis=0), (data.X * data.X).mean(axis=0)
        if mean @ mean > _FAR**2 * (mean_square - mean * mean).sum():
            yield (
                "The data lies far from the origin. LIBSVM keeps kernel values in single precision, so it loses "
                "digits that no tolerance gives back. Centre the features before fitting."
            )
