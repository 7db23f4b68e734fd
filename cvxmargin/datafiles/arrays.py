"""The arrays of NumPy and MATLAB, set out as a table so that every option and warning applies to them too."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..base.arrays import Array, Matrix
from ..base.errors import InputError
from ..base.limits import require_at_most, require_dense
from ..base.numbers import quoted
from . import limits
from .cells import listed
from .delimited import Row
from .request import Request
from .shape import LABEL_NAMES
from .source import require_size, unpacking
from .table import Table

SIGNATURES = (b"\x93NUMPY", b"MATLAB 5")
_FEATURE_NAMES = frozenset({"x", "data", "features", "fea"})
_TARGET_NAMES = LABEL_NAMES | {"y", "targets", "gnd"}
_WRITTEN_AS = {"b": int, "S": str}  # by the kind of an array's type
_COMPRESSED = 15  # the tag of a compressed variable in a .mat file


def is_npz(archive: zipfile.ZipFile) -> bool:
    return all(name.endswith(".npy") for name in archive.namelist())


def load(content: bytes) -> dict[str, Any]:
    """Every array by its name. An array of Python objects is a pickle, which can run code, so it is None."""
    with unpacking("NumPy or MATLAB file"):
        if content.startswith(b"MATLAB"):
            return _load_mat(content)
        if content.startswith(b"\x93NUMPY"):
            return {"X": _load_npy(content)}
        archive = zipfile.ZipFile(io.BytesIO(content))
        if {"format.npy", "shape.npy"} <= set(archive.namelist()):
            return {"X": sparse.load_npz(io.BytesIO(content))}
        return {name.removesuffix(".npy"): _load_npy(archive.read(name)) for name in archive.namelist()}


def _load_npy(content: bytes) -> Array | None:
    header = content.partition(b"}")[0]
    return None if b"'|O'" in header else np.load(io.BytesIO(content), allow_pickle=False)


def _load_mat(content: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    tag, start, unpacked = struct.Struct("<II" if content[126:128] == b"IM" else ">II"), 128, 0
    while start + tag.size <= len(content):  # a compressed variable begins with its unpacked size
        kind, size = tag.unpack_from(content, start)
        start += tag.size + size
        if kind == _COMPRESSED:
            unpacked += tag.unpack(zlib.decompressobj().decompress(content[start - size : start], tag.size))[1]
            require_size(unpacked, "unpacked bytes")
    variables = loadmat(io.BytesIO(content))
    return {name: _strings(value) for name, value in variables.items() if not name.startswith("__")}


def _strings(value: Any) -> Any:
    """MATLAB keeps text labels in a cell array, each cell of which is an array of one string."""
    if value.dtype == object and all(cell.dtype.kind == "U" and cell.size == 1 for cell in value.flat):
        return np.array([cell.item() for cell in value.flat]).reshape(value.shape)
    return value


def choose(arrays: dict[str, Any], request: Request, warnings: list[str]) -> tuple[Matrix, Array | None]:
    """The samples, and their labels if those have an array of their own."""
    usable = {name: a for name, a in arrays.items() if a is not None and a.dtype.kind in "biufUS" and a.ndim in (1, 2)}
    held = ", ".join(f"{quoted(name)} {a.shape}" for name, a in list(arrays.items())[:12] if a is not None)
    if pickled := [name for name, a in arrays.items() if a is None]:
        held += f"{', and ' * bool(held)}{listed(pickled)} as a pickle, which is never loaded (save numbers or text)"
        if any(name.lower() in _FEATURE_NAMES | _TARGET_NAMES for name in pickled):
            raise InputError(f"it holds {held}")

    def pick(given: str | None, fitting: list[str], usual: frozenset[str], fault: str) -> str:
        names = [given] if given else [name for name in fitting if name.lower() in usual] or fitting
        if len(names) != 1 or names[0] not in usable:
            raise InputError(f"{fault}; it holds {held or 'no arrays'}")
        return names[0]

    numeric = [name for name, a in usable.items() if a.dtype.kind in "biuf"]
    matrices = [name for name in numeric if not _is_vector(usable[name]) or name.lower() in _FEATURE_NAMES]
    given = request.layout.sheet or (request.features if request.features in arrays else None)
    fault = "name a matrix with one row for each sample, as in --sheet X"
    numeric = [name for name in numeric if name.lower() not in _TARGET_NAMES]
    name = pick(given, matrices or numeric, _FEATURE_NAMES, fault)
    X = usable.pop(name)
    X = X.reshape(-1, 1) if X.ndim == 1 else X
    if request.label and request.label.isdecimal() and request.label not in arrays:
        return _checked(X), None  # the label is a column of the matrix
    vectors = {other: max(a.shape) for other, a in usable.items() if _is_vector(a)}
    usual = [other for other in arrays if other != name and other.lower() in _TARGET_NAMES]
    fitting = [other for other, length in vectors.items() if length == X.shape[0]] or usual
    if not fitting and not request.label:
        return _checked(X), None
    fault = f"name a vector with one label for each row of {quoted(name)}, as in --label y"
    label = pick(request.label, fitting, _TARGET_NAMES, fault)
    if vectors.get(label) == X.shape[1] != X.shape[0]:
        X = X.T
        warnings.append(f"{quoted(name)} has a column for each label, so its columns were read as the samples")
    if vectors.get(label) != X.shape[0]:
        raise InputError(f"{fault}; it holds {held}")
    y = usable[label]
    return _checked(X), (y.toarray() if sparse.issparse(y) else y).ravel()


def _is_vector(array: Any) -> bool:
    return array.ndim == 1 or min(array.shape) == 1


def _checked(X: Any) -> Matrix:
    require_at_most(X.shape[0], limits.LINES, "rows", "use a sample of the rows")
    widest = limits.FEATURE_INDEX if sparse.issparse(X) else limits.COLUMNS
    require_at_most(X.shape[1], widest, "columns", "give one row for each sample")
    if not sparse.issparse(X):
        require_dense(X.shape[0], X.shape[1], "the matrix")
        return X
    with unpacking("sparse matrix"):
        if X.format in ("csr", "csc", "bsr"):
            X.check_format()  # an index out of range would crash the conversion
        X = sparse.csr_array(X)
        X.sum_duplicates()
    return X


def _texts(values: Array) -> list[str]:
    return [text.strip() for text in map(str, values.astype(_WRITTEN_AS.get(values.dtype.kind, object)).tolist())]


@dataclass(frozen=True)
class _ArrayRows:
    X: Matrix
    labels: list[str]

    def __iter__(self) -> Iterator[Row]:
        return (Row(i + 1, _texts(row) + self.labels[i : i + 1]) for i, row in enumerate(self.X))


def as_table(X: Matrix, y: Array | None) -> Table:
    width = X.shape[1] + (y is not None)
    rows = _ArrayRows(X, [] if y is None else _texts(y))
    return Table(rows, None, None, width, width, range(1, X.shape[0] + 1), None if y is None else width - 1)


def as_libsvm(X: Any, y: Array | None) -> list[str]:
    """A sparse matrix as lines of that format. Each has the last feature, so that no row or column goes missing."""
    lines = []
    for i, label in enumerate([""] * X.shape[0] if y is None else _texts(y)):
        if len(label.split()) > 1 or {":", "#", ","} & set(label):
            raise InputError(f"beside a sparse matrix a label is one word or number, not {quoted(label)}; rename it")
        part = slice(X.indptr[i], X.indptr[i + 1])
        entries = {X.shape[1]: "0"} | dict(zip((X.indices[part] + 1).tolist(), _texts(X.data[part]), strict=True))
        lines.append(" ".join([label, *(f"{index}:{value}" for index, value in entries.items())]))
    return lines
