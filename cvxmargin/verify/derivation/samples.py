"""The samples that a point is tried on, and the products with them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...base.arrays import Array, fractions, rounding
from ...base.inputs import floats
from ...kernels import Precomputed
from ...models.space import KernelSpace, LinearSpace
from .approximate import Approximate, approximate
from .tolerances import DRAWN_SAMPLES


@dataclass(frozen=True, eq=False)
class Vector:
    """A weight vector as `models.space` describes it, with its score on each sample."""

    weights: Approximate
    scores: Approximate
    explicit: bool

    def dot(self, other: "Vector") -> Approximate:
        return (self.weights * (other.weights if self.explicit else other.scores)).sum()

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.weights + other.weights, self.scores + other.scores, self.explicit)

    def __sub__(self, other: "Vector") -> "Vector":
        return self + other * -1

    def __mul__(self, factor: Any) -> "Vector":
        return Vector(self.weights * factor, self.scores * factor, self.explicit)


@dataclass(frozen=True, eq=False)
class Samples:
    """Some rows of a problem, centred as the problem centres them. None has weight zero."""

    problem: Any
    rows: Array
    space: Any
    gram: Approximate | None = None
    _combined: dict[bytes, Vector] = field(default_factory=dict)

    @classmethod
    def every(cls, given: Any) -> "Samples":
        problem = given.in_floats
        space, rows = problem.space, np.flatnonzero(problem.counted)
        whole, counted = len(rows) == len(problem.counted), np.ones(len(rows), bool)
        if isinstance(space, KernelSpace):
            if not whole:
                X = space.X[rows][:, rows] if isinstance(space.kernel, Precomputed) else space.X[rows]
                space = KernelSpace(X, counted, space.kernel)
        elif given.is_exact and space.centre.any():  # centring before rounding keeps the digits that were written
            space = LinearSpace(floats(given.X[rows] - fractions(space.centre)), counted, movable=False)
        elif not whole:
            space = LinearSpace(space.X[rows], counted, movable=False)
        return cls(problem, rows, space)

    def choose(self, rng: np.random.Generator) -> Array:
        """The positions of about `DRAWN_SAMPLES` samples, with the first and the last class among them."""
        count, classes = len(self.rows), self.problem.class_index[self.rows]
        return np.union1d(
            rng.choice(count, min(count, DRAWN_SAMPLES), replace=False), [classes.argmin(), classes.argmax()]
        )

    def drawn(self, rng: np.random.Generator) -> "Samples":
        """A few of these samples, with explicit coordinates and with their Gram matrix."""
        chosen = self.choose(rng)
        K = self.space.gram(chosen, chosen)
        if isinstance(self.space, KernelSpace):
            values, vectors = np.linalg.eigh(K)
            X, error = vectors * np.sqrt(values.clip(0)), rounding(K.size) * values[-1] + max(0, -values[0])
        else:
            X = self.space.X[chosen]
            error = rounding(X.shape[1]) * np.outer(K.diagonal() ** 0.5, K.diagonal() ** 0.5)
        space = LinearSpace(X, np.ones(len(chosen), bool), movable=False)
        return Samples(self.problem, self.rows[chosen], space, Approximate(K, error))

    @property
    def explicit(self) -> bool:
        return isinstance(self.space, LinearSpace)

    @property
    def C(self) -> Array:
        return self.problem.costs[self.rows]

    def name(self, position: int) -> str:
        return self.problem.source.sample(self.rows[position])

    def vector(self, weights: Any) -> Vector:
        weights = approximate(weights)
        scores, sizes = self.space.scores(weights.value)
        error = rounding(len(weights.value)) * sizes
        if self.explicit and np.any(weights.error):  # a kernel's weights are off by no more than one rounding
            error = error + self.space.scores(weights.errors)[1]
        return Vector(weights, Approximate(scores, error), self.explicit)

    def combine(self, alpha: Any) -> Vector:
        """Σ αᵢxᵢ. It is remembered, since with a kernel it costs a pass over the matrix."""
        alpha = approximate(alpha)
        if self.explicit:
            error = self.space.weight_sizes(rounding(len(self.rows)) * abs(alpha.value) + alpha.error)
            return self.vector(Approximate(self.space.weights_of(alpha.value), error))
        if (key := alpha.value.tobytes()) not in self._combined:
            self._combined[key] = self.vector(alpha)
        return self._combined[key]

    def inner_sums(self, alpha: Any) -> Approximate:
        """Σᵢ αᵢ xᵢ·xⱼ for each j, term by term where the Gram matrix is at hand."""
        return self.combine(alpha).scores if self.gram is None else (self.gram * alpha).sum(axis=1)

    def double_sum(self, alpha: Any) -> Approximate:
        """ΣΣ αᵢαⱼ xᵢ·xⱼ, likewise."""
        if self.gram is not None:
            return (self.inner_sums(alpha) * alpha).sum()
        combined = self.combine(alpha)
        return combined.dot(combined)

    def direction(self, rng: np.random.Generator, *shape: int) -> Vector:
        """A random vector whose largest score is 1, and to which a small feature adds as much as a large one."""
        if self.explicit:
            sizes = self.space.column_sizes
            if isinstance(self.problem.space, KernelSpace):  # its smallest features are only rounding
                sizes = np.ones_like(sizes)
            weights = (rng.normal(size=(*shape, len(sizes))) / np.where(sizes > 0, sizes, np.inf)).T
        else:
            weights, chosen = np.zeros(len(self.rows)), self.choose(rng)
            weights[chosen] = rng.normal(size=len(chosen))
        vector = self.vector(weights)
        return vector * (1 / ((abs(vector.scores.value) + vector.scores.error).max() or 1))

    def note(self, drawing: str) -> list[str]:
        count = len(self.rows)
        notes = [f"{drawing} use draws of about {DRAWN_SAMPLES} samples. Everything else uses all {count:,}."]
        return notes * (count > DRAWN_SAMPLES) + ["Samples of weight zero are left out."] * (
            count < self.problem.X.shape[0]
        )
