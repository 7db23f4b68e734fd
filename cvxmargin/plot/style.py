"""Colours, shapes and dashes. Whatever differs in colour also differs in one of the other two."""

from functools import cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

# Okabe and Ito's palette for colour-blind readers. The first two also differ in grey.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "<", ">", "p")
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 2)))
GREY, SHADE, ALERT = "#777777", "#80808040", "#D43F00"  # these show on light and on dark paper


def paper(ax: Axes) -> tuple[float, float, float]:
    """The colour behind the drawing, which the user's style sets."""
    behind = (to_rgba(part.get_facecolor()) for part in (ax, ax.figure))
    return next((rgba[:3] for rgba in behind if rgba[3]), (1, 1, 1))


def ink(ax: Axes) -> str:
    return "#1A1A1A" if sum(paper(ax)) > 1.5 else "#F0F0F0"


def zoom(ax: Axes) -> float:
    """How much larger than matplotlib's default the style's text is. Marks grow with it."""
    return float(ax.xaxis.label.get_fontsize()) / 10


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


@cache
def outline(index: int) -> Path:
    """A class's marker, scaled to look as heavy as the circle."""
    shape = MarkerStyle(marker(index)).scaled({"o": 1, "s": 0.88, "D": 0.8}.get(marker(index), 1.18))
    return shape.get_path().transformed(shape.get_transform())


def stroke(index: int) -> dict[str, Any]:
    return {"color": colour(index), "linestyle": DASHES[index % len(DASHES)]}
