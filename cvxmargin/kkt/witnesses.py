"""Evidence that a problem has no solution. It is checked like any other claim before it is raised."""

import numpy as np

from ..base.arrays import Array, compact, fractions, frozen, product
from ..base.errors import InfeasibleError, NoMinimizerError
from ..base.numbers import show_vector
from ..base.polyhedra import hull_holds_origin
from ..base.tolerances import TIE
from ..kernels import Polynomial, Precomputed
from ..models.margin import MarginProblem
from ..models.softmax import SoftmaxProblem
from ..models.space import KernelSpace

_FEW = 40  # samples, whose hulls can be compared in fractions within a second


def raise_if_hulls_meet(problem: MarginProblem, lam: Array) -> None:
    """Raise if λ ≥ 0 has Σ λᵢyᵢxᵢ = 0 and Σ λᵢyᵢ = 0, for then the hard-margin dual grows without bound along it."""
    y, used = problem.signs, np.flatnonzero(lam)
    totals = np.where(y > 0, lam[y > 0].sum(), lam[y < 0].sum()) if problem.fit_intercept else lam.sum()
    if not ((lam >= 0).all() and np.all(totals > 0) and problem.counted[used].all()):
        return
    weights = lam / totals
    if not (_cancel(problem, used, (weights * y)[used]) or _meet_exactly(problem, used)):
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


def _cancel(problem: MarginProblem, used: Array, signed: Array) -> bool:
    """Whether these samples cancel, where the problem's own arithmetic can tell that."""
    space = problem.qp.space
    points = space.coordinates(used)
    if problem.is_exact:
        return not (signed @ points).any()
    # High powers are so nearly dependent that floats get a say only where fractions would be too slow.
    if isinstance(problem.kernel, Polynomial) and (len(used) <= _FEW or isinstance(space, KernelSpace)):
        return False
    return problem.resolves_zero and bool((abs(signed @ points) <= TIE * abs(points).max(axis=0)).all())


def _meet_exactly(problem: MarginProblem, used: Array) -> bool:
    """Whether the hulls of these few samples meet, in the numbers as they were written."""
    if problem.is_exact or len(used) > _FEW:
        return False
    kernel, X = problem.kernel, problem.arguments["X"][used]
    points = fractions(X[:, used] if isinstance(kernel, Precomputed) else compact(X))
    if isinstance(kernel, Polynomial):
        points = kernel.matrix(points, points)
    elif not problem.has_rational_answer:  # distinct points are independent in the RBF space
        points = fractions(1 * (points[:, None] == points).all(axis=2))
    points = np.c_[points, np.ones((len(used), int(problem.fit_intercept)), int)]
    return hull_holds_origin((points * problem.signs[used, None]).T)


def raise_if_separated(problem: SoftmaxProblem, W: Array, offset: Array) -> None:
    """Raise if, on the centred samples, this direction ranks every target class first and some class strictly lower."""
    scores, sizes = problem.space.scores(W)
    logits, targeted = (scores + offset)[problem.counted], problem.Y[problem.counted] > 0
    behind = logits.max(axis=1, keepdims=True) - logits
    noise = TIE * (sizes + abs(offset))[problem.counted].max(axis=1, keepdims=True)
    if not ((behind <= noise)[targeted].all() and (behind > 1000 * noise).any()):
        return
    kind = "completely" if (behind > noise)[~targeted].all() else "at least in part (quasi-complete separation)"
    length = abs(W).max() or 1
    raise NoMinimizerError(
        f"the classes are separated {kind}, so the loss keeps falling as W grows and has no minimiser; use a finite C",
        (frozen(W / length), frozen((offset - problem.space.centre @ W) / length)),
    )
