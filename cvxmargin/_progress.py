"""A line of progress for long runs, shown only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0  # a quick run should leave no trace
_REDRAW_SECONDS = 0.1


@contextmanager
def progress(task: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that reports how far `task` has come. The line is erased at the end, Ctrl-C included."""
    start = time.monotonic()
    due = start + _QUIET_SECONDS
    drawn = False

    def report(state: str) -> None:
        nonlocal due, drawn
        if (now := time.monotonic()) >= due and sys.stderr is not None and sys.stderr.isatty():
            due, drawn = now + _REDRAW_SECONDS, True
            print(f"\r{task}: {state} ({now - start:.0f} s)\x1b[K", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
