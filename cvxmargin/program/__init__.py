"""A cvxpy problem read as mathematics. Nothing here knows an SVM."""
