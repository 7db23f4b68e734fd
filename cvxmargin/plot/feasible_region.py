"""A feasible region in the plane, with the gradients that balance at the optimum."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..base.arrays import Array
from ..base.limits import require_at_most
from .canvas import Entry, axes, caption, frame, grid
from .duality import mark, read_optimum
from .limits import DRAWN_CURVES, DRAWN_EDGES
from .style import COLOURS, GREY, colour, ink, zoom
from .text import name, number

_FINE, _COARSE = 241, 49  # points on a side of the grid. cvxpy evaluates a curved function one point at a time.
_FEASIBLE = "#56B4E940"
_ARROW = 0.35  # of the window, for the longest


def feasible_region(solution: Any, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The feasible points, the objective's contours, and stationarity as a sum of arrows.

    One arrow points where the objective improves fastest. Each active constraint has an arrow too: its gradient times
    its multiplier. They add up to the first, so no feasible step improves the objective. With more than two unknowns,
    the first two are drawn and the rest keep their optimal values.

    Parameters
    ----------
    solution : the solution of a small cvxpy model or built-in problem
    ax : matplotlib Axes, optional
    legend : bool

    Examples
    --------
    >>> import cvxpy as cp
    >>> import cvxmargin as cm
    >>> x = cp.Variable(2, name="x")
    >>> feasible_region(cm.solve(cp.Problem(cp.Minimize(cp.sum_squares(x)), [x[0] + x[1] >= 2]))).get_xlabel()
    'x[0]'
    """
    from ..teach.duality.plane import Plane

    optimum = read_optimum(solution, "feasible_region")
    rules = list(optimum.rules.values())
    require_at_most(sum(rule.g.size for rule in rules), DRAWN_EDGES, "constraints in one plane", "draw fewer")
    plane = Plane(optimum)
    (descent, pulls), point, ax = plane.pulls(), plane.point, axes(ax)
    vectors = np.array([descent, *(pull.vector for pull in pulls)])
    spread = np.ptp(plane.extent, axis=0)
    tips = point + vectors * _ARROW / ((abs(vectors) / spread).max() or 1)
    entries: list[Entry] = [(Patch(facecolor=_FEASIBLE), "feasible"), mark(ax, point, "optimum")]
    entries += [(Line2D([], [], color=GREY, linestyle=":"), "objective's contours")]
    if pulls:
        entries.append(_arrow(ax, point, tips[0], ink(ax), 4, f"{'−' * (optimum.sense > 0)}∇objective"))
    for k, (pull, tip) in enumerate(zip(pulls, tips[1:], strict=True)):
        label = ("λ" if pull.lam is None else number(pull.lam)) + f" × ∇{name(pull.name)}"
        entries += [_arrow(ax, point, tip, colour(k + 1), 1.8, label)][: max(0, DRAWN_CURVES - k)]
        if len(pulls) == 2:
            ax.plot(*np.array([tip, tips[0]]).T, color=GREY, linewidth=0.8 * zoom(ax), linestyle="--")
    corners = frame(ax, np.vstack([plane.extent, tips, point - (tips - point) / 2]), entries if legend else [], True)
    x, y, points = grid(corners, _FINE if all(rule.g.is_affine() for rule in rules) else _COARSE)
    worst = np.full(len(points), -np.inf)
    for rule in rules:
        for g in np.nan_to_num(plane.values(rule.g, points), nan=np.inf).T:
            if (spread := np.ptp(g[np.isfinite(g)]) if np.isfinite(g).any() else 0) > 0:
                worst = np.maximum(worst, (abs(g) if rule.equal else g) / spread)
                _contours(ax, x, y, g, [0], colors=[COLOURS[0]], linewidths=(1.1 + rule.equal) * zoom(ax))
    ax.contourf(x, y, worst.clip(-1, 1).reshape(len(y), -1), [-2, 0], colors=[_FEASIBLE], zorder=0.5)
    x, y, points = grid(corners, _COARSE)
    cost = plane.values(optimum.cost, points)[:, 0] - optimum.sense * optimum.value
    step = np.ptp(np.nanquantile(cost[np.isfinite(cost)], [0.02, 0.9])) / 7 or 1
    _contours(ax, x, y, cost, step * np.arange(-9, 10), colors=[GREY], linestyles=":", linewidths=zoom(ax))
    title = "The constraints' arrows add up to the objective's" if pulls else "No constraint holds the optimum back"
    caption(ax, title + "\nThe other unknowns keep their optimal values" * plane.is_slice, *map(name, plane.names))
    return ax


def _contours(ax: Axes, x: Array, y: Array, values: Array, levels: Any, **style: Any) -> None:
    heights = np.ma.masked_where(~(abs(values) < 1e300), values)
    if levels := [level for level in levels if heights.min() < level < heights.max()]:
        ax.contour(x, y, heights.reshape(len(y), -1), levels, **style)


def _arrow(ax: Axes, start: Array, tip: Array, hue: str, width: float, label: str) -> Entry:
    look = {"arrowstyle": "-|>", "linewidth": width * zoom(ax), "shrinkA": 0, "shrinkB": 0, "color": hue}
    ax.annotate("", (tip[0], tip[1]), (start[0], start[1]), arrowprops=look, zorder=4, label=label)
    return Line2D([], [], linewidth=width, color=hue), label
