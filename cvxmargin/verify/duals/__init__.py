"""Testing a hand-derived dual against its primal on small instances."""

from .check import check_dual

__all__ = ["check_dual"]
