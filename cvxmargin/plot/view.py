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
from ..kkt import SoftmaxSolution, SVMSolution
from .text import name

_LANDMARKS = 300  # the direction of most spread is sought among this many samples


@dataclass(frozen=True)
class View:
    kind: str  # "features", "line" or "projection"
    points: Array
    labels: tuple[str, str]
    decide: Any = None  # from points of the picture to f, or to logits
    step: Array | None = None  # the move that raises f by 1, where the boundary is straight
    kept: float = 1  # the share of the logits' variance that the picture holds


def feature_name(problem: Any, index: int) -> str:
    source = problem.source
    return name(source.feature_names[index]) if source.feature_names else source.feature(index)


def feature_view(problem: Any) -> View | None:
    """The features themselves. A single one is set against the sample's number, so that no sample hides another."""
    problem = problem.in_floats
    m, d = problem.X.shape
    if d > 2 or isinstance(getattr(problem, "kernel", None), Precomputed):
        return None
    names = [feature_name(problem, j) + " (standardised)" * (problem.source.mean is not None) for j in range(d)]
    if d == 2:
        return View("features", dense(problem.X), (names[0], names[1]))
    lines = problem.source.lines
    order, label = (np.arange(m), "sample number") if lines is None else (lines, "line of the file")
    return View("line", np.column_stack([dense(problem.X), order]), (names[0], f"{label} (not a feature)"))


def svm_view(solution: SVMSolution) -> View:
    along, norm = along_w(solution)
    if (view := feature_view(solution.problem)) is not None:
        view = replace(view, decide=_on_features(solution))
        if solution.w is None or not norm:
            return view
        return replace(view, step=np.append(floats(solution.w), 0)[:2] / norm**2)
    if not norm:
        return replace(projection(solution.problem, None), decide=lambda at: np.full(len(at), float(solution.b)))
    view = projection(solution.problem, along)
    where = " in feature space" * (solution.w is None)
    points = np.column_stack([decisions(solution) / norm, view.points[:, 1]])
    labels = (f"signed distance from the boundary{where}, f(x)/‖w‖", view.labels[1])
    return View("projection", points, labels, lambda at: at[:, 0] * norm, np.array([1 / norm, 0]))


def softmax_view(solution: SoftmaxSolution) -> View:
    """Past two features, a plane of logits. It holds them all for up to three classes."""
    problem = solution.problem
    if (view := feature_view(problem)) is not None:
        return replace(view, decide=_on_features(solution))
    Z = solution.decide(problem.X)
    if np.ptp(Z, axis=0).max() <= RELATIVE:
        return replace(projection(problem, None), decide=lambda at: np.tile(Z[0], (len(at), 1)))
    if Z.shape[1] == 2:
        w = solution.W @ [-1, 1]
        view = projection(problem, problem.space.scores(w / np.linalg.norm(w))[0])
        points = np.column_stack([Z @ [-1, 1], view.points[:, 1]])
        labels = (f"log-odds of {name(problem.classes[1])}", view.labels[1])
        return View("projection", points, labels, lambda at: at[:, :1] * [-0.5, 0.5])
    centre = Z.mean(axis=0)
    variances, directions = np.linalg.eigh((Z - centre).T @ (Z - centre))
    plane = _oriented(directions[:, [-1, -2]]) * (variances[[-1, -2]] > DEPENDENT * variances[-1])
    labels = ("first principal component of the logits", "second principal component")
    kept = 1.0 if len(variances) == 3 else variances[-2:].sum() / variances.sum()
    return View("projection", (Z - centre) @ plane, labels, lambda at: centre + at @ plane.T, kept=kept)


def decisions(solution: SVMSolution) -> Array:
    """f(xᵢ), as the check computed it."""
    assert solution.report.samples is not None
    return floats(solution.report.samples["margin"]) * solution.problem.y


def along_w(solution: SVMSolution) -> tuple[Array | None, float]:
    """Each sample's coordinate along w, and ‖w‖. A w that moves no score past the check's tolerance gives None, 0."""
    problem = solution.problem.in_floats
    scores = problem.space.scores(floats(solution.lam * problem.y if solution.w is None else solution.w))[0]
    norm = max(to_float(solution.squared_norm), 0) ** 0.5
    return (scores / norm, norm) if norm and abs(scores[problem.counted]).max() > RELATIVE else (None, 0)


def projection(problem: Any, along: Array | None) -> View:
    """The orthogonal projection on w and on the direction of most spread across it, or on two such directions."""
    problem = problem.in_floats
    where = " in feature space" * (getattr(problem, "kernel", None) is not None)
    if along is not None:
        labels = (f"distance along w{where}", "direction of most spread across w")
        return View("projection", np.column_stack([along, _spread(problem, along)]), labels)
    first = _spread(problem, np.zeros(problem.X.shape[0]))
    labels = (f"first principal component{where}", "second principal component")
    return View("projection", np.column_stack([first, _spread(problem, first)]), labels)


def _spread(problem: Any, along: Array) -> Array:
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


def _on_features(solution: SVMSolution | SoftmaxSolution) -> Callable[[Array], Array]:
    return lambda at: solution.decide(at[:, : solution.problem.X.shape[1]])
