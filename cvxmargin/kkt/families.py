"""The one table of built-in problems. No other place asks what kind of problem it has."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ..base.errors import InputError
from ..base.numbers import a_kind
from ..models.multiclass import MulticlassSVMProblem
from ..models.nu_svm import NuSVMProblem
from ..models.nu_svr import NuSVRProblem
from ..models.one_class import OneClassProblem
from ..models.problem import Problem
from ..models.softmax import SoftmaxProblem
from ..models.svm import SVMProblem
from ..models.svr import SVRProblem
from . import multiclass, nu_svm, nu_svr, one_class, softmax, svm, svr
from .points import Point
from .report import Report
from .solution import Shapes, Solution


class Rules(Protocol):
    """What a family provides, so that its answers can be checked and saved. A claim is a point with nothing missing."""

    @property
    def point_type(self) -> type[Point]: ...

    @property
    def solution_type(self) -> type[Solution]: ...

    def complete(self, problem: Any, point: Any, relative: float) -> Any:
        """The claim, in which what the point lacks has the value most favourable to it."""

    def report(self, problem: Any, claim: Any) -> Report:
        """Every condition and both objectives, recomputed from the problem's data."""

    def standard_form(self, problem: Any, claim: Any) -> Point | None:
        """Of the optimal answers equivalent to this one, the one that a solution holds. None if it is that already."""

    def solution(self, problem: Any, claim: Any, report: Report) -> Solution:
        """The solution of a claim that has passed."""

    def shapes(self, problem: Any) -> Shapes:
        """The attributes of a solution that its file holds."""


@dataclass(frozen=True)
class Family:
    name: str  # at the command line and in a solution file
    problem_type: type[Problem]
    rules: Rules
    form: Literal["box", "softmax", "multiclass"]  # the mathematical form in which the solvers take it
    format_version: int = 2  # the first version of the solution file that can hold it


FAMILIES = {
    family.name: family
    for family in (
        Family("svm", SVMProblem, svm.RULES, "box", format_version=1),
        Family("softmax", SoftmaxProblem, softmax.RULES, "softmax", format_version=1),
        Family("svr", SVRProblem, svr.RULES, "box"),
        Family("nu-svm", NuSVMProblem, nu_svm.RULES, "box"),
        Family("nu-svr", NuSVRProblem, nu_svr.RULES, "box"),
        Family("one-class", OneClassProblem, one_class.RULES, "box"),
        Family("multiclass-svm", MulticlassSVMProblem, multiclass.RULES, "multiclass"),
    )
}


def family_of(problem: object) -> Family:
    for family in FAMILIES.values():
        if isinstance(problem, family.problem_type):
            return family
    raise InputError(f"the problem is {a_kind(problem)}; give a built-in one, such as an SVMProblem")
