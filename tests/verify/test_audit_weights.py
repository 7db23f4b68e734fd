import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, special

import cvxmargin as cm

RANDOM = np.random.default_rng(0)
y = np.arange(45) % 3
X = RANDOM.normal(size=(45, 2)) + np.array([[0, 1], [1, 2], [2, 0]])[y]
Y = np.eye(3)[y]


def trained(decay, decay_b=0.0, targets=Y):
    """W and b that minimise the mean loss with weight decay, as a neural network library would state it."""

    def loss(flat):
        W, b = flat[:6].reshape(2, 3), flat[6:]
        log_P = special.log_softmax(X @ W + b, axis=1)
        error = (np.exp(log_P) - targets) / len(X)
        value = -(targets * log_P).sum() / len(X) + decay * (W * W).sum() / 2 + decay_b * b @ b / 2
        return value, np.append(X.T @ error + decay * W, error.sum(axis=0) + decay_b * b)

    flat = optimize.minimize(loss, np.zeros(9), jac=True, tol=1e-10).x
    return flat[:6].reshape(2, 3), flat[6:]


class Tensor:
    """Like a PyTorch parameter, it gives its numbers only once it is detached."""

    def __init__(self, values, detached=False):
        self.values, self.detached = values, detached

    def detach(self):
        return Tensor(self.values, detached=True)

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def numpy(self):
        assert self.detached
        return self.values

    cpu = double = lambda self: self


@pytest.mark.parametrize(
    "form",
    [
        lambda W, b: (W, b),
        lambda W, b: SimpleNamespace(weight=Tensor(W.T), bias=Tensor(b)),
        lambda W, b: {"weight": W.T, "bias": b},
        lambda W, b: {"0.weight": Tensor(W.T), "0.bias": Tensor(b)},
    ],
)
def test_weight_decay_is_recovered_as_C_from_every_form(form):
    result = cm.audit(form(*trained(0.01)), Tensor(X), Tensor(y))
    assert result.problem.C == pytest.approx(1 / (45 * 0.01), rel=1e-5)
    assert result.suboptimality < 1e-9 and "inferred" in result.findings[0]


def test_a_given_C_is_believed():
    assert cm.audit(trained(0.01), X, y, C=1 / 0.45).ok
    assert not cm.audit(trained(0.01), X, y, C=1 / 0.045).ok


def test_decay_on_b_is_noticed():
    result = cm.audit(trained(0.01, decay_b=0.01), X, y)
    assert result.suboptimality < 1e-9 and not result.problem.fit_intercept and "penalises the intercept" in str(result)


def test_a_bias_of_unknown_penalty_is_judged_both_ways():
    W, b = trained(0.05, decay_b=0.05)
    fitted = W + 0.005, b + 0.005  # too far off for its gradient to tell
    penalised, free, either = (cm.audit(fitted, X, y, C=1 / 2.25, penalised_bias=told) for told in (True, False, None))
    assert penalised.ok and not free.ok and either.suboptimality == penalised.suboptimality
    assert f"{free.suboptimality:.2g} with penalised_bias=False" in either.findings[-1]
    assert "both readings" not in str(penalised)


def test_sparse_tensors_and_lists_of_tensors_are_read():
    class Sparse(Tensor):
        shape, numpy = X.shape, None
        detach = cpu = lambda self: self

        def to_dense(self):
            return Tensor(self.values, detached=True)

    for given in Sparse(X), [Tensor(row) for row in X]:
        assert cm.audit(trained(0.01), given, y, C=Tensor(np.array(1 / 0.45))).ok


@pytest.mark.parametrize("C", [None, math.inf])
def test_a_fit_with_no_penalty_is_optimal(C):
    assert cm.audit(trained(0), X, y, C=C).suboptimality < 1e-9


def test_smoothed_labels_are_given_as_distributions():
    smoothed = 0.7 * Y + 0.1
    assert cm.audit(trained(0.01, targets=smoothed), X, smoothed, C=1 / 0.45).suboptimality < 1e-9
    assert not cm.audit(trained(0.01, targets=smoothed), X, y, C=1 / 0.45).ok


def test_a_single_logit_is_the_two_class_softmax_at_half_the_C():
    solution = cm.solve(cm.SoftmaxProblem(X, y == 0, C=1))
    assert cm.audit((solution.W @ [-1, 1], solution.b @ [-1, 1]), X, y == 0, C=2).suboptimality < 1e-9


def test_a_part_common_to_all_classes_costs_objective_but_no_prediction():
    W, b = trained(0.01)
    result = cm.audit((W + 1, b), X, y, C=1 / 0.45)
    assert result.parts[0].objective - result.parts[0].optimum.objective == pytest.approx(3)
    assert result.differing_predictions == 0 and "common part" in str(result)


@pytest.mark.parametrize("W", [np.zeros((2, 3)), RANDOM.normal(size=(2, 3))])
def test_inferring_C_does_not_excuse_untrained_weights(W):
    assert not cm.audit((W, np.zeros(3)), X, y).ok


@pytest.mark.parametrize(
    ("fitted", "message"),
    [
        ((np.ones((3, 2)), None), "transpose it"),
        ((np.ones((2, 3)), [0, 0]), "b has 2 entries"),
        ((np.full((2, 3), np.nan), None), "diverged"),
        (("W", "b"), "not an array of numbers"),
        ((1, 2, 3), "3 entries"),
        ({"0.weight": np.ones((3, 2)), "2.weight": np.ones((3, 3))}, "one linear layer"),
    ],
)
def test_weights_that_do_not_fit_are_refused(fitted, message):
    with pytest.raises(cm.InputError, match=message):
        cm.audit(fitted, X, y)
