"""Searching for a direction along which the unpenalised cross-entropy falls for ever."""

import numpy as np
from scipy import sparse

from ..base.arrays import Array
from ..base.progress import waiting_for
from ..models.curvature import design
from ..models.softmax import SoftmaxProblem


def separating_direction(problem: SoftmaxProblem) -> Array | None:
    """Parameters that rank each target class first, by as much in total as a box allows. None if the LP fails."""
    from scipy.optimize import linprog

    K = len(problem.classes)
    scale = np.append(problem.space.column_sizes, [1] * problem.fit_intercept)
    scale[scale == 0] = 1
    A = sparse.csr_array(design(problem)) @ sparse.diags_array(1 / scale)
    targeted = (problem.Y > 0) & problem.counted[:, None]
    # One row for each sample, target class and rival class: the rival's logit less the target's.
    identity = sparse.eye_array(K, format="csr")
    leads = sparse.vstack(
        [sparse.kron(A[targeted[:, k]], identity[np.arange(K) != k] - identity[[k] * (K - 1)]) for k in range(K)]
    )
    result = waiting_for(
        "looking for separation",
        lambda: linprog(np.ravel(leads.sum(axis=0)), leads, np.zeros(leads.shape[0]), bounds=(-1, 1)),
    )
    if result.x is None:
        return None
    direction = result.x.reshape(-1, K) / scale[:, None]
    return direction - direction.mean(axis=1, keepdims=True)
