"""Which entries of an optimum are the same in every optimum.

The optimal x form a polyhedron, and so do the optimal y. Seen from one optimum each is a cone of directions, and an
entry is unique if it is zero in all of them.
"""

from .elimination import Elimination, as_matrix, pivot_columns
from .engine import optimum
from .qp import ONE, ZERO, Proof, RationalQP, Row, transpose


def unique_values(qp: RationalQP, proof: Proof) -> list[bool]:
    """Another optimum has the same Px, and keeps every row that has a multiplier tight."""
    tight = [i for i, room in enumerate(qp.slack(proof.x)) if not room]
    held = {i for i in tight if qp.equal[i] or proof.y[i]}
    return _pinned([*qp.P, *(qp.A[i] for i in held)], [qp.A[i] for i in tight if i not in held], len(qp.q))


def unique_multipliers(qp: RationalQP, proof: Proof) -> list[bool]:
    """Other multipliers have the same Aᵀy, and are zero on every slack row."""
    slack = qp.slack(proof.x)
    zeros = [{i: ONE} for i, room in enumerate(slack) if room]
    rising = [{i: -ONE} for i, room in enumerate(slack) if not (room or qp.equal[i] or proof.y[i])]
    return _pinned([*transpose(qp.A, len(qp.q)), *zeros], rising, len(qp.b))


def _pinned(equalities: list[Row], inequalities: list[Row], n: int) -> list[bool]:
    """Whether each entry is zero in every d with `equalities`·d = 0 and `inequalities`·d ≤ 0."""
    pinned = _pinned_by(equalities, n)
    equalities, inequalities = (
        [free for row in rows if (free := {j: entry for j, entry in row.items() if not pinned[j]})]
        for rows in (equalities, inequalities)
    )
    if not inequalities:
        return pinned
    # Give each inequality a slack s from 0 to 1, and raise their sum. Those left at 0 are equalities in disguise.
    k = len(inequalities)
    rows = [*equalities, *(row | {n + i: ONE} for i, row in enumerate(inequalities))]
    rows += [{n + i: sign} for sign in (-ONE, ONE) for i in range(k)]
    equal = [i < len(equalities) for i in range(len(rows))]
    d, _ = optimum(RationalQP.linear([ZERO] * n + [-ONE] * k, rows, [ZERO] * (len(rows) - k) + [ONE] * k, equal))
    disguised = [row for i, row in enumerate(inequalities) if not d[n + i]]
    return _pinned_by([*equalities, *disguised, *({j: ONE} for j in range(n) if pinned[j])], n)


def _pinned_by(equalities: list[Row], n: int) -> list[bool]:
    """Write every entry of the general solution in terms of the free ones, and see which are zero."""
    elimination = Elimination({i: dict(row) for i, row in enumerate(equalities)})
    left = elimination.eliminate(range(n))
    general: list[Row] = [{j: ONE} for j in range(n)]
    matrix = as_matrix(filter(None, elimination.rows.values()), left)
    if len(pivot_columns(matrix)) == len(left):
        for j in left:
            general[j] = {}
    else:
        reduced, rank = matrix.rref()
        for row in reduced.tolist()[:rank]:
            (j, _), *rest = ((j, entry) for j, entry in zip(left, row, strict=True) if entry)
            general[j] = {k: -entry for k, entry in rest}
    for _, j, pivot, others, _ in reversed(elimination.steps):
        combined: Row = {}
        for k, entry in others.items():
            for free, weight in general[k].items():
                combined[free] = combined.get(free, ZERO) - entry * weight / pivot
        general[j] = {free: weight for free, weight in combined.items() if weight}
    return [not entry for entry in general]
