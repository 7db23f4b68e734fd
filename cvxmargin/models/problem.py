"""What the SVM and the softmax problem share: the data, its weights, and immutability."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from ..base.arrays import Array, ReadOnlyArrays, frozen, is_rational
from ..base.display import Block, Displayed, Table
from ..base.errors import InputError
from ..base.inputs import column_names, floats, rational, read_matrix, read_positive, read_weights
from ..base.numbers import Number, quoted, show
from .source import Source
from .statements import Statement


class Problem(Displayed, ReadOnlyArrays):
    """Data, C and weights, in floats. `in_fractions` is the same problem with the numbers as they were written."""

    X: Array
    C: Number
    sample_weight: Array
    fit_intercept: bool
    classes: Array
    class_index: Array
    source: Source
    arguments: dict[str, Any]
    _twin: Any = None  # the float problem, on a rational one

    def __init__(self, X: Any, C: Any, sample_weight: Any, fit_intercept: bool) -> None:
        if not isinstance(fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept is {quoted(fit_intercept)}; give True or False")
        source = Source(column_names(X))
        X = read_matrix(X)
        C = read_positive(C, "C", infinite=True)
        weights = read_weights(sample_weight, X.shape[0])
        self._set(
            X=frozen(floats(X)),
            C=float(C),
            sample_weight=frozen(floats(weights)),
            fit_intercept=bool(fit_intercept),
            source=source,
            arguments={"X": X, "C": C, "sample_weight": weights, "fit_intercept": fit_intercept},
        )

    def _set(self, **values: Any) -> None:
        self.__dict__.update(values)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        self.__delattr__(name)

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a problem cannot be changed; use problem.replace({name}=...) to get a new one")

    def replace(self, **changes: Any) -> Self:
        """A new problem with some of the constructor's arguments changed, as in ``problem.replace(C=10)``."""
        changed = type(self)(**self.arguments | changes)
        return changed if "X" in changes else changed.with_source(self.source)

    @property
    def labels(self) -> Array:
        """Each sample's label, as it was given."""
        return self.classes[self.class_index]

    def with_source(self, source: Source) -> Self:
        """Record, on a problem that was just built, where its data came from."""
        self._set(source=source)
        return self

    def _require_weight_in_every_class(self, totals: Array) -> None:
        if (empty := np.flatnonzero(totals == 0)).size:
            raise InputError(
                f"class {quoted(self.classes[empty[0]])} has zero total weight; "
                "give one of its samples a positive weight, or drop the class"
            )

    @property
    def infinite_C(self) -> bool:
        """Whether C is infinite: a hard margin, or no penalty."""
        return bool(self.C == math.inf)

    @cached_property
    def counted(self) -> Array:
        """Which samples have a positive weight."""
        return self.sample_weight > 0

    @property
    def is_exact(self) -> bool:
        return is_rational(self.X)

    @property
    def in_floats(self) -> Self:
        return self._twin or self

    @cached_property
    def in_fractions(self) -> Self:
        if self.is_exact:
            return self
        X, C, weights = (rational(self.arguments[name]) for name in ("X", "C", "sample_weight"))
        return self.copy_with(X=frozen(X), C=C, sample_weight=frozen(weights), _twin=self)

    def copy_with(self, **values: Any) -> Self:
        """A copy with these attributes changed to values that are known to be valid."""
        twin = copy.copy(self)
        for name in list(vars(twin)):
            if isinstance(getattr(type(self), name, None), cached_property):
                del twin.__dict__[name]
        twin._set(**values)
        return twin

    def read_new_samples(self, X: Any) -> Array:
        """New rows in this problem's coordinates and kind of number. A data frame's columns go by name."""
        names, given = self.source.feature_names, list(getattr(X, "columns", ()))
        if names and any(isinstance(name, str) for name in given):
            if missing := [name for name in names if name not in given]:
                raise InputError(f"X has no column {quoted(missing[0])}; give the columns that the problem had")
            X = X[list(names)]
        X = read_matrix(X)
        if X.shape[1] != self.X.shape[1]:
            raise InputError(f"X has {X.shape[1]} columns but the problem has {self.X.shape[1]}; give the same ones")
        X = self.source.standardize(X)
        return rational(X) if self.is_exact else floats(X)

    def describe_data(self) -> str:
        m, d = self.X.shape
        parts = [f"C = {show(self.C)}", f"{m:,} samples", f"{d:,} feature{'s' * (d != 1)}"]
        parts += ["standardised"] * (self.source.mean is not None)
        parts += ["weighted"] * bool((self.sample_weight != 1).any())
        parts += ["no intercept"] * (not self.fit_intercept)
        return ", ".join(parts)

    def describe(self) -> str:
        raise NotImplementedError

    def statements(self) -> tuple[Statement, Statement]:
        """The primal and the dual, as formulas."""
        raise NotImplementedError

    def display(self) -> Iterator[Block]:
        yield self.describe()
        yield from (Table([], list(statement.items())) for statement in self.statements())
