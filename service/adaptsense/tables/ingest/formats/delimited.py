"""CSV, with any of the usual separators."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.columns.names import known_keys
from adaptsense.tables.ingest.formats.grid import HEAD_ROWS, is_value, open_grid
from adaptsense.tables.ingest.limits import MAX_CELLS, MAX_LINE_CHARACTERS, MAX_ROWS, enforce, enforce_shape
from adaptsense.tables.ingest.table import Parsing, RawTable, Row


def open_delimited(parsing: Parsing, data: bytes, encoding: str) -> RawTable:
    height = max(data.count(b"\n"), data.count(b"\r")) - HEAD_ROWS
    enforce(height, MAX_ROWS, "rows")

    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(data), encoding)
        try:
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    enforce(len(line), MAX_LINE_CHARACTERS, "characters in one line", "Is it a table?")
                yield line.lstrip("\ufeff")
        except UnicodeError:
            raise BadInput(f"The text is not in {encoding}. Check the setting `encoding`.") from None

    head = list(islice(filter(str.strip, lines()), HEAD_ROWS))
    if any("\0" in line for line in head[:1]):
        raise BadInput("This is no table. Send CSV, xlsx, xls, Parquet, JSON, ARFF or line protocol.")
    hint = head[0].strip('\n"') if head else ""
    hinted = len(hint) >= 5 and hint.lower().startswith("sep=") and hint[4] in ",;\t| "
    separator = hint[4] if hinted else _separator(head, known_keys(parsing))

    def grid() -> Iterator[Row]:
        reader = csv.reader(islice(lines(), int(hinted), None), delimiter=separator, skipinitialspace=True)
        end = 0  # of the last sound row
        try:
            for row in reader:
                if reader.line_num > end + 1 and any(
                    _swallows_rows(cell, separator, len(row)) for cell in row
                ):
                    raise csv.Error
                end = reader.line_num
                if row:
                    yield row
        except csv.Error:
            line = end + 1 + hinted
            raise BadInput(f"Line {line} opens a quote that is not closed, or has too long a cell.") from None

    enforce(data.count(separator.encode()), MAX_CELLS, "cells")
    table = open_grid(parsing, "CSV", grid, separator)
    enforce_shape(height, len(table.names))
    if (
        height + HEAD_ROWS > MAX_ROWS
    ):  # near the limit, lines count as rows, since reading them would take long
        enforce(max(data.rstrip().count(end) for end in (b"\n", b"\r")) + 1 - table.skipped, MAX_ROWS, "rows")
    return replace(table, decimal=".") if separator == "," and b'"' not in data else table


def _swallows_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell's further lines are whole rows of data, as after a stray quote."""
    lines = (line.split(separator) for line in cell.split("\n")[1:3])
    return any(
        len(cells) >= max(2, width) and any(is_value(text.strip()) for text in cells) for cells in lines
    )


def _separator(head: list[str], known: set[str]) -> str:
    """The separator under which most of the text becomes values and known names.

    `csv.Sniffer` goes by counts alone, so title rows and decimal commas mislead it.
    """
    present = [
        mark
        for mark in "\t;|,"
        if sum(mark in line for line in head) >= min(len(head), max(2, len(head) // 4))
    ]
    if len(present) == 1:
        return present[0]

    def sense(mark: str) -> int:
        try:
            rows = list(csv.reader([line[:2000] for line in head], delimiter=mark, skipinitialspace=True))
        except csv.Error:
            return -1
        texts = (cell.strip() for row in rows if len(row) > 1 or mark == "," for cell in row)
        return sum(len(text) + 1 for text in texts if text and (is_value(text) or name_key(text) in known))

    return max(present or ",; \t", key=sense)
