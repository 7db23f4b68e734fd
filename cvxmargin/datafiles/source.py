"""From a path to bytes, and from bytes to lines of text."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer

from ..base.errors import InputError
from ..base.limits import require_at_most
from ..base.numbers import quoted
from ..base.quiet import quietly
from . import limits

# A table has too little text to tell dozens of code pages apart, so only the usual ones compete.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]
_ANY_MESS = 100.0  # digits and punctuation look like noise to a detector that expects prose
_PACKERS: dict[tuple[bytes, ...], Any] = {(b"\x1f\x8b",): gzip, (b"\xfd7zXZ",): lzma}
_PACKERS[tuple(b"BZh%d1AY" % level for level in range(1, 10))] = bz2
_OTHER_FORMATS = {
    (b"\xd0\xcf\x11\xe0",): "this is an .xls or password-protected workbook; save it as plain .xlsx or CSV",
    (b"%PDF", b"{\\rtf", b"PAR1", b"\x89"): "this is not a text table; save the data as CSV",
    (b"MATLAB 7",): "this is a MATLAB file of version 7.3; save it again with save -v7",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "this is a pickle, which is never loaded; use numpy.savez",
    (b"svm_type ",): "this is a LIBSVM model, not data; give the data file",
    (b"solver_type ",): "this is a LIBLINEAR model, not data; give the data file",
}


def require_size(size: int, what: str) -> None:
    require_at_most(size, limits.FILE_BYTES, what, "use a sample of the rows, or load the data in Python")


@contextmanager
def unpacking(kind: str) -> Iterator[None]:
    """Run a library's reader, which may fail in any way on a damaged file, and warns of what does not matter here."""
    try:
        with quietly():
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"this {kind} is damaged, or is another kind of file; save it again, or as CSV") from error


def read_bytes(path: str) -> bytes:
    """The content of a file, or of standard input for ``-``, unpacked if it is compressed."""
    try:
        require_size(0 if path == "-" else Path(path).stat().st_size, "bytes")
        with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
            content = _read_all(file, "bytes")
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}; check the path") from error
    if packer := next((packer for signatures, packer in _PACKERS.items() if content.startswith(signatures)), None):
        with unpacking("compressed file"):
            content = _read_all(packer.open(io.BytesIO(content)), "unpacked bytes")
    for signatures, message in _OTHER_FORMATS.items():
        if content.startswith(signatures):
            raise InputError(message)
    if content[257:263] in (b"ustar\0", b"ustar "):
        raise InputError("this is a tar archive; unpack it, and give one of its files")
    return content


def _read_all(file: Any, what: str) -> bytes:
    content = bytearray()
    while block := file.read(1 << 20):  # neither a pipe nor a compressed file tells its size beforehand
        content += block
        require_size(len(content), what)
    return bytes(content)


def archive_of(content: bytes) -> zipfile.ZipFile | None:
    """The zip archive that a workbook or an .npz file is."""
    if not content.startswith(b"PK\x03\x04"):
        return None
    with unpacking("workbook or archive"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    require_size(sum(member.file_size for member in archive.infolist()), "unpacked bytes")
    return archive


def text_lines(content: bytes, encoding: str | None, warnings: list[str]) -> list[str]:
    """The lines of a text file, without their ends."""
    remedy = "name the encoding with --encoding, or save the data as UTF-8 CSV"
    if encoding is None:
        candidates = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"] if b"\0" in content[:2] else _ENCODINGS
        matches = charset_normalizer.from_bytes(
            content, cp_isolation=candidates, threshold=_ANY_MESS, preemptive_behaviour=False
        )
        if not matches:
            raise InputError(f"this is not text in a usual encoding; {remedy}")
        # Valid UTF-8 is no accident, however well the same bytes score as cp1252.
        encoding = next((match for match in matches if match.encoding == "utf_8"), matches[0]).encoding
        if not encoding.startswith("utf") and not content.isascii():
            warnings.append(f"the file was read as {encoding}; if names or labels look wrong, use --encoding")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding {quoted(encoding)} is unknown; use a name such as utf-8, gbk or cp1252") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"line {line} is not {quoted(encoding)} text; {remedy}") from None
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line} holds a NUL character, so this is not plain text; {remedy}")
    require_at_most(text.count("\n"), limits.LINES, "lines", "use a sample of the rows")
    lines = text.split("\n")
    require_at_most(max(map(len, lines)), limits.LINE_CHARACTERS, "characters in one line", "put one sample on a line")
    return lines
