"""Labels by output, readable as they stood at any batch."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Connection, Executable, Integer, Text, bindparam, delete, func, insert, select, update

from adaptsense.domain.data import Labels
from adaptsense.domain.outputs import Output
from adaptsense.storage.codec import to_values
from adaptsense.storage.database import Stored, chunks
from adaptsense.storage.tables import former_rows, labels, published, results, rows

# A column plus 0 cannot use an index, which keeps the planners on the selective one.
_BATCH = labels.c.batch + 0
_HAS_VALUE = labels.c.number.is_not(None) | labels.c.text.is_not(None)


_MINE = (labels.c.sensor_id == bindparam("sensor")) & published(labels)
_OUTPUT, _AT = bindparam("output", type_=Text), bindparam("at", type_=Integer)
_AMONG = labels.c.row_key.in_(bindparam("keys", expanding=True))
_STOOD = (_BATCH <= _AT) & (labels.c.replaced.is_(None) | (labels.c.replaced > _AT))
_NEWEST_FIRST = labels.c.time.desc(), labels.c.row_key.desc()
_ALL = select(
    *labels.c[
        "id", "output", "row_key", "time", "seen", "number", "text", "first_batch", "came", "held", "span"
    ]
).where(_MINE)
_OF_ROWS = _ALL.where(_STOOD, _AMONG)
_TO_SCORE = select(*labels.c["id", "row_key", "number", "text", "span", "batch"]).where(
    _MINE, labels.c.output + "" == _OUTPUT, labels.c.scored, _BATCH <= _AT, _AMONG
)
_REVISED = select(func.min(labels.c.first_batch)).where(
    _MINE,
    labels.c.batch.between(bindparam("first"), _AT),
    labels.c.output + "" == _OUTPUT,
    labels.c.first_batch < labels.c.batch,
)
_TOUCHED = select(labels.c.row_key).where(_MINE, labels.c.batch == _AT, labels.c.scored)
_PLACES = [
    select(*table.c["time", "key", "seen", "batch"])
    .where(table.c.sensor_id == bindparam("sensor"), table.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(table.c.since)
    for table in (rows, former_rows)
]
_INSERT = insert(labels)
_NO_LIMIT = 2**31 - 1


def of_rows(connection: Connection, sensor_id: int, keys: Sequence[int], *, at: int) -> list[Stored]:
    return _for_keys(connection, _OF_ROWS, keys, sensor=sensor_id, at=at)


def _for_keys(connection: Connection, query: Executable, keys: Sequence[int], **values: Any) -> list[Stored]:
    return [row for chunk in chunks(keys) for row in connection.execute(query, {"keys": chunk, **values})]


def standing(connection: Connection, sensor_id: int) -> list[Stored]:
    return list(connection.execute(_ALL.where(labels.c.replaced.is_(None)), {"sensor": sensor_id}))


def latest(connection: Connection, sensor_id: int, output: Output, count: int) -> Sequence[Stored]:
    """The newest standing labels, held or not: their `time`, `row_key`, value, `came` and `held`."""
    values = {"sensor": sensor_id, "output": output.name, "count": count}
    return connection.execute(_latest(output.numeric), values).all()


@cache
def _latest(numeric: bool) -> Executable:
    value = labels.c.number if numeric else labels.c.text
    query = select(*labels.c["time", "row_key"], value, *labels.c["came", "held"])
    query = query.where(_MINE, labels.c.output == _OUTPUT, labels.c.replaced.is_(None), value.is_not(None))
    return query.order_by(*_NEWEST_FIRST).limit(bindparam("count"))


def hold(connection: Connection, ids: Sequence[int]) -> None:
    for chunk in chunks(ids):
        connection.execute(update(labels).where(labels.c.id.in_(chunk)).values(held=True))


def held_rows(connection: Connection, sensor_id: int, output: Output) -> list[int]:
    """The keys of the rows whose standing label is held or set aside."""
    query = select(labels.c.row_key).where(
        _MINE, labels.c.output == _OUTPUT, labels.c.held, labels.c.replaced.is_(None), _HAS_VALUE
    )
    return list(connection.scalars(query, {"sensor": sensor_id, "output": output.name}))


def to_score(
    connection: Connection, sensor_id: int, output: Output, keys: Sequence[int], *, at: int
) -> dict[int, Stored]:
    """By row, its latest label through that batch that no revision of the settings made."""
    found = _for_keys(connection, _TO_SCORE, keys, sensor=sensor_id, output=output.name, at=at)
    return {label.row_key: label for label in sorted(found, key=lambda label: label.id)}


def earliest_from(connection: Connection, sensor_id: int, output: Output, time: int) -> int | None:
    """The earliest batch that brought a label for a row of that time or later."""
    mine = select(func.min(labels.c.first_batch)).filter_by(sensor_id=sensor_id, output=output.name)
    mine = mine.where(published(labels))
    return connection.scalar(mine.where(labels.c.time >= time, labels.c.replaced.is_(None), _HAS_VALUE))


def latest_samples(connection: Connection, sensor_id: int, targets: Sequence[str]) -> dict[int, int]:
    """By batch, the latest sample time among its results whose rows have a label."""
    labelled = select(labels.c.row_key).where(
        labels.c.sensor_id == sensor_id, labels.c.replaced.is_(None), _HAS_VALUE, published(labels)
    )
    query = select(results.c.batch, func.max(results.c.sampled)).where(
        results.c.sensor_id == sensor_id,
        results.c.current,
        published(results),
        results.c.target.in_(targets),
        results.c.number.is_not(None) | results.c.text.is_not(None),
        results.c.row_key.in_(labelled),
    )
    return dict(connection.execute(query.group_by(results.c.batch)).all())


def usable(
    connection: Connection,
    sensor_id: int,
    output: Output,
    *,
    after: int,
    through: int,
    at: int,
    last: int | None,
) -> Labels:
    values = {"sensor": sensor_id, "output": output.name, "first": after + 1, "through": through, "at": at}
    values["count"] = _NO_LIMIT if last is None else last
    found = connection.execute(_usable(output.numeric, recent=after >= 0), values).all()[::-1]
    keys, y, batch, seen, spans = zip(*found, strict=True) if found else [()] * 5
    return Labels(
        np.array(keys, np.int64),
        to_values(y, numeric=output.numeric),
        np.array(batch, np.int64),
        np.array(seen, np.int64),
        np.array(spans, np.int64) if any(spans) else None,
    )


@cache
def _usable(numeric: bool, *, recent: bool) -> Executable:
    """The labels of a few `recent` batches are found by their batch, and any others by their time."""
    value, first = labels.c.number if numeric else labels.c.text, bindparam("first", type_=Integer)
    query = select(labels.c.row_key, value, *labels.c["first_batch", "seen", "span"]).where(
        _MINE,
        _STOOD,
        ~labels.c.held,
        value.is_not(None),
        labels.c.first_batch.between(first, bindparam("through")),
    )
    if recent:
        query = query.where(labels.c.batch.between(first, _AT), labels.c.output + "" == _OUTPUT)
        query = query.order_by((labels.c.time + 0).desc(), (labels.c.row_key + 0).desc())
    else:
        query = query.where(labels.c.output == _OUTPUT).order_by(*_NEWEST_FIRST)
    return query.limit(bindparam("count"))


def earliest_revised(
    connection: Connection, sensor_id: int, output: Output, *, after: int, at: int
) -> int | None:
    return connection.scalar(
        _REVISED, {"sensor": sensor_id, "output": output.name, "first": after + 1, "at": at}
    )


def rows_touched(connection: Connection, sensor_id: int, batch: int) -> list[Stored]:
    """The rows whose labels a batch set or changed for scoring, in time order. Deleted rows too."""
    keys, found = set(connection.scalars(_TOUCHED, {"sensor": sensor_id, "at": batch})), dict[int, Stored]()
    for query in _PLACES:
        found |= {
            row.key: row
            for row in _for_keys(connection, query, sorted(keys - found.keys()), sensor=sensor_id)
        }
    return sorted(found.values(), key=lambda row: (row.time, row.key))


def forget(connection: Connection, sensor_id: int, records: list[dict[str, Any]]) -> None:
    """Remove all that is stored for these records' outputs and rows."""
    mine = delete(labels).filter_by(sensor_id=sensor_id, output=bindparam("name"), row_key=bindparam("key"))
    if records:
        connection.execute(mine, [{"name": record["output"], "key": record["row_key"]} for record in records])


def add(
    connection: Connection,
    sensor_id: int,
    records: list[dict[str, Any]],
    replacing: Sequence[int],
    batch: int,
) -> None:
    for chunk in chunks(replacing):
        connection.execute(update(labels).where(labels.c.id.in_(chunk)).values(replaced=batch))
    if records:
        connection.execute(_INSERT, [{"sensor_id": sensor_id, "batch": batch} | record for record in records])


def bar_from_scoring(connection: Connection, sensor_id: int, through_time: int) -> None:
    """Mark the rows up to a time, and their labels, as ones that no version may score."""
    for table in (rows, labels):
        early = (table.c.sensor_id == sensor_id) & (table.c.time <= through_time) & (table.c.seen >= 0)
        connection.execute(update(table).where(early).values(seen=-1))
