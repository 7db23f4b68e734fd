"""What the check of a cvxpy model allows, each with its reason."""

MODEL_TOLERANCE = 1e-6  # a hundred times Clarabel's own, which it measures on a rescaled problem
OBJECTIVE_SLACK = 100  # however its terms cancel, an objective is held to this many tolerances of itself
ZERO_SHARE = 1e-2  # an optimum of zero is held to this share of the tolerance on its terms: a solver's own accuracy
ZERO_OPTIMUM = 1e-6  # an optimum below this share of the error that a zero is allowed is a zero
CONE_STRAY = 1e-9  # a solver's accuracy: how far outside a curved cone a point may lie, and be charged for it
ROUGH_FEASIBILITY = 1e-4  # a point that misses a constraint by more than this share of its terms bounds nothing
STRAY_PRICE = 4  # where constraints only touch, a violation gains a few times what its multiplier says
TOUCHING = 1e4  # a curved constraint worth this many objectives has no room, and its multiplier grows without end
VANISHED = 1e-4  # an entry that a correction shrinks to this share of itself was a solver's noise
INDEFINITE = 1e-10  # how far rounding takes a Gram matrix's eigenvalue below zero, relative to the largest
