"""Softmax weights: a linear layer, its state dictionary, or the arrays W and b."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...base.arrays import Array
from ...base.errors import InputError
from ...base.logits import log_probabilities, shortfall
from ...base.numbers import show
from ...kkt.points import SoftmaxPoint
from ...models.softmax import SoftmaxProblem
from .fit import Data, Fit, Piece, coefficients

_CLEARLY = 10  # b counts as penalised when that explains its gradient this many times better
_OFF_CENTRE = 1e-3  # a smaller share of ‖W‖² would not show in the verdict

HALVED = (
    "A single logit w·x + b at C is the two-class softmax at C/2, with W = (−w, w)/2. "
    "With a penalty, the objective shown is half of ½‖w‖² + C Σ lossᵢ, which changes no ratio."
)


def piece(data: Data, W: Array, b: Array, C: float) -> Piece:
    """A softmax problem and its claimed answer. `b` is None without an intercept, and W may be a single logit."""
    if W.shape[1] == 1:
        W, b, C = W * [-0.5, 0.5], None if b is None else b * [-0.5, 0.5], C / 2
    problem = SoftmaxProblem(data.X, data.labels, C, data.weights, b is not None).with_source(data.source)
    return Piece("all classes", problem, SoftmaxPoint(W=W, b=b), data.X, np.arange(len(data.index)))


def read(fitted: Any, data: Data, C: float | None) -> Fit:
    W, b, findings = _arrays(fitted, data)
    # Minus the gradient of the summed loss in the logits. At the optimum, W = C·Xᵀ residual.
    unit = piece(data, W, b, 1)
    P = np.exp(log_probabilities(data.X @ unit.point.W + (0 if b is None else unit.point.b)))
    residual = (data.weights[:, None] * shortfall(unit.problem.Y, P))[:, -W.shape[1] :]
    if C is None:
        pull = float((W * (data.X.T @ residual)).sum())
        C = float((W * W).sum()) / pull if pull > 0 else math.inf
        findings.append(
            f"Weights do not store C. It was inferred as {show(C)}, at which no rescaling of W lowers the objective. "
            "Give C = 1/(samples × weight decay) for a mean loss, or C = inf for no penalty."
        )
    if C < math.inf and b is not None:
        pull_on_b = C * residual.sum(axis=0)
        if _CLEARLY * np.linalg.norm(pull_on_b - b) < np.linalg.norm(pull_on_b):
            data, W, b = data.with_constant(1), np.vstack([W, b]), None
            findings.append(
                "Its gradient shows that b was penalised too, as weight decay on all of a layer's parameters does. "
                "So b is audited as the weight of one more feature, which is always 1."
            )
    if W.shape[1] == 1:
        findings.append(HALVED)
    elif C < math.inf and (shared := W.shape[1] * (W.mean(axis=1) ** 2).sum()) > _OFF_CENTRE * (W * W).sum():
        findings.append(
            f"The classes' weights share a common part, which changes no prediction but adds {show(shared / 2, 3)} "
            "to the objective. Subtract each feature's mean over the classes."
        )
    remedy = "Check C and that this is the training data, then train for longer, on the full batch at the end."
    return Fit("Softmax weights", [piece(data, W, b, C)], remedy, findings)


def _arrays(fitted: Any, data: Data) -> tuple[Array, Array, list[str]]:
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
