"""Words beside the samples: their numbers, their multipliers, and how many share one place."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from ..base.arrays import Array
from ..base.errors import InputError
from ..base.limits import require_at_most
from ..base.numbers import quoted
from ..models.problem import Problem
from .limits import LABELLED_SAMPLES
from .style import ink, paper, zoom
from .text import name, short, write

_SIDES = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1.3), (0, -1.3), (1.3, 0), (-1.3, 0)])
_STACKS = 8  # with more places than this that hold several samples, their counts would be clutter


def read_labels(labels: str | Sequence[object] | None, problem: Problem, lam: Array | None = None) -> dict[int, str]:
    """The text for each sample that gets one."""
    count, lines = problem.X.shape[0], problem.source.lines
    choices = ["number"] + ["lam"] * (lam is not None)
    if labels is None:
        return {}
    if isinstance(labels, str) and labels == "number":
        texts = dict(enumerate(map(str, range(count) if lines is None else lines)))
    elif isinstance(labels, str) and labels == "lam" and lam is not None:
        texts = {int(i): f"λ = {short(lam[i])}" for i in np.flatnonzero(lam != 0)}
    elif np.shape(np.array(labels, object)) == (count,):
        texts = {i: name(label) for i, label in enumerate(labels) if label is not None and str(label)}
    else:
        listed = ", ".join(map(quoted, choices))
        raise InputError(f"labels is {quoted(labels)}; give {listed}, or a text for each of the {count:,} samples")
    require_at_most(len(texts), LABELLED_SAMPLES, "labels", 'give a list that holds "" for most samples')
    return texts


def label_samples(ax: Axes, points: Array, rows: Array, texts: dict[int, str]) -> None:
    """Samples at one place share a label. If they have none, it says how many they are."""
    places = defaultdict(list)
    for row in sorted({*rows.tolist(), *texts}):
        places[tuple(points[row])].append(row)
    stacks = {place: f"×{len(here)}" for place, here in places.items() if len(here) > 1}
    stacks = stacks if len(stacks) <= _STACKS else {}
    named = {place: [texts[row] for row in here if row in texts] for place, here in places.items()}
    joined = {place: ", ".join(parts).replace(", λ = ", ", ") for place, parts in named.items() if parts}
    annotate(ax, {place: text for place, text in stacks.items() if place not in joined}, points[rows], size=0.75)
    annotate(ax, joined, points[rows])


def annotate(ax: Axes, texts: dict[tuple[float, ...], str], avoided: Array, size: float = 1) -> None:
    """Write each text beside its place, on the side where it is furthest from other marks and from the frame."""
    to_points = 72 / ax.figure.dpi
    taken, frame = ax.transData.transform(avoided) * to_points, ax.bbox.get_points() * to_points
    if legend := ax.get_legend():
        frame[1, 1] = legend.get_window_extent().y0 * to_points
    height = 10 * size * zoom(ax)
    halo = [withStroke(linewidth=height / 5, foreground=paper(ax))]
    for place, text in texts.items():
        here, half = ax.transData.transform(place) * to_points, np.array([0.3 * len(text), 0.5]) * height
        offsets = 0.6 * height * _SIDES + np.sign(_SIDES) * half
        others = taken[(taken != here).any(axis=1)]
        room = (abs(here + offsets[:, None] - others) - half).max(axis=2).min(axis=1, initial=1.2 * height)
        outside = ((here + offsets - half < frame[0]) | (here + offsets + half > frame[1])).any(axis=1)
        offset = offsets[np.where(outside, -np.inf, room).argmax()]
        taken = np.vstack([taken, here + offset + np.outer([-1, 0, 1], [half[0], 0])])
        label = ax.annotate("", (place[0], place[1]), offset, textcoords="offset points", ha="center", va="center")
        label.set(fontsize=height, color=ink(ax), path_effects=halo, zorder=4.5, in_layout=False)
        write(label, text)
