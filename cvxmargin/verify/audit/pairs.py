"""Unpacking a LIBSVM or SVC model into one claimed answer for each pair of classes."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ...base.arrays import Array, dense
from ...base.errors import InputError
from ...base.inputs import floats, read_matrix
from ...base.numbers import quoted
from ...kernels import Kernel, Polynomial, Precomputed
from ...kkt.points import SVMPoint
from ...models import libsvm
from ...models.source import Source
from .fit import Data, Piece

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


@dataclass(frozen=True, eq=False)
class _Subset(Source):
    """Names a sample by its row in the user's data, when a problem holds only some of the rows."""

    rows: Array = None

    def sample(self, index: int) -> str:
        return super().sample(self.rows[index] if self.lines is None else index)


def pairs(data: Data, order: Sequence[int], support: Array, coefficients: Array, intercepts: Any) -> list[Pair]:
    """Unpack LIBSVM's table. `order` is the model's order of the classes, and each f is positive for the earlier."""
    found = []
    for (i, j), b in zip(libsvm.class_pairs(len(order)), intercepts, strict=True):
        alpha = np.zeros(len(data.index))
        for own, other in ((i, j), (j, i)):
            members = data.index[support] == order[own]
            alpha[support[members]] = coefficients[libsvm.table_row(own, other), members]
        rows, sign = np.flatnonzero(np.isin(data.index, (order[i], order[j]))), 1 if order[i] > order[j] else -1
        found.append(Pair(min(order[i], order[j]), max(order[i], order[j]), rows, sign * alpha[rows], float(sign * b)))
    return sorted(found, key=lambda pair: (pair.negative, pair.positive))


def piece(data: Data, kernel: Kernel | None, pair: Pair, C: float, class_weights: Array) -> Piece:
    weights = data.weights * class_weights[data.index]
    lines = None if data.source.lines is None else data.source.lines[pair.rows]
    source = _Subset(**vars(data.source) | {"lines": lines, "rows": pair.rows})
    problem = libsvm.pair_problem(data.X, data.labels, weights, pair.rows, kernel, C=C).with_source(source)
    libsvm.forget_kernel_matrix(problem)
    point = SVMPoint(pair.alpha * problem.y + 0.0, w=problem.X.T @ pair.alpha if kernel is None else None, b=pair.b)
    name = f"{quoted(data.classes[pair.negative])} vs {quoted(data.classes[pair.positive])}"
    return Piece(name, problem, point, data.X, pair.rows)


def voting(order: Sequence[int], break_ties: bool = False) -> Callable[[Array], Array]:
    """The class with most wins. An unbroken tie goes to the first in the model's order."""
    return lambda scores: np.take(order, libsvm.votes(len(order), scores, break_ties)[:, order].argmax(axis=1))


def with_kernel(data: Data, name: Any, settings: Mapping[str, Any]) -> tuple[Data, Kernel | None]:
    kernel, function = libsvm.named_kernel(name, **settings)
    X = data.X if function is None else floats(read_matrix(function(data.X, data.X)))
    return replace(data, X=dense(X) if isinstance(kernel, Precomputed) else X), kernel


def locate(data: Data, vectors: Array, classes: Array, first_index: int = 0) -> Array:
    """The sample that each support vector is, or −1. Equal samples of one class are taken in order."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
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
