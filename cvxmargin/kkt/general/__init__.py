"""The KKT conditions of any convex cvxpy problem, at its current primal and dual values."""

from .check import check_cvxpy

__all__ = ["check_cvxpy"]
