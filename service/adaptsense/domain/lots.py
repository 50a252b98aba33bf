"""Lots: the runs of a batch process. `Rows.starts` says when each row's lot began."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import ALWAYS, Bools, Rows, Tag

NO_LOT = ALWAYS[0]
"""The start of the lot of a row that is in none."""
LONGEST_LOT = 50_000
"""Rows. Later ones have no age and no totals, which bounds how far back a prediction reads."""
LONGEST_PAUSE = 100
"""A lot goes on after up to this many rows that do not name it."""
AGE = "lot age"
_PREFIX, _TIMED = "of lot ", " @ "


@dataclass(frozen=True)
class LotTag(Tag):
    """The lot's age, or a tag's total over the lot so far. No instrument reads it."""

    of: str | None = None  # the tag whose total it is


def total_name(tag: str) -> str:
    return f"{tag} so far"


def first_rows(rows: Rows) -> Bools:
    """Which rows begin a lot."""
    return np.zeros(len(rows), bool) if rows.starts is None else rows.starts == rows.times


def sample_of(lot: str, time: int | None = None) -> str:
    """The sample id of a result for a whole lot, or of one that names its lot beside a time."""
    return f"{_PREFIX}{lot}" if time is None else f"{_PREFIX}{lot}{_TIMED}{time}"


def lot_of(sample: str | None) -> str | None:
    """The lot that such an id names."""
    if sample is None or not sample.startswith(_PREFIX):
        return None
    return sample.removeprefix(_PREFIX).partition(_TIMED)[0]
