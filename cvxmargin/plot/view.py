"""Two coordinates for each sample, whatever the number of features, and labels that say what they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import Array, dense
from ..base.inputs import floats
from ..base.numbers import to_float
from ..base.tolerances import DEPENDENT, RELATIVE
from ..kernels import Precomputed
from ..kkt.solution import MarginSolution, ScoresSolution, Solution
from ..models.problem import Problem
from ..models.svr import Regression
from .text import name

_LANDMARKS = 300  # the direction of most spread is sought among this many samples


@dataclass(frozen=True)
class View:
    kind: str  # "features", "line", "values" or "projection"
    points: Array
    labels: tuple[str, str]
    decide: Any = None  # from points of the picture to f, to f − y in a regression, or to logits
    step: Array | None = None  # the move that raises that by 1, if it is the same everywhere
    straight: bool = True  # whether the lines along which it is constant are
    kept: float = 1  # the share of the logits' variance that the picture holds


def feature_name(problem: Problem, index: int) -> str:
    source = problem.source
    return name(source.feature_names[index]) if source.feature_names else source.feature(index)


def target_name(problem: Problem) -> str:
    return name(problem.source.label_name or "y")


def feature_view(problem: Problem) -> View | None:
    """The features themselves. A single one is set against the sample's number, so that no sample hides another."""
    problem = problem.in_floats
    m, d = problem.X.shape
    if d > 2 or isinstance(problem.kernel, Precomputed):
        return None
    names = [feature_name(problem, j) + " (standardised)" * (problem.source.mean is not None) for j in range(d)]
    if isinstance(problem, Regression):
        points = np.column_stack([dense(problem.X), problem.y])
        return View("values", points, (names[0], target_name(problem))) if d == 1 else None
    if d == 2:
        return View("features", dense(problem.X), (names[0], names[1]))
    lines = problem.source.lines
    order, label = (np.arange(m), "sample number") if lines is None else (lines, "line of the file")
    return View("line", np.column_stack([dense(problem.X), order]), (names[0], f"{label} (not a feature)"))


def plain_view(problem: Problem) -> View:
    """The samples, with nothing of the answer."""
    view = feature_view(problem) or projection(problem, None)
    if isinstance(problem, Regression) and view.kind == "projection":
        points = np.column_stack([view.points[:, 0], floats(problem.y)])
        return View("projection", points, (view.labels[0], target_name(problem)))
    return view


def margin_view(solution: MarginSolution) -> View:
    if isinstance(solution.problem, Regression):
        return _tube_view(solution, solution.problem)
    along, norm = along_w(solution)
    if (view := feature_view(solution.problem)) is not None:
        view = replace(view, decide=_on_features(solution), straight=solution.w is not None)
        if solution.w is None or not norm:
            return view
        return replace(view, step=np.append(floats(solution.w), 0)[:2] / norm**2)
    if not norm:
        return replace(projection(solution.problem, None), decide=lambda at: np.full(len(at), decisions(solution)[0]))
    view = projection(solution.problem, along)
    where = " in feature space" * (solution.w is None)
    points = np.column_stack([decisions(solution) / norm, view.points[:, 1]])
    labels = (f"signed distance from the boundary{where}, f(x)/‖w‖", view.labels[1])
    return View("projection", points, labels, lambda at: at[:, 0] * norm, np.array([1 / norm, 0]))


def _tube_view(solution: MarginSolution, problem: Regression) -> View:
    """y against the one feature. With more, y against f(x), where the tube follows the diagonal."""
    down = np.array([0, -1])
    if (view := feature_view(problem)) is not None:

        def error(at: Array) -> Array:
            x, back = np.unique(at[:, 0], return_inverse=True)  # a grid has few different x
            return solution.decide(x[:, None])[back] - at[:, 1]

        return replace(view, decide=error, step=down, straight=solution.w is not None)
    points = np.column_stack([decisions(solution), floats(problem.y)])
    return View("values", points, ("prediction f(x)", target_name(problem)), lambda at: at @ [1, -1], down)


def scores_view(solution: ScoresSolution) -> View:
    """Past two features, a plane of logits. It holds them all for up to three classes."""
    problem = solution.problem
    if (view := feature_view(problem)) is not None:
        return replace(view, decide=_on_features(solution))
    Z, scores = solution.decide(problem.in_floats.X), "scores" if problem.IS_QUADRATIC else "logits"
    if np.ptp(Z, axis=0).max() <= RELATIVE:
        return replace(projection(problem, None), decide=lambda at: np.tile(Z[0], (len(at), 1)))
    if Z.shape[1] == 2:
        w = floats(solution.W) @ [-1, 1]
        view = projection(problem, problem.in_floats.space.scores(w / np.linalg.norm(w))[0])
        points = np.column_stack([Z @ [-1, 1], view.points[:, 1]])
        labels = (f"{'lead' if problem.IS_QUADRATIC else 'log-odds'} of {name(problem.classes[1])}", view.labels[1])
        return View("projection", points, labels, lambda at: at[:, :1] * [-0.5, 0.5])
    centre = Z.mean(axis=0)
    variances, directions = np.linalg.eigh((Z - centre).T @ (Z - centre))
    plane = _oriented(directions[:, [-1, -2]]) * (variances[[-1, -2]] > DEPENDENT * variances[-1])
    labels = (f"first principal component of the {scores}", "second principal component")
    kept = 1.0 if len(variances) == 3 else variances[-2:].sum() / variances.sum()
    return View("projection", (Z - centre) @ plane, labels, lambda at: centre + at @ plane.T, kept=kept)


def decisions(solution: MarginSolution) -> Array:
    """f(xᵢ), as the check computed it."""
    assert solution.report.samples is not None
    table = solution.report.samples
    return floats(table["f"] if "f" in table else table["margin"] * solution.problem.signs)


def along_w(solution: MarginSolution) -> tuple[Array | None, float]:
    """Each sample's coordinate along w, and ‖w‖. A w that moves no score past the check's tolerance gives None, 0."""
    problem = solution.problem.in_floats
    scores = problem.space.scores(floats(solution.coefficients if solution.w is None else solution.w))[0]
    norm = max(to_float(solution.squared_norm), 0) ** 0.5
    return (scores / norm, norm) if norm and abs(scores[problem.counted]).max() > RELATIVE else (None, 0)


def projection(problem: Problem, along: Array | None) -> View:
    """The orthogonal projection on w and on the direction of most spread across it, or on two such directions."""
    problem = problem.in_floats
    where = " in feature space" * (problem.kernel is not None)
    if along is not None:
        labels = (f"distance along w{where}", "direction of most spread across w")
        return View("projection", np.column_stack([along, _spread(problem, along)]), labels)
    first = _spread(problem, np.zeros(problem.X.shape[0]))
    labels = (f"first principal component{where}", "second principal component")
    return View("projection", np.column_stack([first, _spread(problem, first)]), labels)


def _spread(problem: Problem, along: Array) -> Array:
    """Coordinates on the principal axis at right angles to a direction. Inner products suffice, so kernels work too."""
    space, rows = problem.space, np.flatnonzero(problem.counted)
    rows = np.random.default_rng(0).permutation(rows)[:_LANDMARKS]
    gram, centring = space.gram(rows, rows), np.eye(len(rows)) - 1 / len(rows)
    variances, mixtures = np.linalg.eigh(centring @ (gram - np.outer(along[rows], along[rows])) @ centring)
    if not variances[-1] > DEPENDENT * np.trace(gram):
        return np.zeros(len(along))
    alpha = np.zeros(len(along))
    alpha[rows] = _oriented(mixtures[:, -1:]).ravel() / variances[-1] ** 0.5
    return space.scores(space.weights_of(alpha))[0] - along * (along @ alpha)


def _oriented(vectors: Array) -> Array:
    """An eigenvector's sign is arbitrary. Fixing it gives the same picture on every machine."""
    return vectors * np.sign(np.take_along_axis(vectors, abs(vectors).argmax(axis=0)[None], axis=0))


def _on_features(solution: Solution) -> Callable[[Array], Array]:
    return lambda at: solution.decide(at[:, : solution.problem.X.shape[1]])
