from types import SimpleNamespace
from typing import Any

from .svm import RULES


def complete(problem: Any, point: Any, relative: float) -> Any:
    within = RULES.complete(problem, point, relative).within
    return SimpleNamespace(tolerances=within, w_tolerance=within.w if problem.kernel is None else 0)
