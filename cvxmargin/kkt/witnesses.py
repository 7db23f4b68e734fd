"""Evidence that a problem has no solution. It is checked like any other claim before it is raised."""

import numpy as np

from ..base.arrays import Array, frozen, product
from ..base.errors import InfeasibleError, NoMinimizerError
from ..base.numbers import show_vector
from ..base.tolerances import WITNESS
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem


def raise_if_hulls_meet(problem: SVMProblem, lam: Array) -> None:
    """Raise if λ ≥ 0 has Σ λᵢyᵢxᵢ = 0 and Σ λᵢyᵢ = 0, for then the hard-margin dual grows without bound along it."""
    y, used = problem.y, np.flatnonzero(lam)
    totals = np.where(y > 0, lam[y > 0].sum(), lam[y < 0].sum()) if problem.fit_intercept else lam.sum()
    if not ((lam >= 0).all() and np.all(totals > 0) and problem.counted[used].all()):
        return
    weights = lam / totals
    points = problem.space.coordinates(used)
    allowed = 0 if problem.is_exact else WITNESS * abs(points).max(axis=0)
    if not (abs((weights * y)[used] @ points) <= allowed).all():
        return
    witness, place = None, "a point in feature space"
    if problem.kernel is None:
        witness = product(problem.X.T, weights * (y > 0) * problem.fit_intercept)
        place = f"the point {show_vector(witness)}"
    hulls = "both classes' convex hulls" if problem.fit_intercept else "the convex hull of the yᵢxᵢ"
    raise InfeasibleError(
        f"no hyperplane separates the classes: {place} lies in {hulls}"
        f"{'' if problem.is_exact else ', to within rounding'}; use a finite C",
        frozen(witness),
        frozen(weights),
    )


def raise_if_separated(problem: SoftmaxProblem, W: Array, offset: Array) -> None:
    """Raise if, on the centred samples, this direction ranks every target class first and some class strictly lower."""
    scores, sizes = problem.space.scores(W)
    logits, targeted = (scores + offset)[problem.counted], problem.Y[problem.counted] > 0
    behind = logits.max(axis=1, keepdims=True) - logits
    noise = WITNESS * (sizes + abs(offset))[problem.counted].max(axis=1, keepdims=True)
    if not ((behind <= noise)[targeted].all() and (behind > 1000 * noise).any()):
        return
    kind = "completely" if (behind > noise)[~targeted].all() else "at least in part (quasi-complete separation)"
    length = abs(W).max() or 1
    raise NoMinimizerError(
        f"the classes are separated {kind}, so the loss keeps falling as W grows and has no minimiser; use a finite C",
        (frozen(W / length), frozen((offset - problem.space.centre @ W) / length)),
    )
