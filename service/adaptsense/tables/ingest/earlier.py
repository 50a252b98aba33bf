"""The rows that came before a table, against which its ids and times are checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from adaptsense.domain.data import Ints
from adaptsense.domain.upload import Upload


class Earlier(Protocol):
    @property
    def history(self) -> bool:
        """Whether the table is a further part of their history, and no live data."""

    def times(self, first: int, last: int) -> Ints:
        """Those in that range, in order."""

    def times_of(self, ids: Sequence[str]) -> dict[str, int]:
        """For those ids that a row has."""


@dataclass(frozen=True)
class EarlierTables:
    """Parts of a history that are read, and not stored."""

    uploads: Sequence[Upload] = ()
    history: bool = True

    def times(self, first: int, last: int) -> Ints:
        own = [upload.rows.times for upload in self.uploads if upload.rows.times is not None]
        times = np.unique(np.concatenate([np.empty(0, np.int64), *own]))
        return times[(first <= times) & (times <= last)]

    def times_of(self, ids: Sequence[str]) -> dict[str, int]:
        wanted = set(ids)
        return {
            name: time
            for rows in (upload.rows for upload in reversed(self.uploads))
            if rows.ids is not None
            for name, time in zip(rows.ids, rows.as_rows().times.tolist(), strict=True)
            if name in wanted
        }

    @property
    def newest(self) -> int | None:
        own = (upload.rows.times for upload in self.uploads)
        return max((int(times.max()) for times in own if times is not None and len(times)), default=None)
