"""Rows, and the predictions that were served for them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, literal, select, update

from adaptsense.domain.data import ALWAYS, Bools, Floats, Rows
from adaptsense.domain.timing import SPACING_ROWS, spacing_of
from adaptsense.storage.database import Stored, chunks
from adaptsense.storage.tables import former_rows, published, rows

_MINE = rows.c.sensor_id == bindparam("sensor")
_ALL = select(rows).where(_MINE, published(rows))
_WHERE_IN = {
    name: _ALL.where(rows.c[name].in_(bindparam("values", expanding=True))) for name in ("key", "id", "time")
}
_WHERE_IS = {name: _ALL.where(rows.c[name] == bindparam("value")) for name in _WHERE_IN}
_TIMES = select(rows.c.time).where(_MINE, published(rows)).limit(bindparam("count"))
_LATER = _TIMES.where(rows.c.time > bindparam("time")).order_by(rows.c.time)
_EARLIER = _TIMES.where(rows.c.time < bindparam("time")).order_by(rows.c.time.desc())
_INSERT = insert(rows)
_UPDATE = update(rows).where(_MINE, rows.c.key == bindparam("row_key"))
_UPDATE_SEVERAL = update(rows).where(_MINE, rows.c.key.in_(bindparam("keys", expanding=True)))
_KEPT = ("sensor_id", "key", "id", "time", "x", "running", "seen", "batch", "served", "since")


def id_of(key: int, given: str | None) -> str:
    """A row's id: the client's, or else one that the server assigns."""
    return f"_{key + 1}" if given is None else given


def encode(x: Floats) -> bytes:
    return x.astype("<f8", copy=False).tobytes()


def decode(blobs: Sequence[bytes], width: int) -> Floats:
    """Rows stored before a column existed lack it; columns past `width` are left out."""
    blank = encode(np.full(width, np.nan))
    if set(map(len, blobs)) != {len(blank)}:
        blobs = [(blob + blank)[: len(blank)] for blob in blobs]
    return np.frombuffer(b"".join(blobs), dtype="<f8").reshape(len(blobs), width)


def encode_held(stated: Bools) -> bytes | None:
    return None if stated.all() else np.packbits(~stated).tobytes()


def stated_of(records: Sequence[Stored], width: int) -> Bools:
    """By record and column: the row has a reading of its own there, and not an earlier row's."""
    stated = np.arange(width) < np.array([len(record.x) // 8 for record in records], np.int64)[:, None]
    for row, record in enumerate(records):
        if record.held:
            stated[row] &= np.unpackbits(np.frombuffer(record.held, np.uint8), count=width) == 0
    return stated


def as_rows(records: Sequence[Stored], width: int) -> Rows:
    """In the order given."""
    keys, times = (np.array([getattr(row, name) for row in records], np.int64) for name in ("key", "time"))
    return Rows(
        keys,
        times,
        decode([row.x for row in records], width),
        np.array([row.running for row in records], bool),
    )


def find(connection: Connection, sensor_id: int, column: str, values: Sequence[Any]) -> dict[Any, Stored]:
    """Whole records by key, id or time. Of several with one time, the last to arrive."""
    found: list[Stored] = []
    if len(values) == 1:
        found += connection.execute(_WHERE_IS[column], {"sensor": sensor_id, "value": values[0]})
    else:
        for chunk in chunks(values):
            found += connection.execute(_WHERE_IN[column], {"sensor": sensor_id, "values": list(chunk)})
    by_value = {getattr(row, column): row for row in sorted(found, key=lambda row: row.key)}
    if column == "id":
        assigned = [
            int(value[1:]) - 1
            for value in values
            if value not in by_value and re.fullmatch(r"_[0-9]{1,15}", value)
        ]
        by_key = find(connection, sensor_id, "key", assigned)
        by_value |= {id_of(key, None): row for key, row in by_key.items() if row.id is None}
    return by_value


def add(connection: Connection, records: list[dict[str, Any]]) -> None:
    if records:
        connection.execute(_INSERT, records)


def change(connection: Connection, sensor_id: int, changes: dict[int, dict[str, Any]]) -> None:
    """By key, new values for the same columns."""
    if changes:
        connection.execute(
            _UPDATE, [{"sensor": sensor_id, "row_key": key, **new} for key, new in changes.items()]
        )


def keep_former(connection: Connection, sensor_id: int, keys: Sequence[int], until: int) -> None:
    """Copy rows that are about to change, for the batches before `until`."""
    for chunk in chunks(keys):
        kept = select(*rows.c[_KEPT], literal(until)).where(
            rows.c.sensor_id == sensor_id, rows.c.key.in_(chunk)
        )
        connection.execute(insert(former_rows).from_select([*_KEPT, "until"], kept))


def remove(connection: Connection, sensor_id: int, keys: Sequence[int]) -> None:
    for chunk in chunks(keys):
        connection.execute(delete(rows).where(rows.c.sensor_id == sensor_id, rows.c.key.in_(chunk)))


def between(connection: Connection, sensor_id: int, first: int, last: int) -> list[Stored]:
    """Whole records, in order of time."""
    query = _ALL.where(rows.c.time.between(first, last)).order_by(rows.c.time, rows.c.key)
    return list(connection.execute(query, {"sensor": sensor_id}))


def every(connection: Connection, sensor_id: int) -> Iterator[Sequence[Stored]]:
    """Whole records in order of time, some at a time."""
    query = _ALL.order_by(rows.c.time, rows.c.key)
    return connection.execute(query, {"sensor": sensor_id}, execution_options={"yield_per": 500}).partitions()


def mark_labelled(connection: Connection, sensor_id: int, keys: Sequence[int], batch: int) -> None:
    for chunk in chunks(keys):
        connection.execute(_UPDATE_SEVERAL, {"sensor": sensor_id, "keys": chunk, "batch": batch})


def earliest_from(connection: Connection, sensor_id: int, key: int) -> int | None:
    """The earliest time among the rows that came with that key or later."""
    # Adding 0 keeps the planners on the index by key.
    query = select(func.min(rows.c.time + 0)).where(rows.c.sensor_id == sensor_id, rows.c.key >= key)
    return connection.scalar(query)


def times_beside(connection: Connection, sensor_id: int, time: int, count: int) -> list[int]:
    """The times of so many rows after that time or, for a negative count, before it. The nearest first."""
    values = {"sensor": sensor_id, "time": time, "count": abs(count)}
    return list(connection.scalars(_LATER if count > 0 else _EARLIER, values).all())


def spacing(connection: Connection, sensor_id: int) -> int:
    return spacing_of(np.array(times_beside(connection, sensor_id, ALWAYS[1], -SPACING_ROWS)[::-1], np.int64))
