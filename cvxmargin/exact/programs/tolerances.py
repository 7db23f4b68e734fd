"""Tolerances of the floating-point start. They affect the number of exact pivots, and never the answer."""

START_ACCURACY = 1e-13  # near the best that Clarabel reaches; it leaves zeros far below everything else
VERTEX_ZERO = 1e-9  # the simplex method's zeros are exact, or are rounding errors below this
