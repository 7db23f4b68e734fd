"""Telling a problem that is not convex from one whose convexity cvxpy merely cannot see."""

import cvxpy as cp
import numpy as np

_CHORDS = 60
_BENT = 1e-7  # a midpoint this far above its chord, relative to the values, is no rounding error


def flaw(problem: cp.Problem) -> tuple[bool, str] | None:
    """Whether the problem is shown not to be convex as written, and where. None if cvxpy can solve it."""
    if problem.is_mixed_integer():
        return True, "it has integer variables"
    shape = "convex" if isinstance(problem.objective, cp.Minimize) else "concave"
    doubts = []
    if not problem.objective.is_dcp():
        if _bends_down(problem.objective.expr * (1 if shape == "convex" else -1)):
            return True, f"its objective is not {shape}"
        doubts.append("its objective")
    for index, constraint in enumerate(problem.constraints):
        if not constraint.is_dcp():
            signs = {cp.constraints.Inequality: (1,), cp.constraints.Equality: (1, -1)}.get(type(constraint), ())
            if any(_bends_down(sign * constraint.expr) for sign in signs):
                return True, f"its constraint {index} curves the wrong way"
            doubts.append(f"its constraint {index}")
    return (False, f"{doubts[0]} does not follow cvxpy's DCP rules") if doubts else None


def _bends_down(expression: cp.Expression) -> bool:
    """Search for two points between which the expression lies above its chord."""
    rng, variables = np.random.default_rng(0), expression.variables()

    def at(point: list[np.ndarray]) -> np.ndarray:
        for variable, value in zip(variables, point, strict=True):
            variable.save_value(value)
        inside = all(np.all(constraint.violation() <= 0) for constraint in expression.domain)
        return np.asarray(expression.value if inside else np.full(expression.shape, np.nan))

    for chord in range(_CHORDS):
        low, size = -(chord % 2), 10.0 ** (chord % 3 - 1)  # half of the chords are positive, for atoms such as log
        ends = [[v.project(size * np.asarray(rng.uniform(low, 1, v.shape))) for v in variables] for _ in range(2)]
        left, right, middle = at(ends[0]), at(ends[1]), at([(a + b) / 2 for a, b in zip(*ends, strict=True)])
        if np.any(middle - (left + right) / 2 > _BENT * (abs(left) + abs(right))):
            return True
    return False
