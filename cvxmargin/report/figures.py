"""The package's figures as images inside the page, with the place of each listed sample in them."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plot
from ..base.arrays import Array
from ..base.errors import CvxmarginError
from ..kkt import SoftmaxSolution, SVMSolution
from ..plot.slackness import slackness_points
from ..plot.view import softmax_view, svm_view

_INCHES = (5.8, 4.3)
_SVG_BYTES = 200_000  # a drawing larger than this is lighter as pixels
_DPI = 150
# A user's own settings, such as cropping on saving, would move the samples. The salt makes the page repeatable.
_STYLE: Any = ["default", {"svg.hashsalt": "cvxmargin"}]


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str = ""  # a data URL, or nothing if the figure could not be drawn
    title: str = ""
    spots: Any = None  # for each listed sample, shares of the width and height from the top left


def of_samples(solution: SVMSolution | SoftmaxSolution, rows: Array) -> list[Picture]:
    """The pictures in which these samples can be pointed at."""
    if isinstance(solution, SoftmaxSolution):
        return [_picture(partial(plot.regions, solution), "", softmax_view(solution).points[rows])]
    heights = slackness_points(solution.problem, solution.report)
    heights[~solution.problem.counted] = np.nan  # that figure leaves out samples of weight zero
    return [
        _picture(partial(plot.boundary, solution), "", svm_view(solution).points[rows]),
        _picture(partial(plot.slackness, solution), "", heights[rows]),
    ]


def of_duality(solution: SVMSolution | SoftmaxSolution) -> list[Picture]:
    convergence = _picture(partial(plot.convergence, solution), "The duality gap closes as the solver works.")
    if isinstance(solution, SoftmaxSolution):
        magnified = "The same steps on a logarithmic scale, which shows the last digits too."
        return [convergence, _picture(partial(plot.convergence, solution, log=True), magnified)]
    return [_picture(partial(plot.hulls, solution), "The dual as geometry: it finds the closest points."), convergence]


def of_path(path: Any) -> list[Picture]:
    return [
        _picture(partial(plot.path, path, show="lam/C"), "A sample is a support vector while its λ is above 0."),
        _picture(partial(plot.path, path, show="w"), "Between breakpoints, w is an affine function of C."),
    ]


def _picture(paint: Callable[[Axes], Axes], caption: str, points: Array | None = None) -> Picture:
    with style.context(_STYLE):
        figure = Figure(figsize=_INCHES, layout="constrained")
        try:
            ax = paint(figure.subplots())
        except CvxmarginError as error:
            return Picture(f"One figure could not be drawn: {error}.")
        kind, image = "svg+xml", _saved(figure, format="svg", metadata={"Date": None, "Creator": None})
        if len(image) > _SVG_BYTES:
            kind, image = "png", _saved(figure, format="png", dpi=_DPI)
    source = f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
    return Picture(caption, source, ax.get_title().replace("\n", ". "), None if points is None else _spots(ax, points))


def _saved(figure: Figure, **options: Any) -> bytes:
    figure.savefig(file := io.BytesIO(), **options)
    return file.getvalue()


def _spots(ax: Axes, points: Array) -> list[list[float] | None]:
    shares = (ax.transData + ax.figure.transFigure.inverted()).transform(points)
    return [[round(x, 4), round(1 - y, 4)] if 0 <= x <= 1 and 0 <= y <= 1 else None for x, y in shares.tolist()]
