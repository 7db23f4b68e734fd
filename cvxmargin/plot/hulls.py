"""The dual as geometry: the closest points of two reduced convex hulls."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, Polygon

from ..base.arrays import Array
from ..base.inputs import floats
from ..base.tolerances import RELATIVE
from ..kkt.solution import MarginSolution
from ..models.problem import Problem
from . import samples
from .canvas import Entry, NoSuchFigure, axes, frame, require
from .style import COLOURS, GREY, ink
from .text import number
from .view import View, along_w, feature_view, projection

# A corner is dropped if it stands out by less than this share of the data's extent. The coarse value is still under
# a pixel, and serves large data, where each corner costs a pass over many samples.
_FINE, _COARSE, _MANY = 1e-4, 1e-3, 10_000


def hulls(solution: MarginSolution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The two classes' reduced convex hulls, and their closest points.

    With s = ½ Σ λᵢ, the weights λᵢ/s average each class to a point, and none exceeds Cᵢ/s. All such averages
    form the class's reduced hull. The dual picks the closest two, p₊ and p₋, and w = s(p₊ − p₋).
    Without an intercept, or with one class, there is one hull, that of the yᵢxᵢ, and its point closest to the origin.
    Past two features, with a kernel or with the squared hinge, the picture is a projection that keeps that distance.

    Parameters
    ----------
    solution : that of an SVM, a ν-SVM or a one-class SVM
    ax : matplotlib Axes, optional
    legend : bool

    Examples
    --------
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SVMProblem([[0, 0], [0, 2], [3, 1]], ["a", "a", "b"], C=float("inf")))
    >>> print(hulls(solution).get_title())
    Hard-margin SVM
    The convex hulls are 3 apart
    """
    require(solution, MarginSolution, "hulls", wanted := "the solution of an SVM, a ν-SVM or a one-class SVM")
    if solution.lam.ndim > 1:
        raise NoSuchFigure(f"plot.hulls was given a regression, which has no classes; give it {wanted}")
    ax, problem, view = axes(ax), solution.problem.in_floats, _view(solution)
    lam, points = floats(solution.lam), view.points
    if problem.fit_intercept:
        groups = [(problem.counted & (problem.signs == sign), COLOURS[sign > 0]) for sign in (-1, 1)]
    else:
        points, groups = points * problem.signs[:, None], [(problem.counted, GREY)]
    rows = samples.choose(problem)
    entries = samples.class_entries(problem)
    entries += samples.scatter(ax, problem, points, rows, 40 * samples.thinning(len(rows)))

    total = lam.sum() / len(groups)
    reduced = bool((problem.caps[problem.counted] < total).any())
    averages = [lam[members] @ points[members] / total for members, _ in groups]
    closest, outlines = averages if problem.fit_intercept else [np.zeros(2), *averages], []
    across = closest[1] - closest[0]
    for members, hue in groups:
        outlines.append(_outline(points[members], np.minimum(problem.caps[members] / total, 1), across))
        ax.add_patch(Polygon(outlines[-1], fc=to_rgba(hue, 0.3), ec=hue, lw=2, joinstyle="round", label="hull"))
        if reduced:
            outlines.append(_outline(points[members], np.ones(members.sum()), across))
            ax.add_patch(Polygon(outlines[-1], fill=False, ec=hue, linestyle=":", lw=1.2, label="whole hull"))
    entries += _hull_entries(reduced)
    (line,) = ax.plot(*np.transpose(closest), "*-", color=ink(ax), linewidth=1.8, zorder=5, label="closest points")
    line.set(markersize=10, markeredgewidth=0)
    entries.append((line, "closest points" if problem.fit_intercept else "origin and closest point"))
    frame(
        ax, np.vstack([points[rows], closest, *outlines]), entries if legend else [], to_scale=view.kind == "features"
    )

    distance = np.linalg.norm(across) if along_w(solution)[1] or problem.squared_hinge else 0
    title = samples.model_name(problem) + samples.projected(problem, view)
    title += f"\n{_summary(problem, reduced, float(distance))}"
    # If every λ of a class is at its bound, only one average is allowed, and a star hides that hull.
    if single := sum(np.isclose(problem.caps[members].sum(), total, rtol=RELATIVE, atol=0) for members, _ in groups):
        title += f"; {'each' if single > 1 else 'one' if problem.fit_intercept else 'it'} is a single point"
    labels = (
        view.labels
        if problem.fit_intercept or not problem.TARGETS
        else (f"y · {view.labels[0]}", f"y · {view.labels[1]}")
    )
    if view.kind == "line":
        labels = (labels[0], "")
        ax.set_yticks([])
    samples.caption_samples(ax, title, labels, rows, len(points))
    return ax


def _view(solution: MarginSolution) -> View:
    """A linear map of the space that the hulls live in, which keeps the direction of w."""
    problem, (along, norm) = solution.problem.in_floats, along_w(solution)
    if problem.squared_hinge:
        # This is a hard margin once each sample has an axis of its own, on which it lies at 1/√(2Cᵢ).
        lam = floats(solution.lam)
        scores = problem.ridge * lam * problem.signs + (0 if along is None else along * norm)
        view = projection(problem, along)
        points = np.column_stack([scores / (norm**2 + problem.ridge @ lam**2) ** 0.5, view.points[:, 1]])
        return View("projection", points, ("distance along w, with one more axis for each slack", view.labels[1]))
    if problem.kernel is not None or (plain := feature_view(problem)) is None:
        return projection(problem, along)
    return replace(plain, points=plain.points * [1, plain.kind == "features"])


def _outline(points: Array, caps: Array, across: Array) -> Array:
    """The corners, anticlockwise, of {Σ aᵢpᵢ : Σ aᵢ = 1, 0 ≤ aᵢ ≤ capᵢ}. Both ends along `across` are among them."""
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    size = np.where(size > 0, size, 1)
    points = (points - low) / size
    least = _FINE if len(caps) <= _MANY else _COARSE
    used = min(len(caps), int(np.searchsorted(np.sort(caps).cumsum(), 1)) + 1)

    def furthest(direction: Array) -> Array:
        """Give all the weight allowed to the samples that lie furthest along the direction."""
        heights = -points @ direction
        best = np.argpartition(heights, used - 1)[:used]
        best = best[np.argsort(heights[best])]
        return np.diff(np.minimum(caps[best].cumsum(), 1), prepend=0) @ points[best]

    u, v = across * size if across.any() else (1, 0)
    corners, index = [furthest(np.array(side)) for side in ([u, v], [-v, u], [-u, -v], [v, -u], [u, v])], 0
    while index < len(corners) - 1:
        edge = corners[index + 1] - corners[index]
        outward = np.array([edge[1], -edge[0]])
        corner = furthest(outward)
        if (corner - corners[index]) @ outward > least * (np.linalg.norm(outward) + least):
            corners.insert(index + 1, corner)
        else:
            index += 1
    return np.array(corners) * size + low


def _hull_entries(reduced: bool) -> list[Entry]:
    filled = Patch(facecolor=to_rgba(GREY, 0.3), edgecolor=GREY, linewidth=2)
    if not reduced:
        return [(filled, "convex hull")]
    return [(filled, "reduced hull"), (Patch(fill=False, edgecolor=GREY, linestyle=":", linewidth=1.2), "convex hull")]


def _summary(problem: Problem, reduced: bool, distance: float) -> str:
    hull = "reduced hull" if reduced else "convex hull"
    if problem.fit_intercept:
        return f"The {hull}s are {number(distance)} apart" if distance else f"The {hull}s meet, so w = 0"
    place = f"is {number(distance)} from the origin" if distance else "holds the origin, so w = 0"
    return f"The {hull} of the {'yᵢxᵢ' if problem.TARGETS else 'samples'} {place}"
