"""How large a cvxpy model may be, and when a number in it counts as zero."""

TREE_DEPTH = 100  # cvxpy walks a tree by recursion, several frames to a level
TREE_NODES = 200_000  # a shared subexpression counts each time it is used, as it does when cvxpy compiles
