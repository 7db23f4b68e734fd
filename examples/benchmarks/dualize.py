"""Time `dualize` on a large SVM, beside cvxpy's own compilation of the same primal."""

import argparse
import time
import tracemalloc

import cvxpy as cp
import numpy as np
from scipy import sparse

import cvxmargin as cm


def svm(X, y):
    w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(len(y), name="xi")
    margin = cp.multiply(y, X @ w + b) >= 1 - xi
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), [margin, xi >= 0])


def seconds(work, X, y):
    times = []
    for _ in range(3):
        problem, start = svm(X, y), time.process_time()
        work(problem)
        times.append(time.process_time() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    samples, rng = parser.parse_args().samples, np.random.default_rng(0)
    X, y = rng.normal(size=(samples, 50)), rng.choice([-1.0, 1.0], samples)
    print("| data | dualize and print, s | peak, MB | cvxpy compiles, s | ratio |\n|---|---|---|---|---|")
    for name, data in {"dense": X, "sparse": sparse.csr_array(X * (X > 1.3))}.items():
        ours = seconds(lambda problem: str(cm.dualize(problem)), data, y)
        theirs = seconds(lambda problem: problem.get_problem_data("CLARABEL"), data, y)
        problem = svm(data, y)
        tracemalloc.start()
        str(cm.dualize(problem))
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"| {samples:,} × 50, {name} | {ours:.2f} | {peak:.0f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
