"""What the steps of a derivation allow for, and how much data they use."""

STEP_SAFETY = 4  # the error bounds are of first order, and take a sum's errors for a random walk
SHARP_STEP = 1e-3  # a tolerance past this share of the numbers compared could hide a slip
KNOWN_PROBABILITY = 0.1  # a probability that is less well known than this share of itself has no usable logarithm
CONIC_OPTIMUM = 1e-6  # a conic solver's objective is this close to the optimum, as a share of the size of its terms
CONIC_FLOOR = 1e-9  # the solver is asked for an absolute accuracy of a tenth of this
STRICTLY_INSIDE = 1e-6  # a smaller margin could be the solver's own error

NUDGE = 1e-12  # a change of this share in an argument shows how its rounding error passes through a function

DRAWN_SAMPLES = 200  # a step that holds sample by sample, and is costly on many, is tried on this many
