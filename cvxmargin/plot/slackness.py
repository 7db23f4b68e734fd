"""Complementary slackness as one curve, on which every sample of an optimal answer lies."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..base.arrays import Array
from ..base.inputs import floats
from ..kkt import Report, SVMSolution, check
from ..kkt.points import SVMPoint
from ..models.svm import SVMProblem
from . import samples
from .canvas import Entry, axes, frame, require
from .style import ALERT, ink, zoom
from .text import number, write

_OFF_CURVE = 1e-6  # as a share of the picture; a nearer miss is left to the report


def slackness(
    solution: SVMSolution, ax: Axes | None = None, *, claim: SVMPoint | None = None, legend: bool = True
) -> Axes:
    """Each λᵢ against the functional margin yᵢf(xᵢ), over the curve that the KKT conditions allow.

    The curve is a step: λ = C below margin 1, λ = 0 above it, and anything between at exactly 1. A hard margin
    keeps the lower corner only, and the squared hinge has the ramp λ = 2C(1 − margin). With weights, the
    height is λᵢ/Cᵢ, so that all samples share one curve.

    Parameters
    ----------
    solution : SVMSolution
    ax : matplotlib Axes, optional
    claim : SVMPoint, optional
        Another answer to the same problem, drawn in the solution's place. Samples off the curve are ringed.
    legend : bool

    Examples
    --------
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1]))
    >>> print(slackness(solution, claim=cm.SVMPoint(solution.lam, b=-0.8)).get_title())
    Complementary slackness: SVM, C = 1
    Not optimal: 2 samples are off the curve
    """
    require(solution, SVMSolution, "slackness", "the solution of an SVMProblem, and any other answer as claim=")
    report = solution.report if claim is None else check(solution.problem, claim)
    ax, problem = axes(ax), solution.problem.in_floats
    points, weighted = _places(problem, report), _is_weighted(problem)
    drawable = problem.counted & np.isfinite(points).all(axis=1)
    points[~drawable] = 1, 0

    curve = _curve(problem, points, 1 if weighted else float(problem.C))
    nearest, distance = _nearest_on(curve, points)
    off = (distance > _OFF_CURVE) & (not report.ok)
    rows = samples.choose(problem, off if off.any() else samples.is_free(solution))
    kept = rows[drawable[rows]]
    (line,) = ax.plot(*curve.T, color=ink(ax), linewidth=1.2, zorder=1, label="curve")
    area = 70 * samples.thinning(len(kept)) ** 0.5
    samples.scatter(ax, problem, np.where(drawable[:, None], points, np.nan), kept, area)
    entries: list[Entry] = [*samples.class_entries(problem), (line, "allowed by KKT")]
    if (missed := rows[off[rows]]).size:
        segments = list(np.stack([points[missed], nearest[missed]], axis=1))
        ax.add_collection(LineCollection(segments, colors=ALERT, linewidths=0.8, label="misses"))
        entries += samples.ring(ax, points[missed], 3.1 * area, "off the curve", ALERT)

    if claim is None and problem.boxed:
        _count_on_steps(ax, curve, points, solution)
    frame(ax, np.vstack([curve, points[kept]]), entries if legend else [], to_scale=False)
    if problem.boxed:
        top = curve[0, 1]
        ax.set_yticks([0, top / 2, top], ["0", number(top / 2), "1" if weighted else f"C = {number(top)}"])
    ticks = ax.get_xticks()
    ax.set_xticks([1, *(t for t in ticks if curve[0, 0] <= t <= curve[-1, 0] and abs(t - 1) > np.ptp(ticks) / 40)])
    title = f"Complementary slackness: {samples.model_name(problem)}\n{_verdict(report.failed, int(off.sum()))}"
    labels = ("functional margin yᵢf(xᵢ)", "multiplier over its cost, λᵢ/Cᵢ" if weighted else "multiplier λᵢ")
    samples.caption_samples(ax, title, labels, rows, len(points))
    return ax


def _places(problem: SVMProblem, report: Report) -> Array:
    """Where each sample goes in the picture."""
    assert report.samples is not None
    unit = np.where(problem.counted, problem.in_floats.costs, 1) if _is_weighted(problem) else 1
    return np.column_stack([floats(report.samples["margin"]), floats(report.samples["lam"]) / unit])


def _is_weighted(problem: SVMProblem) -> bool:
    return not problem.infinite_C and bool((problem.sample_weight[problem.counted] != 1).any())


def _curve(problem: SVMProblem, points: Array, cost: float) -> Array:
    """The corners of the allowed set, from left to right."""
    left, right = min(points[:, 0].min(), 0) - 0.1, max(points[:, 0].max(), 2) + 0.1
    if problem.boxed:
        start = [[left, cost], [1, cost]]
    elif problem.squared_hinge:
        start = [[left, 2 * cost * (1 - left)]]
    else:
        start = [[1, 1.1 * max(points[:, 1].max(), 0) or 1]]
    return np.array([*start, [1, 0], [right, 0]])


def _nearest_on(curve: Array, points: Array) -> tuple[Array, Array]:
    """The nearest point of a polyline, and the distance to it, as they look when the polyline fills a square."""
    size = np.ptp(curve, axis=0)
    starts, edges, points = curve[:-1] / size, np.diff(curve, axis=0) / size, points[:, None] / size
    shares = (((points - starts) * edges).sum(axis=2) / (edges**2).sum(axis=1)).clip(0, 1)
    candidates = starts + shares[..., None] * edges
    distances = np.linalg.norm(candidates - points, axis=2)
    return candidates[np.arange(len(points)), distances.argmin(axis=1)] * size, distances.min(axis=1)


def _count_on_steps(ax: Axes, curve: Array, points: Array, solution: SVMSolution) -> None:
    counted, support = solution.problem.counted.sum(), len(solution.support)
    heights = points[samples.is_free(solution), 1]
    free, places = len(heights), len(np.unique((heights / curve[0, 1]).round(6)))
    for label, place, offset, ha, va in (
        (f"{support - free:,} at λ = C", curve[0], (0, -9), "left", "top"),
        (
            f"{free:,} free" + f", at {places:,} point{'s' * (places > 1)}" * (places < free),
            curve[1:3].mean(axis=0),
            (9, 0),
            "left",
            "center",
        ),
        (f"{counted - support:,} at λ = 0", curve[3], (0, 9), "right", "bottom"),
    ):
        write(ax.annotate("", place, offset, textcoords="offset points", ha=ha, va=va, size=10 * zoom(ax)), label)


def _verdict(failed: list[str], off: int) -> str:
    if not failed:
        return "Optimal: every sample is on the curve"
    if off:
        return f"Not optimal: {off:,} {'sample is' if off == 1 else 'samples are'} off the curve"
    return f"Not optimal: {failed[0]} fails, which this curve does not show"
