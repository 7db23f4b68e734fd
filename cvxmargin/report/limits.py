"""How much a page or a handout holds, so that its size does not grow with the data."""

LISTED_SAMPLES = 5_000  # rows of the table of samples, at about 150 bytes each
LISTED_FEATURES = 30  # rows of the table of weights
LISTED_CLASSES = 10  # its columns
SUBSTITUTED_TERMS = 12  # of Σ λᵢyᵢxᵢ; the rest are shown as one sum
SHOWN_COORDINATES = 4  # a longer x is left out of the table of samples, and cut short in a sum
LATEX_MULTIPLIERS = 60  # a worked solution has a row of the check for each
