"""Making a failure small enough to work by hand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...base.errors import InputError
from .instances import Instance
from .trial import Trial

_ATTEMPTS = 250  # a few seconds
_VISIBLE = 1e-3  # a smaller difference would be lost in a hand calculation
_SIMPLE_PENALTIES = (1.0, 2.0, 0.5, 10.0, 0.1, 100.0, 0.01)
_FEW_ENTRIES = 24  # single entries are simplified only once there are this few


def shrink(failure: Trial, run: Callable[[Instance], Trial], starts: Iterable[Instance], classes: bool) -> Trial:
    """The simplest instance found that fails in the same way. With `classes`, every label stays present."""
    seen: set[tuple[object, ...]] = set()

    def first_to_fail(candidates: Iterable[Instance]) -> Trial | None:
        for candidate in candidates:
            key = (candidate.X.shape, candidate.X.tobytes(), candidate.y.tobytes(), candidate.C)
            if len(seen) >= _ATTEMPTS:
                break
            if key in seen:
                continue
            seen.add(key)
            try:
                trial = run(candidate)
            except InputError:  # the user's functions need not accept data this small
                continue
            if _as_telling(trial, failure):
                return trial
        return None

    best = first_to_fail(starts) or failure
    while simpler := first_to_fail(_simpler(replace(best.instance, name="the counterexample"), classes)):
        best = simpler
    return best


def _as_telling(trial: Trial, failure: Trial) -> bool:
    if trial.outcome != failure.outcome or (np.isfinite(failure.primal) and not np.isfinite(trial.primal)):
        return False
    return trial.outcome == "not convex" or abs(trial.primal - trial.dual) >= min(
        _VISIBLE, abs(failure.primal - failure.dual) / 10
    )


def _simpler(instance: Instance, classes: bool) -> Iterator[Instance]:
    X, y, C = instance.X, instance.y, instance.C
    for rows in _subsets(len(X)):
        if len(np.unique(y[rows])) == len(np.unique(y)) if classes else len(rows) > 1:
            yield replace(instance, X=X[rows], y=y[rows])
    for columns in _subsets(X.shape[1]):
        yield replace(instance, X=X[:, columns])
    rank = _SIMPLE_PENALTIES.index(C) if C in _SIMPLE_PENALTIES else None
    if np.isfinite(C):
        yield from (replace(instance, C=penalty) for penalty in _SIMPLE_PENALTIES[:rank])
    yield from (replace(instance, X=plainer) for plainer in _plainer(X))
    if not classes:
        yield from (replace(instance, y=plainer.astype(y.dtype)) for plainer in _plainer(y))


def _subsets(count: int) -> Iterator[np.ndarray]:
    """Indices with a half left out, then a quarter, and so on down to a single one."""
    width = count // 2
    while width:
        for start in range(0, count, width):
            yield np.delete(np.arange(count), slice(start, start + width))
        width //= 2


def _plainer(values: np.ndarray) -> Iterator[np.ndarray]:
    """Whole numbers in place of fractions, and smaller ones in place of whole numbers."""
    largest = abs(values).max()
    if (values % 1).any():
        yield from (np.round(values * factor) + 0.0 for factor in (3 / largest, 1, 9 / largest, 30 / largest))
    elif largest > 1:
        yield np.trunc(values / 2) + 0.0
    if values.size <= _FEW_ENTRIES:
        for index in map(tuple, np.argwhere(values)):
            for entry in (0, np.round(values[index]), np.trunc(values[index] / 2)):
                if entry != values[index]:
                    changed = values.copy()
                    changed[index] = entry + 0.0
                    yield changed
