"""The data that another library's model was trained on, and that model's numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy import sparse

from ...base import limits
from ...base.arrays import Array, Matrix, dense
from ...base.errors import InputError
from ...base.inputs import (
    as_array,
    column_names,
    floats,
    one_per_sample,
    read_distributions,
    read_labels,
    read_matrix,
    read_numbers,
    read_weights,
)
from ...base.numbers import quoted
from ...models.source import Source

Targets: TypeAlias = Literal["classes", "numbers", "none"]


@dataclass(frozen=True, eq=False)
class Given:
    """The training data as the user passed it. A pipeline may need it so, as a data frame or as text."""

    X: Any
    y: Any
    sample_weight: Any
    source: Source | None = None

    def read(self, targets: Targets, soft: bool = False) -> "Data":
        """With `soft`, y may hold a distribution over the classes for each sample."""
        X, y = floats(read_matrix(plain(self.X))), plain(self.y)
        count, source = X.shape[0], self.source or Source(column_names(self.X))
        weights = floats(read_weights(plain(self.sample_weight), count))
        classes, index = np.arange(1), np.zeros(count, int)
        if targets == "none":
            y = np.zeros(count)
        elif y is None:
            raise InputError("y is missing; give the labels or values that the model was trained on")
        elif targets == "numbers":
            y = floats(one_per_sample(read_numbers(y, "y"), "y", count))
        elif soft and len(shape := as_array(dense(y), "y").shape) == 2 and shape[1] > 1:
            y = floats(read_distributions(y, "y"))
            classes, index = np.arange(shape[1]), y.argmax(axis=1)
        else:
            classes, index = read_labels(y, count)
            y = classes[index]
        return Data(X, y, classes, index, weights, source)


@dataclass(frozen=True, eq=False)
class Data:
    """`index` is each sample's position in the sorted `classes`. Data without classes counts as one class."""

    X: Matrix
    y: Array
    classes: Array
    index: Array
    weights: Array
    source: Source

    def one_against_rest(self, position: int) -> Self:
        own = self.index == position
        return replace(self, y=own, classes=np.array([False, True]), index=own.astype(int))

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


def plain(value: Any) -> Any:
    """A PyTorch tensor, or a list of them, as arrays, without importing PyTorch. Anything else is left as it is."""
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        return [plain(entry) for entry in value]
    if not (hasattr(value, "detach") and hasattr(value, "is_floating_point")):
        return value
    value = value.detach().cpu()
    if hasattr(value, "to_dense"):  # which leaves a dense tensor as it is
        remedy = "give it as a scipy sparse matrix"
        limits.require_at_most(int(np.prod(value.shape)), limits.DENSE_ENTRIES, "entries in a tensor", remedy)
        value = value.to_dense()
    return (value.double() if value.is_floating_point() else value).numpy()[()]


def coefficients(value: Any, name: str) -> Array:
    """A model's numbers as dense floats."""
    value = dense(plain(value))
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"the model's {name} is not an array of numbers; give the fitted values") from None
    if not np.isfinite(array).all():
        raise InputError(f"the model's {name} holds NaN or infinity, so its training diverged; train it again")
    return array
