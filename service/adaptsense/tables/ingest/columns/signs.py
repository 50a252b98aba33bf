"""Columns that hold the `<` or `>` of a lab's results."""

import re
from collections.abc import Callable, Sequence

from adaptsense.domain.names import name_key, split_unit
from adaptsense.tables.ingest.table import RawTable, Row, Unusable
from adaptsense.tables.ingest.values.cells import text_of

_SIGNS = frozenset({"<", ">", "<=", ">=", "≤", "≥", "=", "~", ""})
_NAME = re.compile(
    r"\b(?:qualifier|operator|sign|prefix|modifier|censor\w*|comparator|relation|vorzeichen)\b"
)


def sign_columns(
    table: RawTable, results: Sequence[int], free: Sequence[int], head: Callable[[], Sequence[Row]]
) -> dict[int, int]:
    """By column of results, that of their signs: the one named after it, or else the one beside it."""
    keys, found = [name_key(name) for name in table.names], {}
    for column in free if results else ():
        named = _NAME.search(keys[column])
        rest = _NAME.sub("", keys[column]).strip(" .:/-()[]")
        owners = [own for own in range(len(keys)) if own != column and rest == split_unit(keys[own])[0] != ""]
        if not owners and column + 1 in results:
            owners = [column + 1]
        elif not owners and column - 1 in results and (keys[column] or column + 1 == len(keys)):
            owners = [column - 1]
        elif not owners and named and len(results) == 1:
            owners = [results[0]]
        if owners and owners[0] in results and owners[0] not in found and _holds_signs(table, column, head()):
            found[owners[0]] = column
    return found


def _holds_signs(table: RawTable, column: int, head: Sequence[Row]) -> bool:
    """The first sign may come late, so a column that starts empty is read until it shows what it is."""
    if texts := {text_of(row[column]) for row in head} - {""}:
        return texts <= _SIGNS
    cells = (text_of(row[column]) for row in table.rows() if not isinstance(row, Unusable))
    return next(filter(None, cells), None) in _SIGNS
