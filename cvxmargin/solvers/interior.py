"""A predictor-corrector interior-point method for every SVM variant.

It drives the two complementary products, λᵢsᵢ and μᵢξᵢ, to zero together, where sᵢ is the surplus of the
margin constraint. Eliminating everything that belongs to one sample leaves a linear system with one
unknown for each feature, or one for each sample when that is fewer.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..base import limits
from ..base.arrays import Array
from ..base.errors import SolverError
from ..base.linalg import Cholesky, weighted_gram, with_ones
from ..base.progress import progress
from ..models.svm import SVMProblem
from .box import Proposal

_STEPS = 100  # 10 to 25 are usual; an infeasible hard margin would go on for ever
_HANDOVER = 1e-8  # at this relative gap the split of the samples is clear, and pivots are cheaper than steps
_TO_BOUNDARY = 0.995
_DIVERGED = 1e40

# Takes the residual of the margin equations, and gives the changes in α, in the weights and in f(xᵢ).
NewtonStep = Callable[[Array], tuple[Array, Array, Array]]


class FeatureSystem:
    """The weights are w, then b."""

    def __init__(self, X: Array, fit_intercept: bool) -> None:
        self.A = with_ones(X) if fit_intercept else X
        self.size = self.A.shape[1]
        self.penalised = 1.0 * (np.arange(self.size) < X.shape[1])

    def linearise(self, theta: Array, alpha: Array, weights: Array) -> NewtonStep:
        A, inverse, shrinking = self.A, 1 / theta, self.penalised * weights
        H = weighted_gram(A, inverse)
        H.flat[:: self.size + 1] += self.penalised
        cholesky = Cholesky.of(H)

        def step(residual: Array) -> tuple[Array, Array, Array]:
            change = cholesky.solve(A.T @ (residual * inverse + alpha) - shrinking)
            scores = A @ change
            return (residual - scores) * inverse, change, scores

        return step


class SampleSystem:
    """The weights are the β of w = Σ βᵢφ(xᵢ), which meets α only in the end, then b."""

    def __init__(self, K: Array, fit_intercept: bool) -> None:
        self.K, self.fit_intercept, self.size = K, fit_intercept, len(K) + 1

    def linearise(self, theta: Array, alpha: Array, weights: Array) -> NewtonStep:
        H = self.K.copy()
        H.flat[:: len(H) + 1] += theta
        cholesky, lag = Cholesky.of(H), alpha - weights[:-1]
        lagging_scores, per_b = self.K @ lag, cholesky.solve(np.ones(len(H)))

        def step(residual: Array) -> tuple[Array, Array, Array]:
            change = cholesky.solve(residual - lagging_scores)
            b = (change.sum() + alpha.sum()) / per_b.sum() if self.fit_intercept else 0
            change -= b * per_b
            return change, np.append(change + lag, b), self.K @ (change + lag) + b

        return step


@dataclass(frozen=True)
class Iterate(Proposal):
    weights: Array
    converged: bool


@dataclass(frozen=True)
class Program:
    """The QP on samples of positive weight. `caps` is None when λ has no upper bound."""

    system: FeatureSystem | SampleSystem
    y: Array
    caps: Array
    ridge: Array
    squared_radius: float

    @classmethod
    def of(cls, problem: SVMProblem) -> "Program":
        space, rows = problem.space, np.flatnonzero(problem.counted)
        system: FeatureSystem | SampleSystem
        if problem.kernel is None and problem.X.shape[1] < len(rows):
            size = problem.X.shape[1] + 1
            limits.require_dense(size, size, "the Newton system", 'use fewer features, or method="primal"')
            system = FeatureSystem(space.X if problem.counted.all() else space.X[rows], problem.fit_intercept)
        else:
            system = SampleSystem(space.gram(rows, rows), problem.fit_intercept)
        caps = problem.caps[rows] if problem.boxed else None
        return cls(system, 1.0 * problem.y[rows], caps, problem.ridge[rows], space.squared_radius or 1)

    def iterates(self) -> Iterator[Iterate]:
        y, boxed, ridged = self.y, self.caps is not None, self.ridge.any()
        # Row 0 holds λ and s. With an upper bound, row 1 holds μ and ξ, which enter with the other sign.
        signs = np.array([1.0, -1.0][: 1 + boxed])
        first = self.caps / 2 if boxed else 1 / self.ridge if ridged else np.full(len(y), 1 / self.squared_radius)
        multipliers, slacks = np.tile(first, (len(signs), 1)), np.full((len(signs), len(y)), 2.0)
        weights, f, infeasibility = np.zeros(self.system.size), np.zeros(len(y)), 1.0
        while True:
            lam, products = multipliers[0], multipliers * slacks
            gap, largest = products.sum(), lam.max()
            scale = lam.sum() * min(1, largest * self.squared_radius)
            converged = gap <= _HANDOVER * scale and infeasibility <= _HANDOVER**0.5
            if not (gap < np.inf and largest <= _DIVERGED * first.max()):
                return
            yield Iterate(lam, signs @ slacks, weights, converged)
            if converged:
                return
            ratios = slacks / multipliers
            step = self.system.linearise(ratios.sum(axis=0) + self.ridge, lam * y, weights)
            residual = y - f - y * self.ridge * lam if ridged else y - f

            # The predictor aims at products of zero. How far it gets sets the corrector's aim.
            towards = signs[:, None] * (y * step(residual)[0])
            slack_change = -slacks - ratios * towards
            length = _longest(multipliers, towards, slacks, slack_change, 1)
            second_order = towards * slack_change
            reached = max(0, (1 - length) + length**2 * second_order.sum() / gap)
            aim = (reached**3 * gap / products.size - second_order) / multipliers
            alpha_change, weight_change, f_change = step(residual + y * (signs @ aim))
            towards = signs[:, None] * (y * alpha_change)
            slack_change = aim - slacks - ratios * towards
            length = _longest(multipliers, towards, slacks, slack_change, _TO_BOUNDARY)

            multipliers, slacks = multipliers + length * towards, slacks + length * slack_change
            weights, f = weights + length * weight_change, f + length * f_change
            infeasibility *= 1 - length

    def solve(self) -> Iterate:
        last = None
        with progress("interior point") as report:
            for number, iterate in enumerate(islice(self.iterates(), _STEPS)):
                report(f"step {number}")
                last = iterate
        if last is None:
            raise SolverError("the interior-point method overflowed")
        return last


def _longest(multipliers: Array, towards: Array, slacks: Array, slack_change: Array, share: float) -> float:
    """The longest step up to 1 that uses at most `share` of any positive quantity."""
    return share / max(share, -(towards / multipliers).min(), -(slack_change / slacks).min())
