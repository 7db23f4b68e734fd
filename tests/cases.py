"""Problems with known answers, and random small ones, shared by the tests of every route."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

import cvxmargin as cm


def numbers(text):
    return [Fraction(word) for word in text.split()]


@dataclass
class Case:
    """`b` is the whole optimal interval, and `lam` is one optimal choice."""

    X: str
    y: str
    C: str
    w: str
    b: str
    lam: str
    objective: str
    unique: bool = True
    quadratic: bool = False
    weights: str = ""

    def problem(self):
        return cm.SVMProblem(
            [row.split() for row in self.X.split(",")],
            [1 if sign == "+" else -1 for sign in self.y],
            self.C,
            cm.kernels.Polynomial(2) if self.quadratic else None,
            self.weights.split() or None,
        )

    @property
    def interval(self):
        return numbers(self.b)[0], numbers(self.b)[-1]


CASES = {
    "Li Hang, example 7.1": Case("3 3, 4 3, 1 1", "++-", "inf", "1/2 1/2", "-2", "1/4 0 1/4", "1/4"),
    "Manning et al., example 15.1": Case("1 1, 2 0, 2 3", "--+", "inf", "2/5 4/5", "-11/5", "2/5 0 2/5", "2/5"),
    "Haykin's XOR": Case("-1 -1, -1 1, 1 -1, 1 1", "-++-", "inf", "", "0", "1/8 1/8 1/8 1/8", "1/4", quadratic=True),
    "Zaki and Meira, example 21.3": Case(
        "3.5 4.25, 4 3, 4 4, 4.5 1.75, 4.9 4.5, 5 4, 5.5 2.5, 5.5 3.5,0.5 1.5, 1 2.5, 1.25 0.5, 1.5 1.5, 2 2, 2.5 0.75",
        "++++++++------",
        "inf",
        "5/6 1/3",
        "-10/3",
        "0 0 0 29/72 0 0 0 0 0 0 0 0 1/18 25/72",
        "29/72",
        unique=False,
    ),
    "eight points in the plane": Case(
        "3 1, 3 -1, 6 1, 6 -1, 1 0, 0 1, 0 -1, -1 0", "++++----", "inf", "1 0", "-2", "1/4 1/4 0 0 1/2 0 0 0", "1/2"
    ),
    "five points on a line": Case(
        "1, 2, 4, 5, 6", "++--+", "100", "", "9", "0 5/2 0 22/3 29/6", "22/3", quadratic=True
    ),
    "Learning From Data, example 8.2": Case("0 0, 2 2, 2 0, 3 0", "--++", "inf", "1 -1", "-1", "1/2 1/2 1 0", "1"),
    "ISLR, exercise 9.3": Case(
        "3 4, 2 2, 4 4, 1 4, 2 1, 4 3, 4 1", "++++---", "inf", "-2 2", "1", "0 1 3 0 0 4 0", "4", unique=False
    ),
    "bounded and free support vectors": Case("0, 1, 2, 5", "-+-+", "1", "2/5", "-1", "7/25 1 1 7/25", "62/25"),
    "no free support vector": Case("0, 1, 5/4", "-++", "1", "1", "-1/4 0", "1 1 0", "3/2"),
    "w is zero": Case("-1, 0, 1", "+-+", "1", "0", "1", "1/2 1 1/2", "2"),
    "tiny multipliers": Case("-1000, 1000, 3000", "-++", "1", "1/1000", "0", "1/2000000 1/2000000 0", "1/2000000"),
    "on the margin with zero multiplier": Case("-1 0, 1 0, 1 1", "-++", "10", "1 0", "0", "1/2 1/2 0", "1/2"),
    "square with many optimal multipliers": Case(
        "1 1, 1 -1, -1 1, -1 -1", "++--", "10", "1 0", "0", "1/2 0 1/2 0", "1/2", unique=False
    ),
    "badly misclassified support vector": Case(
        "-1, -1, 1, 1, 2", "--++-", "2", "1", "0", "3/2 0 2 3/2 2", "13/2", unique=False
    ),
    "scaled by 1000": Case(
        "0, 1000, 2000, 5000", "-+-+", "1", "1/2500", "-1", "2500001/12500000 1 1 2500001/12500000", "30000001/12500000"
    ),
    "shifted by 10000": Case("10000, 10001, 10002, 10005", "-+-+", "1", "2/5", "-4001", "7/25 1 1 7/25", "62/25"),
    "huge C": Case(
        "0, 1, 2, 5",
        "-+-+",
        "1000000000",
        "2/5",
        "-1",
        "5000000002/25 1000000000 1000000000 5000000002/25",
        "60000000002/25",
    ),
    "zero weight row": Case("9, 0, 2, 5", "--++", "1", "1", "-1", "0 1/2 1/2 0", "1/2", weights="0 1 1 1"),
    "duplicates below the breakpoint": Case("-1, -1, 1, 1", "--++", "1/8", "1/2", "-1/2 1/2", "1/8 1/8 1/8 1/8", "3/8"),
    "same point in both classes": Case(
        "1 2, 1 2, 4 0, -3 1", "+-+-", "3", "7/25 -1/25", "-3/25", "3 3 1/25 1/25", "151/25"
    ),
}

FOUR_POINTS = [[0], [1], [2], [5]], [-1, 1, -1, 1]


@st.composite
def grid_problems(draw, costs=("1/8", "1", "3", "100", math.inf), losses=("hinge", "squared_hinge")):
    """Any variant on a grid so small that ties, duplicates and dependent rows are the rule."""
    m, d = draw(st.integers(2, 9)), draw(st.integers(1, 3))

    def column(values, count):
        return draw(st.lists(st.sampled_from(values), min_size=count, max_size=count))

    X = np.reshape(column(range(-2, 3), m * d), (m, d))
    y, weights = [-1, 1, *column([-1, 1], m - 2)], draw(st.sampled_from([None, [1, 2, *column(range(3), m - 2)]]))
    kernel = draw(st.sampled_from([None, None, cm.kernels.Polynomial(2), cm.kernels.Precomputed()]))
    if isinstance(kernel, cm.kernels.Precomputed):
        X = X @ X.T
    C, loss = draw(st.sampled_from(costs)), draw(st.sampled_from(losses))
    return cm.SVMProblem(X, y, C, kernel, weights, loss, fit_intercept=draw(st.booleans()))


def clouds(m, d, classes=2, spread=1.0, seed=0):
    """Overlapping normal classes."""
    rng = np.random.default_rng(seed)
    y = np.arange(m) % classes
    return rng.normal(size=(classes, d))[y] / d**0.5 + spread * rng.normal(size=(m, d)), y


def independent_gap(problem, solution):
    """The relative duality gap of a soft margin, in extended precision and with none of the package's arithmetic."""
    X, lam, y = problem.X, solution.lam.astype(np.longdouble), problem.y
    X = (X if isinstance(X, np.ndarray) else X.toarray()).astype(np.longdouble)
    C, squared = problem.C * problem.sample_weight, problem.loss == "squared_hinge"
    assert (lam >= 0).all() and (squared or (lam <= C).all())
    assert not problem.fit_intercept or abs(lam @ y) <= 1e-12 * lam.sum()
    if problem.kernel is None:
        implied = (X - X.mean(axis=0) * problem.fit_intercept).T @ (lam * y)
        scores, norm, dual_norm = X @ solution.w, solution.w @ solution.w, implied @ implied
    else:
        if isinstance(kernel := problem.kernel, cm.kernels.RBF):
            K = np.exp(-float(kernel.gamma) * ((X[:, None] - X) ** 2).sum(axis=2))
        else:
            K = (float(kernel.gamma) * X @ X.T + float(kernel.coef0)) ** kernel.degree
        scores = K @ (lam * y)
        norm = dual_norm = (lam * y) @ scores
    primal = norm / 2 + C @ np.maximum(0, 1 - y * (scores + solution.b)) ** (1 + squared)
    dual = lam.sum() - dual_norm / 2 - squared * (lam[C > 0] ** 2 / (4 * C[C > 0])).sum()
    return float(abs(primal - dual) / primal)
