"""Checking another library's model, and comparing it with the optimum of the problem that it solves."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.arrays import frozen
from ...base.errors import InfeasibleError, InputError, NoMinimizerError
from ...base.inputs import read_flag, read_positive, read_scalar
from ...base.numbers import a_kind, show
from ...base.progress import progress
from ...models.libsvm import forget_kernel_matrix
from . import files, model_file, weights
from .data import Given, plain
from .fit import Fit, Piece
from .model_file import LiblinearFile, LibsvmFile
from .result import Audit, Part

_NO_OPTIMUM = {
    InfeasibleError: "No hyperplane separates the classes, so the hard margin has no solution.",
    NoMinimizerError: "A hyperplane separates some of the classes, so without a penalty the loss falls for ever.",
}
_TOLERANCE = 1e-3  # LIBSVM's own stopping tolerance, and above what default fits leave on well-scaled data


def audit(
    fitted: Any,
    X: Any,
    y: Any = None,
    *,
    C: Any = None,
    sample_weight: Any = None,
    tolerance: float = _TOLERANCE,
    penalised_bias: bool | None = None,
    epsilon: Any = None,
) -> Audit:
    """State the problem that a fitted model really solves, and measure how far it is from the optimum.

    Parameters
    ----------
    fitted : estimator, path, layer or tuple
        One of scikit-learn's SVMs, ``LogisticRegression`` or ``SGDClassifier``, perhaps inside a pipeline, a search
        or a ``OneVsRestClassifier``; the path of a LIBSVM or LIBLINEAR model file; a linear layer with ``weight`` of
        shape (K, d) and ``bias``, or its state dictionary; or softmax weights ``(W, b)`` with W of shape (d, K).
    X, y : array_like
        The data that the model was trained on. A one-class model needs no y. For plain weights, y may hold one
        distribution for each sample.
    C, epsilon : number, optional
        For a file or plain weights, which do not store them. If one is left out, a finding says what was taken.
    penalised_bias : bool, optional
        Whether the weight decay of plain weights reached b. Left out, they are judged under both readings, the
        better one counts, and a finding gives both. A LIBLINEAR file's b is penalised unless this is False.
    sample_weight : array_like, optional
        The weights that the model was trained with. No model stores them.
    tolerance : float
        The largest suboptimality that counts as ``ok``.

    Returns
    -------
    Audit
        With ``ok``, ``gap``, ``suboptimality``, ``differing_predictions``, ``findings``, ``problem``, ``report``,
        and ``parts`` for a model that is made of several problems.

    Raises
    ------
    InputError
        For a model that cannot be judged, or data that it cannot have been trained on.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> X, y = [[0], [1], [2], [5]], [-1, 1, -1, 1]
    >>> audit(SVC(kernel="linear").fit(X, y), X, y).ok
    True
    >>> far = [[x + 10_000] for [x] in X]
    >>> audit(SVC(kernel="linear").fit(far, y), far, y).ok
    False
    """
    if isinstance(fitted, str | os.PathLike):
        fitted = model_file.read(fitted)
    return audit_given(fitted, Given(X, y, sample_weight), tolerance, C, epsilon, penalised_bias)


def audit_given(fitted: Any, given: Given, tolerance: Any, C: Any, epsilon: Any, penalised_bias: Any = None) -> Audit:
    """`audit`, once any model file has been read."""
    tolerance = _TOLERANCE if tolerance is None else float(read_positive(tolerance, "tolerance"))
    options: dict[str, float] = {}
    if C is not None:
        options["C"] = float(read_positive(plain(C), "C", infinite=True))
    if epsilon is not None:
        options["epsilon"] = float(read_scalar(epsilon, "epsilon"))
    if penalised_bias is not None:
        options["penalised_bias"] = read_flag(penalised_bias, "penalised_bias")
    audits = {fit.reading: _audit(fit, tolerance) for fit in _read(fitted, given, options)}
    best = min(audits, key=lambda reading: _excess(audits[reading]))
    if len(audits) == 1:
        return audits[best]
    figures = " and ".join(f"{show(_excess(result), 2)} with {reading}" for reading, result in audits.items())
    finding = (
        f"It was judged under both readings, as it does not show how it was trained. Its suboptimality is {figures}."
    )
    return replace(audits[best], findings=(*audits[best].findings, f"{finding} This report is for {best}."))


def _excess(result: Audit) -> float:
    return math.inf if result.suboptimality is None else result.suboptimality


def _read(fitted: Any, given: Given, options: dict[str, float]) -> list[Fit]:
    """The model as problems of this package: in one way, or in each of the ways that it may be meant."""

    def allow(*names: str) -> None:
        for name in options.keys() - set(names):
            raise InputError(f"this model has its own {name} or none, so it cannot be given one; leave {name} out")

    if isinstance(fitted, LibsvmFile):
        allow(*files.libsvm_options(fitted))
        return [files.libsvm(fitted, given.read(fitted.targets), options)]
    if isinstance(fitted, LiblinearFile):
        allow(*files.liblinear_options(fitted))
        return [files.liblinear(fitted, given.read(fitted.targets), options)]
    if hasattr(fitted, "get_params") and not isinstance(fitted, type):
        from . import wrappers  # it alone needs scikit-learn, which is slow to load

        allow()
        return [wrappers.read(fitted, given)]
    if isinstance(fitted, tuple | np.ndarray | Mapping) or hasattr(fitted, "weight") or hasattr(fitted, "detach"):
        allow("C", "penalised_bias")
        penalised = bool(options["penalised_bias"]) if "penalised_bias" in options else None
        return weights.read(fitted, given.read("classes", soft=True), options.get("C"), penalised)
    raise InputError(
        f"{a_kind(fitted)} cannot be audited; give a fitted scikit-learn model, the path of a LIBSVM or "
        "LIBLINEAR model, one linear layer, or a tuple (W, b)"
    )


def _audit(fit: Fit, tolerance: float) -> Audit:
    parts, findings = [], list(fit.findings)
    with progress("auditing") as report:
        for number, piece in enumerate(fit.pieces, 1):
            report(f"problem {number} of {len(fit.pieces)}")
            parts.append(_judge(piece, findings))
    differing = None
    if fit.decide and not any(part.optimum is None or _is_trivial(part.optimum) for part in parts):
        scores = [piece.scores(part.optimum) for piece, part in zip(fit.pieces, parts, strict=True)]
        theirs, best = (fit.decide(np.column_stack(side)) for side in zip(*scores, strict=True))
        differing = int((theirs != best).sum())
    findings += [f"Its features are approximate: {fit.doubt}."] * bool(fit.doubt)
    samples = fit.pieces[0].X.shape[0]
    result = Audit(fit.name, tuple(parts), differing, tuple(dict.fromkeys(findings)), tolerance, samples, fit.remedy)
    if fit.doubt and not result.ok:
        raise InputError(f"the audit cannot decide: {fit.doubt}")
    return result


def _judge(piece: Piece, findings: list[str]) -> Part:
    try:
        optimum = piece.solve()
    except (InfeasibleError, NoMinimizerError) as error:
        optimum = None
        findings.append(_NO_OPTIMUM[type(error)])
    report = piece.check(optimum)
    forget_kernel_matrix(piece.problem)
    assert report.primal is not None and report.gap is not None
    objective = float(report.primal)
    excess = None if optimum is None else _suboptimality(objective, optimum)
    part = Part(piece.name, piece.problem, frozen(piece.rows), report, optimum, objective, float(report.gap), excess)
    findings += _findings(part)
    return part


def _is_trivial(optimum: Any) -> bool:
    return getattr(optimum, "is_trivial", False) or not optimum.objective


def _suboptimality(objective: float, optimum: Any) -> float:
    if _is_trivial(optimum):  # no error is a small share of 0
        return 0.0 if objective <= optimum.objective + getattr(optimum, "objective_noise", 0) else math.inf
    excess = (objective - optimum.objective) / abs(optimum.objective)
    return math.inf if math.isnan(excess) else max(0.0, excess)


def _findings(part: Part) -> Iterator[str]:
    if part.optimum is None:
        return
    if _is_trivial(part.optimum):
        yield (
            "The optimum is trivial: w* = 0 and the objective is 0. Whatever else the model's f holds was left by "
            "where its training stopped. Use a larger ν, a smaller ε or another kernel."
        )
    elif getattr(part.problem, "C", 1) == math.inf > part.objective and "primal_margin" in part.report.failed:
        yield "Some margins fall short of 1, so its objective and gap are those of (w, b) scaled up until none does."
    elif part.gap >= 1:
        yield "Its multipliers are so far off that the relative gap says nothing here. Go by the suboptimality."
    if "dual_mu" in part.report.failed:
        yield "Some multipliers are above Cᵢ, so it was trained with another C or with sample weights. Give them."
