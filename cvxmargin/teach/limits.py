"""Size limits of exercises, grading, SMO and the figures of duality."""

ANSWER_CHARACTERS = 3_000_000  # in one typed vector: the longest that is graded, at 30 characters an entry

PAPER_NUMERATOR = 50  # in the answer to an exercise; larger numbers make it a test of arithmetic
PAPER_DENOMINATOR = 16
SET_EXERCISES = 1_000  # on one sheet; its key has three pages for each
MARKED_ROWS = 20_000  # each wrong answer costs up to five more solves

SMO_SAMPLES = 1_000  # every step keeps its own λ
SMO_STEPS = 10_000
SMO_DIGITS = 100  # in a denominator; fractions can grow at every step, so past this SMO goes on in floats

GRADED_UNKNOWNS = 200  # in a cvxpy model; each part of its answer takes a few linear programmes in fractions

DRAWN_UNKNOWNS = 2_000  # in a figure of duality, which solves the model once for each point of its curve
