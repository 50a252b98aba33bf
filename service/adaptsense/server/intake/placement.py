"""Fit a table's rows in among the stored ones: which are new, which are resent, and which conflict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Bools, Floats, Ints, Json, Rows, rows_at_once
from adaptsense.domain.upload import NewRows, Rejected
from adaptsense.server.intake import row_changes
from adaptsense.storage import rows
from adaptsense.storage.database import Stored, now
from adaptsense.storage.present import present_time
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.view.rows import differing


@dataclass(frozen=True)
class Placed:
    """A table's rows with their keys, in the table's order."""

    keys: Ints
    times: Ints
    x: Floats
    stated: Bools | None  # as in NewRows
    ids: Sequence[str] | None
    new: Bools
    stored: Mapping[int, Stored]  # by position: the record that a resent row already has
    changed: frozenset[int]  # resent rows that bring further readings
    filled: frozenset[int]  # those of them that models now see differently
    conflicts: Mapping[int, Rejected]  # resent rows that contradict their record

    def __len__(self) -> int:
        return len(self.keys)

    def in_time_order(self, positions: Sequence[int]) -> Rows:
        rows, at = Rows(self.keys, self.times, self.x, np.ones(len(self), dtype=bool)), np.array(positions)
        at = at[np.lexsort((self.keys[at], self.times[at]))]
        return rows if len(at) == len(self) and (at == positions).all() else rows[at]  # a copy is large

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
        new.nonzero()[0] if table.times is None else new.nonzero()[0][table.times[new].argsort(kind="stable")]
    )
    keys = np.zeros(len(table), dtype=np.int64)
    keys[order] = sensor.rows + np.arange(len(order))
    keys[list(stored)] = [record.key for record in stored.values()]
    times = keys if table.times is None else table.times
    if sensor.schema.timed and table.times is None and len(table):
        latest = present_time(connection, sensor)
        first = latest + max(rows.spacing(connection, sensor.id), 1) if what_if else max(now(), latest + 1)
        times = first + keys - sensor.rows
        times[list(stored)] = [record.time for record in stored.values()]
    changed = frozenset(stored if what_if else ())
    placed = Placed(keys, times, table.x, table.stated, table.ids, new, stored, changed, changed, {})
    return _merged(sensor, table, placed) if stored and not what_if else placed


def _merged(sensor: Sensor, table: NewRows, placed: Placed) -> Placed:
    """With each resent row completed by its record, unless it contradicts that."""
    view, at, records = sensor.view, np.array(list(placed.stored)), list(placed.stored.values())
    old, had = rows.as_rows(records, sensor.width), rows.stated_of(records, sensor.width)
    sent = replace(old, x=table.x[at])
    has = np.ones_like(had) if table.stated is None else table.stated[at]
    differs = (sent.x != old.x) & ~(np.isnan(sent.x) & np.isnan(old.x))
    believed, stood = view.believed(sent), view.believed(old)
    taken = differs & ~np.isnan(sent.x) & np.isnan(old.x)
    mends, disputes = differs & believed & ~stood, differs & believed & stood
    if table.partial:
        # A held value only fills a gap, and gives way to a reading.
        replaces = differs & has & (~had | _supersedes(sensor, table, at, old))
        taken = (taken & (has | ~had)) | (mends & has) | replaces
        disputes &= has & ~replaces
    else:
        taken |= mends
    contradicts = disputes.any(axis=1)
    corrected = np.array([record.corrected for record in records])
    contradicts |= (old.times != placed.times[at]) | (corrected & (taken & believed).any(axis=1))
    taken[contradicts | corrected] = False
    merged = replace(old, x=np.where(taken, sent.x, old.x))
    x, stated = (
        table.x.copy(),
        np.ones(table.x.shape, dtype=bool) if table.stated is None else table.stated.copy(),
    )
    x[at], stated[at] = merged.x, had | (has & (taken | ~differs))
    changed = taken.any(axis=1) | (table.partial & ~corrected & (stated[at] != had).any(axis=1))
    filled = differing(view.rows(old[changed]), view.rows(merged[changed]))
    if view.looks_back:  # a reading may then show in later rows only
        filled |= (taken & view.believed(merged))[changed].any(axis=1)
    known_by = "id" if table.ids else "time"
    reason = f"a row with this {known_by} is already stored with other values, which are kept"
    return replace(
        placed,
        x=x,
        stated=stated,
        changed=frozenset(at[changed].tolist()),
        filled=frozenset(at[changed][filled].tolist()),
        conflicts={
            place: Rejected(int(table.lines[place]), None, reason) for place in at[contradicts].tolist()
        },
    )


def _supersedes(sensor: Sensor, table: NewRows, at: Ints, old: Rows) -> Bools:
    """By cell of the resent rows, whether its reading follows the stored one within a step of the grid."""
    if not sensor.settings.interval or table.advances is None:
        return np.zeros(old.x.shape, dtype=bool)
    # Behind a row that was stamped too far ahead, no reading advances. The row that came last is still open.
    is_open = (old.keys == sensor.rows - 1) & (old.times < (sensor.newest or 0))
    return table.advances[at] | is_open[:, None]


def store(
    connection: Connection, sensor: Sensor, placed: Placed, seen: Ints, served: Mapping[int, Json]
) -> None:
    """Insert the new rows, and complete the resent ones. `seen` and `served` are by position."""
    positions = placed.new.nonzero()[0][placed.keys[placed.new].argsort()]
    count = rows_at_once(placed.x.shape[1])
    for start in range(0, len(positions), count):
        chunk = positions[start : start + count]
        cells = [column[chunk].tolist() for column in (placed.keys, placed.times, seen)]
        records = [
            {
                "sensor_id": sensor.id,
                "key": key,
                "id": placed.ids[position] if placed.ids else None,
                "time": time,
                **_readings(placed, position),
                "running": True,
                "seen": batch,
                "served": served.get(position),
            }
            for position, key, time, batch in zip(chunk.tolist(), *cells, strict=True)
        ]
        rows.add(connection, records)
    completed = {int(placed.keys[position]): _readings(placed, position) for position in placed.changed}
    row_changes.overwrite(
        connection, sensor, [placed.stored[position] for position in placed.changed], completed
    )
    # A prediction counts as served only if the client got it before the row's label came.
    answered = {
        record.key: {"served": served[position]}
        for position, record in placed.stored.items()
        if position in served and record.batch is None
    }
    rows.change(connection, sensor.id, answered)


def _readings(placed: Placed, position: int) -> Json:
    held = None if placed.stated is None else rows.encode_held(placed.stated[position])
    return {"x": rows.encode(placed.x[position]), "held": held}


def _stored(connection: Connection, sensor: Sensor, table: NewRows) -> dict[int, Stored]:
    identities: dict[Any, int] = {}
    if sensor.rows and table.ids is not None:
        identities = {name: position for position, name in enumerate(table.ids)}
    elif sensor.newest is not None and table.times is not None:
        positions = (table.times <= sensor.newest).nonzero()[0]
        identities = dict(zip(table.times[positions].tolist(), positions.tolist(), strict=True))
    found = rows.find(connection, sensor.id, "time" if table.ids is None else "id", list(identities))
    return {identities[identity]: record for identity, record in found.items()}
