"""xlsx workbooks."""

import io
import re
import zipfile
import zlib
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from adaptsense.core.problems import BadInput
from adaptsense.core.settings.reading import name_key
from adaptsense.ingest.cells import text_of
from adaptsense.ingest.forms.grid import HEAD_ROWS, is_value, open_grid
from adaptsense.ingest.limits import MAX_DOCUMENT_CELLS, MAX_WORKBOOK_BYTES, enforce, expansion_limit
from adaptsense.ingest.names import known_keys, listing
from adaptsense.ingest.table import Reading, Table

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_FILLED_ROW = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?\br\s*=\s*["'](\d+)["'][^<>]*(?<!/)>""")
_ROW = re.compile(rb"<(?:\w+:)?row[\s>]")
_CELL = re.compile(rb"<(?:\w+:)?c[\s>/]")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s>]")


def open_workbook(reading: Reading, data: bytes) -> Table:
    try:
        _check_size(data)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise BadInput(f"The workbook is damaged: {error}.") from None
    try:
        grid = _grid(reading, CalamineWorkbook.from_filelike(io.BytesIO(data)))
    except (BadInput, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the library is no Exception
        raise BadInput(f"The workbook cannot be read: {error}. Save it again, or as CSV.") from None
    return open_grid(reading, "xlsx", lambda: grid)


def _check_size(data: bytes) -> None:
    """The library builds each sheet's whole rectangle, with a copy of a shared text in every cell that has it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        limit = expansion_limit(len(data), MAX_WORKBOOK_BYTES)
        enforce(
            sum(member.file_size for member in members), limit, "bytes once decompressed", "Save it as CSV."
        )
        if "xl/workbook.xml" not in archive.namelist():
            raise BadInput(
                "This archive is no xlsx workbook. Send the table itself, or compress it with gzip."
            )
        cells = shared = longest = 0
        for member in members:
            xml = archive.read(member)
            longest = max([longest, *map(len, _SHARED_STRING.split(xml)[1:])])
            shared += xml.count(b'"s"') + xml.count(b"'s'")
            letters, rows, placed = set(), {*_FILLED_ROW.findall(xml)}, 0
            for match in _FILLED_CELL.finditer(xml):
                letters.add(match[1].upper())
                rows.add(match[2])
                placed += 1
            width = max(
                (sum((c - 64) * 26**i for i, c in enumerate(text[::-1][:8])) for text in letters), default=0
            )
            height = max(map(int, rows), default=0)
            if xml.count(b"</c>") > placed or not placed:  # cells without a reference follow one another
                parts = _ROW.split(xml)[1:]
                width += max((len(_CELL.findall(part)) for part in parts), default=0)
                height = max(height, len(parts))
            cells += width * height
            enforce(
                cells, MAX_DOCUMENT_CELLS, "cells, counting the empty ones between them", "Save it as CSV."
            )
        enforce(shared * longest, 4 * MAX_WORKBOOK_BYTES, "bytes of text in its cells", "Save it as CSV.")


def _grid(reading: Reading, workbook: CalamineWorkbook) -> list[list[Any]]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    wanted, known = reading.settings.sheet, known_keys(reading)
    if wanted is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(wanted)]
    if not names:
        raise BadInput(
            f"Set `sheet` to one of the workbook's sheets: {listing([sheet.name for sheet in sheets])}."
        )

    def promise(name: str) -> tuple[bool, int]:
        texts = {
            text_of(cell)
            for row in workbook.get_sheet_by_name(name).to_python(nrows=HEAD_ROWS)
            for cell in row
        }
        return any(map(is_value, texts)), sum(name_key(text[:300]) in known for text in texts)

    name = names[0]
    if len(names) > 1:
        promises = {name: promise(name) for name in names}
        name = max(names, key=promises.__getitem__)
        equals = [other for other in names if promises[other] == promises[name]]
        if len(equals) > 1 and promises[name][1]:
            raise BadInput(
                f"Several sheets have the sensor's columns: {listing(equals)}. Set `sheet` to one."
            )
        reading.note(f"Of the sheets {listing(names)}, {name!r} was read. The setting `sheet` picks another.")
    rows = workbook.get_sheet_by_name(name).to_python(preserve_errors=True)
    return [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]
