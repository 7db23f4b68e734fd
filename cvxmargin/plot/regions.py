"""Where each class has the highest score, in softmax regression or the multiclass SVM."""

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
from ..kkt.solution import ScoresSolution
from . import samples
from .canvas import axes, frame, grid, require, symbol
from .labels import label_samples, read_labels
from .style import GREY, colour, ink, paper
from .view import scores_view

_SURE = 0.9  # the probability whose contour is drawn
_GRID_SIDE = 150


def regions(
    solution: ScoresSolution,
    ax: Axes | None = None,
    *,
    labels: str | Sequence[object] | None = None,
    legend: bool = True,
) -> Axes:
    """The region in which each class is predicted, the contour of probability 0.9, and the samples.

    For the multiclass SVM the contour is the margin, where a class leads by 1, and support vectors are filled.
    Past two features the picture is a plane of logits, which is exact for up to three classes. With more, the
    title says how much of the logits' variance it holds. Rings always mark the full model's mistakes.

    Parameters
    ----------
    solution : that of a SoftmaxProblem or a MulticlassSVMProblem
    ax : matplotlib Axes, optional
    labels : "number", "lam" for the multiclass SVM, or a sequence with a text for each sample, optional
    legend : bool

    Examples
    --------
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SoftmaxProblem([[0, 0], [4, 0], [0, 4]], ["a", "b", "c"]))
    >>> len(regions(solution).patches)
    3
    """
    require(solution, ScoresSolution, "regions", "a softmax or multiclass solution; plot.boundary draws any other")
    table = solution.report.samples
    assert table is not None
    lam = table.get("lam")  # only an SVM has one multiplier, a sum, for each sample
    texts = read_labels(labels, solution.problem, lam)
    ax, problem, view = axes(ax), solution.problem, scores_view(solution)
    wrong = (table["predicted"] != problem.labels) & problem.counted
    rows = samples.choose(problem)
    area = 55 * samples.thinning(len(rows))
    entries = samples.class_entries(problem) + samples.scatter(
        ax, problem, view.points, rows, area, lam is None or lam > 0
    )
    entries += [(symbol("o", paper(ax), GREY, 6), "λ = 0")] * (lam is not None)
    entries += samples.ring(ax, view.points[rows[wrong[rows]]], (area**0.5 * 1.6 + 1) ** 2, "misclassified")
    sure, level, words = (_likeliest, _SURE, f"probability {_SURE}") if lam is None else (_lead, 1, "a lead of 1")
    entries.append((Line2D([], [], color=GREY, linewidth=1, linestyle="--"), words))
    corners = frame(ax, view.points[rows], entries if legend else [], to_scale=view.kind == "features")

    window = grid(corners, 2)[2][[0, 1, 3, 2]]
    logits = view.decide(window)
    for index in range(len(problem.classes)):
        if len(outline := _region(np.hstack([window, logits]), index)):
            style: dict[str, Any] = {"facecolor": to_rgba(colour(index), 0.15), "edgecolor": ink(ax), "linewidth": 1.2}
            ax.add_patch(Polygon(outline, zorder=1, label=f"region {index}", **style))
    x, y, points = grid(corners, _GRID_SIDE)
    top = np.array([sure(view.decide(row)) for row in np.split(points, _GRID_SIDE)])
    ax.contour(x, y, top, [level], colors=GREY, linewidths=1, linestyles="--").set_label("sure")

    title = samples.model_name(problem) + samples.projected(problem, view)
    title += f"\n{wrong.sum():,} of {problem.counted.sum():,} samples misclassified"
    if view.kept < 1 - RELATIVE:
        title += f"\nRegions are approximate: {np.floor(100 * view.kept):.0f}% of the scores' variance is in view"
    samples.caption_view(ax, title, view, rows)
    label_samples(ax, view.points, rows, texts)
    return ax


def _likeliest(logits: Array) -> Array:
    return softmax(logits).max(axis=1)


def _lead(scores: Array) -> Array:
    return np.sort(scores)[:, -2:] @ [-1, 1]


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
