"""Where each class of a softmax regression is the likeliest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from ..base.arrays import Array
from ..base.logits import softmax
from ..base.tolerances import RELATIVE
from ..kkt import SoftmaxSolution
from . import samples
from .canvas import axes, frame, grid, require
from .labels import label_samples, read_labels
from .style import GREY, colour, ink
from .text import number
from .view import softmax_view

_SURE = 0.9  # the probability whose contour is drawn
_GRID_SIDE = 150


def regions(
    solution: SoftmaxSolution,
    ax: Axes | None = None,
    *,
    labels: str | Sequence[object] | None = None,
    legend: bool = True,
) -> Axes:
    """The region in which each class is predicted, the contour of probability 0.9, and the samples.

    Past two features the picture is a plane of logits, which is exact for up to three classes. With more, the
    title says how much of the logits' variance it holds. Rings always mark the full model's mistakes.

    Parameters
    ----------
    solution : SoftmaxSolution
    ax : matplotlib Axes, optional
    labels : "number" or a sequence with a text for each sample, optional
    legend : bool

    Examples
    --------
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SoftmaxProblem([[0, 0], [4, 0], [0, 4]], ["a", "b", "c"]))
    >>> len(regions(solution).patches)
    3
    """
    require(solution, SoftmaxSolution, "regions", "the solution of a SoftmaxProblem; plot.boundary draws an SVM")
    texts = read_labels(labels, solution.problem)
    ax, problem, view = axes(ax), solution.problem, softmax_view(solution)
    assert solution.report.samples is not None
    wrong = (solution.report.samples["predicted"] != problem.labels) & problem.counted
    rows = samples.choose(problem)
    area = 55 * samples.thinning(len(rows))
    entries = samples.class_entries(problem) + samples.scatter(ax, problem, view.points, rows, area)
    entries += samples.ring(ax, view.points[rows[wrong[rows]]], (area**0.5 * 1.6 + 1) ** 2, "misclassified")
    entries.append((Line2D([], [], color=GREY, linewidth=1, linestyle="--"), f"probability {_SURE}"))
    corners = frame(ax, view.points[rows], entries if legend else [], to_scale=view.kind == "features")

    window = grid(corners, 2)[2][[0, 1, 3, 2]]
    logits = view.decide(window)
    for index in range(len(problem.classes)):
        if len(outline := _region(np.hstack([window, logits]), index)):
            style: dict[str, Any] = {"facecolor": to_rgba(colour(index), 0.15), "edgecolor": ink(ax), "linewidth": 1.2}
            ax.add_patch(Polygon(outline, zorder=1, label=f"region {index}", **style))
    x, y, points = grid(corners, _GRID_SIDE)
    top = np.array([softmax(view.decide(row)).max(axis=1) for row in np.split(points, _GRID_SIDE)])
    ax.contour(x, y, top, [_SURE], colors=GREY, linewidths=1, linestyles="--").set_label("sure")

    title = f"Softmax regression, {'no penalty' if problem.infinite_C else f'C = {number(problem.C)}'}"
    title += samples.projected(problem, view)
    title += f"\n{wrong.sum():,} of {problem.counted.sum():,} samples misclassified"
    if view.kept < 1 - RELATIVE:
        title += f"\nRegions are approximate: {np.floor(100 * view.kept):.0f}% of the logits' variance is in view"
    samples.caption_view(ax, title, view, rows)
    label_samples(ax, view.points, rows, texts)
    return ax


def _region(corners: Array, index: int) -> Array:
    """Cut from a polygon the part where another class beats this one. A row is a corner: x, y, then its logits."""
    for rival in np.argsort(-corners[:, 2:].max(axis=0)):
        lead = corners[:, 2 + index] - corners[:, 2 + rival]
        if rival < index and not lead.any():  # a tie everywhere goes to the first class, as in predict
            return corners[:0, :2]
        if (lead >= 0).all():
            continue
        kept = []
        for here, there in zip(range(len(lead)), np.roll(range(len(lead)), -1), strict=True):
            if lead[here] >= 0:
                kept.append(corners[here])
            if (lead[here] >= 0) != (lead[there] >= 0):
                kept.append(corners[here] + (corners[there] - corners[here]) * lead[here] / (lead[here] - lead[there]))
        if not kept:
            return corners[:0, :2]
        corners = np.array(kept)
    return corners[:, :2]
