"""The two ways to give a primal and a dual: as functions of the data, or as problems that may share parameters."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np

from ...base.errors import InputError
from ...base.numbers import a_kind, quoted
from ...program.model import Model
from ...program.reading import Program
from .forms import same_data
from .instances import Instance

Builder: TypeAlias = Callable[[np.ndarray, np.ndarray, float], cp.Problem]
Formulas: TypeAlias = Mapping[Any, Any]

_FACTORS = (0.37, 2.9, 0.04, 17.0, 0.7, 6.1)  # never 1, at which γ, γ² and 1/γ are the same


@dataclass(frozen=True, eq=False)
class Pair:
    """`problems` gives the primal and the dual on an instance, and `formulas` what is claimed of that dual."""

    problems: Callable[[Instance], tuple[cp.Problem, cp.Problem]]
    formulas: Callable[[Instance, cp.Problem], Formulas] | None


def from_functions(primal: Builder, dual: Builder, recover: Callable[..., Formulas] | None, first: Instance) -> Pair:
    """Build both anew for each instance. They are refused if they give other numbers for the same data."""
    for role, builder in (("primal", primal), ("dual", dual)):
        if not same_data(_build(builder, role, first), _build(builder, role, first)):
            raise InputError(
                f"the {role} is not deterministic: called twice on the same data, it gave problems with different "
                "numbers; draw random numbers outside both functions, or from a generator with a fixed seed"
            )
    if recover is not None and not callable(recover):
        raise InputError('with functions, recover is one too: (X, y, C, dual_problem) -> {"w": formula}')

    def formulas(instance: Instance, problem: cp.Problem) -> Formulas:
        assert recover is not None
        return _call(recover, "recover function", instance, problem)

    return Pair(lambda i: (_build(primal, "primal", i), _build(dual, "dual", i)), formulas if recover else None)


def _call(function: Callable[..., Any], role: str, instance: Instance, *more: object) -> Any:
    try:
        return function(instance.X.copy(), instance.y.copy(), instance.C, *more)
    except Exception as error:
        raise InputError(
            f"the {role} raised {type(error).__name__} {quoted(error, 200)} on the data {instance.described()}; "
            "make it a function of any (X, y, C), or pass targets= or instances="
        ) from error


def _build(builder: Builder, role: str, instance: Instance) -> cp.Problem:
    problem = _call(builder, role, instance)
    problem = problem.cvxpy if isinstance(problem, Model) else problem
    if not isinstance(problem, cp.Problem):
        raise InputError(f"the {role} returned {a_kind(problem)}; return a cvxpy.Problem, without solving it")
    return problem


@contextmanager
def from_problems(
    primal: cp.Problem, dual: cp.Problem, recover: Formulas | None, rng: np.random.Generator
) -> Iterator[tuple[Pair, list[Instance]]]:
    """The pair, and settings of its shared parameters. Every value in the problems is put back afterwards."""
    theirs = {parameter.id for parameter in dual.parameters()}
    names = Program.read(primal, convex=False).parameters
    shared = {name: parameter for name, parameter in names.items() if parameter.id in theirs}
    leaves = [leaf for problem in (primal, dual) for leaf in problem.variables() + problem.parameters()]
    leaves += [leaf for problem in (primal, dual) for c in problem.constraints for leaf in c.dual_variables]
    kept = [leaf._value for leaf in leaves]  # as stored, which for a sparse variable is not `value`

    def problems(instance: Instance) -> tuple[cp.Problem, cp.Problem]:
        for name, value in instance.parameters.items():
            shared[name].value = value
        return primal, dual

    try:
        yield Pair(problems, None if recover is None else lambda *_: recover), list(_settings(shared, rng))
    finally:
        for leaf, value in zip(leaves, kept, strict=True):
            leaf._value = value


def _settings(shared: dict[str, cp.Parameter], rng: np.random.Generator) -> Iterator[Instance]:
    """The values as given, then each parameter at each factor in its own order, so that no two move together."""
    given = {name: parameter.value for name, parameter in shared.items()}
    empty = np.zeros((0, 0)), np.zeros(0), np.nan
    if all(value is not None for value in given.values()):
        yield Instance(*empty, "as given", given)
    for number in range(len(_FACTORS) if shared else 0):
        values = {}
        for place, (name, parameter) in enumerate(shared.items()):
            value = given[name].toarray() if hasattr(given[name], "toarray") else given[name]
            if value is None or not np.any(value):
                value = rng.uniform(0.5, 2, parameter.shape) * (-1 if parameter.is_nonpos() else 1)
            value = value * _FACTORS[(number + place) % len(_FACTORS)]
            if parameter.size > 1 or place >= len(_FACTORS):
                value = value * np.round(rng.uniform(0.5, 1.5, parameter.shape), 1)
            if number % 3 == 2 and not (parameter.is_nonneg() or parameter.is_nonpos() or parameter.attributes["PSD"]):
                value = value * (rng.choice([-1, 1], parameter.shape) if parameter.size > 1 else -1)
            values[name] = parameter.project(np.asarray(value, dtype=float))
        yield Instance(*empty, f"variation {number + 1}", values)
