"""Limits of the exact engine. Each is tested before the work that it guards is spent."""

PROGRAM_SIZE = 10_000  # unknowns plus rows, once atoms are unfolded; every pivot visits them all in Python
PROGRAM_ENTRIES = 1_000_000  # nonzero coefficients, each one a rational object
COUPLED_VARIABLES = 500  # in off-diagonal quadratic terms; the certificate checker proves convexity in pure Python
DENSE_EQUATIONS = 1_200  # left after sparse elimination; FLINT cannot be interrupted while it solves them
ANSWER_DIGITS = 100_000  # Hadamard's bound on the numbers that solve those equations
EXPRESSION_ENTRIES = 25_000_000  # in one constant or expression, zeros included, since it is held as a dense array
LATEX_UNKNOWNS = 20  # a worked solution gives each one an equation
LATEX_ROWS = 30  # its table of checks has to fit on one page
WHOLE_POWER = 100  # of a constant; its digits grow in proportion
