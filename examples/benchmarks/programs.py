"""Time exact solves against cvxpy with Clarabel: ``python examples/benchmarks/programs.py FOLDER``.

FOLDER holds quadratic programmes as .mat files, in the form in which the Maros–Mészáros set is distributed: minimise
½xᵀPx + q·x + r subject to l ≤ Ax ≤ u. Both sides start from a new cvxpy problem. Only the exact answer is checked.
"""

import statistics
import time
from pathlib import Path

import click
import cvxpy as cp
import numpy as np
from scipy import io, sparse

import cvxmargin as cm

NO_BOUND = 1e19  # the files write an infinity as 1e20
# Twelve digits undo the noise that converting the files from text to floats and back has left in the last places.
tidy = np.vectorize(lambda value: float(f"{value:.12g}"), otypes=[float])


def read(file):
    data = io.loadmat(file)
    P, A = (sparse.csr_array(data[name], dtype=float) for name in "PA")
    P.data, A.data = tidy(P.data), tidy(A.data)
    return P, A, *(tidy(data[name].ravel()) for name in "qrlu")


def model(P, A, q, r, low, high):
    x, equal = cp.Variable(len(q)), low == high
    above, below = ~equal & (low > -NO_BOUND), ~equal & (high < NO_BOUND)
    constraints = [A[equal] @ x == low[equal]] if equal.any() else []
    constraints += [A[above] @ x >= low[above]] if above.any() else []
    constraints += [A[below] @ x <= high[below]] if below.any() else []
    return cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(P)) / 2 + q @ x + r[0]), constraints)


def seconds(solve, data):
    """The best of up to five runs. A slow solve runs once."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        problem, start = model(*data), time.process_time()
        solve(problem)
        times.append(time.process_time() - start)
    return min(times)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder):
    ratios = []
    print(f"{'problem':12}{'variables':>10}{'rows':>7}{'exact, ms':>11}{'Clarabel, ms':>14}{'ratio':>7}")
    for file in sorted(folder.glob("*.mat")):
        data = read(file)
        try:
            exact = seconds(lambda problem: cm.solve(problem, exact=True), data)
        except cm.CvxmarginError as error:
            print(f"{file.stem:12} not solved: {error}")
            continue
        peer, (rows, variables) = seconds(lambda problem: problem.solve("CLARABEL"), data), data[1].shape
        ratios.append(exact / peer)
        print(f"{file.stem:12}{variables:10}{rows:7}{1000 * exact:11.1f}{1000 * peer:14.1f}{ratios[-1]:7.1f}")
    if not ratios:
        raise click.UsageError("no programme was solved; give a folder of .mat files")
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}, worst {max(ratios):.1f}")


if __name__ == "__main__":
    main()
