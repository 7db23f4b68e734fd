"""Silencing another library's warnings without harming other threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_filters = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore warnings. The filters are global, so threads take turns, or each would restore another's copy."""
    with _filters, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
