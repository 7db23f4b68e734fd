"""Trying a primal and a hand-derived dual on many instances."""

import numbers
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...base.numbers import quoted
from ...base.progress import progress
from . import trial
from .instances import TARGETS, seeded, supplied, tiny
from .result import Counterexample, DualCheck
from .shrink import shrink
from .trial import AGREES, FAULTS, INCONCLUSIVE, Builder, Trial


def check_dual(
    primal: Builder,
    dual: Builder,
    *,
    targets: str = "binary",
    instances: Iterable[tuple[Any, Any, float]] | None = None,
    seed: int = 0,
) -> DualCheck:
    """Test whether `dual` has the same optimal value as `primal`, and find a small counterexample if not.

    Agreement is evidence, not proof. A difference is reported only after both answers were checked.

    Parameters
    ----------
    primal, dual : callable
        Functions ``(X, y, C) -> cvxpy.Problem``. The rows of X are samples.
    targets : {"binary", "multiclass", "regression"}
        Whether y holds ±1, the class indices 0 to K − 1, or real numbers.
    instances : list of (X, y, C), optional
        Data to use in place of the seeded instances.
    seed : int
        Another seed gives other instances.

    Returns
    -------
    DualCheck
        With ``ok``, ``verdict`` and ``counterexample``.

    Examples
    --------
    >>> import cvxpy as cp
    >>> def ridge(X, y, C):
    ...     w = cp.Variable(X.shape[1])
    ...     return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum_squares(y - X @ w)))
    >>> def dual(X, y, C):
    ...     lam = cp.Variable(len(y))
    ...     return cp.Problem(cp.Maximize(y @ lam - cp.sum_squares(X.T @ lam) / 2 - cp.sum_squares(lam) / (4 * C)))
    >>> check_dual(ridge, dual, targets="regression").verdict
    'agrees'
    """
    for role, builder in (("primal", primal), ("dual", dual)):
        if not callable(builder):
            raise InputError(f"the {role} is a {type(builder).__name__}; pass a function (X, y, C) -> cvxpy.Problem")
    if not isinstance(targets, str) or targets not in TARGETS:
        raise InputError(f"targets is {quoted(targets)}; choose from {', '.join(TARGETS)}")
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"seed is {quoted(seed)}; give a whole number, 0 or more")
    rng = np.random.default_rng(seed)
    chosen = list(seeded(targets, rng)) if instances is None else supplied(instances, targets)
    run = partial(trial.run, primal, dual)
    with progress("checking the dual") as report:
        trials = []
        for number, instance in enumerate(chosen, 1):
            report(f"instance {number} of {len(chosen)}")
            trials.append(run(instance))
        failures = [trial for trial in trials if trial.outcome in FAULTS]
        if not failures:
            return DualCheck(_verdict_without_failures(trials), None, trials)
        report("shrinking a counterexample")
        worst = min(failures, key=lambda trial: (FAULTS.index(trial.outcome), not np.isfinite(trial.primal)))
        # The user's own data may have a structure that the dual relies on, so fresh data is not put in its place.
        starts = tiny(targets, rng) if instances is None else ()
        classes = targets != "regression" and not (worst.instance.y % 1).any()
        small = shrink(worst, run, starts, classes)
    found = small.instance
    written = -small.dual if small.flipped else small.dual
    return DualCheck(
        small.outcome, Counterexample(found.X, found.y, found.C, primal=small.primal, dual=written), trials
    )


def _verdict_without_failures(trials: list[Trial]) -> str:
    # Zero equals zero under many a wrong factor, so it is no evidence.
    evidence = [trial for trial in trials if trial.outcome == AGREES and trial.primal != 0]
    if not evidence or any(trial.outcome == INCONCLUSIVE for trial in trials):
        return INCONCLUSIVE
    return f"{AGREES} up to sign" if evidence[0].flipped else AGREES
