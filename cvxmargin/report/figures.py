"""The package's figures as images inside the page, with the place of each listed sample in them."""

import base64
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plot
from ..base.arrays import Array
from ..base.errors import CvxmarginError
from ..base.quiet import quietly
from ..plot.canvas import NoSuchFigure
from ..plot.samples import PLACES

_INCHES = (4.7, 4.1)  # at this size, text is as large as the page's own on a slide and on a phone
_VECTOR_MARKS = 500  # more marks than this are lighter as pixels
_DPI = 150
# The salt makes the page repeatable. Text stays text, so that the browser finds a font for any language.
_SETTINGS = {"svg.hashsalt": "cvxmargin", "svg.fonttype": "none"}


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str = ""  # a data URL, or nothing if the figure could not be drawn
    title: str = ""
    spots: list[list[float] | None] | None = None  # for each listed sample, shares of the size from the top left
    frame: list[list[float] | None] | None = None  # the corners of the Axes, likewise


def of_samples(solution: object, rows: Array) -> list[Picture]:
    """The pictures that stand beside the chosen sample's conditions."""
    return _pictures(solution, rows, [(plot.boundary, ""), (plot.slackness, "")])


def of_duality(solution: object, rows: Array) -> list[Picture]:
    figures = [
        (plot.hulls, "The dual as geometry: it finds the closest points."),
        (plot.convergence, "The duality gap closes as the solver works."),
    ]
    return _pictures(solution, rows, figures)


def of_path(path: object) -> list[Picture]:
    figures = [
        (partial(plot.path, show="lam/C"), "A sample is a support vector while its λ is above 0."),
        (partial(plot.path, show="w"), "Between breakpoints, w is an affine function of C."),
    ]
    return _pictures(path, None, figures)


def _pictures(subject: object, rows: Array | None, figures: Iterable[tuple[Callable[..., Axes], str]]) -> list[Picture]:
    """Those of the figures that this subject has."""
    pictures = []
    for paint, caption in figures:
        # A user's own settings, such as cropping on saving, would move the samples. Missing fonts do no harm here.
        with style.context(["default", _SETTINGS]), quietly():
            try:
                ax = paint(subject, Figure(figsize=_INCHES, layout="constrained").subplots())
                pictures.append(_picture(ax, caption, rows))
            except NoSuchFigure:
                continue
            except CvxmarginError as error:
                pictures.append(Picture(f"One figure could not be drawn: {error}."))
    return pictures


def _picture(ax: Axes, caption: str, rows: Array | None) -> Picture:
    for marks in ax.collections:
        if max(len(marks.get_paths()), np.size(marks.get_offsets()) // 2) > _VECTOR_MARKS:
            marks.set_rasterized(True)
    figure = ax.get_figure()
    assert isinstance(figure, Figure)
    figure.savefig(file := io.BytesIO(), format="svg", dpi=_DPI, metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    spots = _spots(ax, PLACES[ax][rows]) if ax in PLACES else None
    frame = _spots(ax, np.transpose([ax.get_xlim(), ax.get_ylim()]))
    return Picture(caption, source, ax.get_title().replace("\n", ". "), spots, frame)


def _spots(ax: Axes, points: Array) -> list[list[float] | None]:
    shares = (ax.transData + ax.figure.transFigure.inverted()).transform(points)
    return [[round(x, 4), round(1 - y, 4)] if 0 <= x <= 1 and 0 <= y <= 1 else None for x, y in shares.tolist()]
