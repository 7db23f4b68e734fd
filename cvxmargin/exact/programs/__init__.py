"""Linear and convex quadratic programmes, solved in rational arithmetic."""
