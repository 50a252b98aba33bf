"""Rows of a wide table that have the same id or time."""

from collections.abc import Iterable

import numpy as np

from adaptsense.domain.data import Bools, Ints, Values
from adaptsense.tables.ingest.table import Parsing

NO_ROW, REJECTED = -2, -1


def equal(one: Values, other: Values) -> Bools:
    """Equality under which one missing value equals another."""
    return (one == other) | ((one != one) & (other != other))


def collapse(
    parsing: Parsing, keys: Ints, rows: Ints, columns: Iterable[Values], lines: Ints, what: str
) -> tuple[Ints, Ints]:
    """Of `rows`, the first with each key; and for every key, the place of its row among those.

    A repeat that differs from the first in any of `columns` is `REJECTED`. Keys outside `rows` get `NO_ROW`.
    """
    _, firsts, groups = np.unique(keys[rows], return_index=True, return_inverse=True)
    kept, originals = np.sort(rows[firsts]), rows[firsts][groups]
    homes = np.full(len(keys), NO_ROW)
    homes[rows] = np.searchsorted(kept, originals)
    repeats, originals = rows[originals != rows], originals[originals != rows]
    differs = np.zeros(len(repeats), bool)
    for column in columns if len(repeats) else ():
        differs |= ~equal(column[repeats], column[originals])
    homes[repeats[differs]] = REJECTED
    for row, original in zip(repeats[differs].tolist(), originals[differs].tolist(), strict=True):
        reason = f"Row {lines[original]} has the same {what} but other values, and that one is used."
        parsing.reject(lines[row : row + 1], None, reason)
    return kept, homes
