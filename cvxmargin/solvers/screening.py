"""The interior-point method on tall hinge problems, where only the samples near the margin need it.

A subsample locates the margin. The samples far outside it are set aside, and those far inside it are merged
into one heavy sample for each class. Any sample that proves to be on the wrong side joins the band.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..base.arrays import Array
from .interior import FeatureSystem, Iterate, Program

_THINNING = 8
_BAND = 3  # a subsample of n misplaces the margin by about √(d/n); the band is this many times as wide
_ROUNDS = 4


def solve_tall(X: Array, y: Array, caps: Array, fit_intercept: bool, squared_radius: float) -> Iterate:
    m, d = X.shape

    def direct(X: Array, y: Array, caps: Array) -> Iterate:
        return Program(FeatureSystem(X, fit_intercept), y, caps, np.zeros(len(y)), squared_radius).solve()

    def surplus_at(weights: Array) -> Array:
        return y * (X @ weights[:d] + weights[d:].sum()) - 1

    width = int(_BAND * (_THINNING * (d + 1) * m) ** 0.5)
    rows: Array = np.flatnonzero(np.random.default_rng(0).random(m) < 1 / _THINNING) if width < m / 3 else []
    if not len(rows) or abs(y[rows].sum()) == len(rows):
        return direct(X, y, caps)
    heavier = caps[rows] * (caps.sum() / caps[rows].sum())
    surplus = surplus_at(solve_tall(X[rows], y[rows], heavier, fit_intercept, squared_radius).weights)
    inside, band = surplus < 0, np.zeros(m, bool)
    band[np.argpartition(abs(surplus), width)[:width]] = True
    for _ in range(_ROUNDS):
        rows = np.flatnonzero(band)
        groups = {sign: costs for sign in (-1.0, 1.0) if (costs := caps * (inside & ~band & (y == sign))).any()}
        means = np.array([X.T @ costs / costs.sum() for costs in groups.values()]).reshape(-1, d)
        kept = sparse.csr_array(sparse.vstack([X[rows], means])) if sparse.issparse(X) else np.vstack([X[rows], means])
        kept_y, totals = np.append(y[rows], list(groups)), [costs.sum() for costs in groups.values()]
        if abs(kept_y.sum()) == len(kept_y) or len(rows) > m / 2:
            break
        answer = direct(kept, kept_y, np.append(caps[rows], totals))
        surplus = surplus_at(answer.weights)
        if not (misplaced := ~band & ((surplus < 0) != inside)).any():
            lam = caps * inside
            lam[rows], surplus[rows] = answer.lam[: len(rows)], answer.surplus[: len(rows)]
            return replace(answer, lam=lam, surplus=surplus)
        band |= misplaced
    return direct(X, y, caps)
