"""The softmax function itself: one logit moving, and the temperature."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..base.arrays import Array
from ..base.errors import InputError
from ..base.inputs import floats, read_numbers, read_positive, read_scalar
from ..base.limits import require_at_most
from ..base.logits import softmax
from .canvas import Entry, add_legend, axes, caption, make_room, plain_log_ticks
from .limits import DRAWN_CURVES
from .style import GREY, SHADE, stroke
from .text import number

_STEPS = 301
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def softmax_sweep(
    ax: Axes | None = None, *, start: float = -2, stop: float = 4, others: Any = (1.0, 0.1), legend: bool = True
) -> Axes:
    """Every class's probability while the first logit runs from `start` to `stop`.

    Parameters
    ----------
    ax : matplotlib Axes, optional
    start, stop : float
    others : sequence of float
        The logits that stay fixed.
    legend : bool

    Examples
    --------
    >>> softmax_sweep(others=[0]).get_xlabel()
    'first logit z₁'
    """
    fixed = _read_logits(others, "others")
    sweep = np.linspace(*_rising(read_scalar(start, "start"), read_scalar(stop, "stop"), "start", "stop"), _STEPS)
    P = softmax(np.column_stack([sweep, np.tile(fixed, (_STEPS, 1))]))
    ax = axes(ax)
    _finish(ax, _curves(ax, sweep, P, ["moves", *(f"= {number(value)}" for value in fixed)]), legend)
    caption(ax, "Softmax: what one class gains, the others lose in proportion", "first logit z₁", "probability")
    return ax


def temperature(
    ax: Axes | None = None, *, logits: Any = (2.0, 1.0, 0.1), low: float = 0.05, high: float = 50, legend: bool = True
) -> Axes:
    """softmax(z/T) against the temperature T: the largest logit takes all as T falls, and all share alike as it rises.

    Parameters
    ----------
    ax : matplotlib Axes, optional
    logits : sequence of float
    low, high : float
        The range of T.
    legend : bool

    Examples
    --------
    >>> temperature(logits=[3, 1]).get_xscale()
    'log'
    """
    z = _read_logits(logits, "logits")
    temperatures = np.geomspace(*_rising(read_positive(low, "low"), read_positive(high, "high"), "low", "high"), _STEPS)
    P = np.array([softmax(z, T) for T in temperatures])
    ax = axes(ax)
    ax.set_xscale("log")
    plain_log_ticks(ax.xaxis, temperatures[0], temperatures[-1])
    entries = _curves(ax, temperatures, P, [f"= {number(value)}" for value in z])
    uniform = ax.axhline(1 / len(z), color=GREY, linewidth=1, linestyle=":", zorder=1)
    _finish(ax, [*entries, (uniform, f"uniform, 1/{len(z)}")], legend)
    caption(ax, "softmax(z/T): the arg max when cold, uniform when hot", "temperature T", "probability")
    return ax


def _read_logits(values: Any, name: str) -> Array:
    logits = floats(read_numbers(values, name))
    if logits.ndim != 1 or not logits.size:
        raise InputError(f"{name} has shape {logits.shape}; give a flat list of one or more logits")
    require_at_most(len(logits), DRAWN_CURVES, f"logits in {name}", "draw fewer classes")
    return logits


def _rising(first: Any, last: Any, first_name: str, last_name: str) -> tuple[float, float]:
    if not first < last:
        raise InputError(f"{first_name} is {number(first)} and {last_name} is {number(last)}; give the smaller first")
    return float(first), float(last)


def _curves(ax: Axes, x: Array, P: Array, notes: list[str]) -> list[Entry]:
    entries: list[Entry] = []
    for index, note in enumerate(notes):
        k = str(index + 1).translate(_SUBSCRIPTS)
        (line,) = ax.plot(x, P[:, index], linewidth=2.2, label=f"class {index}", **stroke(index))
        entries.append((line, f"P{k} (z{k} {note})"))
    ax.set_xlim(x[0], x[-1])
    return entries


def _finish(ax: Axes, entries: list[Entry], legend: bool) -> None:
    ax.set(ylim=(-0.02, 1.02), yticks=np.linspace(0, 1, 6))
    ax.grid(color=SHADE, linewidth=0.6)
    make_room(ax, add_legend(ax, entries if legend else []))
