"""The table of samples, and each sample's numbers put into the conditions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from ..base.arrays import Array, dense
from ..base.display import Formula
from ..base.logits import cross_entropy
from ..kernels import Precomputed
from ..kkt import SoftmaxSolution, SVMSolution
from ..kkt.report import Condition
from ..models.problem import Problem
from ..plot.samples import choose, is_free
from .limits import LISTED_SAMPLES, SHOWN_COORDINATES
from .tables import feature, number, text

# The letters of the conditions, by the name of the column that holds their values.
_LETTERS = {
    "margin": Formula("yᵢf(xᵢ)", "y_i f(x_i)"),
    "lam": Formula("λᵢ", r"\lambda_i"),
    "mu": Formula("μᵢ", r"\mu_i"),
    "xi": Formula("ξᵢ", r"\xi_i"),
    "cost": Formula("Cᵢ", "C_i"),
    "target": Formula("Yᵢ", "Y_i"),
    "probability": Formula("softmax(zᵢ)", r"\mathrm{softmax}(z_i)"),
    "loss": Formula("lossᵢ", r"\mathrm{loss}_i"),
    "fenchel_young": Formula("KL(Pᵢ ‖ softmax(zᵢ))", r"\mathrm{KL}"),
}
_CITATION = re.compile(r'(?<!")\b(?:sample|line) (\d+)\b')
_ARITHMETIC = re.compile(r"[\d\s+−×/=≈≥≤()]*")


@dataclass(frozen=True)
class Column:
    name: str
    heading: str | Formula
    cells: list[str]
    numeric: bool
    hidden: bool  # read only by the conditions and the filter


def numbering(problem: Problem) -> Array:
    return np.arange(problem.X.shape[0]) if problem.source.lines is None else problem.source.lines


def listed(solution: SVMSolution | SoftmaxSolution, citing: Iterable[str]) -> Array:
    """The samples that get a row. When not all can, those that are cited or drawn come first, then support vectors."""
    numbers = numbering(solution.problem)
    rank = np.random.default_rng(0).random(len(numbers))
    rank[getattr(solution, "support", [])] += 1
    rank[choose(solution.problem, is_free(solution) if hasattr(solution, "support") else None)] += 2
    rank[np.isin(numbers, [int(found) for words in citing for found in _CITATION.findall(words)])] += 4
    return np.sort(np.argsort(-rank)[:LISTED_SAMPLES])


def linked(words: str) -> Markup:
    """Text in which each sample that is named leads to its row."""
    html, start = Markup(), 0
    for found in _CITATION.finditer(words):
        link = Markup('<a href="#samples" data-sample="{}">{}</a>').format(found[1], found[0])
        html, start = html + words[start : found.start()] + link, found.end()
    return html + words[start:]


def columns(solution: SVMSolution | SoftmaxSolution, rows: Array) -> list[Column]:
    """What the check found for each sample, then what the conditions need besides, then the features."""
    problem = solution.problem
    assert solution.report.samples is not None
    shown = {name: column[rows] for name, column in solution.report.samples.items()}
    hidden = {"cost": problem.costs[rows]}
    if hasattr(solution, "support"):
        hidden["support"] = np.where(np.isin(rows, solution.support), "yes", "no")
    if "predicted" in shown:
        hidden["misclassified"] = np.where(shown["predicted"] != shown["label"], "yes", "no")
    if solution.lam.ndim > 1:  # of one multiplier for each class, that of the sample's own
        own = rows, problem.class_index[rows]
        shown["lam"], hidden["target"] = solution.lam[own], problem.Y[own]
        hidden["loss"] = cross_entropy(solution.decide(problem.X[rows]), problem.Y[rows])
    result = [_column(name, values, name in hidden) for name, values in (shown | hidden).items()]
    if problem.X.shape[1] <= SHOWN_COORDINATES and not isinstance(getattr(problem, "kernel", None), Precomputed):
        X = dense(problem.in_floats.X[rows])
        result += [Column(f"x{j}", feature(problem, j), list(map(number, x)), True, False) for j, x in enumerate(X.T)]
    return result


def _column(name: str, values: Array, hidden: bool) -> Column:
    numeric = name not in ("label", "predicted") and not isinstance(values[0], str)
    heading = _LETTERS.get(name, "support vector" if name == "support" else name.replace("_", " "))
    return Column(name, heading, list(map(number if numeric else text, values)), numeric, hidden)


def fillable(conditions: Iterable[Condition], table: list[Column]) -> list[tuple[Condition, list[str]]]:
    """The conditions whose every letter is a column, each cut into arithmetic (even places) and names (odd ones)."""
    names = {column.heading.text: column.name for column in table if isinstance(column.heading, Formula)}
    letters = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    found = []
    for condition in conditions:
        marked = letters.sub(lambda letter: f"{{{names[letter[0]]}}}", condition.formula)
        marked = marked.replace("{fenchel_young} =", "{fenchel_young} ≈")  # a residual, which rounding leaves above 0
        parts = re.split(r"\{(\w+)\}", re.sub(r"(?<=[\d})])(?=[{(])", " × ", marked))
        if len(parts) > 1 and _ARITHMETIC.fullmatch("".join(parts[::2])):
            found.append((condition, parts))
    return found
