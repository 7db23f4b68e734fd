"""The primal and dual values along a real run of the fast route, for teaching."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ..kkt import check
from ..kkt.points import SoftmaxPoint, SVMPoint
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem
from .interior import FeatureSystem, Program
from .newton import Position, steps

_MOST = 100


def objective_history(problem: SVMProblem | SoftmaxProblem) -> list[tuple[float, float]]:
    """For each iterate, the primal at its weights and the dual at a feasible λ made from it."""
    problem = problem.in_floats
    points = _softmax_points(problem) if isinstance(problem, SoftmaxProblem) else _svm_points(problem)
    with np.errstate(all="ignore"):
        return [(report.primal, report.dual) for report in (check(problem, point) for point in islice(points, _MOST))]


def _svm_points(problem: SVMProblem) -> Iterator[Any]:
    program = Program.of(problem)
    for iterate in program.iterates():
        lam = np.zeros(len(problem.y))
        lam[problem.counted] = iterate.lam
        yield SVMPoint(
            lam, w=iterate.weights[: problem.X.shape[1]] if isinstance(program.system, FeatureSystem) else None
        )


def _softmax_points(problem: SoftmaxProblem) -> Iterator[SoftmaxPoint]:
    for position, step in steps(Position.at(problem)):
        yield position.point(0 * step)
    yield position.point(step)
