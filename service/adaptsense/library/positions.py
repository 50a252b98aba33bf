"""Which row an unnamed index of whole numbers stands for.

Such an index may count on from the history, and then holds the rows' ids. It may also start again at 0 with
each file. Taking it for ids would then put today's lab results on the history's rows.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import pandas as pd


def are_positions(index: "pd.Index[Any]") -> bool:
    return index.name is None and index.dtype.kind in "iu"


class Positions:
    def __init__(self, ids: Iterable[tuple[int, str | None]] = ()) -> None:
        self.ids = dict(ids)
        """By index, the id of the row that was last predicted under it; None if that row was rejected."""

    @property
    def differ_from_ids(self) -> bool:
        return any(id != str(position) for position, id in self.ids.items())

    def remember(self, predicted: Mapping[int, str | None]) -> None:
        """Once an index is used for another row, a new file has begun, and the last one's are forgotten."""
        if any(id and self.ids.get(position) not in (None, id) for position, id in predicted.items()):
            self.ids = {}
        self.ids |= predicted

    def write(self, saved: Path) -> None:
        """Into a saved sensor, as a table that the service does not read."""
        with closing(sqlite3.connect(saved)) as database, database:
            database.execute("CREATE TABLE library_positions (position INTEGER PRIMARY KEY, id TEXT)")
            database.executemany("INSERT INTO library_positions VALUES (?, ?)", self.ids.items())

    @classmethod
    def read(cls, saved: Path) -> Self:
        """An export has none, nor has a sensor that release 0.2.0 saved."""
        with closing(sqlite3.connect(f"{saved.resolve().as_uri()}?immutable=1", uri=True)) as database:
            if not database.execute("PRAGMA table_info(library_positions)").fetchall():
                return cls()
            return cls(database.execute("SELECT position, id FROM library_positions"))
