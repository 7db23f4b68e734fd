"""Deciding in exact arithmetic whether a symmetric matrix is positive semidefinite."""

import numpy as np
from flint import fmpz_mat

from ...base.limits import require_at_most
from .elimination import as_matrix, pivot_columns
from .limits import COUPLED_VARIABLES
from .qp import Row


def is_semidefinite(P: list[Row]) -> bool:
    if any(row and row.get(i, 0) <= 0 for i, row in enumerate(P)):
        return False
    coupled = [i for i, row in enumerate(P) if len(row) > 1]
    remedy = "write the term as sum_squares(F @ x), which needs no proof of convexity"
    require_at_most(len(coupled), COUPLED_VARIABLES, "variables in the matrix of a quadratic form", remedy)
    if not coupled:
        return True
    matrix = as_matrix((P[i] for i in coupled), coupled)
    whole, kept = matrix.numer_denom()[0], [coupled[k] for k in pivot_columns(matrix)]
    if kept and (len(kept) == len(coupled) or len(kept) == whole.rank()):  # the other rows depend on those kept
        verdict = _by_eigenvectors(as_matrix((P[i] for i in kept), kept).numer_denom()[0])
        if verdict is not None:
            return verdict
    # The eigenvalues are real, so none is negative just when the characteristic polynomial's signs alternate.
    return all(value * (-1) ** k >= 0 for k, value in enumerate(reversed(whole.charpoly().coeffs())))


def _by_eigenvectors(matrix: fmpz_mat) -> bool | None:
    """Rounded eigenvectors V make VᵀPV nearly diagonal, and then its signs usually settle the matter."""
    entries = [[int(entry) for entry in row] for row in matrix.tolist()]
    largest = max(abs(entry) for row in entries for entry in row)
    values, vectors = np.linalg.eigh([[entry / largest for entry in row] for row in entries])
    vectors *= 2.0**60 / np.sqrt(abs(values).clip(np.finfo(float).eps))
    V = fmpz_mat([[int(entry) for entry in row] for row in vectors.tolist()])
    rows = (V.transpose() * matrix * V).tolist()
    if any(row[i] < 0 for i, row in enumerate(rows)):
        return False
    return True if all(2 * row[i] > sum(map(abs, row)) for i, row in enumerate(rows)) else None
