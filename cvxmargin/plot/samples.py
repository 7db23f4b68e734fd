"""Drawing the samples: which of them, how large, and under what names."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from ..base.arrays import Array
from ..kernels import RBF, Polynomial
from ..kkt.solution import MarginSolution, Solution
from ..models.margin import TwoClasses
from ..models.problem import Classification, Problem
from .canvas import Entry, caption, symbol
from .limits import DRAWN_SAMPLES
from .style import GREY, MARKERS, colour, ink, marker, outline, paper, zoom
from .text import name, number
from .view import View

# Where each figure has its samples, drawn or not, for a page that lets its reader point at them.
PLACES: WeakKeyDictionary[Axes, Array] = WeakKeyDictionary()

_SYMBOLS = {"C": "C", "nu": "ν", "epsilon": "ε"}
_ROOMY = 40  # up to this many markers are drawn at full size


def groups(problem: Problem) -> Array:
    """Each sample's class. Where there are none, all samples are in one."""
    return problem.class_index if isinstance(problem, Classification) else np.zeros(problem.X.shape[0], int)


def favoured(solution: Solution) -> Array | None:
    """The samples that say most about an answer: the free support vectors, which with no upper bound is all."""
    return solution.free if isinstance(solution, MarginSolution) else None


def choose(problem: Problem, first: Array | None = None) -> Array:
    """The samples to draw: all, or a random part. Some of every class, and of those marked `first`, are kept."""
    m = problem.X.shape[0]
    if m <= DRAWN_SAMPLES:
        return np.arange(m)
    order = np.random.default_rng(0).permutation(m)
    wanted, classes = np.zeros(m, bool), groups(problem)[order]
    for index in range(count := classes.max() + 1):
        wanted[np.flatnonzero(classes == index)[: DRAWN_SAMPLES // (20 * count)]] = True
    if first is not None:
        wanted[np.flatnonzero(first[order])[: DRAWN_SAMPLES // 4]] = True
    return np.sort(order[np.argsort(~wanted, kind="stable")[:DRAWN_SAMPLES]])


def thinning(count: int) -> float:
    """How much to shrink markers, in area, when there are this many."""
    return min(1, (_ROOMY / max(count, 1)) ** 0.5)


def caption_samples(ax: Axes, title: str, labels: tuple[str, str], rows: Array, total: int) -> None:
    caption(ax, title + f"\n{len(rows):,} of {total:,} samples drawn" * (len(rows) < total), *labels)


def caption_view(ax: Axes, title: str, view: View, rows: Array) -> None:
    caption_samples(ax, title, view.labels, rows, len(view.points))
    if view.kind == "line":
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))


def class_name(problem: Classification, index: int) -> str:
    label = name(problem.classes[index])
    if not isinstance(problem, TwoClasses):
        return label
    sign = ("y = −1", "y = +1")[index]
    return sign if problem.classes.tolist() in ([-1, 1], ["-1", "1"], ["-1", "+1"]) else f"{label} ({sign})"


def class_entries(problem: Problem) -> list[Entry]:
    if not isinstance(problem, Classification):
        return []
    named = range(min(len(problem.classes), len(MARKERS)))
    entries: list[Entry] = [(symbol(marker(k), colour(k), colour(k)), class_name(problem, k)) for k in named]
    if more := len(problem.classes) - len(entries):
        entries.append((symbol("", GREY, GREY), f"and {more:,} more classes"))
    return entries


def scatter(ax: Axes, problem: Problem, points: Array, rows: Array, areas: Any, filled: Any = True) -> list[Entry]:
    """Draw `rows` by class. Samples of weight zero become crosses, for which a legend entry is returned."""
    PLACES[ax] = points
    areas, filled = (np.broadcast_to(values, len(points)) for values in (areas * zoom(ax) ** 2, filled))
    counted, width = problem.counted[rows], thinning(len(rows)) ** 0.5 * zoom(ax)
    # Small markers go on top, and equal ones are shuffled so that no class buries another.
    order = np.random.default_rng(0).permutation(rows[counted])
    order = order[np.argsort(-areas[order], kind="stable")]
    classes, solid = groups(problem)[order], filled[order, None]
    inks, blank = to_rgba_array([colour(index) for index in classes]), to_rgba_array([paper(ax)])
    style: dict[str, Any] = {"facecolors": np.where(solid, inks, blank), "edgecolors": np.where(solid, blank, inks)}
    style |= {"linewidths": np.where(filled[order], 0.5, 1.3) * width}
    dots = ax.scatter(points[order, 0], points[order, 1], areas[order], zorder=3, label="samples", **style)
    dots.set_paths([outline(index) for index in classes.tolist()])
    if counted.all():
        return []
    x, y = points[rows[~counted]].T
    ax.scatter(x, y, 24 * width, GREY, marker="x", linewidths=width, label="weight 0")
    return [(symbol("x", GREY, GREY, 5), "weight 0")]


def ring(ax: Axes, points: Array, areas: Any, label: str, edge: str | None = None) -> list[Entry]:
    if not len(points):
        return []
    width, edge = 1.1 * thinning(len(points)) ** 0.5 * zoom(ax), edge or ink(ax)
    x, y = points.T
    ax.scatter(x, y, areas * zoom(ax) ** 2, marker="o", fc="none", ec=edge, linewidths=width, zorder=4, label=label)
    return [(symbol("o", "none", edge, 10), label)]


def projected(problem: Problem, view: View) -> str:
    """For a title: what the picture leaves out."""
    if view.kind != "projection":
        return ""
    d = problem.X.shape[1]
    return f", {d:,} features projected" if d > 2 and problem.kernel is None else ", projected"


def model_name(problem: Problem) -> str:
    parts = [problem.describe().partition(",")[0].removeprefix("Soft-margin ")]
    if isinstance(problem.kernel, RBF):
        parts += [f"RBF kernel, γ = {number(problem.kernel.gamma)}"]
    elif isinstance(problem.kernel, Polynomial):
        parts += [f"degree-{problem.kernel.degree} kernel"]
    elif problem.kernel is not None:
        parts += ["precomputed kernel"]
    parts += [f"{_SYMBOLS[key]} = {number(value)}" for key, value in problem.parameters.items() if value < np.inf]
    parts += ["no penalty"] * (problem.infinite_C and not problem.IS_QUADRATIC)
    return ", ".join(parts + ["no intercept"] * (not problem.arguments.get("fit_intercept", True)))
