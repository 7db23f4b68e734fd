"""How a file is written, and what reading it gives. ``--help`` imports this, so it loads nothing heavy."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Layout:
    """How a file is written. None means that the file itself must show it."""

    delimiter: str | None = None  # one character; a space stands for any run of spaces and tabs
    decimal: str | None = None  # "." or ","
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Dataset:
    """The samples of one file.

    Attributes
    ----------
    X : ndarray or csr_array
        Floats, sparse for a LIBSVM file. In exact mode, a dense array of fractions.
    labels : ndarray or None
        Integers, floats or text. None if a file to predict has no usable labels.
    lines : ndarray
        Each sample's line in the file, or its row in the sheet, counted from 1.
    feature_names : tuple of str or None
        From the header. For a LIBSVM file, the feature indices if they are not simply 1, 2, 3, …
    label_name : str or None
        From the header.
    columns : tuple of int or None
        The features' positions in the table, counted from 0. None for a LIBSVM file.
    dropped : int
        The rows that ``--drop-missing`` skipped.
    warnings : tuple of str
        What the user should know about how the file was read.
    label_column, column_count : int or None
        The label's position and the table's width, by which a file with no header is matched to a model.
    """

    X: Any
    labels: Any
    lines: Any
    feature_names: tuple[str, ...] | None = None
    label_name: str | None = None
    columns: tuple[int, ...] | None = None
    dropped: int = 0
    warnings: tuple[str, ...] = ()
    label_column: int | None = None
    column_count: int | None = None
