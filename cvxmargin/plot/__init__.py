"""Figures for teaching duality.

Each function draws on the matplotlib Axes that it is given, and returns it. Only without one does it
ask pyplot for a new figure. Classes differ in shape as well as colour, so the figures survive greyscale.
"""

from ._boundary import boundary
from ._convergence import convergence
from ._hulls import hulls
from ._path import path
from ._regions import regions
from ._slackness import slackness
from ._softmax import softmax_sweep, temperature

__all__ = ["boundary", "convergence", "hulls", "path", "regions", "slackness", "softmax_sweep", "temperature"]
