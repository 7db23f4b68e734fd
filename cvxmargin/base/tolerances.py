"""Every threshold below which a number counts as zero, each with its reason."""

import sys

EPSILON = sys.float_info.epsilon

# The check
RELATIVE = 1e-9  # far above rounding, and far below what an unrefined solver or a slip leaves
COARSE_GAP = 1e-8  # a report says so when its gap is above this
WORST_GAP = 1e-4  # when the objective is less sure than this, floats have not decided
DEPENDENT = 1e-10  # vectors this close to dependent, relative to their length, count as dependent
TIE = 1e-13  # a few hundred roundings: numbers this close are equal in the data that they came from
FAR = 1e3  # data this many times further from the origin than it is wide can hide its shape in rounding
EXISTENCE_STEP = 0.5  # a Newton step that moves no logit by 1 keeps every probability positive
DISTRIBUTION_SUM = 1e-6  # lets through probabilities that were normalised in single precision

# The solvers. These only steer the search, and the check judges what it finds.
GOOD_GAP = 1e-13  # no effort is spent on making a gap smaller than this
NOISE = 4 * EPSILON  # a residual within this share of its terms is rounding
SUSPECT = 1e-11  # a difference this small may be rounding that has grown, so it is looked at again
SPLIT = 3e-3  # with scores this near their aims, it is nearly settled which samples are free, and pivots take over
HANDOVER = 1e-8  # the same for the interior-point method, as a relative gap
SETTLED_LOGITS = 1e-14  # the error in the logits that the last Newton step may leave
LINEAR_LOGITS = 1e-5  # a step that moves no logit by more is linear to within RELATIVE

# Proved bounds
BOUNDS_WIDTH = 1e-11  # the most that they may differ, as a share of the lower one
