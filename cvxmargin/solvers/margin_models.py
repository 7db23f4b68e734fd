"""Reading λ, μ and ξ out of an SVM family's solved cvxpy models."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array
from ..base.tolerances import TIE, WORST_GAP
from ..kernels import Precomputed
from ..kkt.points import SVMPoint
from ..models.margin import MarginProblem
from ..models.space import KernelSpace
from ..program.model import Model
from .conic import solved, solver_names, unit_of
from .proposal import Proposal

_EASY_C = (1e-4, 1e4)  # outside this range a solver may fail, and the answer at its nearer end is a good start


class Answer(NamedTuple):
    """A solver's answer as it is, and as a start for refinement."""

    point: SVMPoint
    proposal: Proposal
    values: tuple[float, ...]  # the model's optimal value, and the true objective at its point; none at another C


def answers(problem: MarginProblem, form: str, solver: str | None, only_as_given: bool = False) -> Iterator[Answer]:
    space, unit, heaviest = problem.for_cvxpy().space, unit_of(problem), problem.sample_weight.max()
    scaling: dict[str, Any] = {"X": space.X / unit, "sample_weight": problem.sample_weight / heaviest}
    if isinstance(space, KernelSpace):
        scaling |= {"X": space.matrix / unit**2, "kernel": Precomputed()}
    priced = "C" in problem.parameters
    true_C = float(problem.parameters.get("C", 1)) * heaviest * unit**2
    easy_C = true_C if problem.infinite_C or only_as_given or not priced else float(np.clip(true_C, *_EASY_C))
    # With no C to take up the change of unit, the scores take it, and the optimum can be tiny.
    per_lam, per_score = (unit**-2, 1) if priced else (1, unit**2)
    for name in solver_names(solver):
        options = {"tol_gap_abs": TIE, "tol_gap_rel": TIE} if name == "CLARABEL" and not priced else {}
        answered = False
        for C in dict.fromkeys([true_C, easy_C]):
            scaled = problem.copy_with(**scaling, **({"C": C} if priced else {}))
            if (model := solved(scaled, form, name, None, **options)) is None:
                continue
            lam, mu, xi, w, offsets, surplus, value = (_read_primal if form == "primal" else _read_dual)(scaled, model)
            if C != true_C and (lam / scaled.like_lam(scaled.costs).clip(np.finfo(float).tiny)).max() > 1e-2:
                lam = lam * (true_C / C)  # multipliers that are of the size of C grow with it
            w = w * per_score / unit
            offsets = {name: number * per_score for name, number in offsets.items()}
            if "b" in offsets and problem.kernel is None:
                offsets["b"] -= float(space.shift(w))
            given = {"mu": None if problem.infinite_C else mu.clip(0) * per_lam, "w": None if problem.kernel else w}
            point = SVMPoint(lam.clip(0) * per_lam, xi=xi.clip(0) * per_score, **given, **offsets)
            proposal = Proposal((point.lam * problem.signs).ravel(), (-surplus * per_score * problem.signs).ravel())
            answered = True
            yield Answer(
                point, proposal, tuple(v * per_lam * per_score for v in (model.cvxpy.value, value) if C == true_C)
            )
        if answered or problem.infinite_C:  # a hard margin that fails is most likely infeasible
            return


class _Reading(NamedTuple):
    lam: Array
    mu: Array
    xi: Array
    w: Array
    offsets: dict[str, float]
    surplus: Array  # of each margin constraint with no slack, which is 0 where λ is free
    value: float


def _read_primal(problem: MarginProblem, model: Model) -> _Reading:
    shape, rows = problem.signs.shape, problem.counted if problem.infinite_C else slice(None)
    lam, surplus, xi, mu = np.zeros((4, *shape))
    margins = [model.constraints[name] for name in problem.MARGINS]
    lam[rows] = np.column_stack([margin.dual_value for margin in margins]).reshape(-1, *shape[1:])
    surplus[rows] = -np.column_stack([margin.expr.value for margin in margins]).reshape(-1, *shape[1:])
    xi = xi if problem.infinite_C else model.variables["xi"].value
    mu = model.constraints["slack"].dual_value if problem.boxed else mu
    w = model.variables["w"].value
    offsets = {name: float(variable.value) for name, variable in model.variables.items() if name not in ("w", "xi")}

    qp = problem.qp
    in_qp = np.array(problem.offsets({"b": 0.0, **offsets}), float)
    residual = qp.residual(qp.on_unknowns(problem.features @ w), in_qp)
    # A solver meets a constraint only to within its tolerance, and a large C would turn that into a large loss.
    residual[abs(residual) <= WORST_GAP / 100 * max(qp.target_scale, abs(in_qp).max(initial=0))] = 0
    return _Reading(
        lam, mu, xi, w, offsets, surplus - xi * problem.boxed, float(qp.primal_value(residual, in_qp, w @ w))
    )


def _read_dual(problem: MarginProblem, model: Model) -> _Reading:
    """The dual's own multipliers are the primal's variables: b for the balance, and ξ for the upper bounds."""
    lam, qp = model.variables["lam"].value, problem.qp
    above = np.zeros(lam.shape)
    if "upper" in model.constraints:
        above[slice(None) if problem.boxed else ~problem.counted] = model.constraints["upper"].dual_value
    mu = problem.like_lam(problem.costs) - lam if problem.boxed else 0 * lam
    offsets = {"b": float(model.constraints["balance"].dual_value)} if "balance" in model.constraints else {}
    alpha = (lam * problem.signs).ravel()
    w = qp.weights(alpha)
    value = float(qp.dual_value(alpha, qp.space.squared_norm(w)))
    surplus = model.constraints["lower"].dual_value - above
    return _Reading(lam, mu, above + problem.like_lam(problem.ridge) * lam, w, offsets, surplus, value)
