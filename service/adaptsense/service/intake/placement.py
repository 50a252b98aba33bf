"""Fit a table's rows in among the stored ones: which are new, which are resent, and which conflict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.data import Bools, Floats, Ints, Json, Rows
from adaptsense.core.upload import NewRows, Rejected
from adaptsense.store import rows
from adaptsense.store.database import CHUNK, Stored, now
from adaptsense.store.sensors import Sensor


@dataclass(frozen=True)
class Placed:
    """A table's rows with their keys, in the table's order."""

    keys: Ints
    times: Ints
    x: Floats
    running: Bools
    ids: Sequence[str] | None
    new: Bools
    stored: Mapping[int, Stored]  # by position: the record that a resent row already has
    filled: frozenset[int]  # resent rows that bring further readings
    conflicts: Mapping[int, Rejected]  # resent rows that contradict their record

    def __len__(self) -> int:
        return len(self.keys)

    def in_time_order(self, positions: Sequence[int]) -> Rows:
        at = np.array(positions)
        return Rows(self.keys, self.times, self.x, self.running)[
            at[np.lexsort((self.keys[at], self.times[at]))]
        ]

    def id(self, position: int) -> str:
        if self.ids is not None:
            return self.ids[position]
        stored = self.stored.get(position)
        return rows.id_of(int(self.keys[position]), stored.id if stored else None)


def place(connection: Connection, sensor: Sensor, table: NewRows, *, what_if: bool = False) -> Placed:
    """Stores nothing. With `what_if`, a resent row's values stand in for its record's."""
    stored = _stored(connection, sensor, table)
    new = np.ones(len(table), dtype=bool)
    new[list(stored)] = False
    # Keys follow time within a table, so that a file stores the same rows in whichever order it is sorted.
    order = (
        np.flatnonzero(new)
        if table.times is None
        else np.flatnonzero(new)[np.argsort(table.times[new], kind="stable")]
    )
    keys = np.zeros(len(table), dtype=np.int64)
    keys[order] = sensor.rows + np.arange(len(order))
    keys[list(stored)] = [record.key for record in stored.values()]
    times = keys if table.times is None else table.times
    if sensor.schema.timed and table.times is None:
        latest = sensor.newest or 0
        first = latest + max(rows.spacing(connection, sensor.id), 1) if what_if else max(now(), latest + 1)
        times = first + keys - sensor.rows
        times[list(stored)] = [record.time for record in stored.values()]
    x, running = (table.x.copy(), table.running.copy()) if stored else (table.x, table.running)
    filled, conflicts = set(stored) if what_if else set(), {}
    for position, record in () if what_if else stored.items():
        old, sent = rows.decode([record.x], x.shape[1])[0], x[position]
        differs = ~np.isnan(sent) & (sent != old)
        if record.time != times[position] or (not table.partial and (differs & ~np.isnan(old)).any()):
            known_by = "id" if table.ids else "time"
            reason = f"a row with this {known_by} is already stored with other values, which are kept"
            conflicts[position] = Rejected(int(table.lines[position]), None, reason)
            continue
        x[position] = np.where(differs, sent, old)
        if differs.any():
            filled.add(position)
        if not (table.partial and differs.any()):
            running[position] = record.running and (running[position] or not differs.any())
    return Placed(keys, times, x, running, table.ids, new, stored, frozenset(filled), conflicts)


def store(
    connection: Connection, sensor: Sensor, placed: Placed, seen: Ints, served: Mapping[int, Json]
) -> None:
    """Insert the new rows, and complete the resent ones. `seen` and `served` are by position."""
    positions = np.flatnonzero(placed.new)
    positions = positions[np.argsort(placed.keys[positions])]
    for start in range(0, len(positions), CHUNK):
        chunk = positions[start : start + CHUNK]
        cells = [column[chunk].tolist() for column in (placed.keys, placed.times, placed.running, seen)]
        records = [
            {
                "sensor_id": sensor.id,
                "key": key,
                "id": placed.ids[position] if placed.ids else None,
                "time": time,
                "x": rows.encode(placed.x[position]),
                "running": running,
                "seen": batch,
                "served": served.get(position),
            }
            for position, key, time, running, batch in zip(chunk.tolist(), *cells, strict=True)
        ]
        rows.add(connection, records)
    completed = {
        int(placed.keys[position]): {
            "x": rows.encode(placed.x[position]),
            "running": bool(placed.running[position]),
        }
        for position in placed.filled
    }
    rows.change(connection, sensor.id, completed)
    # A prediction counts as served only if the client got it before the row's label came.
    answered = {
        record.key: {"served": served[position]}
        for position, record in placed.stored.items()
        if position in served and record.batch is None
    }
    rows.change(connection, sensor.id, answered)


def _stored(connection: Connection, sensor: Sensor, table: NewRows) -> dict[int, Stored]:
    identities: dict[Any, int] = {}
    if sensor.rows and table.ids is not None:
        identities = {name: position for position, name in enumerate(table.ids)}
    elif sensor.newest is not None and table.times is not None:
        positions = np.flatnonzero(table.times <= sensor.newest)
        identities = dict(zip(table.times[positions].tolist(), positions.tolist(), strict=True))
    found = rows.find(connection, sensor.id, "time" if table.ids is None else "id", list(identities))
    return {identities[identity]: record for identity, record in found.items()}
