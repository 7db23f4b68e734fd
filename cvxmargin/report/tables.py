"""Numbers and users' text as the page prints them, and the table of weights."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from ..base.display import Table
from ..base.numbers import Number, show, visible
from ..kkt.solution import MarginSolution, ScoresSolution, Solution
from ..models.problem import Problem
from .limits import LISTED_CLASSES, LISTED_FEATURES

_TEXT_LENGTH = 60
_WIDEST_CELL = 25  # no number is longer, and text can wrap


def number(value: Number, digits: int = 6) -> str:
    return show(value, digits).replace("-", "−").replace("inf", "∞")


def unbroken(words: str) -> Markup:
    """Text that wraps only at its spaces, and so never inside a number or a fraction."""
    return Markup(" ").join(Markup('<span class="unbroken">{}</span>').format(word) for word in words.split(" "))


def text(value: Any) -> str:
    """A user's label or column name, cut so that it cannot swell the page."""
    whole = str(value)
    return visible(whole[:_TEXT_LENGTH]) + "…" * (len(whole) > _TEXT_LENGTH)


def letters(columns: Iterable[Sequence[str]]) -> int:
    """About how many letters wide a table is, from which a printed page chooses a size that fits."""
    return sum(min(max(map(len, column), default=0), _WIDEST_CELL) + 2 for column in columns)


def facts(solution: Solution) -> list[tuple[str, str]]:
    """The optimal values, and what the solution prints beside them under no heading, such as b* and the support."""
    report = solution.report
    values = [("primal value", report.primal, 12), ("dual value", report.dual, 12), ("relative gap", report.gap, 2)]
    found = [(name, number(value, digits)) for name, value, digits in values if value is not None]
    for block in solution.display():
        if isinstance(block, Table) and not block.header:
            found += [(row[0], _cell(row[1])) for row in block.rows if len(row) == 2 and row[0] != "w*"]
    return found


def _cell(value: str | Number) -> str:
    return re.sub(r"-(?=\d)", "−", value) if isinstance(value, str) else number(value)


def weights(solution: Solution) -> list[tuple[Table, str]]:
    """w* or W*, one row for each feature. Of many features, those with the largest weights are kept."""
    if isinstance(solution, ScoresSolution):
        W, header = solution.W, [text(label) for label in solution.problem.classes[:LISTED_CLASSES]]
    elif isinstance(solution, MarginSolution) and solution.w is not None:
        W, header = solution.w[:, None], ["w*"]
    else:
        return []
    kept = np.sort(np.argsort(-abs(W).max(axis=1), kind="stable")[:LISTED_FEATURES])
    rows = [[feature(solution.problem, j), *map(number, W[j, :LISTED_CLASSES])] for j in kept]
    if isinstance(solution, ScoresSolution) and solution.problem.fit_intercept:
        rows.append(["b*", *map(number, solution.b[:LISTED_CLASSES])])
    parts = [f"the {len(kept)} features with the largest weights, of {len(W):,}"] * (len(kept) < len(W))
    parts += [f"the first {LISTED_CLASSES} of {W.shape[1]:,} classes"] * (W.shape[1] > LISTED_CLASSES)
    return [(Table(["feature", *header], rows), ", and ".join(parts))]


def feature(problem: Problem, index: int) -> str:
    source = problem.source
    return text(source.feature_names[index]) if source.feature_names else source.feature(index)
