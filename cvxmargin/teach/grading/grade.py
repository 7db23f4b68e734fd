"""Judging each part of an answer."""

from typing import Any

import numpy as np

from ...base import limits
from ...base.errors import InputError
from ...base.inputs import floats
from ...base.numbers import a_kind, show
from ...kkt import check
from ...kkt.points import SVMPoint
from ...models.svm import SVMProblem
from ...program.model import is_cvxpy
from .faults import faults
from .follow import follows_from
from .optimal import Optimal
from .parts import LETTERS, read_answer
from .result import Grade, near_miss, side_by_side
from .slips import explain
from .typed import Answer, Typed


def grade(
    problem: Any,
    w: Any = None,
    b: Any = None,
    lam: Any = None,
    xi: Any = None,
    support: Any = None,
    margin_width: Any = None,
    *,
    values: Any = None,
    multipliers: Any = None,
    objective: Any = None,
) -> Grade:
    """Judge a hand-worked answer by the KKT conditions, so that every optimal answer is correct.

    Give any of the parts. Text keeps its printed digits: ``"0.670"`` stands for 0.6695 to 0.6705, and ``"2/3"`` for
    itself alone. A whole vector may be text too, as in ``"(1/2, -1)"``.

    Parameters
    ----------
    problem : SVMProblem, or a linear or quadratic cvxpy.Problem
    w : array_like, shape (d,), optional
    b : number, optional
        Or the whole optimal interval as text, such as ``"[-1, 0]"``.
    lam, xi : array_like, shape (m,), optional
    support : array_like of int, optional
        The samples with λᵢ > 0, counted from 0.
    margin_width : number, optional
        2/‖w‖. Text may hold a square root, as in ``"2/sqrt(5)"``.
    values, multipliers : dict, optional
        For a cvxpy problem, in place of all those. The keys are its variables and its constraints, or their names.
    objective : number, optional
        For a cvxpy problem, its optimal value.

    Returns
    -------
    Grade
        Its `verdict` is "correct", "rounded" when some optimal answer rounds to what was typed, or "wrong".
        Its `findings` say why, and `slips` names the classic slips that give the typed numbers.

    Examples
    --------
    >>> problem = SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1)
    >>> grade(problem, w=["2/5"], b=-1).verdict
    'correct'
    >>> grade(problem, lam="(0.3, 1, 1, 0.3)").verdict
    'rounded'
    >>> grade(problem, w=["0.4"], b="-0.8").slips
    ('averaged_b',)
    """
    given = dict(zip(LETTERS, (w, b, lam, xi, support, margin_width), strict=True))
    general = {"values": values, "multipliers": multipliers, "objective": objective}
    foreign, own = (given, general) if is_cvxpy(problem) else (general, given)
    if stray := [name for name, value in foreign.items() if value is not None]:
        raise InputError(f"{stray[0]} is no part of this kind of problem's answer; give any of {', '.join(own)}")
    if is_cvxpy(problem):
        from .programs import grade_program

        return grade_program(problem, **general)
    if not isinstance(problem, SVMProblem):
        raise InputError(f"the problem is {a_kind(problem)}; give an SVMProblem or a cvxpy problem, or use kkt.check")
    limits.require_at_most(max(problem.X.shape), limits.GRADED_LENGTH, "samples or features to grade", "use kkt.check")
    answer = read_answer(problem, given)
    # Computed floats answer the problem in floats, which is not quite the problem in decimals.
    computed = any(typed.solver_error and typed.is_float.any() for typed in answer.values())
    return judge(Optimal.of(problem.in_floats, may_be_exact=not computed), answer)


def judge(best: Optimal, answer: Answer) -> Grade:
    best = best.agreeing_with(answer)
    parts = {name: _verdict(best, name, typed) for name, typed in answer.items()}
    wrong = {name for name, verdict in parts.items() if verdict == "wrong"}
    slips, unexplained = explain(best, answer, wrong)
    findings, followed = list(slips.values()), []
    for name in filter(unexplained.__contains__, answer):
        if best.admits(name, answer[name].loosely()):
            findings.append(near_miss(LETTERS[name], answer[name]))
        elif wrong.intersection(sources := follows_from(best, answer, name)):
            part = LETTERS[name] if len(LETTERS[name]) == 1 else f"The {LETTERS[name]}"
            yours = " and ".join(LETTERS[source] for source in sources)
            findings.append(f"{part} is right for your {yours}, so the mistake lies earlier.")
            followed.append(name)
        else:
            findings += faults(best, name, answer[name])
    rows = [[LETTERS[name], *_shown(best, name, typed)] for name, typed in answer.items()]
    told = (tuple(findings), tuple(slips), tuple(followed))
    return Grade(parts, *told, best.solution, best.problem.describe(), rows, answer, best.problem.is_exact)


def _verdict(best: Optimal, name: str, typed: Typed) -> str:
    if best.admits(name, typed.literally()):
        return "correct"
    # Where floats are involved, a λ can meet the conditions within tolerance and yet lie far from the solver's.
    inexact = typed.is_float.any() or not best.problem.is_exact
    if name == "lam" and inexact and check(best.problem.in_floats, SVMPoint(floats(typed.value))).ok:
        return "correct"
    return "rounded" if best.admits(name, typed) else "wrong"


def _shown(best: Optimal, name: str, typed: Typed) -> list[str]:
    solution = best.solution
    if name == "b":
        low, high = floats(np.array(solution.b_interval)) if typed.radius.any() else solution.b_interval
        given = ", ".join(typed.echo())
        optimal = show(low) if low == high else f"any in [{show(low)}, {show(high)}]"
        return [given if len(typed.value) == 1 else f"[{given}]", optimal]
    given, optimal = side_by_side(typed, np.atleast_1d(getattr(solution, name)), scalar=name == "margin_width")
    varies = best.b[0] != best.b[1] if name == "xi" else name in ("lam", "support") and not solution.lam_is_unique
    return [given, optimal + ", among others" * bool(varies)]
