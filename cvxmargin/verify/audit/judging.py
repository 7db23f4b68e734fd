"""Checking another library's model, and comparing it with the optimum of the problem that it solves."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ... import kkt
from ...base.arrays import Array, frozen
from ...base.errors import InfeasibleError, InputError, NoMinimizerError
from ...base.inputs import read_positive
from ...base.progress import progress
from ...front.solve import solve
from ...kkt.points import SoftmaxPoint
from ...models.libsvm import forget_kernel_matrix
from ...models.source import Source
from . import libsvm, weights
from .fit import Data, Fit, Piece, expansion
from .result import Audit, Part

_TOLERANCE = 1e-3  # LIBSVM's own stopping tolerance, and above what default fits leave on well-scaled data


def audit(
    fitted: Any, X: Any, y: Any, *, C: Any = None, sample_weight: Any = None, tolerance: float = _TOLERANCE
) -> Audit:
    """State the problem that a fitted model really solves, and measure how far it is from the optimum.

    Parameters
    ----------
    fitted : estimator, path, layer or tuple
        scikit-learn's ``SVC``, ``LinearSVC`` or ``LogisticRegression``, perhaps inside a pipeline, a search or a
        ``OneVsRestClassifier``; the path of a LIBSVM model file; a linear layer with ``weight`` of shape (K, d) and
        ``bias``, or its state dictionary; or softmax weights ``(W, b)`` with W of shape (d, K).
    X, y : array_like
        The data that the model was trained on. For plain weights, y may hold one distribution for each sample.
    C : number, optional
        For a LIBSVM file or plain weights, which do not store it. By default it is inferred, and a finding says so.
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
    return audit_from(None, fitted, X, y, C, sample_weight, tolerance)


def audit_from(
    source: Source | None, fitted: Any, X: Any, y: Any, C: Any, sample_weight: Any = None, tolerance: Any = None
) -> Audit:
    """`audit`, on data whose lines and columns have names."""
    tolerance = _TOLERANCE if tolerance is None else float(read_positive(tolerance, "tolerance"))
    C = None if C is None else float(read_positive(C, "C", infinite=True))
    fit = _read(source, fitted, X, y, C, sample_weight)
    parts = []
    with progress("auditing") as report:
        for number, piece in enumerate(fit.pieces, 1):
            report(f"problem {number} of {len(fit.pieces)}")
            parts.append(_judge(piece))
    differing = None
    if all(part.optimum is not None for part in parts):
        theirs = [_scores(piece, piece.point) for piece in fit.pieces]
        best = [
            _scores(piece, _nearest(piece.point, part.optimum)) for piece, part in zip(fit.pieces, parts, strict=True)
        ]
        differing = int((fit.decide(np.column_stack(theirs)) != fit.decide(np.column_stack(best))).sum())
    findings = dict.fromkeys([*fit.findings, *(text for part in parts for text in _findings(part))])
    return Audit(fit.name, tuple(parts), differing, tuple(findings), tolerance, fit.pieces[0].X.shape[0], fit.remedy)


def _read(source: Source | None, fitted: Any, X: Any, y: Any, C: float | None, sample_weight: Any) -> Fit:
    if isinstance(fitted, str | os.PathLike):
        return libsvm.read(fitted, Data.of(X, y, sample_weight, source), C)
    if hasattr(fitted, "get_params") and not isinstance(fitted, type):
        from . import sklearn

        if C is not None:
            raise InputError(f"the {type(fitted).__name__} stores its own C; leave C out")
        model, X, findings = sklearn.unwrap(fitted, X)
        fit = sklearn.read(model, Data.of(X, y, sample_weight, source))
        return replace(fit, findings=findings + fit.findings)
    if isinstance(fitted, tuple | np.ndarray | Mapping) or hasattr(fitted, "weight") or hasattr(fitted, "detach"):
        return weights.read(fitted, Data.of(X, y, sample_weight, source, soft=True), C)
    raise InputError(
        f"a {type(fitted).__name__} cannot be audited; give a fitted scikit-learn classifier, the path of a LIBSVM "
        "model, one linear layer, or a tuple (W, b)"
    )


def _judge(piece: Piece) -> Part:
    problem, point = piece.problem, piece.point
    try:
        optimum: Any = solve(problem)
    except (InfeasibleError, NoMinimizerError):
        optimum = None
    if point.lam is None and not isinstance(point, SoftmaxPoint):
        point = replace(point, lam=optimum.lam)
    report = kkt.check(problem, point)
    excess = None if optimum is None else max(0.0, (report.primal - optimum.objective) / optimum.objective)
    forget_kernel_matrix(problem)
    return Part(piece.name, problem, frozen(piece.rows), report, optimum, report.primal, report.gap, excess)


def _nearest(point: Any, optimum: Any) -> Any:
    """The optimum, with the b that is nearest to the model's if a whole interval is optimal."""
    if isinstance(point, SoftmaxPoint):
        return optimum
    return replace(point, lam=optimum.lam, w=optimum.w, b=float(np.clip(point.b, *optimum.b_interval)))


def _scores(piece: Piece, answer: Any) -> Array:
    """Every sample's logits, or its single score if there are two classes."""
    if isinstance(piece.point, SoftmaxPoint):
        logits = piece.X @ answer.W + (0 if answer.b is None else answer.b)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits
    if answer.w is not None:
        return piece.X @ answer.w + answer.b
    return expansion(piece.problem.kernel, piece.X, piece.X, piece.rows, answer.lam * piece.problem.y) + answer.b


def _findings(part: Part) -> Iterator[str]:
    if part.optimum is None:
        softmax = hasattr(part.problem, "Y")
        yield (
            "A hyperplane separates some of the classes, so without a penalty the loss falls for ever."
            if softmax
            else "No hyperplane separates the classes, so the hard margin has no solution."
        )
    elif part.problem.C == math.inf > part.objective and "primal_margin" in part.report.failed:
        yield "Some margins fall short of 1, so its objective and gap are those of (w, b) scaled up until none does."
    elif part.gap >= 1:
        yield "Its multipliers give no dual value above 0, so the gap says nothing here. Go by the suboptimality."
    if "dual_mu" in part.report.failed:
        yield "Some multipliers are above Cᵢ, so it was trained with another C or with sample weights. Give them."
