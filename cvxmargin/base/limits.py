"""Size limits. Each is tested before the work or the memory that it guards is spent."""

import mmap

from .errors import InputError

DENSE_ENTRIES = 250_000_000  # one dense matrix of 2 GB
MODEL_KERNEL_SAMPLES = 5_000  # cvxpy and its solver keep several copies of the kernel matrix
KERNEL_SAMPLES = 50_000  # libsvm's time grows faster than the square of this
CLASSES = 1_000  # more distinct labels than this are measurements, not classes
LEAST_NORM_SAMPLES = 1_000  # up to here, of many optimal λ the shortest is found, which takes a dense factorisation

EXACT_ENTRIES = 1_000_000  # samples × features, each one a Python fraction
EXACT_RANK = 250  # exact elimination costs about the fifth power of the rank
EXACT_KERNEL_SAMPLES = 1_000  # the whole kernel matrix is held as fractions
PROVED_MATRIX_SAMPLES = 200  # the certificate checker proves semidefiniteness in pure Python
PATH_SAMPLES = 1_000  # the path has a few breakpoints a sample, and each visits every sample
BOUND_PRODUCTS = 1_000_000_000  # multiplications in ball arithmetic, which take a couple of minutes

SLIDER_SAMPLES = 300  # the page waits for the exact path, and holds all of it
SLIDER_FEATURES = 20
SLIDER_ENTRIES = 2_000  # samples × features
LATEX_SAMPLES = 20  # a worked solution prints every inner product
LATEX_FEATURES = 10  # one column each, across a page
LATEX_DIGITS = 30  # in a numerator or denominator, which cannot break over lines

SAVED_NUMBERS = 50_000_000  # in one solution file; each is a Python object while it is read
SAVED_BYTES = 1_200_000_000  # that many floats at full length

GRADED_SAMPLES = 100  # up to here an answer is graded in fractions, and beyond in floats
GRADED_ENTRIES = 2_000  # likewise, for samples × features
GRADED_LENGTH = 100_000  # samples or features; each entry of λ or w becomes several fractions
SLIP_SAMPLES = 2_000  # four of the slips are each tested by solving another problem

DIGITS = 200_000  # in one written integer; converting it takes quadratic time
EXPONENT = 10_000  # 1e999999999 is short to write and takes gigabytes to expand

_PROBED_BYTES = 10**8  # less is taken for granted


def require_at_most(size: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `size` of `what` when it is past `limit`."""
    if size > limit:
        raise InputError(f"{size:,} {what} is past the limit of {limit:,}; {remedy}")


def require_dense(rows: int, columns: int, what: str, remedy: str = "use fewer samples or features") -> None:
    """Refuse a dense matrix that is too large to allocate."""
    require_at_most(rows * columns, DENSE_ENTRIES, f"entries in {what} ({rows:,} × {columns:,})", remedy)


def require_exact(shape: tuple[int, int], kernel: bool, remedy: str) -> None:
    """Refuse data that is too large to hold as fractions."""
    require_at_most(shape[0] * shape[1], EXACT_ENTRIES, "entries of X in exact mode", remedy)
    if kernel:
        require_at_most(shape[0], EXACT_KERNEL_SAMPLES, "samples with a kernel in exact mode", remedy)


def require_memory(size: int) -> None:
    """Refuse work that needs `size` bytes, if this process cannot have them."""
    try:
        if size > _PROBED_BYTES:
            mmap.mmap(-1, size).close()  # pages that are never touched cost nothing
    except OSError:
        raise InputError(
            f"this problem needs about {size / 1e9:.1f} GB of memory, which is more than this process can have; "
            "use fewer samples or features, and drop any column that is all zero"
        ) from None
