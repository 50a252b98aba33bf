"""What reading a table yields: the boundary between `ingest` and those who store or replay it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Rows, Values
from adaptsense.domain.schema import Schema

UNKNOWN_STATUS = "status "
"""Begins the qualifier of a result that is held for its status, until a person or the lab vouches for it."""


@dataclass(frozen=True)
class NewRows:
    """A table's usable rows, in the table's order; rows made from long data are in time order.

    No two have the same id or, where there are no ids, the same time.
    """

    x: Floats  # the readings as they came, for each column of the upload's schema
    ids: Sequence[str] | None
    times: Ints | None
    lines: Ints  # each row's number among the table's data rows, from 1
    partial: bool = False  # made from long data, so a later table may bring more of the same row
    # For each data row of a wide table, its position here: a duplicate's is its twin's, a rejected one's -1.
    origins: Ints | None = None  # None where that is the identity, or the data is long
    # By cell, whether the table says anything there, good or bad. None unless values are held or corrected.
    stated: Bools | None = None
    # By cell of long data, whether its reading is later than any that its tag has sent before.
    advances: Bools | None = None

    def __len__(self) -> int:
        return len(self.x)

    def as_rows(self) -> Rows:
        """With their positions as keys, still in the table's order."""
        keys = np.arange(len(self))
        return Rows(keys, keys if self.times is None else self.times, self.x, np.ones(len(self), dtype=bool))


@dataclass(frozen=True)
class LabResults:
    """One target's results, each for a row of the same table (`at`), for a row id, or for a sample time.

    Exactly one of `at`, `ids` and `times` is given, and no entry of it repeats.
    """

    values: Values  # none where a result is withdrawn
    lines: Ints
    at: Ints | None = None
    ids: Sequence[str] | None = None
    times: Ints | None = None
    qualifiers: Mapping[int, str] = field(default_factory=dict)  # by position, such as "<" or "H"
    # When each was reported, if the table says so; far in the past where it does not.
    reported: Ints | None = None
    samples: Mapping[int, str] = field(default_factory=dict)  # by position, the lab's id of the sample
    began: Ints | None = None  # when each composite sample was begun; far in the past for any other

    def __len__(self) -> int:
        return len(self.values)

    @property
    def held(self) -> Bools:
        held = np.zeros(len(self), bool)
        held[[place for place, text in self.qualifiers.items() if text.startswith(UNKNOWN_STATUS)]] = True
        return held


@dataclass(frozen=True)
class Rejected:
    row: int | None
    column: str | None
    reason: str


@dataclass(frozen=True)
class Upload:
    schema: Schema
    rows: NewRows
    results: Mapping[str, LabResults]  # by target, and by other analyte, which may become a target later
    rejected: Sequence[Rejected] = ()
    notes: Sequence[str] = ()  # what the user should be told, such as a column that is not used as a tag
    bad_cells: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by tag, then by text
