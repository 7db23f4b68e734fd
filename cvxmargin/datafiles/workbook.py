"""One sheet of an .xlsx workbook, as rows of text."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from ..base.errors import InputError
from ..base.limits import require_at_most
from ..base.numbers import quoted
from ..base.quiet import quietly
from . import limits
from .cells import is_number, listed, tidy
from .columns import find
from .delimited import Row
from .request import Layout

SIGNATURE = b"PK\x03\x04"


def sheet_rows(content: bytes, layout: Layout, warnings: list[str]) -> list[Row]:
    """The rows that are not empty, all of one length."""
    try:
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        require_at_most(size, limits.FILE_BYTES, "bytes in the unpacked workbook", "save the sheet as CSV")
        with quietly():  # about styles and extensions, which do not matter here
            return _rows(content, layout, warnings)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in zipfile, the XML parser or openpyxl
        raise InputError("this is a damaged workbook or another kind of archive; save it as .xlsx or CSV") from error


def _rows(content: bytes, layout: Layout, warnings: list[str]) -> list[Row]:
    import openpyxl

    def load(data_only: bool) -> Any:
        return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)

    sheet = _choose(load(data_only=False).worksheets, layout.sheet, warnings)
    mark = layout.decimal or "."
    rows = {line: [_text(cell, mark) for cell in cells] for line, cells in _cells(sheet)}
    if any(text.startswith("=") for texts in rows.values() for text in texts):
        for line, cells in _cells(load(data_only=True)[sheet.title]):
            for column, cell in enumerate(cells):
                # A formula that was never calculated stays as it is, or its row could pass for an empty one.
                if cell.value is not None or cell.data_type == "str":
                    rows[line][column] = _text(cell, mark)
    width = max(map(len, rows.values()), default=0)
    return [Row(line, texts + [""] * (width - len(texts))) for line, texts in rows.items() if any(texts)]


def _choose(sheets: list[Any], wanted: str | None, warnings: list[str]) -> Any:
    if wanted is not None:
        return sheets[find(wanted, [tidy(sheet.title) for sheet in sheets], "--sheet", "sheet")]
    visible = (sheet for sheet in sheets if sheet.sheet_state == "visible")
    numeric = [sheet for sheet in visible if any(is_number(_text(c, ".")) for _, row in _cells(sheet) for c in row)]
    if len(numeric) > 1:
        others = listed([sheet.title for sheet in numeric[1:]])
        warnings.append(f"the sheet {quoted(numeric[0].title)} was read; use --sheet for {others}")
    return (numeric or sheets)[0]


def _cells(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    width = 1
    for line, cells in enumerate(sheet.iter_rows(), 1):
        width = max(width, len(cells))
        require_at_most(line * width, limits.WORKBOOK_CELLS, "cells in the sheet", "save it as CSV")
        if cells:
            yield line, cells


def _text(cell: Any, mark: str) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).replace(".", mark)
    if cell.data_type == "f" and not isinstance(value, str):
        return "={array formula}"
    return "" if value is None else str(value).strip()
