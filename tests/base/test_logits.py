import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cvxmargin as cm

# Recorded from PyTorch 2.13.0 in float64. The losses and gradients are at temperature 2.
Z = [[2, 1, 0.1], [-3.5, 0.25, 7], [700, -20, 701.5]]
TORCH_SOFTMAX = [
    [0.6590011388859679, 0.24243297070471392, 0.09856589040931818],
    [2.7503488726871938e-05, 0.001169478099443124, 0.9988030184118301],
    [0.18242552380635632, 3.7073076862e-314, 0.8175744761936437],
]
TORCH_TARGETS = {
    "indices": (
        [0, 1, 1],
        [0.689777350639122, 3.4137067702522965, 361.1368710061149],
        [
            [-0.2491561214547815, 0.15214450313890707, 0.0970116183158744],
            [0.0025241423159431996, -0.4835405245237632, 0.48101638220782],
            [0.1604106504123035, -0.5, 0.3395893495876965],
        ],
    ),
    "distributions": (
        [[0.5, 0.25, 0.25], [0, 1, 0], [0.125, 0.125, 0.75]],
        [1.052277350639122, 3.4137067702522965, 45.5743710061149],
        [
            [0.0008438785452185016, 0.027144503138907067, -0.027988381684125596],
            [0.0025241423159431996, -0.4835405245237632, 0.48101638220782],
            [0.09791065041230351, -0.0625, -0.03541065041230351],
        ],
    ),
}


def test_softmax_agrees_with_pytorch():
    np.testing.assert_allclose(cm.softmax(Z), TORCH_SOFTMAX, rtol=1e-14, atol=1e-320)


@pytest.mark.parametrize("kind", TORCH_TARGETS)
def test_the_loss_and_its_gradient_agree_with_pytorch(kind):
    target, loss, gradient = TORCH_TARGETS[kind]
    np.testing.assert_allclose(cm.cross_entropy(Z, target, temperature=2), loss, rtol=1e-14)
    np.testing.assert_allclose(cm.cross_entropy_gradient(Z, target, temperature=2), gradient, rtol=0, atol=1e-15)


@pytest.mark.filterwarnings("error")
def test_extreme_logits_neither_overflow_nor_lose_a_small_loss():
    assert cm.softmax([1000, -1000]).tolist() == [1, 0]
    assert cm.softmax([1e308, -1e308], temperature=1e-100).tolist() == [1, 0]
    assert cm.cross_entropy([1000, -1000], 1) == 2000
    assert cm.cross_entropy([50, 0], 0) == pytest.approx(math.exp(-50), rel=1e-15, abs=0)
    assert cm.cross_entropy_gradient([50, 0], 0) == pytest.approx([-math.exp(-50), math.exp(-50)], rel=1e-15, abs=0)


@pytest.mark.filterwarnings("error")
def test_minus_infinity_masks_a_class():
    z = [0, -math.inf, 0]
    assert cm.softmax(z).tolist() == [0.5, 0, 0.5]
    assert cm.cross_entropy(z, [0.5, 0, 0.5]) == math.log(2)
    assert cm.cross_entropy(z, 1) == math.inf


def test_every_leading_axis_is_a_batch():
    z, target = np.random.default_rng(0).normal(size=(2, 3, 4)), np.arange(6).reshape(2, 3) % 4
    losses = cm.cross_entropy(z, target)
    assert losses.shape == (2, 3) and losses[1, 2] == cm.cross_entropy(z[1, 2], target[1, 2])
    assert (losses == cm.cross_entropy(z, np.eye(4)[target])).all()


@given(st.lists(st.integers(-900, 900), min_size=2, max_size=5), st.integers(-(10**6), 10**6))
def test_softmax_is_a_distribution_that_ignores_a_shift(z, shift):
    P = cm.softmax(z)
    assert P.sum() == pytest.approx(1, abs=1e-15) and (P == cm.softmax(np.add(z, shift))).all()
    np.testing.assert_allclose(np.exp(cm.log_softmax(z)), P, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize(
    ("z", "target", "temperature", "message"),
    [
        ([[0, 1], [0, math.nan]], [0, 0], 1, r"z\[1, 1\] is nan"),
        ([0, math.inf], 0, 1, r"z\[1\] is inf"),
        ([[0, 1], [-math.inf] * 2], [0, 0], 1, r"every logit in z\[1\]"),
        ([], 0, 1, "one real logit"),
        ([0, 1], 2, 1, "from 0 to 1"),
        ([0, 1], -1, 1, "from 0 to 1"),
        ([0, 1], 0.5, 1, "from 0 to 1"),
        ([0, 1], [0.5, 0.6], 1, "sum"),
        ([0, 1], [-0.5, 1.5], 1, "target"),
        ([0, 1], [0, 0, 1], 1, "shape"),
        ([0, 1], 0, 0, "temperature"),
    ],
)
def test_bad_input_is_named(z, target, temperature, message):
    for function in (cm.cross_entropy, cm.cross_entropy_gradient):
        with pytest.raises(cm.InputError, match=message):
            function(z, target, temperature)


def test_python_numbers_of_any_kind_are_logits_and_targets():
    assert cm.cross_entropy([[Fraction(1, 2), 1]], np.array([1], object)) == cm.cross_entropy([[0.5, 1]], [1])
