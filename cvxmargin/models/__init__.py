"""Problem statements, and the cvxpy primal and dual of each."""
