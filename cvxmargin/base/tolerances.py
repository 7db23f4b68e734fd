"""Every threshold below which a number counts as zero, each with its reason."""

RELATIVE = 1e-9  # far above rounding, and far below what an unrefined solver or a slip leaves
COARSEST_SCORE = 1e-3  # when rounding in the scores is worse than this, floats cannot vouch for an answer
GOOD_GAP = 1e-13  # no effort is spent on making a gap smaller than this
COARSE_GAP = 1e-8  # a report says so when rounding leaves a gap above this
WORST_GAP = 1e-4  # a solver refuses to return an answer with a gap above this
DEPENDENT = 1e-10  # vectors this close to dependent, relative to their length, count as dependent
WITNESS = 1e-13  # a witness of infeasibility or separation must hold to a few hundred roundings
EXISTENCE_STEP = 0.5  # a Newton step that moves no logit by 1 keeps every probability positive
