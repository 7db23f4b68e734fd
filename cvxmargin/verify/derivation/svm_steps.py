"""Which steps each variant of the SVM has, and at which points each is tried."""

from typing import Any

import numpy as np

from ...kkt import SVMSolution
from . import svm_duality as duality
from . import svm_recovery as recovery
from .result import Step, judge
from .svm_points import optimum, random_points
from .svm_wording import wording


def walk(solution: SVMSolution, rng: np.random.Generator) -> tuple[list[Step], list[str]]:
    best = optimum(solution)
    problem, everywhere = best.problem, [best, *random_points(best.samples, rng)]
    hard, boxed, biased = problem.infinite_C, problem.boxed, problem.fit_intercept
    free, bounded = (bool((recovery.support(best) & (recovery.below_cap(best) == below)).any()) for below in (1, 0))
    plan: list[tuple[Any, bool, list[Any]]] = [
        (duality.slack, not hard, everywhere),
        (recovery.nearest_margin, hard, [best]),
        (duality.lagrangian, True, everywhere),
        (duality.primal, True, everywhere),
        (duality.derivative_w, True, everywhere),
        (duality.derivative_b, biased, everywhere),
        (duality.derivative_xi, not hard, everywhere),
        (duality.dual_function, True, everywhere),
        (duality.box, boxed, everywhere),
        (duality.no_box, problem.squared_hinge, everywhere),
        (duality.weak_duality, True, [best]),
        (duality.strong_duality, True, [best]),
        (recovery.slackness_margin, True, [best]),
        (recovery.slackness_xi, boxed, [best]),
        (recovery.weights, True, [best]),
        (recovery.intercept, biased and free, [best]),
        (recovery.intercept_interval, biased and not free, [best]),
        (recovery.bounded, biased and bounded, [best]),
        (recovery.decision, True, everywhere),
    ]
    words = wording(problem)
    steps = [
        judge(check.__name__, words[check.__name__], (sides for point in points for sides in check(point, rng)))
        for check, applies, points in plan
        if applies
    ]
    notes = {
        "A hard margin has no ξ and no μ, so λ has no upper bound and every support vector is free.": hard,
        "The squared hinge needs no constraint ξᵢ ≥ 0, so it has no μ and one slackness condition.": (
            problem.squared_hinge
        ),
        "With b fixed at 0, there is no ∂L/∂b, no constraint Σ λᵢyᵢ = 0 and no b* to recover.": not biased,
        "No λᵢ is at its bound Cᵢ here, so the formula for b* works at every support vector.": (
            boxed and biased and not bounded
        ),
    }
    return steps, [note for note, applies in notes.items() if applies] + best.samples.note(
        "The numbered random points and the decision function"
    )
