"""A solution as a web page, or as a worked solution in LaTeX."""

from ._latex import latex
from ._page import save_html

__all__ = ["latex", "save_html"]
