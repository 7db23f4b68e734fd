"""Solving a rational programme: its optimum, or the proof that it has none."""

from ...base.errors import InputError
from ...base.limits import require_at_most
from ...base.progress import progress
from .convexity import is_semidefinite
from .limits import PROGRAM_ENTRIES, PROGRAM_SIZE
from .pivots import Basis, optimal_basis
from .qp import ONE, ZERO, Proof, RationalQP, Vector, dot, negated
from .start import suggested_basis

_SMALLER = "use a smaller model, or solve in floating point"


def require_small(size: int) -> None:
    require_at_most(size, PROGRAM_SIZE, "unknowns and rows in an exact programme", _SMALLER)


def require_convex(qp: RationalQP) -> None:
    """Refuse a programme that is too large, or is not convex."""
    require_small(len(qp.q) + len(qp.b))
    require_at_most(sum(map(len, qp.P + qp.A)), PROGRAM_ENTRIES, "coefficients in an exact programme", _SMALLER)
    if not is_semidefinite(qp.P):
        raise InputError(
            "the objective is not convex: in exact arithmetic its quadratic part is not semidefinite, whatever "
            "psd_wrap or rounding suggests; if the matrix is a product F.T @ F, write sum_squares(F @ x) instead"
        )


def solve_qp(qp: RationalQP) -> Proof:
    """Decide a convex programme. The proof is a proposal until `conditions.check` has passed it."""
    with progress("exact solve") as report:
        require_convex(qp)
        report("solving the equations that floats suggest")
        start, hopeful = suggested_basis(qp)
        found = optimal_basis(start) if hopeful else None
        report("looking for a proof that there is no optimum" if found is None else "checking")
        if found is None and (proof := why_no_optimum(qp)):
            return proof
    z = (found or _known_optimum(start))[1]
    return Proof("optimal", z[: len(qp.q)], z[len(qp.q) :], [])


def optimum(qp: RationalQP) -> tuple[Vector, Vector]:
    """The x and y of a programme that is known to be convex and to have an optimum."""
    z = _known_optimum(suggested_basis(qp)[0])[1]
    return z[: len(qp.q)], z[len(qp.q) :]


def _known_optimum(start: Basis) -> tuple[Basis, Vector]:
    found = optimal_basis(start)
    assert found is not None
    return found


def why_no_optimum(qp: RationalQP) -> Proof | None:
    """Farkas weights or a ray, each from a linear programme that has an optimum. None if there is neither."""
    n, m = len(qp.q), len(qp.b)
    # The least s ≥ 0 by which every row must be loosened. If it is positive, its multipliers are the weights.
    both_ways = [i for i in range(m) if qp.equal[i]]
    rows = [row | {n: -ONE} for row in [*qp.A, *(negated(qp.A[i]) for i in both_ways), {}]]
    bounds = [*qp.b, *(-qp.b[i] for i in both_ways), ZERO]
    (*x, loosening), y = optimum(RationalQP.linear([ZERO] * n + [ONE], rows, bounds, [False] * len(rows)))
    if loosening:
        for k, i in enumerate(both_ways):
            y[i] -= y[m + k]
        return Proof("infeasible", [], [weight / loosening for weight in y[:m]], [])

    # A direction that no row stops and that has no curvature, scaled to lower the objective by 1.
    flat, floor = [row for row in qp.P if row], {j: -cost for j, cost in enumerate(qp.q) if cost}
    rows, equal = [*qp.A, *flat, floor], [*qp.equal, *[True] * len(flat), False]
    ray, _ = optimum(RationalQP.linear(qp.q, rows, [ZERO] * (len(rows) - 1) + [ONE], equal))
    return Proof("unbounded", x, [], ray) if dot(qp.q, ray) else None
