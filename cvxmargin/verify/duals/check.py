"""Trying a primal and a hand-derived dual on many instances."""

import contextlib
import numbers
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ...base.display import Block, Table
from ...base.errors import InputError
from ...base.numbers import a_kind, quoted
from ...base.progress import progress
from ...base.quiet import quietly
from ...program.dual import dualize
from ...program.model import Model, is_cvxpy
from ...program.reading import Program
from ...program.statement import stated
from ...program.typeset import Typesetter
from . import trial
from .instances import TARGETS, Instance, seeded, supplied, tiny
from .pairs import Pair, from_functions, from_problems
from .result import Counterexample, DualCheck
from .shrink import assumptions, shrink
from .trial import AGREES, FAULTS, INCONCLUSIVE, Trial


def check_dual(
    primal: Any,
    dual: Any,
    *,
    targets: str = "binary",
    instances: Iterable[tuple[Any, Any, float]] | None = None,
    seed: int = 0,
    recover: Any = None,
) -> DualCheck:
    """Test whether `dual` has the same optimal value as `primal`, and find a small counterexample if not.

    Agreement is evidence, not proof. A difference is reported only after both answers were checked.

    Parameters
    ----------
    primal, dual : cvxpy.Problem or callable
        Two problems, whose shared parameters are varied within their declared signs and then put back.
        Or two functions ``(X, y, C) -> cvxpy.Problem``, where the rows of X are samples.
    targets : {"binary", "multiclass", "regression"}
        Whether y holds ±1, the class indices 0 to K − 1, or real numbers.
    instances : list of (X, y, C), optional
        Data to use in place of the seeded instances.
    seed : int
        Another seed gives other instances.
    recover : dict or callable, optional
        Formulas to check too, as ``{w: X.T @ cp.multiply(lam, y)}``. With functions, it is a function
        ``(X, y, C, dual_problem) -> dict`` whose keys are the names of primal variables.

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
    if not isinstance(targets, str) or targets not in TARGETS:
        raise InputError(f"targets is {quoted(targets)}; choose from {', '.join(TARGETS)}")
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"seed is {quoted(seed)}; give a whole number, 0 or more")
    rng = np.random.default_rng(seed)
    if is_cvxpy(primal) and is_cvxpy(dual):
        if instances is not None or targets != "binary":
            raise InputError("instances and targets are data for functions; with problems, share a cvxpy.Parameter")
        problems = (problem.cvxpy if isinstance(problem, Model) else problem for problem in (primal, dual))
        with from_problems(next(problems), next(problems), recover, rng) as (pair, settings):
            return _compare(pair, settings, lambda failure: (failure, []))
    for role, builder in (("primal", primal), ("dual", dual)):
        if not callable(builder):
            raise InputError(
                f"the {role} is {a_kind(builder)}; pass a function (X, y, C) -> cvxpy.Problem for each, "
                "or two cvxpy problems"
            )
    chosen = list(seeded(targets, rng)) if instances is None else supplied(instances, targets)
    pair = from_functions(primal, dual, recover, chosen[0])

    def smaller(failure: Trial) -> tuple[Trial, list[Block]]:
        classes = targets != "regression" and not (failure.instance.y % 1).any()
        if instances is None:
            return shrink(failure, partial(trial.run, pair), tiny(targets, rng), classes, []), []
        # The user's own data may have a structure that the dual relies on, so fresh data is not put in its place.
        kept = assumptions(chosen)
        note = (
            f"This was shrunk from your {failure.instance.name}, which fails too"
            f"{', keeping ' * bool(kept)}{', '.join(kept)}. If your dual assumes more of the data, work from that."
        )
        return shrink(failure, partial(trial.run, pair), (), classes, kept), [note]

    return _compare(pair, chosen, smaller)


def _compare(pair: Pair, chosen: list[Instance], smaller: Callable[[Trial], tuple[Trial, list[Block]]]) -> DualCheck:
    with progress("checking the dual") as report:
        trials = []
        for number, instance in enumerate(chosen, 1):
            report(f"instance {number} of {len(chosen)}")
            trials.append(trial.run(pair, instance))
        failures = [trial for trial in trials if trial.outcome in FAULTS]
        if not failures:
            fixed = "The problems share no cvxpy.Parameter, so only these numbers were tried, and a 1 can hide a slip."
            return DualCheck(_verdict_without_failures(trials), None, trials, [fixed] * (not chosen[0].setting()))
        report("shrinking a counterexample")
        worst = min(failures, key=lambda trial: (FAULTS.index(trial.outcome), not np.isfinite(trial.primal)))
        small, notes = smaller(worst)
    found = small.instance
    counterexample = Counterexample(
        *(found.X, found.y, found.C),
        parameters=found.parameters,
        primal=small.primal,
        dual=-small.dual if small.flipped else small.dual,
        _flipped=small.flipped,
        _reason="the dual is not convex" if small.outcome == "not convex" else small.reason,
    )
    return DualCheck(small.outcome, counterexample, trials, [*notes, *_side_by_side(pair, worst.instance)])


def _side_by_side(pair: Pair, instance: Instance) -> Iterator[Block]:
    """The user's dual and the derived one, unless the primal has an atom that `dualize` refuses."""
    primal, dual = pair.problems(instance)
    names = {"X": instance.X, "y": instance.y, "C": instance.C} if instance.X.size else {}
    with quietly(), contextlib.suppress(InputError):
        derived = dualize(trial.readable(primal), names=names)
        yours = Typesetter(program := Program.read(dual, convex=False), names)
        yield from ["Your dual:", Table([], stated(yours, program)), *yours.legend()]
        yield from ["The dual derived from your primal:", *derived.display()]


def _verdict_without_failures(trials: list[Trial]) -> str:
    # Zero equals zero under many a wrong factor, so it is no evidence.
    evidence = [trial for trial in trials if trial.outcome == AGREES and trial.primal != 0]
    if not evidence or any(trial.outcome == INCONCLUSIVE for trial in trials):
        return INCONCLUSIVE
    return f"{AGREES} up to sign" if evidence[0].flipped else AGREES
