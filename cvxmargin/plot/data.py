"""A problem's samples, with nothing of its answer."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from ..models.problem import Problem
from . import samples
from .canvas import axes, frame, require
from .labels import label_samples, read_labels
from .view import plain_view


def data(
    problem: Problem, ax: Axes | None = None, *, labels: str | Sequence[object] | None = None, legend: bool = True
) -> Axes:
    """The samples alone, to pose the question before `boundary` shows the answer. Nothing is solved.

    Past two features, the axes are the samples' first two principal components. A regression has y upwards.

    Parameters
    ----------
    problem : SVMProblem or another built-in problem
    ax : matplotlib Axes, optional
    labels : "number" or a sequence with a text for each sample, optional
    legend : bool

    Examples
    --------
    >>> import cvxmargin as cm
    >>> problem = cm.SVMProblem([[0, 0], [2, 2], [3, 1]], ["a", "b", "b"])
    >>> [text.get_text() for text in data(problem, labels=["A", "B", "C"]).texts]
    ['A', 'B', 'C']
    """
    require(problem, Problem, "data", "a problem, such as cm.SVMProblem(X, y) or solution.problem")
    texts = read_labels(labels, problem)
    ax, view, rows = axes(ax), plain_view(problem), samples.choose(problem)
    entries = samples.class_entries(problem)
    entries += samples.scatter(ax, problem, view.points, rows, 70 * samples.thinning(len(rows)))
    frame(ax, view.points[rows], entries if legend else [], to_scale=view.kind == "features")
    samples.caption_view(ax, f"{len(view.points):,} samples{samples.projected(problem, view)}", view, rows)
    label_samples(ax, view.points, rows, texts)
    return ax
