import json
import pickle
from pathlib import Path

import pytest

MODEL = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 4
rho {rho}
label 1 -1
nr_sv 2 2
SV
1 1:1
0.28 1:5
-0.28
-1 1:2
"""


@pytest.fixture
def files(cli):
    Path("good.model").write_text(MODEL.format(rho=1))
    Path("bad.model").write_text(MODEL.format(rho=0.8))
    Path("four.csv").write_text("x,y\n0,-1\n\n1,1\n2,-1\n5,1\n")


def test_an_optimal_model_exits_0_and_says_that_C_was_inferred(cli, files):
    result = cli("audit", "good.model", "four.csv")
    assert result.exit_code == 0 and "inferred as 1" in result.stdout and "Verdict: optimal" in result.stdout


def test_a_suboptimal_model_exits_1_and_names_the_line(cli, files):
    result = cli("audit", "bad.model", "four.csv")
    assert result.exit_code == 1 and "line 6" in result.stdout
    assert cli("audit", "bad.model", "four.csv", "--tolerance", "0.1").exit_code == 0


def test_json_holds_the_measures_and_the_multipliers(cli, files):
    document = json.loads(
        cli("audit", "bad.model", "-", "-C", "1", "--json", stdin=Path("four.csv").read_text()).stdout
    )
    assert document["suboptimality"] == pytest.approx(0.2 / 2.48) and not document["ok"] and not document["findings"]
    (part,) = document["parts"]
    assert part["lines"] == [2, 4, 5, 6] and part["lam"] == [0.28, 1, 1, 0.28]
    assert part["optimum"] == pytest.approx(2.48)


def test_each_pair_of_classes_keeps_its_own_lines(cli, iris):
    document = json.loads(cli("audit", iris.with_suffix(".model"), iris.with_suffix(".libsvm"), "--json").stdout)
    assert document["ok"] and document["parts"][1]["lines"] == [*range(1, 51), *range(101, 151)]


def test_no_optimum_is_a_failure_in_valid_json(cli, files):
    result = cli("audit", "good.model", "four.csv", "-C", "inf", "--json")
    assert result.exit_code == 1 and json.loads(result.stdout)["suboptimality"] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["four.csv", "good.model"], "and then the data"),
        (["missing.model", "four.csv"], "missing.model"),
        ([".", "four.csv"], "cannot read it"),
        (["model.pkl", "four.csv"], "pickle"),
        (["good.model", "four.csv", "-C", "-1"], "positive"),
        (["good.model", "four.csv", "--tolerance", "small"], "tolerance"),
    ],
)
def test_bad_input_exits_2(cli, files, words, message):
    Path("model.pkl").write_bytes(pickle.dumps({}))
    result = cli("audit", *words)
    assert result.exit_code == 2 and message in result.stderr
