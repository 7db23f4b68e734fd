"""Draw the README's figure: python examples/readme_figure.py docs/margin.png"""

import argparse
import io

import numpy as np
from matplotlib.figure import Figure
from PIL import Image  # installed with matplotlib

import cvxmargin as cm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", help="the PNG file to write")
output = parser.parse_args().output

y = np.repeat([-1, 1], 20)
X = np.random.default_rng(47).normal(size=(40, 2)) * [1.3, 0.9] + np.outer(y, [1.3, 0.6])
solution = cm.solve(cm.SVMProblem(X, y, C=0.5))

figure = Figure(figsize=(11.5, 4.6), dpi=130, layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=[6, 5])
cm.plot.boundary(solution, left).set(xlabel="x₁", ylabel="x₂")
cm.plot.slackness(solution, right)

# A palette makes the file a third of the size.
picture = io.BytesIO()
figure.savefig(picture, format="png")
Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(output, "png", optimize=True)
