"""The SVM's boundary, margins and slack."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..base.arrays import Array
from ..base.inputs import floats
from ..kkt import SVMSolution
from . import samples
from .canvas import Entry, axes, frame, grid, require, symbol
from .labels import label_samples, read_labels
from .style import COLOURS, GREY, SHADE, ink, paper, zoom
from .text import number
from .view import View, along_w, svm_view

_KERNEL_VALUES = 60_000_000  # about half a second's worth, shared out over the grid
_REACH = 2.5  # the window takes in a line that is within this many times the data's extent
_CROWD = 300  # more samples than this would bury the lines, which then go on top


def boundary(
    solution: SVMSolution, ax: Axes | None = None, *, labels: str | Sequence[object] | None = None, legend: bool = True
) -> Axes:
    """The boundary f(x) = 0, the margins f(x) = ±1, and the samples, with support vectors sized by λ.

    Where the boundary is straight, a segment of length ξᵢ/‖w‖ joins each sample that has slack to its own
    margin. When b is not unique, a band covers every optimal boundary. Past two features, the horizontal
    axis is the signed distance f(x)/‖w‖, so each sample keeps its true place against the lines.

    Parameters
    ----------
    solution : SVMSolution
    ax : matplotlib Axes, optional
    labels : "number", "lam" or a sequence with a text for each sample, optional
        "lam" writes each support vector's multiplier beside it.
    legend : bool

    Examples
    --------
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SVMProblem([[0, 0], [2, 2], [3, 1]], ["a", "b", "b"]))
    >>> boundary(solution).get_xlabel()
    'feature 0'
    """
    require(solution, SVMSolution, "boundary", "the solution of an SVMProblem; plot.regions draws a softmax one")
    texts = read_labels(labels, solution.problem, solution.lam)
    ax, problem, view = axes(ax), solution.problem, svm_view(solution)
    flat, free = not along_w(solution)[1], samples.is_free(solution)
    rows = samples.choose(problem, free if problem.boxed else solution.lam > 0)
    entries = _draw_samples(ax, solution, view, rows, free)

    low, high = map(float, solution.b_interval)
    choice = f"any b in [{number(low)}, {number(high)}]" if low < high else f"b = {number(low)}"
    if not flat:
        entries += [(Line2D([], [], **_line(ax, True)), "f(x) = 0"), (Line2D([], [], **_line(ax, False)), "f(x) = ±1")]
        entries += [(Patch(facecolor=SHADE, edgecolor="none"), choice)] * (low < high)
    held = view.points[rows]
    if view.step is not None:
        entries += _draw_slack(ax, solution, view, rows)
        held = np.vstack([held, _on_the_lines(view, held)])
    corners = frame(ax, held, entries if legend else [], to_scale=view.kind == "features")

    count = f"{len(solution.support):,} support vector{'s' * (len(solution.support) != 1)}"
    if flat:
        summary = f"w = 0 and {choice}: there is no boundary"
    elif np.ptp(np.sign(f := _draw_levels(ax, solution, view, corners))) == 0:
        summary = f"{count}; the boundary is out of view"
    else:
        summary = f"{count}, margin width {number(solution.margin_width)}{' in feature space' * (solution.w is None)}"
        if hidden := [name for name, level in (("−1", -1), ("+1", 1)) if not f.min() < level < f.max()]:
            summary += f"\nThe margin{'s are' if len(hidden) > 1 else f' f(x) = {hidden[0]} is'} out of view"
    title = f"{samples.model_name(problem)}{samples.projected(problem, view)}\n{summary}"
    samples.caption_view(ax, title, view, rows)
    label_samples(ax, view.points, rows, texts)
    return ax


def _line(ax: Axes, solid: bool) -> dict[str, Any]:
    return {"color": ink(ax), "linewidth": (1.8 if solid else 1) * zoom(ax), "linestyle": "-" if solid else "--"}


def _draw_samples(ax: Axes, solution: SVMSolution, view: View, rows: Array, free: Array) -> list[Entry]:
    """Support vectors are filled, and their area grows with λ."""
    lam, ringed = floats(solution.lam), rows[free[rows]]
    least = 26 * samples.thinning(len(rows)) ** 0.7
    areas = least + 100 * samples.thinning(4 * int((lam[rows] > 0).sum())) * lam / (lam.max() or 1)
    return [
        *samples.class_entries(solution.problem),
        (symbol("o", paper(ax), GREY, 5), "λ = 0"),
        (symbol("o", GREY, GREY, 9), "λ > 0, sized by λ"),
        *samples.ring(ax, view.points[ringed], (areas[ringed] ** 0.5 * 1.6 + 1) ** 2, "0 < λ < C"),
        *samples.scatter(ax, solution.problem, view.points, rows, areas, lam > 0),
    ]


def _draw_slack(ax: Axes, solution: SVMSolution, view: View, rows: Array) -> list[Entry]:
    xi, problem = floats(solution.xi), solution.problem
    if not (rows := rows[(xi[rows] > 0) & problem.counted[rows]]).size:
        return []
    starts = view.points[rows]
    ends = starts + (problem.y * xi)[rows, None] * view.step
    weight = samples.thinning(2 * len(rows))
    colours = [COLOURS[index] for index in problem.class_index[rows]]
    style = {"colors": colours, "linewidths": 1.3 * weight**0.5 * zoom(ax), "alpha": 0.8 * weight**0.5, "zorder": 1.5}
    ax.add_collection(LineCollection(list(np.stack([starts, ends], axis=1)), label="slack", **style))
    return [(Line2D([], [], color=GREY, linewidth=1.3), "slack ξ/‖w‖")]


def _on_the_lines(view: View, points: Array) -> Array:
    """The point of each line that is nearest the data's centre, unless showing it would dwarf the data."""
    centre = (points.min(axis=0) + points.max(axis=0))[None] / 2
    moves = ([-1.1, 0, 1.1] - view.decide(centre))[:, None] * view.step  # a little past each margin
    extent = np.ptp(points, axis=0)
    return centre + moves[(abs(moves) <= _REACH * np.where(extent > 0, extent, np.inf)).all(axis=1)]


def _draw_levels(ax: Axes, solution: SVMSolution, view: View, corners: Array) -> Array:
    """Return f over the part of the window that is in view."""
    # Contours are interpolated linearly, so four corners give straight lines exactly.
    side = 2 if view.step is not None else int(np.clip((_KERNEL_VALUES / len(solution.support)) ** 0.5, 60, 240))
    x, y, points = grid(corners, side)
    f = view.decide(points).reshape(side, side)
    beyond = abs(f).max() + 1
    ax.contourf(x, y, f, [-beyond, 0, beyond], colors=COLOURS[:2], alpha=0.07, zorder=0).set_label("sides")
    low, high = (float(solution.b - end) for end in reversed(solution.b_interval))
    if low < high:
        ax.contourf(x, y, f, [low, high], colors=[SHADE], zorder=1).set_label("optimal b")
    for label, levels, style in (("boundary", [0], _line(ax, True)), ("margins", [-1, 1], _line(ax, False))):
        lines = ax.contour(x, y, f, levels, **{f"{key}s": value for key, value in style.items()})
        lines.set(label=label, zorder=3.5 if len(view.points) > _CROWD else 2)
    return np.append(f[y < corners[2, 1]], view.decide(np.column_stack([x, np.full(side, corners[2, 1])])))
