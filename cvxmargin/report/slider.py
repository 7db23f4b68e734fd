"""The exact path in C, rounded to floats for the page's script to interpolate."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from ..base import limits
from ..base.arrays import Array, dense, fractions
from ..base.errors import CvxmarginError
from ..base.inputs import floats
from ..base.numbers import to_fraction
from ..exact.path import Path, path
from ..kkt import SVMSolution
from ..kkt.solution import Solution
from ..plot.style import COLOURS
from ..plot.text import name
from ..plot.view import feature_view
from .tables import number

_DECADES = 3  # on each side of the solution's own C


def path_around(solution: Solution) -> tuple[Path | None, str]:
    """The path that the slider follows, or else the reason why an SVM's page has no slider."""
    if not isinstance(solution, SVMSolution) or solution.problem.kernel is not None or not solution.problem.boxed:
        return None, "it needs a linear two-class SVM with the hinge loss and a finite C"
    problem = solution.problem.in_floats
    m, d = problem.X.shape
    most = limits.SLIDER_SAMPLES, limits.SLIDER_FEATURES, limits.SLIDER_ENTRIES
    if m > most[0] or d > most[1] or m * d > most[2]:
        return None, "it needs at most {} samples, {} features and {:,} entries of X".format(*most)
    C = problem.in_fractions.C
    try:
        return path(problem, C / 10**_DECADES, C * 10**_DECADES), ""
    except CvxmarginError as error:
        return None, str(error)


def data(solution: Any, path: Path) -> dict[str, Any]:
    """What the script needs. A pair [a, s] stands for a + s·C."""
    problem = solution.problem.in_floats
    X = problem.in_fractions.X
    # Scores are summed about the mean, or data far from the origin would lose its digits.
    centre = fractions(dense(problem.X).mean(axis=0))
    w, b = fractions(solution.w), to_fraction(solution.b)
    view = feature_view(problem)
    lines = problem.source.lines
    return {
        "C": problem.C,
        "written": number(solution.problem.C),
        "range": [float(path.C_min), float(path.C_max)],
        "decades": _DECADES,
        "breakpoints": [float(C) for C in path.breakpoints],
        "X": floats(X - centre).tolist(),
        "y": problem.y.tolist(),
        "weights": problem.sample_weight.tolist(),
        "classes": [{"name": name(label), "colour": ink} for label, ink in zip(problem.classes, COLOURS, strict=False)],
        "points": view and view.points.tolist(),
        "order": list(range(len(X))) if lines is None else lines.tolist(),
        "labels": view.labels if view else _projected_labels(lines),
        "solved": {
            "objective": [float(solution.objective)],
            "lam": _constant(solution.lam),
            "w": _constant(solution.w),
            "b": _constant(np.array([b, b + centre @ w])),
        },
        "pieces": list(_pieces(path, centre)),
    }


def _projected_labels(lines: Array) -> tuple[str, str]:
    order = "sample number" if lines is None else "line of the file"
    return "distance along w from the samples' mean", f"{order} (not a feature)"


def _pieces(path: Path, centre: Array) -> Iterator[dict[str, Any]]:
    """Each piece's end, w, b, f at the centre, and those λᵢ whose formula differs from the piece before."""
    before = np.full((path.problem.X.shape[0], 2), np.nan)
    for piece in path.pieces:
        lam, w, b = map(_affine, (piece.lam, piece.w, piece.b))
        lam, b = floats(lam), floats(np.vstack([b, b + centre @ w]))
        changes = {i: lam[i].tolist() for i in np.flatnonzero((lam != before).any(axis=1)).tolist()}
        # The optimal value is quadratic in C, so three values give its coefficients.
        before_zero, at_zero, after_zero = (piece.objective(Fraction(C)) for C in (-1, 0, 1))
        objective = floats(
            np.array([at_zero, (after_zero - before_zero) / 2, (after_zero + before_zero) / 2 - at_zero])
        )
        yield {
            "stop": float(piece.stop),
            "objective": objective.tolist(),
            "lam": changes,
            "w": floats(w).tolist(),
            "b": b.tolist(),
        }
        before = lam


def _affine(function: Callable[[Fraction], Any]) -> Array:
    constant = np.atleast_1d(function(Fraction(0)))
    return np.column_stack([constant, function(Fraction(1)) - constant])


def _constant(values: Array) -> list[list[float]]:
    return [[value, 0] for value in floats(values).tolist()]
