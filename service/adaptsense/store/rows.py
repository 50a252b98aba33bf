"""Rows, and the predictions that were served for them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, Connection, bindparam, insert, select, tuple_, update

from adaptsense.core.data import Floats, Ints, Rows, Window
from adaptsense.core.timing import SPACING_ROWS, spacing_of, within_lookback
from adaptsense.store.database import Stored, chunks
from adaptsense.store.tables import rows

_MINE = rows.c.sensor_id == bindparam("sensor")
_ALL = select(*rows.c["key", "id", "time", "x", "running", "seen", "batch", "served"]).where(_MINE)
_WHERE_IN = {
    name: _ALL.where(rows.c[name].in_(bindparam("values", expanding=True))) for name in ("key", "id", "time")
}
_WHERE_IS = {name: _ALL.where(rows.c[name] == bindparam("value")) for name in _WHERE_IN}
_INSERT = insert(rows)
_UPDATE = update(rows).where(_MINE, rows.c.key == bindparam("row_key"))
_PLACE = tuple_(rows.c.time, rows.c.key)
# Adding 0 keeps the planners on the index by time.
_ARRIVED = rows.c.key + 0 < bindparam("arrived")
_CELLS = select(*rows.c["key", "time", "running", "x"]).where(_MINE)
_BEFORE = (
    _CELLS.where(
        tuple_(bindparam("time", type_=BigInteger), bindparam("key", type_=BigInteger)) > _PLACE, _ARRIVED
    )
    .order_by(rows.c.time.desc(), rows.c.key.desc())
    .limit(bindparam("count"))
)


def id_of(key: int, given: str | None) -> str:
    """A row's id: the client's, or else one that the server assigns."""
    return f"_{key + 1}" if given is None else given


def encode(x: Floats) -> bytes:
    return x.astype("<f8", copy=False).tobytes()


def decode(blobs: Sequence[bytes], width: int) -> Floats:
    """Rows stored before a tag existed lack it; tags past `width` are left out."""
    blank = encode(np.full(width, np.nan))
    if set(map(len, blobs)) != {len(blank)}:
        blobs = [(blob + blank)[: len(blank)] for blob in blobs]
    return np.frombuffer(b"".join(blobs), dtype="<f8").reshape(len(blobs), width)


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


def mark_labelled(connection: Connection, sensor_id: int, keys: Sequence[int], batch: int) -> None:
    for chunk in chunks(keys):
        connection.execute(
            update(rows).where(rows.c.sensor_id == sensor_id, rows.c.key.in_(chunk)).values(batch=batch)
        )


def spacing(connection: Connection, sensor_id: int) -> int:
    latest = (
        select(rows.c.time)
        .where(rows.c.sensor_id == sensor_id)
        .order_by(rows.c.time.desc())
        .limit(SPACING_ROWS)
    )
    return spacing_of(np.array(connection.scalars(latest).all()[::-1], dtype=np.int64))


def places(connection: Connection, sensor_id: int, first: int, last: int) -> tuple[Ints, Ints]:
    """Times and keys of the rows in that range of time, in order."""
    query = select(rows.c.time, rows.c.key).where(
        rows.c.sensor_id == sensor_id, rows.c.time.between(first, last)
    )
    found = connection.execute(query.order_by(rows.c.time, rows.c.key))
    times, keys = np.fromiter((cell for row in found for cell in row), dtype=np.int64).reshape(-1, 2).T
    return times, keys


def read(connection: Connection, sensor_id: int, keys: Ints, width: int) -> Rows:
    """These rows, in order of time."""
    parts = [
        _as_rows(connection.execute(_CELLS.where(rows.c.key.in_(chunk)), {"sensor": sensor_id}).all(), width)
        for chunk in chunks(keys.tolist())
    ]
    return merged([_as_rows([], width), *parts])


def latest(connection: Connection, sensor_id: int, count: int, width: int) -> Rows:
    end = np.iinfo(np.int64).max
    return _before(connection, sensor_id, end, end, count, width, end)


def window(
    connection: Connection, sensor_id: int, wanted: Rows, keys: Ints, lookback: int, arrived: int
) -> Window:
    """`wanted` with each row's lookback among the stored rows whose key is below `arrived`.

    `keys` gives the order of the window's wanted rows. They need not be stored yet.
    """
    held = wanted
    if lookback and len(wanted):
        width = wanted.x.shape[1]
        first, last = int(wanted.times[0]), int(wanted.times[-1])
        parts = [_before(connection, sensor_id, first, int(wanted.keys[0]), lookback, width, arrived), wanted]
        if len(wanted) > 1:
            times, others = places(connection, sensor_id, first, last)
            keep = (
                (others < arrived)
                & ~np.isin(others, wanted.keys)
                & ((times > first) | (others > wanted.keys[0]))
            )
            times, others = (
                np.concatenate([wanted.times, times[keep]]),
                np.concatenate([wanted.keys, others[keep]]),
            )
            order = np.lexsort((others, times))
            near = within_lookback(len(order), np.flatnonzero(order < len(wanted)), lookback)
            parts.append(read(connection, sensor_id, others[order[near & (order >= len(wanted))]], width))
        held = merged(parts)
    by_key = np.argsort(held.keys)
    return Window(held, by_key[np.searchsorted(held.keys, keys, sorter=by_key)])


def merged(parts: Sequence[Rows]) -> Rows:
    keys, times = (
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.times for part in parts]),
    )
    x, running = np.concatenate([part.x for part in parts]), np.concatenate([part.running for part in parts])
    return Rows(keys, times, x, running)[np.lexsort((keys, times))]


def _before(
    connection: Connection, sensor_id: int, time: int, key: int, count: int, width: int, arrived: int
) -> Rows:
    values = {"sensor": sensor_id, "time": time, "key": key, "count": count, "arrived": arrived}
    return _as_rows(connection.execute(_BEFORE, values).all()[::-1], width)


def _as_rows(records: Sequence[Stored], width: int) -> Rows:
    keys, times, running, blobs = zip(*records, strict=True) if records else ((), (), (), ())
    return Rows(
        np.array(keys, np.int64), np.array(times, np.int64), decode(blobs, width), np.array(running, bool)
    )
