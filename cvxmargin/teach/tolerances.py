"""How far from optimal a graded number, the last step of SMO, or a drawn point may be."""

from fractions import Fraction

LAST_DIGITS = 1e-12  # the share of itself that a computed float may be off by, whatever its scale
COMPUTED_DIGITS = 7  # nobody carries this many digits by hand, so such a number came from a solver
SOLVER_ERROR = 2e-4  # a solver that stops at a gap of 1e-8 leaves errors near the square root of that
NEAR_MISS = Fraction(1, 100)  # within this share of itself, a number is imprecise and not mistaken
NEAR_HALF_UNITS = 10  # a near miss by hand is off in its last digit alone
ROOT_DIGITS = 60  # an irrational square root is kept to this many digits, far more than anyone types
LEAST_SUPPORT = Fraction(1, 10**60)  # in fractions, a λᵢ counts as positive from this share of the largest up
LEAST_FLOAT_SUPPORT = Fraction(1, 10**4)  # likewise in floats, well above the tolerance of the search
SLIP_BY_CHANCE = Fraction(1, 5)  # a slip that would fit more than this share of all values of b explains nothing
SMO_VIOLATION = 1e-4  # SMO often reaches the optimum only in the limit, so it stops once the margins are this close
DRAWN = 1e-4  # in a figure of duality, a share this small is less than a pixel
