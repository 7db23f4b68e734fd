"""The distributions over three classes, as a triangle with the contours of entropy."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from scipy.special import entr

from ..base.arrays import Array
from ..base.errors import InputError
from ..base.inputs import floats, read_numbers
from ..base.logits import softmax
from ..kkt.softmax import SoftmaxSolution
from ..kkt.solution import Solution
from . import samples
from .canvas import Entry, axes, caption, frame, require
from .duality import mark
from .style import COLOURS, GREY, ink, zoom
from .text import name, number, write

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])
_SIDE = 90


def simplex(source: Any = (2.0, 1.0, 0.1), ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Every distribution P over three classes, with the contours of its entropy H(P).

    Of all P with the same mean logit P·z, softmax(z) has the most entropy, so their line touches a contour there.

    Parameters
    ----------
    source : three logits z, or the solution of a SoftmaxProblem with three classes
        A solution is drawn as the probabilities of its samples.
    ax : matplotlib Axes, optional
    legend : bool

    Examples
    --------
    >>> simplex([0, 0, 0]).get_title().splitlines()[0]
    'softmax(z) = (0.333, 0.333, 0.333)'
    """
    if isinstance(source, Solution):
        require(source, SoftmaxSolution, "simplex", "three logits, or the solution of a SoftmaxProblem")
    solved = isinstance(source, SoftmaxSolution)
    z = source.b if solved else floats(read_numbers(source, "the logits"))
    if z.shape != (3,):
        raise InputError(f"a triangle shows three classes, and these logits have the shape {z.shape}; give three")
    ax = axes(ax)
    triangle = ax.add_patch(Polygon(_CORNERS, fill=False, edgecolor=ink(ax), linewidth=zoom(ax)))
    P = np.array([(i, j, _SIDE - i - j) for i in range(_SIDE + 1) for j in range(_SIDE + 1 - i)]) / _SIDE
    across, up = (P @ _CORNERS).T
    levels = np.array([0.4, 0.6, 0.8, 0.9, 1, 1.05, 1.09])
    contours = ax.tricontour(across, up, _entropy(P), levels, colors=[GREY], linewidths=0.8 * zoom(ax))
    ax.clabel(contours, fmt="%g", fontsize=7.5 * zoom(ax))
    entries: list[Entry] = [(Line2D([], [], color=GREY, linewidth=0.8), "entropy H(P)")]
    if solved:
        problem, rows = source.problem, samples.choose(source.problem)
        entries += samples.class_entries(problem)
        entries += samples.scatter(ax, problem, source.probabilities @ _CORNERS, rows, 50 * samples.thinning(len(rows)))
        names, title = (
            [name(label) for label in problem.classes],
            "Each sample's probabilities, marked by its true class",
        )
    else:
        best = softmax(z)
        if np.ptp(z) > 0:
            touched = ax.tricontour(across, up, _entropy(P) - _entropy(best), [-9, 0, 9], colors=[COLOURS[0]])
            touched.set_label("contour through softmax")
            along = np.cross(np.ones(3), z - z.mean()) / np.ptp(z) @ _CORNERS  # keeps both Σ P and P·z
            (line,) = ax.plot(*(best @ _CORNERS + np.outer([-2, 2], along)).T, "--", color=COLOURS[1], label="same P·z")
            line.set_clip_path(triangle)
            entries += [
                (line, "the same P·z"),
                (Line2D([], [], color=COLOURS[0]), f"H = {number(float(_entropy(best)))}"),
            ]
        entries.append(mark(ax, best @ _CORNERS, "softmax(z)"))
        names = [f"z{k} = {number(value)}" for k, value in zip("₁₂₃", z, strict=True)]
        title = f"softmax(z) = ({', '.join(map(number, best))})\nhas the most entropy of all P with its P·z"
    for corner, text, lift in zip(_CORNERS, names, (-11, -11, 9), strict=True):
        label = ax.annotate("", corner, (0, lift * zoom(ax)), textcoords="offset points", ha="center", va="center")
        write(label, text).set(color=ink(ax), fontsize=10 * zoom(ax))
    frame(ax, np.repeat((_CORNERS - [0.5, 0.42]) * 1.08 + [0.5, 0.42], 40, axis=0), entries if legend else [], True)
    ax.set(xticks=[], yticks=[])
    caption(ax, title, "", "")
    return ax


def _entropy(P: Array) -> Array:
    return entr(P).sum(axis=-1)
