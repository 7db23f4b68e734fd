"""What is known of each of cvxpy's atoms."""
