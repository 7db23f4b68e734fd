"""One sheet of an .xlsx workbook, as rows of text."""

import io
from collections.abc import Iterator
from typing import Any

from ..base.limits import require_at_most
from ..base.numbers import quoted
from . import limits
from .cells import is_number, listed, tidy
from .columns import find
from .delimited import Row
from .request import Layout
from .source import unpacking


@unpacking("workbook or archive")
def sheet_rows(content: bytes, layout: Layout, warnings: list[str]) -> list[Row]:
    """The rows that are not empty, all of one length."""
    import openpyxl

    def load(data_only: bool) -> Any:
        return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)

    sheet = _choose(load(data_only=False).worksheets, layout.sheet, warnings)
    mark = layout.decimal or "."
    rows = {line: [_text(cell, mark) for cell in cells] for line, cells in _cells(sheet)}
    if formulas := [(line, j) for line, texts in rows.items() for j, text in enumerate(texts) if text.startswith("=")]:
        for line, cells in _cells(load(data_only=True)[sheet.title]):
            for column, cell in enumerate(cells):
                # A formula that was never calculated stays as it is, or its row could pass for an empty one.
                if cell.value is not None or cell.data_type == "str":
                    rows[line][column] = _text(cell, mark)
        if all(rows[line][j] in ("0", f"0{mark}0") for line, j in formulas):  # as XlsxWriter and others leave them
            warnings.append(
                f"every formula, from line {formulas[0][0]}, column {formulas[0][1] + 1} on, has the saved value 0, as "
                "if never calculated; recalculate and save the workbook, or leave those columns out with --features"
            )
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
