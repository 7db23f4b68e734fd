"""Active-set steps on the SVM dual in high precision, for when the digits of a float are not enough.

This only proposes a point. Nothing here is part of a proof, so it works on midpoints.
"""

from typing import Any

import numpy as np
from flint import arb, arb_mat

from ..base.arrays import Array
from .ball_kernels import BallKernel
from .balls import MATRIX_COST, matrix_product, midpoints

_RESIDUAL = 2e-13  # margins this close to their targets leave a relative gap of a few times as much
_STEPS = 500


def polish(
    kernel: BallKernel, y: Array, lam: Array, b: Any, scores: Array, caps: Array | None, ridge: Array, intercept: bool
) -> tuple[Array, Any]:
    """A better (λ, b) than the given one, whose `scores` are Σⱼ λⱼyⱼKᵢⱼ."""
    lam = midpoints(lam)
    caps = np.full(len(y), arb.pos_inf()) if caps is None else midpoints(caps)
    free = np.flatnonzero((lam > 0) & (lam < caps)).tolist()
    # Dependent samples make the system singular. This much on its diagonal sends the step to a bound instead.
    damping = _RESIDUAL / 2 / max(lam.max(), arb(np.finfo(float).tiny))
    columns: dict[int, Array] = {}
    products = 0.0
    for step in range(_STEPS):
        new = np.array([i for i in free if i not in columns], dtype=int)
        products += kernel.cost(len(y), len(new)) + len(y) * (len(free) + 8) + len(free) ** 3 * MATRIX_COST / 2
        kernel.work.begin(products, f"refining {len(free):,} free multipliers (step {step + 1})")
        if new.size:
            columns.update(zip(new.tolist(), kernel.block(kernel.everything, new).T, strict=True))
        if free:
            K = np.column_stack([columns[i] for i in free])
            slope = (y - scores - ridge * lam * y)[free]
            change, b = _newton(K[free] + np.diag(ridge[free] + damping), slope, lam @ y if intercept else None)
            change = change * y[free]
            ends = np.where(change < 0, arb(0), caps[free])
            room = ends - lam[free]
            limits = [((room[n] / change[n]).mid(), n) for n in np.flatnonzero(abs(change) > abs(room))]
            length, blocker = min(limits, default=(1, None))
            lam[free] = midpoints(lam[free] + change * length)
            scores = scores + matrix_product(K, (change * length * y[free])[:, None])[:, 0]
            if blocker is not None:
                lam[free.pop(blocker)] = ends[blocker]
                continue
        pull = (1 - y * (scores + b) - ridge * lam).astype(float)
        violation = np.where(pull > 0, pull * (lam < caps), -pull * (lam > 0))
        if not violation[worst := int(violation.argmax())] > _RESIDUAL:
            break
        free += [worst] * (worst not in free)
    return lam, b


def _newton(curvature: Array, slope: Array, imbalance: Any) -> tuple[Array, Any]:
    """The change in the free αᵢ that levels the dual's slope and, with an intercept, makes Σ αᵢ zero; and b."""
    n = len(slope)
    if imbalance is not None:
        curvature = np.block([[curvature, np.ones((n, 1), object)], [np.ones(n, object), 0]])
        slope = np.append(slope, -imbalance)
    solved = arb_mat(curvature.tolist()).solve(arb_mat(slope[:, None].tolist()), algorithm="approx").entries()
    return midpoints(np.array(solved[:n], dtype=object)), arb(0) if imbalance is None else solved[n].mid()
