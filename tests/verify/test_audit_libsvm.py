import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, make_blobs

import cvxmargin as cm

EXAMPLES = Path(__file__).parents[2] / "examples"
FOUR = [[0], [1], [2], [5]], [-1, 1, -1, 1]
# The optimum at C = 1: w = 2/5, b = −1 and λ = (7/25, 1, 1, 7/25).
MODEL = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 4
rho 1
label 1 -1
nr_sv 2 2
SV
1 1:1
0.28 1:5
-0.28
-1 1:2
"""


@pytest.fixture
def audit(tmp_path):
    def run(content, data=FOUR, **options):
        (tmp_path / "model").write_bytes(content.encode() if isinstance(content, str) else content)
        return cm.audit(tmp_path / "model", *data, **options)

    return run


@pytest.mark.parametrize(
    "content",
    [
        MODEL,
        "\ufeff" + MODEL.replace("\n", " \r\n\r\n").replace(" ", "\t"),
        MODEL.replace("nr_sv", "probA -1.5\nprobB 0.1\nnr_sv").replace("-0.28", "-0.28 1:0"),
        MODEL.replace(" 1:", " 0:"),
        MODEL[: MODEL.index("rho")] + "rho -1\nlabel -1 1\nnr_sv 2 2\nSV\n0.28\n1 1:2\n-1 1:1\n-0.28 1:5",
    ],
)
def test_the_multipliers_come_back_in_input_order(audit, content):
    result = audit(content)
    assert result.report.ok and result.problem.C == 1 and "inferred as 1," in result.findings[0]
    assert result.report.samples["lam"] == pytest.approx([0.28, 1, 1, 0.28])
    assert result.report.samples["mu"] == pytest.approx([0.72, 0, 0, 0.72])
    assert result.report.samples["xi"] == pytest.approx([0, 1.6, 0.8, 0])


def test_a_wrong_rho_is_measured(audit):
    assert audit(MODEL.replace("rho 1", "rho 0.8")).suboptimality == pytest.approx(0.2 / 2.48)


def test_a_given_C_that_the_multipliers_contradict_is_pointed_out(audit):
    assert not audit(MODEL, C=1).findings
    assert "the multipliers stop at 1." in audit(MODEL, C=5).findings[0]
    assert "dual_mu" in audit(MODEL, C=0.5).report.failed


def test_a_C_that_svm_train_rounded_to_single_precision_still_counts_as_given(audit):
    assert not audit(MODEL, C=1 - 3e-8).findings


def test_a_C_that_no_multiplier_reaches_is_said_to_be_uncertain(audit):
    content = (
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 1\nlabel 1 -1\nnr_sv 1 1\nSV\n2 1:1\n-2\n"
    )
    result = audit(content, ([[0], [1]], ["-1", "+1"]))
    assert result.ok and "may be larger" in result.findings[0]


def test_the_example_model_has_three_pairs_near_their_optima():
    result = cm.audit(EXAMPLES / "iris.model", *load_svmlight_file(EXAMPLES / "iris.libsvm"))
    assert result.ok and len(result.parts) == 3 and 0 < result.suboptimality <= result.gap * 1.001


@pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's command-line tools")
@pytest.mark.parametrize("options", ["-t 0 -c 0.3", "-t 1 -d 2 -r 1 -b 1", "-t 2 -g 0.4 -w7 3 -w2 0.5", "-t 4"])
def test_what_svm_train_writes_is_optimal_once_it_has_converged(tmp_path, options):
    X, index = make_blobs(48, 3, centers=4, center_box=(-1, 1), random_state=0)
    X, y = np.vstack([X, X[:6]]), np.array([7, -3, 2, 10])[np.append(index, index[:6])]  # unsorted, with duplicates
    precomputed = options == "-t 4"
    X = np.column_stack([np.arange(1, len(X) + 1), X @ X.T]) if precomputed else X
    dump_svmlight_file(X, y, str(tmp_path / "data"), zero_based=precomputed)
    subprocess.run(["svm-train", "-q", "-e", "1e-8", *options.split(), "data", "model"], cwd=tmp_path, check=True)
    result = cm.audit(tmp_path / "model", X, y)
    assert len(result.parts) == 6 and result.gap < 1e-5 and result.differing_predictions == 0


def test_a_precomputed_model_may_be_trained_on_some_of_the_rows(audit):
    x = np.array([7, 5, 0, 9, 2, 1])
    rows = np.column_stack([np.arange(1, 7), np.outer(x, x)])[[2, 5, 4, 1]]
    content = MODEL.replace("linear", "precomputed").split("SV\n")[0] + "SV\n1 0:6\n0.28 0:2\n-0.28 0:3\n-1 0:5\n"
    assert audit(content, (rows, FOUR[1])).parts[0].objective == pytest.approx(2.48)
    with pytest.raises(cm.InputError, match="serial numbers"):
        audit(content, (rows[:, :6], FOUR[1]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "d_svc", "d_svc.* is unknown"),
        ("linear", "rbf", "no gamma line"),
        ("linear", "wavelet", "unknown"),
        ("rho 1", "rho nan", 'line 5: "nan" is not a finite number'),
        ("rho 1", "rho 1 2", "line 5: rho has 2 values"),
        ("rho 1", "rho 1\nrho 1", "line 6"),
        ("nr_class 2", "nr_class 2000000000", "label has 2 values"),
        ("label 1 -1", "label 1 0", "the labels are"),
        ("0.28 1:5", "0,28 1:5", 'line 10: "0,28"'),
        ("1:5", "1:", "line 10.* a feature such as"),
        ("1:5", "99999999999:5", "line 10"),
        ("1:5", "1:6", "1 of the model's 4 support vectors"),
        ("1:5", "2000000000:5", "1 of the model's 4 support vectors"),
        ("-1 1:2\n", "", "holds 3 support vectors"),
        (MODEL, "", "no svm_type line"),
        (MODEL, "solver_type L2R_LR\n", "no nr_class line"),
        (MODEL, "1 1:0.5\n", "line 1.*and then the data"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_at_its_place(audit, old, new, message):
    with pytest.raises(cm.InputError, match=message):
        audit(MODEL.replace(old, new))


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_is_never_loaded(audit, tmp_path, protocol):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "loaded",)

    with pytest.raises(cm.InputError, match="pickle" if protocol else "does not belong"):
        audit(pickle.dumps(Marker(), protocol))
    assert not (tmp_path / "loaded").exists()
