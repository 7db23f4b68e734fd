"""Active-set steps on a `BoxQP` of balls, for when the digits of a float are not enough.

This only proposes a point. Nothing here is part of a proof, so it works on midpoints.
"""

import numpy as np
from flint import arb, arb_mat

from ..base.arrays import Array
from ..base.tolerances import GOOD_GAP
from ..models.boxqp import BoxQP
from .ball_kernels import BallKernel
from .balls import MATRIX_COST, matrix_product, midpoints

_STEPS = 500


def polish(kernel: BallKernel, qp: BoxQP, alpha: Array, offsets: Array, scores: Array) -> tuple[Array, Array]:
    """A better α and offsets than these. `alpha` is feasible, and `scores` are Σₖ αₖKⱼₖ."""
    alpha, low, high, offsets = midpoints(alpha), midpoints(qp.low), midpoints(qp.high), offsets.copy()
    free = np.flatnonzero((low < alpha) & (alpha < high)).tolist()
    settled = GOOD_GAP * float(abs(scores - scores[0]).max().min(arb(1)) + (qp.target != 0).any())
    # Dependent samples make the system singular. This much on its diagonal sends the step to a bound instead.
    damping = settled / 2 / max(abs(alpha).max(), arb(np.finfo(float).tiny))
    columns: dict[int, Array] = {}
    products = 0.0
    for step in range(_STEPS):
        new = np.array([i for i in free if i not in columns], dtype=int)
        products += kernel.cost(len(alpha), len(new)) + len(alpha) * (len(free) + 8) + len(free) ** 3 * MATRIX_COST / 2
        kernel.work.begin(products, f"refining {len(free):,} free multipliers (step {step + 1})")
        if new.size:
            columns.update(zip(new.tolist(), kernel.block(kernel.everything, new).T, strict=True))
        if free and (face := qp.face(np.array(free))).size:
            K, slope = np.column_stack([columns[i] for i in free]), (qp.target - scores - qp.ridge * alpha)[free]
            curvature = face.reduce(face.reduce(K[free] + np.diag(qp.ridge[free] + damping)).T)
            solved = arb_mat(curvature.tolist()).solve(
                arb_mat(face.reduce(slope)[:, None].tolist()), algorithm="approx"
            )
            change = midpoints(face.expand(np.array(solved.entries(), dtype=object)))
            ends = np.where(change < 0, low[free], high[free])
            room = ends - alpha[free]
            limits = [((room[n] / change[n]).mid(), n) for n in np.flatnonzero(abs(change) > abs(room))]
            length, blocker = min(limits, default=(1, None))
            alpha[free] = midpoints(alpha[free] + change * length)
            scores = scores + matrix_product(K, (change * length)[:, None])[:, 0]
            if blocker is not None:
                alpha[free.pop(blocker)] = ends[blocker]
                continue
        kinks = midpoints(qp.target - scores - qp.ridge * alpha)
        if qp.equalities:
            offsets[qp.group[free]] = kinks[free]
        pull = (kinks - offsets[qp.group] if qp.equalities else kinks).astype(float)
        violation = np.where(pull > 0, pull * (alpha < high), -pull * (alpha > low))
        if not violation[worst := int(violation.argmax())] > settled:
            break
        free += [worst] * (worst not in free)
    return alpha, offsets
