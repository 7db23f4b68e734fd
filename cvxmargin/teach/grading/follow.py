"""Follow-through: a wrong part that was worked out correctly from the student's own earlier numbers."""

import numpy as np

from ...base.arrays import Array, fractions
from ...base.inputs import floats
from ..tolerances import LAST_DIGITS
from .optimal import Optimal
from .typed import Answer


def follows_from(best: Optimal, answer: Answer, name: str) -> list[str]:
    """The other parts of the answer that give this one. Empty if they do not."""
    rule = {"w": _w, "b": _b, "xi": _xi, "support": _support, "margin_width": _width}.get(name)
    hyperplane = "w" if "w" in answer else "lam"
    sources = {"w": ["lam"], "support": ["lam"], "xi": [hyperplane, "b"]}.get(name, [hyperplane])
    if rule is None or any(source not in answer for source in sources):
        return []
    return sources if rule(best, answer) else []


def _agrees(best: Optimal, answer: Answer, name: str, value: Array, spread: Array) -> Array:
    """Where a part equals `value`, which the rounding of the student's other numbers moves by up to `spread`."""
    low, high = map(floats, best.range_of(name, answer[name]))
    spread = spread + LAST_DIGITS * (abs(value) + abs(value).max())
    return (low <= value + spread) & (value - spread <= high)


def _w_of_lam(best: Optimal, answer: Answer) -> tuple[Array, Array]:
    X, lam = best.problem.in_floats.X, answer["lam"]
    return X.T @ (floats(lam.value) * best.problem.y), abs(X).T @ floats(lam.radius)


def _scores(best: Optimal, answer: Answer) -> tuple[Array, Array]:
    """w·xᵢ at every sample by the student's w, or else by their λ, and its spread."""
    problem = best.problem.in_floats
    if problem.kernel is None:
        w, spread = (
            (floats(answer["w"].value), floats(answer["w"].radius)) if "w" in answer else _w_of_lam(best, answer)
        )
        return problem.X @ w, abs(problem.X) @ spread
    lam = answer["lam"]
    return problem.space.scores(floats(lam.value) * problem.y)[0], problem.space.scores(floats(lam.radius))[1]


def _w(best: Optimal, answer: Answer) -> bool:
    return bool(_agrees(best, answer, "w", *_w_of_lam(best, answer)).all())


def _b(best: Optimal, answer: Answer) -> bool:
    problem, (scores, spread) = best.problem.in_floats, _scores(best, answer)
    if not problem.fit_intercept:
        return False
    lam = answer["lam"].value if "lam" in answer else best.lam
    free, b = (lam > 0) & (lam < best.caps), floats(answer["b"].value)
    kinks = problem.y * (1 - problem.ridge * floats(lam)) - scores  # the b that puts each sample on its margin
    if free.any():
        return len(b) == 1 and bool(_agrees(best, answer, "b", kinks[free], spread[free]).any())
    # With no free sample, those with λᵢ = 0 must stay outside the margin, and the rest inside.
    lower = (problem.y > 0) == (lam <= 0)
    if lower.all() or not lower.any() or (low := kinks[lower].max()) > (high := kinks[~lower].min()):
        return False
    return bool(_agrees(best, answer, "b", np.r_[low, high] if len(b) == 2 else b.clip(low, high), spread.max()).all())


def _xi(best: Optimal, answer: Answer) -> bool:
    (scores, spread), b = _scores(best, answer), answer["b"]
    slack = np.maximum(0, 1 - best.problem.y * (scores + float(b.value[0])))
    return bool(_agrees(best, answer, "xi", slack, spread + float(b.radius[0])).all())


def _support(best: Optimal, answer: Answer) -> bool:
    return list(answer["support"].value) == list(fractions(np.flatnonzero(answer["lam"].value)))


def _width(best: Optimal, answer: Answer) -> bool:
    if "w" in answer:
        w, radius = floats(answer["w"].value), floats(answer["w"].radius)
        squared_norm, spread = w @ w, (2 * abs(w) + radius) @ radius
    else:
        (scores, spreads), lam = _scores(best, answer), floats(answer["lam"].value)
        squared_norm, spread = (lam * best.problem.y) @ scores, 2 * abs(lam) @ spreads
    if not squared_norm > spread:
        return False
    narrowest, widest = 2 / np.sqrt(squared_norm + np.array([[spread], [-spread]]))
    return bool(_agrees(best, answer, "margin_width", (widest + narrowest) / 2, (widest - narrowest) / 2).all())
