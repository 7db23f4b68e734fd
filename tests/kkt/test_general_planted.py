import cvxpy as cp
import pytest
from planted_models import judged, outcomes, planted, solved_exactly

from cvxmargin import kkt


@pytest.mark.parametrize("source", [planted, solved_exactly])
@pytest.mark.parametrize("seed", range(7))
def test_no_wrong_claim_passes_and_the_optimum_is_not_blamed(source, seed):
    found = outcomes(source, seed)
    assert "FALSE" not in found.values()
    assert "refused" not in (found["optimum"], found["optimum alone"])


@pytest.mark.parametrize("seed", [pytest.param(484, id="a ball far from the origin"), pytest.param(63, id="two discs")])
def test_an_infeasible_point_is_no_evidence_against_the_optimum(seed):
    model = planted(seed)
    assert judged(model, model.best, model.multipliers) != "refused"


def test_an_optimum_of_zero_is_reported_with_its_absolute_error():
    x = cp.Variable(value=1 + 2**-30)
    assert "within 9.3e-10 of it" in kkt.check_cvxpy(cp.Problem(cp.Minimize(cp.abs(x - 1)))).verdict()
    assert "near 0" not in kkt.check_cvxpy(cp.Problem(cp.Minimize(cp.abs(x - 1) + 1))).verdict()
