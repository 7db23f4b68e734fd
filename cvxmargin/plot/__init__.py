"""Figures for teaching duality.

Each function draws on the matplotlib Axes that it is given, and returns it. Only without one does it
ask pyplot for a new figure. Classes differ in shape as well as colour, so the figures survive greyscale.
"""

from .boundary import boundary
from .convergence import convergence
from .data import data
from .duality import dual_function, saddle, sensitivity
from .feasible_region import feasible_region
from .hulls import hulls
from .path import path
from .regions import regions
from .simplex import simplex
from .slackness import slackness
from .smo import smo
from .softmax import softmax_sweep, temperature

__all__ = [
    "boundary",
    "convergence",
    "data",
    "dual_function",
    "feasible_region",
    "hulls",
    "path",
    "regions",
    "saddle",
    "sensitivity",
    "simplex",
    "slackness",
    "smo",
    "softmax_sweep",
    "temperature",
]
