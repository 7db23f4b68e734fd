"""Believing nothing that a file says about its answer."""

import warnings
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import KKTError
from ..base.numbers import show
from ..base.tolerances import RELATIVE
from ..kkt.decide import as_point, judge, solution_of
from ..kkt.families import family_of
from ..kkt.points import Point
from ..kkt.solution import Solution
from ..models.margin import MarginProblem
from ..models.problem import Problem


def least_slack(solution: Solution) -> Array:
    """The ξ of a certificate. The conditions alone would let a sample of weight zero have more."""
    if solution.problem.counted.all():
        return solution.xi
    point: Any = as_point(solution.problem, solution)
    return judge(solution.problem, replace(point, xi=None)).claim.xi


def recheck(problem: Problem, answer: dict[str, Any], undecided: bool = False) -> Solution:
    """The solution, if the stored point is optimal and every other stored number follows from it.

    With `undecided`, a point that floats can neither pass nor fault comes back with a warning, so that no file is lost.
    """
    kind: Any = family_of(problem).rules.point_type
    point = kind(**{field.name: answer.get(field.name) for field in fields(kind)})
    try:
        solution = _recovered(problem, point, answer)
    except KKTError:
        # A polynomial kernel's λ may have been found with the kernel's rounded values, and is then held to those.
        if not isinstance(problem, MarginProblem) or problem.qp.space is problem.space:
            raise
        solution = _recovered(problem.copy_with(qp=replace(problem.qp, space=problem.space)), point, answer)
    if solution.report.undecided:
        if not undecided:
            raise KKTError(solution.report.verdict(), solution.report)
        warnings.warn(f"this file's answer is not verified. {solution.report.verdict()} Solve it again.", stacklevel=4)
    return solution


def _recovered(problem: Problem, point: Point, answer: dict[str, Any]) -> Solution:
    judgement = judge(problem, point)
    if judgement.report.failed:
        raise KKTError(f"its answer does not solve its problem. {judgement.report.verdict()}", judgement.report)
    solution = solution_of(judgement)
    intervals = [name for name in answer if name.endswith("_interval")]
    names = {"objective", "b", *intervals, *(name.removesuffix("_interval") for name in intervals)}
    derived = {name: getattr(solution, name) for name in answer if name in names}
    if solution.problem.is_exact:
        derived["xi"] = least_slack(solution)
    for name, value in derived.items():
        for i, (stored, found) in enumerate(zip(np.ravel(answer[name]), np.ravel(value), strict=True)):
            if stored != found and not abs(stored - found) <= _allowance(solution, name):
                place = f"{name}{f'[{i}]' * (np.size(value) > 1)}"
                raise KKTError(
                    f"its {place} is {show(stored, 17)}, but its answer gives {show(found, 17)}.", solution.report
                )
    return solution


def _allowance(solution: Solution, name: str) -> float:
    """How far another machine's rounding can move a derived value."""
    if solution.problem.is_exact:
        return 0
    if name != "objective":
        return RELATIVE + solution.offset_noise
    return RELATIVE * abs(float(solution.objective)) + solution.objective_noise
