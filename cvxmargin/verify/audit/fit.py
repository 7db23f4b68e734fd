"""Another library's model, restated as problems of this package with a claimed answer to each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ... import kkt
from ...base.arrays import Array, Matrix, blocks
from ...front.solve import solve
from ...kernels import Kernel, Precomputed


@dataclass(frozen=True, eq=False)
class Piece:
    """One optimisation that the library ran, on the `rows` of X, which gave each sample one score f(x)."""

    problem: Any
    point: Any
    X: Matrix
    rows: Array
    name: str = "all samples"

    def solve(self) -> Any:
        return solve(self.problem)

    def check(self, optimum: Any) -> kkt.Report:
        """The model's KKT table. If it keeps no multipliers it gets the optimum's, which suit every optimal w."""
        point = replace(self.point, lam=optimum.lam) if self.point.lam is None else self.point
        return kkt.check(self.problem, point)

    def scores(self, optimum: Any) -> tuple[Array, Array]:
        """The model's scores for all of X, and the optimum's. Where the optimum leaves a choice, the model makes it."""
        nearest = {
            name: np.clip(getattr(self.point, name), *getattr(optimum, f"{name}_interval"))
            for name in optimum.offsets()
        }
        theirs, best = self._f(self.point), self._f(replace(self.point, lam=optimum.lam, w=optimum.w, **nearest))
        return theirs, np.where(abs(best) <= optimum.offset_noise, theirs, best)

    def _f(self, point: Any) -> Array:
        if point.w is not None:
            f = self.X @ point.w
        else:
            f = expansion(self.problem.kernel, self.X, self.X, self.rows, point.lam * self.problem.signs)
        if point.b is None:  # the one-class SVM
            return f - point.rho
        return (f + point.b) / (point.rho or 1)  # a vote of ν-SVMs compares margins of 1


class ClassScores(Piece):
    """An optimisation that gave each sample a score for every class."""

    def scores(self, optimum: Any) -> tuple[Array, Array]:
        theirs, best = (self.X @ answer.W + (0 if answer.b is None else answer.b) for answer in (self.point, optimum))
        return (np.diff(theirs), np.diff(best)) if best.shape[1] == 2 else (theirs, best)


class Logits(ClassScores):
    def check(self, optimum: Any) -> kkt.Report:
        return kkt.check(self.problem, self.point)  # W and b fix the multipliers


def largest(scores: Array) -> Array:
    """The class with the highest score. A single score is that of the last class against the first."""
    return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Fit:
    """A whole model."""

    name: str
    pieces: list[Piece]
    remedy: str  # how to fit it better
    findings: list[str] = field(default_factory=list)
    decide: Callable[[Array], Array] | None = largest  # turns the pieces' scores into classes; None for regression
    reading: str = ""  # which problem this is, if the model may have solved another
    doubt: str = ""  # why a failure would not be the model's fault


def expansion(kernel: Kernel | None, X: Matrix, training: Matrix, rows: Array, alpha: Array) -> Array:
    """Σ αⱼ k(x, xⱼ) for each row x of X, where xⱼ runs over the `rows` of `training`."""
    rows, alpha = rows[alpha != 0], alpha[alpha != 0]
    if kernel is None or not len(rows):
        return X @ (training[rows].T @ alpha)
    if isinstance(kernel, Precomputed):
        return X[:, rows] @ alpha
    vectors = training[rows]
    return np.concatenate([kernel.matrix(X[block], vectors) @ alpha for block in blocks(X.shape[0], len(rows))])
