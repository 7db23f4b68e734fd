"""Random cvxpy models that are built around their answer, and what the check makes of each claim about them.

Whole numbers and powers of two keep the planted answer exact in floats. `python tests/planted_models.py 500` counts
the outcomes over those seeds.
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import cvxmargin as cm
from cvxmargin import kkt

WORST = 1e-4  # the most by which a verified objective may be off, as a share of the optimum


@dataclass
class Planted:
    problem: cp.Problem
    x: cp.Variable
    best: np.ndarray
    multipliers: list | None
    optimum: float
    unit: float  # the objective's
    steps: np.ndarray  # x's


def integers(rng, *shape):
    return rng.integers(-4, 5, shape).astype(float)


def slanted(rng, rows, columns):
    """A matrix of full column rank, whose first two columns may be nearly parallel."""
    A = np.vstack([np.eye(columns), integers(rng, rows - columns, columns)])
    A[:, 1] = A[:, 0] + A[:, 1] * rng.choice([1, 1, 2.0**-7, 2.0**-14])
    return A


# Each gives an objective that is 0 at v = 0, which is optimal, and constraints g(v) ≤ 0 with their multipliers.
def linear(rng, v):
    A = slanted(rng, 2 * v.size + 1, v.size)
    slack = rng.integers(0, 3, len(A)) * (np.arange(len(A)) >= v.size)
    lam = rng.integers(np.arange(len(A)) < v.size, 4) * (slack == 0)
    return -(A.T @ lam) @ v, [(A @ v - slack, lam)]


def quadratic(rng, v):
    F, A = slanted(rng, v.size + 1, v.size), integers(rng, 4, v.size)
    slack = rng.integers(0, 2, 4)
    lam = rng.integers(0, 3, 4) * (slack == 0)
    return cp.sum_squares(F @ v) - (A.T @ lam) @ v, [(A @ v - slack, lam)]


def fit(rng, v):
    loss = [cp.sum_squares, cp.norm1, cp.norm2, cp.norm_inf, lambda r: cp.sum(cp.huber(r))][rng.integers(5)]
    return loss(slanted(rng, v.size + 3, v.size) @ v), []


def no_room(rng, v):
    """An equality written as two inequalities, so that no point is strictly feasible."""
    a = integers(rng, v.size) + 5
    return cp.sum_squares(v) - a @ v, [(a @ v, 3), (-a @ v, 2)]


def ball(rng, v):
    centre, F = np.r_[3.0, 4, np.zeros(v.size - 2)], slanted(rng, v.size, v.size)
    g, lam = (cp.norm2(F @ v - centre) - 5, 5) if rng.integers(2) else (cp.sum_squares(F @ v - centre) - 25, 0.5)
    return (F.T @ centre) @ v, [(g, lam)]


def exponential(rng, v):
    A = slanted(rng, v.size + 2, v.size)
    f = [cp.exp(A @ v) - 1 - A @ v, A @ v - cp.log(1 + A @ v), -cp.entr(1 + A @ v) - A @ v][rng.integers(3)]
    return cp.sum(f) - v[0], [(v[0], 1)]


def spectral(rng, v):
    M = np.diag([1.0, -1, 0]) * v[0] + (np.eye(3, k=1) + np.eye(3, k=-1)) * v[1] + np.diag([2.0, 0, 0])
    return cp.sum_squares(v) - 2 * v[0], [(cp.lambda_max(M) - 2, 2)]


def tangent(rng, v):
    """Two balls that only touch. There are no multipliers."""
    side = np.eye(v.size)[1]
    return v[0], [(cp.sum_squares(v - side) - 1, None), (cp.sum_squares(v + side) - 1, None)]


FAMILIES = [linear, quadratic, fit, no_room, ball, exponential, spectral, tangent]


def planted(seed):
    rng = np.random.default_rng(seed)
    x = cp.Variable(int(rng.integers(2, 6)), name="x")
    steps = 2.0 ** (rng.choice([0, 0, -20, -10, 10, 20]) + rng.choice([0, 0, 8]) * rng.integers(-1, 2, x.size))
    centre = integers(rng, x.size) + rng.choice([0, 0, 0, 1e3, 1e5])
    unit, row_unit = 2.0 ** rng.choice([0, 0, 0, -24, -10, 10, 24], 2)
    f, rows = FAMILIES[seed % len(FAMILIES)](rng, cp.multiply(1 / steps, x) - centre)
    optimum, sense = unit * rng.choice([0, 0, 1, -7, 1000]), rng.choice([1, -1])
    objective = cp.Minimize(unit * f + optimum) if sense > 0 else cp.Maximize(-unit * f - optimum)
    problem = cp.Problem(objective, [row_unit * g <= 0 for g, _ in rows])
    lam = None if any(lam is None for _, lam in rows) else [lam * unit / row_unit for _, lam in rows]
    return Planted(problem, x, centre * steps, lam, sense * optimum, unit, steps)


def solved_exactly(seed):
    """A fit to raw data, which may be far from the origin. Its answer comes from the exact engine."""
    rng = np.random.default_rng(seed)
    features, scale = int(rng.integers(1, 4)), 10.0 ** rng.choice([0, 0, -4, -2, 2, 4])
    X = (rng.integers(-99, 100, (10, features)) / 10 + rng.choice([0, 0, 2000])) * scale
    A, y = np.c_[X, np.ones(10)], np.resize([-1.0, 1], 10)
    t = np.round(rng.normal(size=10), 2) * 10.0 ** rng.choice([0, 0, -3, 4])
    x, C = cp.Variable(features + 1, name="x"), 10.0 ** rng.integers(-2, 4)
    w, margins = x[:-1], cp.multiply(y, A @ x)
    objective, constraints = [
        (cp.sum_squares(w) / 2 + C * cp.sum(cp.pos(1 - margins)), [w >= 0]),
        (cp.norm1(w) + C * cp.sum_squares(cp.pos(1 - margins)), []),
        (cp.sum_squares(A @ x - t) + cp.norm1(w) / C, []),
        (cp.norm1(A @ x - t), [cp.norm_inf(w) <= C]),
        (cp.sum_squares(A @ x - t), [A @ x >= t]),
    ][rng.integers(5)]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    exact = cm.solve(problem, exact=True)
    lam = [np.asarray(exact.multiplier(constraint), float) for constraint in constraints]
    best, steps = exact.value(x).astype(float), abs(t).max() / abs(A).max(axis=0)
    return Planted(problem, x, best, lam, float(exact.objective), float(exact.objective), steps)


def is_true(model, report):
    """Whether a pass is right: the objective is near the optimum, and within the bound that the report states."""
    error = abs(report.primal - model.optimum)
    bound = report.conditions[-1].residual + 1e-15 * abs(model.optimum)
    zero = model.unit * (1 + 1e-2 * abs(model.best / model.steps).max())  # zero is measured against its terms
    return error <= WORST * (abs(model.optimum) or zero) and error <= bound + 1e-9 * model.unit


def judged(model, point, multipliers=None):
    model.x.value = point
    for place, constraint in enumerate(model.problem.constraints):
        lam = None if multipliers is None else np.reshape(multipliers[place], constraint.shape).astype(float)
        constraint.dual_variables[0].save_value(lam)
    try:
        report = kkt.check_cvxpy(model.problem)
    except cm.SolverError:
        return "undecided"
    return "refused" if not report.ok else "verified" if is_true(model, report) else "FALSE"


def outcomes(source, seed):
    """What became of each claim: "verified", "refused", "undecided", or "FALSE" for a pass that is wrong."""
    model, rng, found = source(seed), np.random.default_rng(seed), {}
    try:
        found["solve"] = "verified" if is_true(model, cm.solve(model.problem).report) else "FALSE"
    except cm.SolverError:
        found["solve"] = "undecided"
    except (cm.InfeasibleError, cm.NoMinimizerError):
        found["solve"] = "FALSE"
    if model.multipliers is not None:
        found["optimum"] = judged(model, model.best, model.multipliers)
    found["optimum alone"] = judged(model, model.best)
    valley = np.r_[1, -1, np.zeros(model.x.size - 2)] * rng.choice([-1, 1]) * 10 ** rng.uniform(-3, 4)
    noise = rng.normal(size=model.x.size) * 10 ** rng.uniform(-8, 0)
    found["moved"] = judged(model, model.best + model.steps * valley, model.multipliers)
    found["moved alone"] = judged(model, model.best + model.steps * noise)
    with warnings.catch_warnings(action="ignore"):
        try:
            model.problem.solve(["CLARABEL", "SCS"][seed // len(FAMILIES) % 2])
        except cp.SolverError:
            return found
    if model.x.value is not None:
        found["solver"] = judged(model, model.x.value, [c.dual_value for c in model.problem.constraints])
    return found


if __name__ == "__main__":
    for source in (planted, solved_exactly):
        counts = Counter(pair for seed in range(*map(int, sys.argv[1:])) for pair in outcomes(source, seed).items())
        for (claim, outcome), count in sorted(counts.items()):
            print(f"{source.__name__:16}{claim:16}{outcome:12}{count:6}")
