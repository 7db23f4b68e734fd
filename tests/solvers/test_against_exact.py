"""Float answers are held to exact ones across families, scales, offsets and kernels.

A long run prints its counts: ``python tests/solvers/test_against_exact.py 20000``.
"""

import math
import random
import sys
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import cvxmargin as cm
from cvxmargin.kernels import Polynomial, Precomputed

METHODS = ["auto", "primal", "dual", "fast"]


def awkward_problem(draw):
    m, d = draw.randint(2, 10), draw.randint(1, 3)
    scale, offset = (
        Fraction(10) ** draw.choice([0, 0, 0, -6, -3, -1, 2, 5]),
        draw.choice([0, 0, 10, 2000, 10**5, 10**8]),
    )
    X = scale * (offset + np.array([[draw.randint(-3, 3) for _ in range(d)] for _ in range(m)], object))
    kernel = draw.choice([None, None, None, Polynomial(2), Polynomial(3), Polynomial(2, 1, 0), Precomputed()])
    X = X @ X.T if isinstance(kernel, Precomputed) else X
    labels, values = [-1, 1, *(draw.choice([-1, 1]) for _ in range(m - 2))], [draw.randint(-4, 4) for _ in range(m)]
    C, nu = Fraction(10) ** draw.choice([-6, -2, 0, 0, 0, 2, 4, 9]), Fraction(draw.randint(1, 4), 2 * m)
    shared = {"kernel": kernel, "sample_weight": draw.choice([None, [1, 2, *(draw.randint(0, 2) for _ in X[2:])]])}
    family = draw.choice(["svm"] * 4 + ["svr", "nu-svm", "nu-svr", "one-class"])
    if family == "svm":
        options = {"loss": draw.choice(["hinge", "hinge", "squared_hinge"]), "fit_intercept": draw.random() < 0.7}
        return cm.SVMProblem(X, labels, draw.choice([C, C, C, math.inf]), **options, **shared)
    return {
        "svr": lambda: cm.SVRProblem(X, values, C, draw.choice([0, "1/10", 1]), **shared),
        "nu-svm": lambda: cm.NuSVMProblem(X, labels, nu / 2, **shared),
        "nu-svr": lambda: cm.NuSVRProblem(X, values, C, nu, **shared),
        "one-class": lambda: cm.OneClassProblem(X, nu, **shared),
    }[family]()


def is_right(solution, optimum):
    """The reported gap covers the error of the objective, and of the weights that are returned."""
    if optimum == 0 or solution.is_trivial:  # a gap is then no share of the objective
        return solution.is_trivial and (optimum == 0 or abs(optimum) <= 1e-12 * terms_that_cancel(solution))
    values, problem = [Fraction(solution.objective)], solution.problem.in_fractions
    if isinstance(problem, cm.SVMProblem) and solution.w is not None and not problem.infinite_C:
        w = np.array([Fraction(entry) for entry in solution.w])
        slack = np.maximum(0, 1 - problem.y * (problem.X @ w + Fraction(solution.b)))
        values.append(w @ w / 2 + problem.costs @ slack ** (1 + problem.squared_hinge))
    return all(abs(value - optimum) <= (solution.report.gap + 1e-15) * abs(optimum) for value in values)


def terms_that_cancel(solution):
    return solution.lam.sum() ** 2 * solution.problem.qp.space.squared_radius


def outcome(problem, method):
    try:
        optimum = cm.solve(problem, exact=True).objective
    except cm.InfeasibleError:
        optimum = None
    try:
        solution = cm.solve(problem, method)
    except cm.SolverError:
        return "refused"
    except cm.InfeasibleError:
        return "right" if optimum is None else "wrong"
    return "right" if optimum is not None and is_right(solution, optimum) else "wrong"


def outcome_of_seed(seed):
    return outcome(awkward_problem(random.Random(seed)), METHODS[seed % 4])


@settings(max_examples=200)
@given(st.integers(0, 2**32))
def test_a_float_answer_is_right_or_refused(seed):
    assert outcome_of_seed(seed) != "wrong"


def test_few_problems_are_refused():
    assert [outcome_of_seed(seed) for seed in range(100)].count("refused") <= 10


def test_an_error_past_the_gap_counts_as_wrong():
    solution = cm.solve(cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1]))
    assert is_right(solution, Fraction(62, 25))
    assert not is_right(solution, Fraction(62, 25) + Fraction(1, 10**12))
    assert not is_right(replace(solution, b=-1.001), Fraction(62, 25))


if __name__ == "__main__":
    outcomes = [outcome_of_seed(seed) for seed in range(int(sys.argv[1]))]
    print(Counter(outcomes), "wrong seeds:", [seed for seed, found in enumerate(outcomes) if found == "wrong"])
