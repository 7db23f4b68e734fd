import subprocess
import sys
from pathlib import Path

from solution_files import VERSION_1


def test_an_exact_solve_is_proved_and_a_changed_file_is_not(cli):
    assert cli("solve", "-", "--exact", "--save", "proof.json", stdin="0,-1\n1,1\n2,-1\n5,1\n").exit_code == 0
    done = cli("verify", "proof.json")
    assert done.exit_code == 0 and "62/25" in done.stdout
    Path("proof.json").write_text(Path("proof.json").read_text().replace("7/25", "7/26"))
    done = cli("verify", "proof.json")
    assert done.exit_code == 1 and "stationarity_xi (C_i - lam_i - mu_i = 0) fails at sample 0" in done.stdout


def test_the_verdict_says_when_the_proof_is_about_standardised_data(cli):
    cli("solve", "-", "--exact", "--standardize", "--save", "proof.json", stdin="0,-1\n1,1\n2,-1\n5,1\n")
    assert "4 samples, 1 standardised feature." in cli("verify", "proof.json").stdout


def test_a_float_solution_is_no_proof(cli):
    remedies = {"float_hinge": "--exact", "float_softmax": "bounds", "float_rbf": "bounds", "absent": "check the path"}
    for name, remedy in remedies.items():
        done = cli("verify", VERSION_1 / f"{name}.json")
        assert done.exit_code == 2 and remedy in done.stderr and not done.stdout


def test_verify_loads_no_numerical_library():
    script = (
        "import sys; from cvxmargin.cli import main; main(['verify', sys.argv[1]], standalone_mode=False);"
        "print({'numpy', 'cvxpy', 'flint'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, VERSION_1 / "exact_hard.json"], capture_output=True, text=True)
    assert done.stdout.startswith("Proved") and done.stdout.endswith("set()\n")
