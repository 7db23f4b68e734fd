"""The page's tables, cut to a size that does not grow with the data."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, dense
from ..base.display import Formula, Table
from ..base.logits import cross_entropy
from ..base.numbers import Number, show, visible
from ..kernels import Precomputed
from ..kkt import SoftmaxSolution, SVMSolution
from ..plot.samples import choose

_SAMPLES = 500
_FEATURES = 30  # rows of the table of weights
_CLASSES = 10  # its columns
_SAMPLE_FEATURES = 4  # with more, the table of samples leaves the features out
_TEXT_LENGTH = 60

_HEADINGS = {
    "margin": Formula("yᵢf(xᵢ)", "y_i f(x_i)"),
    "probability": Formula("Pᵢₖ", "P_{ik}"),
    "own_lam": Formula("λᵢₖ", r"\lambda_{ik}"),
    "lam": Formula("λᵢ", r"\lambda_i"),
    "mu": Formula("μᵢ", r"\mu_i"),
    "xi": Formula("ξᵢ", r"\xi_i"),
}
# Each condition on one sample, with the names of the columns whose numbers the page puts in.
_SVM_CONDITIONS = {
    "stationarity_xi": "{cost} − {lam} − {mu} = 0",
    "primal_margin": "{margin} − 1 + {xi} = {surplus}",
    "primal_xi": "{xi}",
    "dual_lam": "{lam}",
    "dual_mu": "{mu}",
    "slackness_margin": "{lam} × {surplus} = 0",
    "slackness_xi": "{mu} × {xi} = 0",
}
_SQUARED_CONDITIONS = _SVM_CONDITIONS | {"stationarity_xi": "2 × {cost} × {xi} − {lam} − {mu} = 0"}
_SOFTMAX_CONDITIONS = {
    "stationarity_xi": "{mu} = {cost}",
    "stationarity_z": "{own_lam} = {cost} × ({target} − {probability})",
    "primal_loss": "{xi} ≥ {loss}",
    "slackness_loss": "{mu} × ({xi} − {loss}) = 0",
    "fenchel_young": "{fenchel_young} ≈ 0",
}


@dataclass(frozen=True)
class Column:
    name: str
    heading: str | Formula | None  # None for a column that only the conditions read
    cells: list[str]
    numeric: bool = True


def number(value: Number, digits: int = 6) -> str:
    return show(value, digits).replace("-", "−").replace("inf", "∞")


def text(value: Any) -> str:
    """A user's label or column name, cut so that it cannot swell the page."""
    whole = str(value)
    return visible(whole[:_TEXT_LENGTH]) + "…" * (len(whole) > _TEXT_LENGTH)


def listed_rows(solution: SVMSolution | SoftmaxSolution) -> Array:
    """The samples that get a row: all, or some of those that the figures draw, free support vectors first."""
    problem = solution.problem
    free = np.zeros(problem.X.shape[0], bool)
    if isinstance(solution, SVMSolution):
        free = (solution.lam > 0) & (solution.lam < solution.problem.caps)
    rows = np.random.default_rng(0).permutation(choose(problem, free))
    early = free[rows] & (np.cumsum(free[rows]) <= _SAMPLES // 2)
    return np.sort(rows[np.argsort(~early, kind="stable")[:_SAMPLES]])


def weights(solution: SVMSolution | SoftmaxSolution) -> dict[str, Any] | None:
    """w* or W*, one row for each feature. Of many features, those with the largest weights are kept."""
    if isinstance(solution, SoftmaxSolution):
        W, header = solution.W, [text(label) for label in solution.problem.classes[:_CLASSES]]
    elif solution.w is not None:
        W, header = solution.w[:, None], ["w*"]
    else:
        return None
    kept = np.sort(np.argsort(-abs(W).max(axis=1), kind="stable")[:_FEATURES])
    rows = [[_feature(solution.problem, j), *map(number, W[j, :_CLASSES])] for j in kept]
    if isinstance(solution, SoftmaxSolution) and solution.problem.fit_intercept:
        rows.append(["b*", *map(number, solution.b[:_CLASSES])])
    parts = [f"the {len(kept)} features with the largest weights, of {len(W):,}"] * (len(kept) < len(W))
    parts += [f"the first {_CLASSES} of {W.shape[1]:,} classes"] * (W.shape[1] > _CLASSES)
    return {"table": Table(["feature", *header], rows), "part": ", and ".join(parts)}


def samples(solution: SVMSolution | SoftmaxSolution, rows: Array) -> dict[str, Any]:
    """The columns of the table of samples, and the conditions that each row's numbers fill in."""
    problem, lines = solution.problem, solution.problem.source.lines
    columns = [Column("label", "label", [text(label) for label in problem.labels[rows]], numeric=False)]
    if isinstance(solution, SVMSolution):
        columns += _svm_columns(solution, rows)
        patterns = _SQUARED_CONDITIONS if solution.problem.squared_hinge else _SVM_CONDITIONS
    else:
        columns += _softmax_columns(solution, rows)
        patterns = _SOFTMAX_CONDITIONS
    if problem.X.shape[1] <= _SAMPLE_FEATURES and not isinstance(getattr(problem, "kernel", None), Precomputed):
        X = dense(problem.in_floats.X[rows])
        columns += [Column(f"x{j}", _feature(problem, j), list(map(number, x))) for j, x in enumerate(X.T)]
    return {
        "unit": "sample" if lines is None else "line",
        "numbers": (rows if lines is None else lines[rows]).tolist(),
        "counted": problem.counted[rows].tolist(),
        "columns": columns,
        # Splitting on the names leaves plain text at even places and names at odd ones.
        "conditions": [
            (condition, re.split(r"\{(\w+)\}", patterns[condition.name]))
            for condition in solution.report.conditions
            if condition.name in patterns
        ],
    }


def _svm_columns(solution: SVMSolution, rows: Array) -> list[Column]:
    assert solution.report.samples is not None
    margin, position = (solution.report.samples[name][rows] for name in ("margin", "position"))
    values = {"margin": margin, "lam": solution.lam[rows]}
    values |= {} if solution.mu is None else {"mu": solution.mu[rows]}
    # The check placed each sample within its tolerance, and a surplus of 1e-16 would only mislead.
    values |= {"xi": solution.xi[rows], "surplus": np.where(position == "outside", margin - 1, 0)}
    values |= {"cost": solution.problem.costs[rows]}
    return [*_numeric(values), Column("position", "position", position.tolist(), numeric=False)]


def _softmax_columns(solution: SoftmaxSolution, rows: Array) -> list[Column]:
    problem, checked = solution.problem, solution.report.samples
    assert checked is not None
    own = rows, problem.class_index[rows]
    values = {
        "probability": checked["probability"][rows],
        "own_lam": solution.lam[own],
        "mu": solution.mu[rows],
        "xi": solution.xi[rows],
        "cost": problem.costs[rows],
        "target": problem.Y[own],
        "loss": cross_entropy(solution.decide(problem.X[rows]), problem.Y[rows]),
        "fenchel_young": checked["fenchel_young"][rows],
    }
    predicted = [text(label) for label in checked["predicted"][rows]]
    return [Column("predicted", "predicted", predicted, numeric=False), *_numeric(values)]


def _numeric(values: dict[str, Array]) -> list[Column]:
    return [Column(name, _HEADINGS.get(name), list(map(number, column))) for name, column in values.items()]


def _feature(problem: Any, index: int) -> str:
    source = problem.source
    return text(source.feature_names[index]) if source.feature_names else source.feature(index)
