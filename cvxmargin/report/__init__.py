"""A solution as a web page, or as a worked solution in LaTeX."""

from ._latex import latex

__all__ = ["latex"]
