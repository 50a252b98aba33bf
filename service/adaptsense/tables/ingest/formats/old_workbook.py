"""xls workbooks. Their library shares a text among its cells, so a small file cannot become a large one."""

import io
from typing import Any

import xlrd

from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.formats.workbook import open_sheet
from adaptsense.tables.ingest.limits import MAX_DOCUMENT_BYTES, MAX_DOCUMENT_CELLS, enforce
from adaptsense.tables.ingest.table import Parsing, RawTable


def open_old_workbook(parsing: Parsing, data: bytes) -> RawTable:
    enforce(len(data), MAX_DOCUMENT_BYTES, "bytes", "Save it as CSV.")
    try:
        book = xlrd.open_workbook(file_contents=data, on_demand=True, ragged_rows=True, logfile=io.StringIO())
        visible, cells = {}, 0
        for name in book.sheet_names():
            sheet = book.sheet_by_name(name)
            visible[name], cells = not sheet.visibility, cells + sheet.nrows * sheet.ncols
            enforce(
                cells, MAX_DOCUMENT_CELLS, "cells, counting the empty ones between them", "Save it as CSV."
            )

        def rows_of(name: str, count: int | None) -> list[list[Any]]:
            sheet = book.sheet_by_name(name)
            rows = (sheet.row(row) for row in range(sheet.nrows)[:count])
            return [
                [_cell(cell, book.datemode) for cell in row] + [""] * (sheet.ncols - len(row)) for row in rows
            ]

        return open_sheet(parsing, "xls", visible, rows_of)
    except BadInput:
        raise
    except Exception as error:  # the library has no one kind for damaged files
        raise BadInput(
            f"The workbook is damaged or has a password: {str(error)[:200]}. Save it as plain xlsx or as CSV."
        ) from None


def _cell(cell: Any, date_mode: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_DATE:
        moment = xlrd.xldate_as_datetime(cell.value, date_mode)
        return moment.time() if cell.value < 1 else moment if cell.value % 1 else moment.date()
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#N/A")
    return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
