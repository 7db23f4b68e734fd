"""Walking and rebuilding cvxpy's expression trees."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import cvxpy as cp

Expression: TypeAlias = cp.Expression
Constraint: TypeAlias = cp.Constraint


def kind(node: Expression | Constraint) -> str:
    """The name of a node's class. It is the same for an atom and for its version with a rounded exponent."""
    return type(node).__name__.removesuffix("Approx")


def nodes(roots: Iterable[Expression | Constraint]) -> Iterator[Expression]:
    """Every node once, from left to right, with arguments before the atom that takes them. It does not recurse."""
    seen: set[int] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, finished = stack.pop()
        if finished:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((argument, False) for argument in reversed(node.args))]


def rebuilt(node: Any, arguments: list[Expression]) -> Any:
    """The same atom or constraint on other arguments."""
    if all(new is old for new, old in zip(arguments, node.args, strict=True)):
        return node
    return node.copy(arguments)


def substituted(node: Any, values: Mapping[int, Expression]) -> Any:
    """An expression or a constraint with leaves replaced. The keys are cvxpy's ids of variables or parameters."""
    if not node.args:
        return values.get(getattr(node, "id", -1), node)
    return rebuilt(node, [substituted(argument, values) for argument in node.args])


def plainer(node: Expression) -> Expression:
    """A squared 2-norm as a sum of squares, which it equals. Any other node is left as it is."""
    squared = kind(node) == "Power" and isinstance(node.p, cp.Constant) and node.p.value == 2
    if squared and kind(norm := node.args[0]) == "Pnorm" and norm.p == 2:
        if norm.axis is None and not norm.keepdims:
            return cp.sum_squares(norm.args[0])
        return cp.sum(cp.square(norm.args[0]), axis=norm.axis, keepdims=norm.keepdims)
    return node


def unwrapped(node: Expression) -> Expression:
    """A matrix without the claims, such as psd_wrap, that were made about it."""
    return unwrapped(node.args[0]) if kind(node).endswith("_wrap") else node
