"""How much a figure can hold."""

DRAWN_SAMPLES = 2_000  # more markers than this only hide one another
LABELLED_SAMPLES = 100  # more labels than this cover the picture
DRAWN_CURVES = 12  # more cannot be told apart, and their legend would fill the figure
DRAWN_EDGES = 200  # constraints in a feasible region, each of which is traced on a grid
