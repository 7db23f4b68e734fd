"""Softmax weights: a linear layer, its state dictionary, or the arrays W and b."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.arrays import Array
from ...base.errors import InputError
from ...base.logits import log_probabilities, shortfall
from ...base.numbers import show
from .data import Data, coefficients
from .fit import Fit
from .linear import Linear

_OFF_CENTRE = 1e-3  # a smaller share of ‖W‖² would not show in the verdict
_REMEDY = "Check C and that this is the training data, then train for longer, on the full batch at the end."


def read(fitted: Any, data: Data, C: float | None, penalised_bias: bool | None) -> list[Fit]:
    """The fit, or if nothing says whether b was penalised, one for each reading."""
    W, b, findings = _arrays(fitted, data)
    readings = [False] if b is None or C == math.inf else [False, True] if penalised_bias is None else [penalised_bias]
    loss = "logistic" if W.shape[1] == 1 else "softmax"
    return [_fit(Linear(loss, W, b, 1, constant=1 if penalised else None), data, C, findings) for penalised in readings]


def _fit(model: Linear, data: Data, C: float | None, findings: list[str]) -> Fit:
    W = model.W if model.b is None or not model.constant else np.vstack([model.W, model.b])  # all that is penalised
    findings = list(findings)
    if C is None:
        C = _inferred(model, data, W)
        findings.append(
            f"Weights do not store C. It was inferred as {show(C)}, at which no rescaling of W lowers the objective. "
            "Give C = 1/(samples × weight decay) for a mean loss, or C = inf for no penalty."
        )
    shared = W.shape[1] * (W.mean(axis=1) ** 2).sum()
    if W.shape[1] > 1 and C < math.inf and shared > _OFF_CENTRE * (W * W).sum():
        findings.append(
            f"The classes' weights share a common part, which changes no prediction but adds {show(shared / 2, 3)} "
            "to the objective. Subtract each feature's mean over the classes."
        )
    fit = replace(model, C=C).fit("Softmax weights", _REMEDY, data)
    return replace(fit, findings=findings + fit.findings, reading=f"penalised_bias={bool(model.constant)}")


def _inferred(model: Linear, data: Data, penalised: Array) -> float:
    """At the optimum W = C·Xᵀ residual, where the residual is minus the summed loss's gradient in the logits."""
    unit = model.piece(data)
    P = np.exp(log_probabilities(data.X @ unit.point.W + (0 if model.b is None else unit.point.b)))
    residual = (data.weights[:, None] * shortfall(unit.problem.Y, P))[:, -model.W.shape[1] :]
    X = data.with_constant(1).X if len(penalised) > len(model.W) else data.X
    pull = float((penalised * (X.T @ residual)).sum())
    return float((penalised * penalised).sum()) / pull if pull > 0 else math.inf


def _arrays(fitted: Any, data: Data) -> tuple[Array, Array | None, list[str]]:
    """W with one row for each feature, and b or None."""
    layer = not isinstance(fitted, tuple | np.ndarray) and not hasattr(fitted, "detach")
    if isinstance(fitted, Mapping):
        prefix = next((str(key).removesuffix("weight") for key in fitted if str(key).endswith("weight")), "")
        fitted = {str(key).removeprefix(prefix): value for key, value in fitted.items()}  # as in "linear.weight"
        if not {"weight"} <= set(fitted) <= {"weight", "bias"}:
            raise InputError('a dictionary must hold "weight" and perhaps "bias", and no more; give one linear layer')
        W, b = fitted["weight"], fitted.get("bias")
    elif layer:
        W, b = fitted.weight, getattr(fitted, "bias", None)
    elif isinstance(fitted, tuple) and len(fitted) != 2:
        raise InputError(f"the tuple has {len(fitted)} entries; give (W, b), with None for no intercept")
    else:
        W, b = fitted if isinstance(fitted, tuple) else (fitted, None)
    W, (d, K) = coefficients(W, "W"), (data.X.shape[1], len(data.classes))
    given, W = W.shape, W[:, None] if W.ndim == 1 and not layer else W.T if layer else W
    if W.shape != (d, K) and (W.shape, K) != ((d, 1), 2):
        wanted = (K, d) if layer else (d, K)
        remedy = "transpose it" if given[::-1] == wanted else "give the data that it was trained on"
        raise InputError(f"W has shape {given}, but {d} features and {K} classes need {wanted}; {remedy}")
    if b is not None and (b := coefficients(b, "b").ravel()).shape != W.shape[1:]:
        raise InputError(f"b has {b.size} entries but W gives {W.shape[1]} logits; give one for each")
    return W, b, ["W is square, and was read with one row for each feature."] * (not layer and W.shape == (K, K))
