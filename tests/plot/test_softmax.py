import numpy as np
import pytest
from plot.drawn import new_axes, part

import cvxmargin as cm
from cvxmargin import plot


def curves(ax, count):
    lines = [part(ax, f"class {index}") for index in range(count)]
    assert len({line.get_linestyle() for line in lines}) == count
    return lines[0].get_xdata(), np.column_stack([line.get_ydata() for line in lines])


def test_the_default_sweep_runs_from_minus_two_to_four_against_two_fixed_logits():
    z, P = curves(plot.softmax_sweep(new_axes()), 3)
    powers = np.exp([[value, 1.0, 0.1] for value in z])
    assert (z[0], z[-1]) == (-2, 4)
    np.testing.assert_allclose(P, powers / powers.sum(axis=1, keepdims=True))


def test_a_sweep_of_huge_logits_does_not_overflow():
    z, P = curves(plot.softmax_sweep(new_axes(), start=990, stop=1010, others=[1000]), 2)
    np.testing.assert_allclose(P[:, 0], 1 / (1 + np.exp(1000 - z)))


def test_temperature_runs_from_the_arg_max_to_uniform():
    T, P = curves(plot.temperature(new_axes(), logits=[0, 3], low=0.01, high=1e4), 2)
    np.testing.assert_allclose(P[:, 1], 1 / (1 + np.exp(-3 / T)))
    np.testing.assert_allclose(P[[0, -1]], [[0, 1], [0.5, 0.5]], atol=1e-4)


@pytest.mark.parametrize(
    ("figure", "options", "message"),
    [
        (plot.softmax_sweep, {"start": 5}, "smaller first"),
        (plot.softmax_sweep, {"stop": np.inf}, "stop"),
        (plot.softmax_sweep, {"others": []}, "one or more"),
        (plot.temperature, {"logits": [[1, 2]]}, "flat list"),
        (plot.temperature, {"logits": [1, np.nan]}, "logits"),
        (plot.temperature, {"logits": range(13)}, "limit of 12"),
        (plot.temperature, {"low": 0}, "low"),
    ],
)
def test_bad_options_are_refused_before_anything_is_drawn(figure, options, message):
    ax = new_axes()
    with pytest.raises(cm.InputError, match=message):
        figure(ax, **options)
    assert not ax.has_data()
