"""From a path to bytes, and from bytes to lines of text."""

import sys
from pathlib import Path

import charset_normalizer

from ..base.errors import InputError
from ..base.limits import require_at_most
from ..base.numbers import quoted
from . import limits

# A table has too little text to tell dozens of code pages apart, so only the usual ones compete.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]
_ANY_MESS = 100.0  # digits and punctuation look like noise to a detector that expects prose
_OTHER_FORMATS = {
    (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ"): "this is a compressed file; unpack it first",
    (b"\xd0\xcf\x11\xe0",): "this is an .xls or password-protected workbook; save it as plain .xlsx or CSV",
    (b"%PDF", b"{\\rtf", b"\x93NUMPY", b"PAR1", b"MATLAB 5", b"\x89"): "this is not a text table; save the data as CSV",
    (b"svm_type ",): "this is a LIBSVM model, not data; give the data file",
}


def read_bytes(path: str) -> bytes:
    """The content of a file, or of standard input for ``-``."""
    remedy = "use a sample of the rows, or load the data in Python"
    try:
        require_at_most(0 if path == "-" else Path(path).stat().st_size, limits.FILE_BYTES, "bytes", remedy)
        with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
            content = bytearray()
            while block := file.read(1 << 20):  # a pipe does not tell its size beforehand
                content += block
                require_at_most(len(content), limits.FILE_BYTES, "bytes", remedy)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}; check the path") from error
    for signatures, message in _OTHER_FORMATS.items():
        if content.startswith(signatures):
            raise InputError(message)
    return bytes(content)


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
