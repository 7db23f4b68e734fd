"""The SVM's formulas, as a textbook writes them. The steps put each one to the test."""

from .approximate import Approximate, maximum
from .samples import Vector
from .svm_points import Point

# The primal and its Lagrangian.


def margin(p: Point) -> Approximate:
    return p.y * (p.w.scores + p.b)


def surplus(p: Point) -> Approximate:
    return margin(p) - 1 + p.xi


def penalty(p: Point) -> Approximate:
    if p.problem.infinite_C:
        return 0 * p.xi
    return p.C * p.xi * p.xi if p.problem.squared_hinge else p.C * p.xi


def objective(p: Point) -> Approximate:
    return p.w.dot(p.w) / 2 + penalty(p).sum()


def sample_terms(p: Point) -> Approximate:
    return penalty(p) - p.lam * surplus(p) - p.mu * p.xi


def lagrangian(p: Point) -> Approximate:
    return p.w.dot(p.w) / 2 + sample_terms(p).sum()


# What is derived from them.


def hinge(p: Point) -> Approximate:
    return maximum(0, 1 - margin(p))


def collected_lagrangian(p: Point) -> Approximate:
    in_w = p.w.dot(p.w) / 2 - p.w.dot(p.samples.combine(p.lam * p.y))
    return in_w - p.b * (p.lam * p.y).sum() + (penalty(p) - (p.lam + p.mu) * p.xi).sum() + p.lam.sum()


def capped_maximum(p: Point, cap: float) -> Approximate:
    """The greatest L over multipliers up to `cap`. It grows with the cap unless the point is feasible."""
    violations = maximum(0, -surplus(p)) + maximum(0, -p.xi) * p.problem.boxed
    return objective(p) + cap * violations.sum()


def derivative_w(p: Point) -> Vector:
    return p.w - p.samples.combine(p.lam * p.y)


def derivative_b(p: Point) -> Approximate:
    return -(p.lam * p.y).sum()


def derivative_xi(p: Point) -> Approximate:
    return 2 * p.C * p.xi - p.lam if p.problem.squared_hinge else p.C - p.lam - p.mu


def distance_from_box(p: Point) -> Approximate:
    return maximum(0, maximum(-p.lam, p.lam - p.C))


def squared_hinge_slack(p: Point) -> Approximate:
    return p.lam / (2 * p.C)


def dual(p: Point) -> Approximate:
    value = p.lam.sum() - p.samples.double_sum(p.lam * p.y) / 2
    return value - (p.lam * p.lam / (4 * p.C)).sum() if p.problem.squared_hinge else value


def margin_slackness(p: Point) -> Approximate:
    return p.lam * surplus(p)


def xi_slackness(p: Point) -> Approximate:
    return p.mu * p.xi


def weights(p: Point) -> Vector:
    return p.samples.combine(p.lam * p.y)


def squared_norm(p: Point) -> Approximate:
    return (p.lam * (1 - p.xi)).sum()


def intercepts(p: Point) -> Approximate:
    """The b that each sample gives, if it is taken for a free support vector."""
    target = p.y * (1 - squared_hinge_slack(p)) if p.problem.squared_hinge else p.y
    return target - p.samples.inner_sums(p.lam * p.y)


def bounded_error(p: Point) -> Approximate:
    return p.y * p.xi


def decision(p: Point) -> Approximate:
    return p.samples.inner_sums(p.lam * p.y) + p.b
