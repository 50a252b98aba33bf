"""The stated limits on one table. Input past any of them raises `TooLarge`."""

from adaptsense.domain.problems import TooLarge

MIB = 2**20

MAX_BODY_BYTES = 512 * MIB
"""A body as sent, and once decompressed."""
MAX_DOCUMENT_BYTES = 64 * MIB
"""JSON, line protocol and ARFF, which are parsed as a whole."""
MAX_WORKBOOK_BYTES = 256 * MIB
"""A workbook once decompressed."""
MAX_EXPANSION = 200
"""How many times its size compressed data may become, beyond `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 16 * MIB
MAX_LINE_CHARACTERS = MIB
MAX_ROWS = 5_000_000
MAX_TAGS = 2_000
"""Columns that the settings leave out are stored too, until the sensor has this many in all."""
MAX_ANALYTES = 100
"""Targets and other analytes whose results are stored."""
MAX_COLUMNS = 2_100
MAX_CELLS = 60_000_000
"""Rows times columns, also once long data has become rows."""
MAX_DOCUMENT_CELLS = 10_000_000
"""Cells of a workbook, and of the forms that are parsed as a whole."""
MAX_TEXTS = 3_000_000
"""Different cells of tags and targets that are no plain numbers."""
MAX_JSON_CONTAINERS = 1_000_000
MAX_NESTING = 32
MAX_NAME_CHARACTERS = 256
"""Names, ids, categories and states."""
MAX_CATEGORIES = 1_000
"""Categories of a tag, and states of a target. Further ones are bad cells."""
MAX_LOTS = 1_000_000
"""The same for a column that names lots."""
MAX_REJECTIONS = 1_000
"""Rejections that are listed one by one; the rest are counted."""


def enforce(amount: int, limit: int, what: str, cure: str = "Send the data in several parts.") -> None:
    if amount > limit:
        raise TooLarge(f"The table has more than {limit:,} {what}. {cure}")


def enforce_name(name: str) -> str:
    enforce(len(name), MAX_NAME_CHARACTERS, "characters in a column's name", "Shorten the name.")
    return name


def enforce_shape(rows: int, columns: int, cells: int = MAX_CELLS) -> None:
    enforce(columns, MAX_COLUMNS, "columns", "Send only the columns that the sensor needs.")
    enforce(rows, MAX_ROWS, "rows")
    enforce(rows * columns, cells, "cells")


def expansion_limit(compressed: int, limit: int) -> int:
    """The most bytes that so many compressed ones may become."""
    return min(limit, max(FREE_EXPANSION_BYTES, MAX_EXPANSION * compressed))
