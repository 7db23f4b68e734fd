import json
from pathlib import Path

import pytest

from cvxmargin.verify.derivation import margins

LINE = "x,label\n0,no\n1,yes\n2,no\n5,yes\n"


@pytest.fixture
def line(cli):
    Path("line.csv").write_text(LINE)
    return "line.csv"


def test_the_derivation_is_printed_with_the_files_own_names(cli, line):
    result = cli("derive", line)
    assert result.exit_code == 0
    assert "2.48 = 2.48" in result.stdout and 'the optimum, "x"' in result.stdout and "not proof" in result.stdout


def test_json_holds_each_step_with_both_sides(cli):
    document = json.loads(cli("derive", "-", "--json", stdin=LINE).stdout)
    step = next(step for step in document["steps"] if step["name"] == "strong_duality")
    assert (document["ok"], document["model"], document["samples"]) == (True, "svm", 4)
    assert (step["left"], step["right"]) == pytest.approx((2.48, 2.48))
    assert step["holds"] and step["residual"] <= step["tolerance"] and r"\lambda" in step["latex"]


@pytest.mark.parametrize(
    ("options", "step"),
    [
        ("", "conjugate"),
        ("--classes setosa,virginica -C inf", "nearest_margin"),
        ("--classes versicolor,virginica --kernel rbf --loss squared_hinge --standardize", "no_box"),
        ("--classes versicolor,virginica --model nu-svm --nu 0.3", "total"),
        ("--model multiclass-svm", "derivative_W"),
    ],
)
def test_options_choose_the_variant(cli, iris, options, step):
    result = cli("derive", iris, "--json", *options.split())
    assert result.exit_code == 0 and step in [step["name"] for step in json.loads(result.stdout)["steps"]]


def test_a_failed_step_exits_with_1(cli, line, monkeypatch):
    monkeypatch.setattr(margins, "intercepts", lambda y, scores, xi: y + scores)
    result = cli("derive", line, "--json")
    assert result.exit_code == 1 and not json.loads(result.stdout)["ok"]


def test_no_solution_exits_with_1_and_bad_input_with_2(cli, line):
    result = cli("derive", line, "-C", "inf")
    assert result.exit_code == 1 and "no hyperplane" in result.stderr
    assert cli("derive", line, "-C", "-1").exit_code == cli("derive", "missing.csv").exit_code == 2
