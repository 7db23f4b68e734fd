# %% [markdown]
# # 1. The hard margin, by hand
#
# Among the lines that separate two classes, the SVM takes the one with the widest empty strip around it:
#
# $$\min_{w,b}\ \tfrac12\|w\|^2 \quad\text{subject to}\quad y_i(w\cdot x_i + b) \ge 1.$$
#
# **Claim.** The strip is as wide as the gap between the classes' convex hulls, and only the samples on its edges
# matter.

# %%
import math
from fractions import Fraction

import matplotlib.pyplot as plt

import cvxmargin as cm

X = [[0, 0], [1, -2], [-2, 1], [3, 1], [1, 3], [4, 3]]
y = [-1, -1, -1, 1, 1, 1]
problem = cm.SVMProblem(X, y, C=math.inf)
print(problem)

# %% [markdown]
# ## On paper
#
# The hulls come closest at $(0,0)$ and at $(2,2)$, which is halfway between $(3,1)$ and $(1,3)$. So $w = (t,t)$ for
# some $t$. The two edges of the strip give $b = -1$ and $4t + b = 1$, hence $t = \tfrac12$.
#
# The multipliers follow from $w = \sum_i \lambda_i y_i x_i$ and $\sum_i \lambda_i y_i = 0$. They are $\tfrac18$ at
# $(3,1)$ and at $(1,3)$, $\tfrac14$ at the origin, and zero off the edges. With `exact=True` the package answers in
# fractions too.

# %%
solution = cm.solve(problem, exact=True)
half, quarter, eighth = Fraction(1, 2), Fraction(1, 4), Fraction(1, 8)

print(f"{'':10} {'theory':24} computed")
for name, theory, computed in [
    ("w", [half, half], solution.w),
    ("b", [-1], [solution.b]),
    ("λ", [quarter, 0, 0, eighth, eighth, 0], solution.lam),
    ("objective", [quarter], [solution.objective]),
]:
    print(f"{name:10} {' '.join(map(str, theory)):24} {' '.join(map(str, computed))}")
    assert theory == list(computed)

gap = math.dist((0, 0), (2, 2))
print(f"{'width':10} {gap:<24.6f} {solution.margin_width:.6f}")
assert math.isclose(gap, solution.margin_width)

# %% [markdown]
# ## Only the support vectors matter
#
# Throw away every sample with $\lambda_i = 0$, and the answer stays the same.

# %%
kept = solution.support
smaller = cm.solve(cm.SVMProblem([X[i] for i in kept], [y[i] for i in kept], C=math.inf), exact=True)
print(f"from samples {kept} alone: w =", *smaller.w, "and b =", smaller.b)
assert (list(smaller.w), smaller.b) == (list(solution.w), solution.b)

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(12, 5), layout="constrained")
cm.plot.boundary(solution, left)
cm.plot.hulls(solution, right)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Fit a hard margin to $x = 1$ with $y = -1$ and $x = 4$ with $y = +1$. Give $w$, $b$ and $\lambda$.
# 2. Double every coordinate of this lesson's samples. What happens to $w$, $b$ and $\lambda$?
#
# For more, print `cm.exercise("hard_margin", seed=1)`, and check your answer with `cm.grade`.
#
# ## Answers
#
# 1. Both lie on their margins, so $w + b = -1$ and $4w + b = 1$. Hence $w = \tfrac23$ and $b = -\tfrac53$. The two
#    multipliers are equal, and $w = 4\lambda - \lambda$ gives $\lambda = \tfrac29$.
# 2. Halving $w$ keeps every $f(x_i)$, so $b$ stays. In $w = \sum_i \lambda_i y_i x_i$ the left side halves while each
#    $x_i$ doubles, so $\lambda$ falls to a quarter.

# %%
assert cm.grade(cm.SVMProblem([[1], [4]], [-1, 1], C=math.inf), w="2/3", b="-5/3", lam="2/9, 2/9").ok
assert cm.grade(problem.replace(X=2 * problem.X), w=solution.w / 2, b=solution.b, lam=solution.lam / 4).ok
