"""xlsx workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any
from xml.parsers import expat

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from adaptsense.domain.names import listing, name_key
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.columns.names import known_keys
from adaptsense.tables.ingest.formats.grid import HEAD_ROWS, is_value, open_grid
from adaptsense.tables.ingest.known_files import known_choices
from adaptsense.tables.ingest.limits import MAX_DOCUMENT_CELLS, MAX_WORKBOOK_BYTES, enforce, expansion_limit
from adaptsense.tables.ingest.table import Parsing, RawTable
from adaptsense.tables.ingest.values.cells import text_of

_REFERENCE = re.compile(r"([A-Z]{1,7})([0-9]{1,12})")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s>]")
_CURE = "Save it as CSV."


class _Extent:
    """The rectangle that a sheet's filled cells span, and how many of them hold a shared text."""

    def __init__(self, xml: bytes) -> None:
        self.height = self.width = self.shared = self._row = self._column = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._element
        parser.StartDoctypeDeclHandler = self._doctype
        parser.Parse(xml, True)

    def _element(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if name == "c":
            self._column += 1
            self.shared += attributes.get("t") == "s"
            if "r" in attributes:
                self._row, self._column = _position(attributes["r"])
        elif name in ("v", "is"):
            self.height, self.width = max(self.height, self._row), max(self.width, self._column)
        elif name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0

    def _doctype(self, *_: object) -> None:
        raise ValueError("a sheet has a document type")


def _position(reference: str) -> tuple[int, int]:
    match = _REFERENCE.fullmatch(reference.upper())
    if not match:
        raise ValueError(f"{reference[:20]!r} is no cell reference")
    return int(match[2]), reduce(lambda column, letter: 26 * column + letter - 64, match[1].encode(), 0)


def open_workbook(parsing: Parsing, data: bytes) -> RawTable:
    try:
        _check_size(data)
    except (
        zipfile.BadZipFile,
        expat.ExpatError,
        zlib.error,
        LookupError,
        EOFError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        raise BadInput(f"The workbook is damaged: {error}.") from None
    try:
        return _open(parsing, CalamineWorkbook.from_filelike(io.BytesIO(data)))
    except (BadInput, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the library is no Exception
        raise BadInput(f"The workbook cannot be read: {error}. Save it again, or as CSV.") from None


def _check_size(data: bytes) -> None:
    """The library builds a sheet's whole rectangle, and copies a shared text into each cell that has it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limit = expansion_limit(len(data), MAX_WORKBOOK_BYTES)
        enforce(sum(part.file_size for part in archive.infolist()), limit, "bytes once decompressed", _CURE)
        if "xl/workbook.xml" not in archive.namelist():
            raise BadInput("This archive is no xlsx workbook. Send the table itself, or gzip it.")
        cells = shared = longest = 0
        for xml in map(archive.read, archive.infolist()):
            longest = max([longest, *map(len, _SHARED_STRING.split(xml)[1:])])
            if b"sheetData" in xml:
                extent = _Extent(xml)
                cells, shared = cells + extent.height * extent.width, shared + extent.shared
        enforce(cells, MAX_DOCUMENT_CELLS, "cells, counting the empty ones between them", _CURE)
        enforce(shared * longest, 4 * MAX_WORKBOOK_BYTES, "bytes of text in its cells", _CURE)


def _open(parsing: Parsing, workbook: CalamineWorkbook) -> RawTable:
    def rows_of(name: str, count: int | None) -> list[list[Any]]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(nrows=count, preserve_errors=True)
        return [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]

    sheets = (sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    return open_sheet(
        parsing, "xlsx", {s.name: s.visible == SheetVisibleEnum.Visible for s in sheets}, rows_of
    )


def open_sheet(
    parsing: Parsing,
    form: str,
    sheets: dict[str, bool],
    rows_of: Callable[[str, int | None], list[list[Any]]],
) -> RawTable:
    """The one that is meant. `sheets` says which are visible; `rows_of` gives one's first rows, or all."""
    wanted, known = parsing.settings.sheet, known_keys(parsing)
    names = visible = [name for name, is_visible in sheets.items() if is_visible]
    if wanted is not None:
        names = [name for name in sheets if name_key(name) == name_key(wanted)]
    if not names:
        raise BadInput(f"Set `sheet` to one of the workbook's sheets: {listing(list(sheets))}.")

    def promise(name: str) -> tuple[bool, int]:
        texts = {text_of(cell) for row in rows_of(name, HEAD_ROWS) for cell in row}
        return any(map(is_value, texts)), sum(name_key(text[:300]) in known for text in texts)

    name = names[0]
    if len(names) > 1:
        promises = {name: promise(name) for name in names}
        first_files = set(map(name_key, known_choices(parsing, "sheet")))
        chosen = [name for name in names if name_key(name) in first_files]
        names = chosen if len(chosen) == 1 else names
        name = max(names, key=promises.__getitem__)
        equals = [other for other in names if promises[other] == promises[name]]
        if len(equals) > 1 and promises[name][1]:
            raise BadInput(
                f"Several sheets have the sensor's columns: {listing(equals)}. Set `sheet` to one."
            )
        parsing.note(
            f"Of the sheets {listing(visible)}, {name!r} was read. The setting `sheet` picks another."
        )
    grid = rows_of(name, None)
    return replace(open_grid(parsing, form, lambda: grid), sheets=list(dict.fromkeys([name, *visible])))
