import cvxpy as cp
import pytest

import cvxmargin as cm

x, t, M = cp.Variable(2, name="x", nonneg=True), cp.Variable(name="t"), cp.Variable((2, 2), name="M")
wood, time = x[0] + x[1] <= 4, x[0] + 3 * x[1] <= 9
VERTEX = cp.Problem(cp.Maximize(2 * x[0] + 3 * x[1]), [wood, time, x[0] <= 3])  # x = (3/2, 5/2), prices 3/2 and 1/2
EDGE = cp.Problem(cp.Maximize(cp.sum(x)), [wood, t == x[0]])  # any x on the wood line
TWICE = cp.Problem(cp.Minimize(cp.square(t - 3)), [t <= 1, 2 * t <= 2])  # any y₀ + 2y₁ = 4
THIRD = cp.Problem(cp.Minimize(cp.sum_squares(x)), [x[0] + x[1] == 2 / 3])  # x = (1/3, 1/3), multiplier −2/3
MEDIAN = cp.Problem(cp.Minimize(cp.abs(t - 1) + cp.abs(t - 2)))
TABLE = cp.Problem(cp.Minimize(cp.sum(M[:, 0] + M[:, 1])), [M[0, :] >= 1, M[1, :] >= 2])


@pytest.mark.parametrize(
    ("problem", "answer", "verdict", "finding"),
    [
        (VERTEX, {"values": {x: "(3/2, 5/2)"}, "multipliers": {wood: 1.5, time: "1/2", 2: 0}}, "correct", ""),
        (VERTEX, {"objective": "21/2"}, "correct", ""),
        (VERTEX, {"objective": 10}, "wrong", "is 21/2"),
        (VERTEX, {"values": {"x": [3, 1]}}, "wrong", "feasible, but not optimal"),
        (VERTEX, {"values": {"x": [0, 4]}}, "wrong", "breaks the constraint"),
        (VERTEX, {"values": {"x": [-1, 1]}}, "wrong", "not feasible"),
        (VERTEX, {"multipliers": {wood: "-3/2"}}, "wrong", "wrong sign"),
        (VERTEX, {"multipliers": {wood: -1}}, "wrong", "negative"),
        (VERTEX, {"multipliers": {wood: 1}}, "wrong", "stationarity"),
        (VERTEX, {"multipliers": {2: 1}}, "wrong", "complementary slackness"),
        (EDGE, {"values": {x: "(1/7, 27/7)", t: "1/7"}}, "correct", ""),
        (EDGE, {"values": {x: "(1, 3)", t: 2}}, "wrong", "another optimum"),
        (TWICE, {"multipliers": {0: 1, 1: "3/2"}}, "correct", ""),
        (TWICE, {"multipliers": {0: 4, 1: 2}}, "wrong", "another optimum"),
        (TWICE, {"multipliers": {0: 6}}, "wrong", "stationarity"),
        (THIRD, {"values": {x: "0.33 0.33"}, "multipliers": {0: "-2/3"}}, "rounded", ""),
        (THIRD, {"values": {x: [1 / 3 + 1e-8, 1 / 3]}}, "rounded", ""),
        (THIRD, {"values": {x: "0.334 0.333"}}, "wrong", "last digit"),
        (THIRD, {"values": {x: "(2/3, 0)"}}, "wrong", "not optimal"),
        (MEDIAN, {"values": {t: "9/7"}}, "correct", ""),
        (MEDIAN, {"values": {t: "15/7"}}, "wrong", "not optimal"),
        (TABLE, {"values": {M: [[1, 1], [2, "2"]]}}, "correct", ""),
        (TABLE, {"values": {M: "[[1, 2], [1, 2]]"}}, "wrong", "not feasible"),
    ],
)
def test_every_optimum_of_a_model_is_accepted_and_nothing_else(problem, answer, verdict, finding):
    result = cm.grade(problem, **answer)
    assert result.verdict == verdict and finding in " ".join(result.findings)
    assert verdict.title() in repr(result)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({}, "no answer"),
        ({"w": 1}, "values, multipliers, objective"),
        ({"values": [1, 2]}, "give a dict"),
        ({"values": {"z": 1}}, "not a variable"),
        ({"values": {"x": 1}}, "needs"),
        ({"values": {"x": [1, 2], x: [1, 2]}}, "twice"),
    ],
)
def test_an_answer_that_does_not_fit_the_model_is_refused(answer, message):
    with pytest.raises(cm.InputError, match=message):
        cm.grade(VERTEX, **answer)
