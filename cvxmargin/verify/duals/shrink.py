"""Making a failure small enough to work by hand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...base.errors import InputError
from .instances import Instance
from .trial import Trial

_ATTEMPTS = 250  # a few seconds
_VISIBLE = 1e-3  # a smaller difference would be lost in a hand calculation
_SIMPLE_PENALTIES = (1.0, 2.0, 0.5, 10.0, 0.1, 100.0, 0.01)
_FEW_ENTRIES = 24  # single entries are simplified only once there are this few
_ROUNDED = 1e-6  # data that was centred or scaled, and perhaps saved, is off by no more than this

# What a dual may rely on without saying so. If the user's data has one of these, a smaller instance must keep it.
_ASSUMPTIONS: dict[str, Callable[[np.ndarray, np.ndarray], object]] = {
    "centred features": lambda X, y: (abs(X.mean(axis=0)) <= _ROUNDED * abs(X).max()).all(),
    "targets that sum to zero": lambda X, y: (abs(y.mean(axis=0)) <= _ROUNDED * abs(y).max()).all(),
    "features of variance 1": lambda X, y: any(np.allclose(X.var(axis=0, ddof=ddof), 1) for ddof in (0, 1)),
    "rows of length 1": lambda X, y: np.allclose(np.linalg.norm(X, axis=1), 1),
    "columns of length 1": lambda X, y: np.allclose(np.linalg.norm(X, axis=0), 1),
    "orthogonal columns": lambda X, y: 1 < X.shape[1] <= len(X) and np.allclose(np.triu(X.T @ X, 1), 0),
    "a constant feature": lambda X, y: (X == 1).all(axis=0).any(),
    "a symmetric X": lambda X, y: X.shape == X.T.shape and np.allclose(X, X.T),
    "no negative features": lambda X, y: (X >= 0).all(),
    "no negative targets": lambda X, y: (y >= 0).all(),
    "independent features": lambda X, y: np.linalg.matrix_rank(X) == X.shape[1],
    "independent samples": lambda X, y: np.linalg.matrix_rank(X) == len(X),
}


def assumptions(instances: Sequence[Instance]) -> list[str]:
    """The usual assumptions that all of these instances meet."""
    return [name for name, holds in _ASSUMPTIONS.items() if all(len(i.X) > 1 and holds(i.X, i.y) for i in instances)]


def shrink(
    failure: Trial, run: Callable[..., Trial], starts: Iterable[Instance], classes: bool, kept: list[str]
) -> Trial:
    """The simplest instance found that fails in the same way and meets `kept`. With `classes`, every label stays."""
    seen: set[tuple[object, ...]] = set()

    def first_to_fail(candidates: Iterable[Instance]) -> Trial | None:
        for candidate in candidates:
            if "centred features" in kept:
                candidate = replace(candidate, X=candidate.X - candidate.X.mean(axis=0))
            key = (candidate.X.shape, candidate.X.tobytes(), candidate.y.tobytes(), candidate.C)
            if len(seen) >= _ATTEMPTS:
                break
            if key in seen or not all(_ASSUMPTIONS[name](candidate.X, candidate.y) for name in kept):
                continue
            seen.add(key)
            try:
                trial = run(candidate, careful=False)
            except InputError:  # the user's functions need not accept data this small
                continue
            if _as_telling(trial, failure):
                return trial
        return None

    chain = [first_to_fail(starts) or failure]
    while simpler := first_to_fail(_simpler(replace(chain[-1].instance, name="the counterexample"), classes)):
        chain.append(simpler)
    # The search took solvers at their word, so the result is the simplest instance whose values pass their check.
    checked = (run(trial.instance) for trial in reversed(chain))
    return next((trial for trial in checked if _as_telling(trial, failure)), failure)


def _as_telling(trial: Trial, failure: Trial) -> bool:
    if trial.outcome != failure.outcome or (np.isfinite(failure.primal) and not np.isfinite(trial.primal)):
        return False
    return trial.outcome in ("not convex", "wrong recovery") or abs(trial.primal - trial.dual) >= min(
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
