import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from cases import FOUR_POINTS
from scipy import sparse

import cvxmargin as cm
from cvxmargin.base import limits
from cvxmargin.kernels import RBF, Polynomial, Precomputed

X, y = FOUR_POINTS
both_families = pytest.mark.parametrize("family", [cm.SVMProblem, cm.SoftmaxProblem])


@both_families
@pytest.mark.parametrize(
    "convert",
    [np.float32, np.uint8, pd.DataFrame, sparse.coo_matrix, sparse.csc_array, lambda X: np.array(X).astype(str)],
)
def test_any_container_gives_the_same_problem(family, convert):
    assert cm.solve(family(convert(X), y)).objective == pytest.approx(cm.solve(family(X, y)).objective, rel=1e-14)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("no", "yes"), (2.5, 7), ("坏", "好")], ids=str)
@pytest.mark.parametrize("convert", [list, lambda y: np.array(y)[:, None], pd.Series, pd.Categorical])
def test_the_last_of_any_two_labels_is_positive(labels, convert):
    solution = cm.solve(cm.SVMProblem(X, convert(list(labels) * 2)))
    assert solution.problem.y.tolist() == y and solution.predict([[-3], [9]]).tolist() == list(labels)


@both_families
def test_a_frames_columns_are_matched_by_name(family):
    frame = pd.DataFrame({"a": [0, 1, 2, 5], "b": [1, 0, 0, 3]})
    solution = cm.solve(family(frame, y))
    assert (solution.decision_function(frame[["b", "a"]]) == solution.decision_function(frame.to_numpy())).all()
    with pytest.raises(cm.InputError, match='no column "b"'):
        solution.predict(frame.rename(columns={"b": "c"}))
    with pytest.raises(cm.InputError, match='no column "a"'):
        solution.predict(frame[["b", "b"]])
    with pytest.raises(cm.InputError, match="1 columns but the problem has 2"):
        solution.predict(X)


@both_families
def test_a_problem_owns_its_arrays(family):
    data, weights = np.array(X, float), np.ones(4)
    problem = family(data, y, sample_weight=weights)
    data[0], weights[0] = 9, 9
    assert problem.X[0, 0] == 0 and problem.replace(C=2).sample_weight[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        problem.X[0] = 9
    with pytest.raises(AttributeError, match="replace"):
        problem.C = 2
    with pytest.raises(AttributeError, match="replace"):
        del problem.C


@both_families
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_is_read_only_too(family, duplicate):
    problem = family(sparse.csr_array(X), y)
    solution, point = duplicate(cm.solve(problem)), duplicate(cm.solve_dual(problem))
    arrays = solution.lam, solution.problem.X.data, solution.problem.sample_weight, point.xi
    assert not any(array.flags.writeable for array in arrays)


def test_a_frame_of_mixed_columns_is_read_as_floats_and_not_through_fractions():
    frame = pd.DataFrame({"size": [0.1, 1, 2, 5], "flag": [True, False, True, True], "count": pd.array([1, 2, 3, 4])})
    problem = cm.SVMProblem(frame, y)
    assert problem.arguments["X"].dtype == float
    assert [str(entry) for entry in problem.in_fractions.X[0]] == ["1/10", "1", "1"]


def test_wide_sparse_rows_are_compared_without_a_dense_copy(monkeypatch):
    monkeypatch.setattr(limits, "DENSE_ENTRIES", 2_000)
    solution = cm.solve(cm.SVMProblem(sparse.eye_array(4, 1_000), y, C=math.inf, kernel=RBF()))
    assert solution.lam_is_unique and solution.lam == pytest.approx([1 / (1 - math.exp(-2))] * 4)


@both_families
@pytest.mark.parametrize(
    "changes, message",
    [
        ({"X": [[0], [math.nan], [2], [5]]}, "X, row 1, column 0: nan"),
        ({"X": sparse.csr_array([[0, 1], [0, 0], [0, math.inf], [5, 0]])}, "X, row 2, column 1: inf"),
        ({"X": pd.DataFrame({"age": [0, 1, "?", 5]})}, 'row 2, column "age"'),
        ({"X": pd.DataFrame({"age": pd.array([0, 1, None, 5])})}, 'row 2, column "age"'),
        ({"X": [[0], [1e200], [2], [5]]}, "past the limit.*rescale"),
        ({"X": [[0], [10**400], [2], [5]]}, "row 1, column 0: .*past the limit"),
        ({"X": [[0], ["1e200"], [2], [5]]}, "row 1, column 0: .*past the limit"),
        ({"X": sparse.csr_array((4, 10**12))}, "columns in X is past the limit"),
        ({"X": [[0], [1, 1], [2], [5]]}, "differ in length"),
        ({"X": [0, 1, 2, 5]}, r"shape \(4,\).*one row for each sample"),
        ({"X": np.array(X) * 1j}, "complex128"),
        ({"X": np.ma.masked_equal(X, 1)}, "masked"),
        ({"X": np.broadcast_to(0.0, (4, limits.DENSE_ENTRIES))}, "past the limit.*sparse"),
        ({"y": [1, 1, 1, 1]}, "one class only"),
        ({"y": [0, 1]}, "X has 4 rows"),
        ({"y": [0, 1, math.nan, 1]}, r"y\[2\] is nan"),
        ({"y": ["a", "b", math.nan, "b"]}, r"y\[2\] is nan"),
        ({"y": ["a", None, "a", "b"]}, r"y\[1\] is None"),
        ({"y": np.array(["a", 1, "a", 1], object)}, "cannot be sorted"),
        ({"y": ["1", 1, "2", 2]}, "cannot be sorted"),
        ({"C": 0}, "C is 0.*positive"),
        ({"C": math.nan}, "C: nan"),
        ({"C": -math.inf}, "C: -inf"),
        ({"C": [1]}, "one number"),
        ({"sample_weight": [1, -1, 1, 1]}, r"sample_weight\[1\] is -1"),
        ({"sample_weight": [1, 1]}, "X has 4 rows"),
        ({"sample_weight": [1, 0, 1, 0]}, 'class "1" has zero total weight'),
        ({"fit_intercept": "no"}, "True or False"),
    ],
)
def test_bad_input_is_refused_by_place(family, changes, message):
    with pytest.raises(cm.InputError, match=message):
        family(**{"X": X, "y": y} | changes)


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: cm.SVMProblem(X, [0, 1, 2, 1]), "3 classes.*SoftmaxProblem"),
        (lambda: cm.SVMProblem(X, y, loss="log"), "squared_hinge"),
        (lambda: cm.SVMProblem(X, y, kernel="rbf"), "cvxmargin.kernels"),
        (lambda: cm.SVMProblem(X, y, kernel=Precomputed()), "must be square"),
        (lambda: cm.SVMProblem([[1, 2], [2, 1]], [0, 1], kernel=Precomputed()), "negative eigenvalue -1"),
        (lambda: cm.SVMProblem([[1e-20, 2e-20], [2e-20, 0]], [0, 1], kernel=Precomputed()), "negative eigenvalue"),
        (lambda: cm.SVMProblem([[2, 1], [0, 2]], [0, 1], kernel=Precomputed()), r"K\[0, 1\] differs"),
        (lambda: cm.SVMProblem(X, y, kernel=Polynomial(1, 1, -1)), "negative eigenvalue"),
        (lambda: cm.SVMProblem(np.multiply(X, 1e9), y, kernel=Polynomial(50)), "overflow"),
        (lambda: cm.SVMProblem(X, y, C=1e-100, sample_weight=[1, 1e-300, 1, 1]), r"sample_weight\[1\] is too small"),
        (lambda: cm.SoftmaxProblem(X, np.full((4, 2000), 1 / 2000)), "2,000 classes"),
        (lambda: Polynomial(degree=1.5), "whole number"),
        (lambda: RBF(gamma=0), "gamma is 0"),
        (lambda: cm.SoftmaxProblem([[0], [1]], [[0.5, 0.6], [1, 0]]), r"y\[0\] sums to 1.1"),
        (lambda: cm.SoftmaxProblem([[0], [1]], [[1, 0], [2, -1]]), r"y\[1\] has a negative entry"),
        (lambda: cm.SoftmaxProblem(np.ones((2000, 1)), range(2000)), "labels, not measurements"),
    ],
)
def test_what_a_family_cannot_take_is_refused(build, message):
    with pytest.raises(cm.InputError, match=message):
        build()


def test_a_kernel_matrix_past_a_limit_is_refused_before_it_is_built():
    def problem(m):
        return cm.SVMProblem(np.ones((m, 1)), np.arange(m) % 2, kernel=RBF())

    with pytest.raises(cm.InputError, match='method="fast"'):
        problem(limits.MODEL_KERNEL_SAMPLES + 1).dual()
    with pytest.raises(cm.InputError, match="samples with a kernel"):
        problem(limits.KERNEL_SAMPLES + 1)
