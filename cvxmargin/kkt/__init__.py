"""Deciding whether a claimed answer is optimal. Nothing here imports a solver."""

from typing import TYPE_CHECKING, Any

from .decide import check, recover
from .report import Condition, Report
from .softmax import SoftmaxSolution
from .svm import SVMSolution

__all__ = ["Condition", "Report", "SVMSolution", "SoftmaxSolution", "check", "check_cvxpy", "recover"]

if TYPE_CHECKING:
    from .general import check_cvxpy
else:

    def __getattr__(name: str) -> Any:
        if name != "check_cvxpy":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .general import check_cvxpy  # it alone needs cvxpy, which is slow to load

        return check_cvxpy
