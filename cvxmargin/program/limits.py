"""How large a cvxpy model may be, and when a number in it counts as zero."""

TREE_DEPTH = 100  # cvxpy walks a tree by recursion, several frames to a level
TREE_NODES = 200_000  # a shared subexpression counts each time it is used, as it does when cvxpy compiles
DUAL_UNKNOWNS = 2_000  # cvxpy variables in a dual, after loops are stacked; each elimination visits them all
PROBED_ENTRIES = 5_000  # kron and convolve are turned into a matrix one column at a time
FACTORED_ROWS = 3_000  # up to here a quadratic form's matrix is decomposed, in a few seconds
LOOP_LENGTH = 4  # fewer constraints of one pattern than this are taken to be written out by hand
SPELLED_ENTRIES = 12  # a condition on a variable that is used entry by entry is written so, up to this size

INVERTIBLE = 1e-6  # with eigenvalues no further apart than this, an inverse keeps ten digits
FALSELY_SEMIDEFINITE = 1e-8  # a negative eigenvalue past this share of the largest is no rounding error
RECOVERED = 1e-5  # cvxpy's solvers leave errors of about this size in a dual's value
