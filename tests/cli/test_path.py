import json

FOUR = "x,label\n0,no\n1,yes\n2,no\n5,yes\n"


def test_breakpoints_are_fractions_and_events_name_lines(cli):
    assert (
        "1/10  0.1          line 2 moves from inside to the margin, line 5 moves" in cli("path", "-", stdin=FOUR).stdout
    )
    answer = json.loads(cli("path", "-", "--json", stdin=FOUR).stdout)
    assert answer["breakpoints"] == ["1/10"]
    assert answer["events"][0] == {"C": "1/10", "sample": 0, "before": "inside", "after": "on the margin", "line": 2}


def test_the_range_bounds_the_breakpoints(cli):
    assert cli("path", "-", "--C-min", "1/5", stdin=FOUR).stdout.startswith("0 breakpoints")
    assert cli("path", "-", "--C-min", "2", "--C-max", "1", stdin=FOUR).exit_code == 2


def test_the_whole_range_prints_as_formulas(cli):
    whole = ("path", "-", "--C-min", "0", "--C-max", "inf")
    assert "w          (4C)" in cli(*whole, "--pieces", stdin=FOUR).stdout
    assert json.loads(cli(*whole, "--json", stdin=FOUR).stdout)["C_max"] == "inf"
    assert cli(*whole, "--json", "--pieces", stdin=FOUR).exit_code == 2


def test_a_problem_with_no_linear_path_is_refused(cli, iris):
    assert "--classes" in cli("path", iris).stderr
    assert "only the hinge SVM" in cli("path", "-", "--loss", "squared_hinge", stdin=FOUR).stderr
