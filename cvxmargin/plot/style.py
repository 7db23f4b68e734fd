"""Colours, shapes and dashes. Whatever differs in colour also differs in one of the other two."""

from functools import cache
from typing import Any

from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

# Okabe and Ito's palette for colour-blind readers. The first two also differ in grey.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "<", ">", "p")
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 2)))
INK, GREY, ALERT = "#1A1A1A", "#777777", "#C23B00"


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
