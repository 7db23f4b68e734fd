"""The fast route's proposals for a `BoxQP`, best first."""

from collections.abc import Iterator

from ..models.boxqp import BoxQP
from .augmented import solve_augmented
from .blockwise import solve_blockwise
from .curvature import is_large, is_sparse
from .interior import solve_interior
from .proposal import Proposal
from .screening import solve_tall
from .systems import by_features


def proposals(qp: BoxQP) -> Iterator[Proposal]:
    n, features = int(qp.movable.sum()), by_features(qp)
    if features and qp.is_bounded and not qp.has_ridge and qp.low.max() <= 0 <= qp.high.min():
        first = solve_tall(qp)
    else:
        first = solve_augmented(qp) if features else solve_blockwise(qp)
    if first.converged:
        yield first
    # The interior-point method is slower, but hardly minds a huge C or badly scaled data.
    last = solve_interior(qp) if features or not is_large(qp, n // (4 if is_sparse(qp) else 1)) else first
    if last.converged or qp.is_bounded or qp.has_ridge:
        yield last
