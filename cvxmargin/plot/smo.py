"""The steps of sequential minimal optimisation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..base.errors import InputError
from ..base.numbers import quoted
from ..teach.smo import SMORun
from .canvas import Entry, add_legend, axes, caption, make_room, require
from .labels import annotate
from .limits import DRAWN_CURVES
from .style import COLOURS, ink, marker, stroke, zoom
from .text import number

_NAMED_STEPS = 12  # up to here each step is marked, and labelled with its pair


def smo(run: SMORun, ax: Axes | None = None, *, show: str = "dual", legend: bool = True) -> Axes:
    """The dual as SMO climbs it, or each multiplier, step by step.

    Parameters
    ----------
    run : SMORun
        The result of ``cm.smo(problem)``.
    ax : matplotlib Axes, optional
    show : {"dual", "lam"}
    legend : bool

    Examples
    --------
    >>> import cvxmargin as cm
    >>> smo(cm.smo(cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1])), show="lam").get_ylabel()
    'λᵢ'
    """
    require(run, SMORun, "smo", "the result of cm.smo(problem)")
    if show not in ("dual", "lam"):
        raise InputError(f'show is {quoted(show)}; choose "dual" or "lam"')
    ax, few, entries = axes(ax), len(run.steps) <= _NAMED_STEPS, list[Entry]()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    dual = np.array([run.start_dual, *(step.dual for step in run.steps)], float)
    if show == "dual":
        (line,) = ax.plot(dual, color=COLOURS[0], marker="o" * few, linewidth=2 * zoom(ax), label="dual")
        best = ax.axhline(float(run.solution.objective), color=ink(ax), linewidth=1, linestyle="--", label="optimum")
        entries += [
            (line, "dual" + ", with each step's pair" * few),
            (best, f"optimum {number(run.solution.objective, 6)}"),
        ]
    else:
        lam = np.array([run.start, *(step.lam for step in run.steps)], float)
        for k, i in enumerate(np.flatnonzero(lam.any(axis=0))):
            (line,) = ax.plot(
                lam[:, i], marker=marker(k) * few, fillstyle="none", mew=1, label=f"sample {i}", **stroke(k)
            )
            entries.append((line, f"sample {i}"))
    ax.margins(0.08)
    make_room(ax, add_legend(ax, entries if legend and len(entries) <= DRAWN_CURVES else []))
    if show == "dual" and few:
        pairs: dict[tuple[float, ...], str] = {
            (float(k), dual[k]): str(step.pair) for k, step in enumerate(run.steps, 1)
        }
        annotate(ax, pairs, np.c_[np.arange(len(dual)), dual], size=0.9)
    title = "No step of SMO lowers the dual" if show == "dual" else "Each step of SMO moves two multipliers"
    caption(ax, title, "step", "dual objective" if show == "dual" else "λᵢ")
    return ax
