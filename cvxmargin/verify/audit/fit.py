"""Another library's model, restated as problems of this package with a claimed answer to each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ...base.arrays import Array, blocks, dense
from ...base.errors import InputError
from ...base.inputs import as_array, column_names, floats, read_distributions, read_labels, read_matrix, read_weights
from ...base.numbers import quoted
from ...kernels import Kernel, Precomputed
from ...models.source import Source


@dataclass(frozen=True, eq=False)
class Data:
    """The training data. `index` is each sample's position in the sorted `classes`."""

    X: Array
    classes: Array
    index: Array
    weights: Array
    source: Source
    distributions: Array = None  # soft targets, which only plain weights can have been trained on

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, source: Source | None, soft: bool = False) -> Self:
        matrix, y = floats(read_matrix(plain(X))), plain(y)
        count, source = matrix.shape[0], source or Source(column_names(X))
        weights = floats(read_weights(plain(sample_weight), count))
        if soft and len(shape := as_array(dense(y), "y").shape) == 2 and shape[1] > 1:
            Y = floats(read_distributions(y, "y"))
            return cls(matrix, np.arange(shape[1]), Y.argmax(axis=1), weights, source, Y)
        return cls(matrix, *read_labels(y, count), weights, source)

    @property
    def labels(self) -> Array:
        return self.classes[self.index] if self.distributions is None else self.distributions

    def one_against_rest(self, position: int) -> Self:
        return replace(self, classes=np.array([False, True]), index=(self.index == position).astype(int))

    def with_constant(self, value: float) -> Self:
        """With one more feature that is always `value`. Its weight is an intercept that the penalty reaches."""
        m, d = self.X.shape
        column = np.full((m, 1), float(value))
        X = sparse.hstack([self.X, column], format="csr") if sparse.issparse(self.X) else np.hstack([self.X, column])
        names = self.source.feature_names and (*self.source.feature_names, "(intercept)")
        return replace(self, X=X, source=_Extended(**vars(replace(self.source, feature_names=names)), constant=d))

    def require_classes(self, classes: Sequence[Any]) -> None:
        if list(self.classes) != list(classes):
            ours, theirs = (
                ", ".join(map(quoted, names[:5])) + ", …" * (len(names) > 5) for names in (self.classes, classes)
            )
            raise InputError(f"the labels are {ours} but the model's are {theirs}; give the data it was trained on")


@dataclass(frozen=True, eq=False)
class _Extended(Source):
    constant: int = -1

    def feature(self, index: int) -> str:
        return "intercept" if index == self.constant else super().feature(index)


@dataclass(frozen=True, eq=False)
class Piece:
    """One optimisation that the library ran, on the `rows` of X. A point without λ gets the optimum's."""

    name: str
    problem: Any
    point: Any
    X: Array
    rows: Array


def largest(scores: Array) -> Array:
    """The class with the highest score. A single score is that of the last class against the first."""
    return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Fit:
    """A whole model. `decide` turns its pieces' scores into classes, and `remedy` says how to fit it better."""

    name: str
    pieces: list[Piece]
    remedy: str
    findings: list[str] = field(default_factory=list)
    decide: Callable[[Array], Array] = largest


def against_rest(data: Data, pieces: Sequence[Piece]) -> list[Piece]:
    """Name the pieces of a model that has one for each class, or a single one for two classes."""
    if len(pieces) == 1:
        return list(pieces)
    return [replace(piece, name=f"{quoted(name)} vs rest") for name, piece in zip(data.classes, pieces, strict=True)]


def expansion(kernel: Kernel | None, X: Array, training: Array, rows: Array, alpha: Array) -> Array:
    """Σ αⱼ k(x, xⱼ) for each row x of X, where xⱼ runs over the `rows` of `training`."""
    rows, alpha = rows[alpha != 0], alpha[alpha != 0]
    if kernel is None:
        return X @ (training[rows].T @ alpha)
    if isinstance(kernel, Precomputed):
        return X[:, rows] @ alpha
    vectors = training[rows]
    return np.concatenate([kernel._matrix(X[block], vectors) @ alpha for block in blocks(X.shape[0], len(rows))])


def plain(value: Any) -> Any:
    """A PyTorch tensor as an array, without importing PyTorch. Anything else is left as it is."""
    if not (hasattr(value, "detach") and hasattr(value, "is_floating_point")):
        return value
    value = value.detach().cpu()
    return (value.double() if value.is_floating_point() else value).numpy()


def coefficients(value: Any, name: str) -> Array:
    """A model's numbers as dense floats."""
    try:
        array = np.array(dense(plain(value)), dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"the model's {name} is not an array of numbers; give the fitted values") from None
    if not np.isfinite(array).all():
        raise InputError(f"the model's {name} holds NaN or infinity, so its training diverged; train it again")
    return array
