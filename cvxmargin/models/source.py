"""Where the data came from: names, line numbers, and any standardisation."""

from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array, dense, frozen
from ..base.inputs import floats
from ..base.numbers import quoted


@dataclass(frozen=True, eq=False)
class Source:
    """What reports need to name a sample or a feature, and what prediction needs to read new ones."""

    feature_names: tuple[str, ...] | None = None
    label_name: str | None = None
    columns: tuple[int, ...] | None = None  # the features' positions in a table file
    label_column: int | None = None
    column_count: int | None = None
    lines: Array | None = None
    mean: Array | None = None
    scale: Array | None = None

    def sample(self, index: int) -> str:
        return f"sample {index}" if self.lines is None else f"line {self.lines[index]}"

    def feature(self, index: int) -> str:
        if self.feature_names:
            return quoted(self.feature_names[index], 20)
        if self.columns:
            return f"column {self.columns[index] + 1}"
        return f"feature {index + (self.lines is not None)}"  # a LIBSVM file counts from 1

    def standardizing(self, X: Array) -> "Source":
        """This source, set to give each column of X mean 0 and standard deviation 1."""
        X = dense(floats(X))
        varies = np.ptp(X, axis=0) > 0
        mean, scale = np.where(varies, X.mean(axis=0), X[0]), np.where(varies, X.std(axis=0), 1)
        return replace(self, mean=frozen(mean), scale=frozen(scale))

    def standardize(self, X: Array) -> Array:
        return X if self.mean is None else (dense(floats(X)) - self.mean) / self.scale
