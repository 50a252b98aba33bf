"""Labels by output, readable as they stood at any batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from adaptsense.core.data import Labels
from adaptsense.core.outputs import Output
from adaptsense.store.codec import to_values
from adaptsense.store.database import Stored, chunks
from adaptsense.store.tables import former_rows, labels, published, results, rows

# A column plus 0 cannot use an index, which keeps the planners on the selective one.
_BATCH = labels.c.batch + 0
_HAS_VALUE = labels.c.number.is_not(None) | labels.c.text.is_not(None)


_STANDING = select(
    *labels.c[
        "id", "output", "row_key", "time", "seen", "number", "text", "first_batch", "came", "held", "span"
    ]
).where(published(labels))


def _at(sensor_id: int, batch: int) -> ColumnElement[bool]:
    standing = labels.c.replaced.is_(None) | (labels.c.replaced > batch)
    return (labels.c.sensor_id == sensor_id) & (batch >= _BATCH) & standing


def of_rows(connection: Connection, sensor_id: int, keys: Sequence[int], *, at: int) -> list[Stored]:
    query = _STANDING.where(_at(sensor_id, at))
    return [
        row for chunk in chunks(keys) for row in connection.execute(query.where(labels.c.row_key.in_(chunk)))
    ]


def standing(connection: Connection, sensor_id: int) -> list[Stored]:
    return list(
        connection.execute(_STANDING.where(labels.c.sensor_id == sensor_id, labels.c.replaced.is_(None)))
    )


def latest(connection: Connection, sensor_id: int, output: Output, count: int) -> list[Stored]:
    """The newest standing labels, held or not, oldest first."""
    mine = _STANDING.filter_by(sensor_id=sensor_id, output=output.name, replaced=None).where(_HAS_VALUE)
    return list(
        connection.execute(mine.order_by(labels.c.time.desc(), labels.c.row_key.desc()).limit(count))
    )[::-1]


def hold(connection: Connection, ids: Sequence[int]) -> None:
    for chunk in chunks(ids):
        connection.execute(update(labels).where(labels.c.id.in_(chunk)).values(held=True))


def to_score(
    connection: Connection, sensor_id: int, output: Output, keys: Sequence[int], *, at: int
) -> dict[int, Stored]:
    """By row, its latest label through that batch that no revision of the settings made."""
    query = select(*labels.c["id", "row_key", "number", "text", "span", "batch"]).where(
        labels.c.sensor_id == sensor_id, labels.c.output + "" == output.name, labels.c.scored, at >= _BATCH
    )
    query = query.where(published(labels))
    found = [
        row for chunk in chunks(keys) for row in connection.execute(query.where(labels.c.row_key.in_(chunk)))
    ]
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
    value = labels.c.number if output.numeric else labels.c.text
    query = select(labels.c.row_key, value, *labels.c["first_batch", "seen", "span"]).where(
        _at(sensor_id, at),
        published(labels),
        ~labels.c.held,
        value.is_not(None),
        labels.c.first_batch.between(after + 1, through),
    )
    if after < 0:
        query = query.where(labels.c.output == output.name).order_by(
            labels.c.time.desc(), labels.c.row_key.desc()
        )
    else:
        query = query.where(labels.c.batch.between(after + 1, at), labels.c.output + "" == output.name)
        query = query.order_by((labels.c.time + 0).desc(), (labels.c.row_key + 0).desc())
    found = connection.execute(query.limit(last)).all()[::-1]
    keys, y, batch, seen, spans = zip(*found, strict=True) if found else [()] * 5
    return Labels(
        np.array(keys, np.int64),
        to_values(y, numeric=output.numeric),
        np.array(batch, np.int64),
        np.array(seen, np.int64),
        np.array(spans, np.int64) if any(spans) else None,
    )


def earliest_revised(
    connection: Connection, sensor_id: int, output: Output, *, after: int, at: int
) -> int | None:
    return connection.scalar(
        select(func.min(labels.c.first_batch)).where(
            labels.c.sensor_id == sensor_id,
            labels.c.batch.between(after + 1, at),
            labels.c.output + "" == output.name,
            labels.c.first_batch < labels.c.batch,
            published(labels),
        )
    )


def rows_touched(connection: Connection, sensor_id: int, batch: int) -> list[Stored]:
    """The rows whose labels a batch set or changed for scoring, in time order. Deleted rows too."""
    touched = select(labels.c.row_key).filter_by(sensor_id=sensor_id, batch=batch, scored=True)
    keys, found = set(connection.scalars(touched.where(published(labels)))), dict[int, Stored]()
    for table in (rows, former_rows):
        query = select(*table.c["time", "key", "seen", "batch"]).where(table.c.sensor_id == sensor_id)
        for chunk in chunks(sorted(keys - found.keys())):
            found |= {
                row.key: row
                for row in connection.execute(query.where(table.c.key.in_(chunk)).order_by(table.c.since))
            }
    return sorted(found.values(), key=lambda row: (row.time, row.key))


def forget(connection: Connection, sensor_id: int, records: list[dict[str, Any]]) -> None:
    """Remove all that is stored for these records' outputs and rows."""
    mine = delete(labels).filter_by(sensor_id=sensor_id, output=bindparam("name"), row_key=bindparam("key"))
    if records:
        connection.execute(mine, [{"name": record["output"], "key": record["row_key"]} for record in records])


def add(connection: Connection, records: list[dict[str, Any]], replacing: Sequence[int], batch: int) -> None:
    for chunk in chunks(replacing):
        connection.execute(update(labels).where(labels.c.id.in_(chunk)).values(replaced=batch))
    if records:
        connection.execute(insert(labels), records)


def bar_from_scoring(connection: Connection, sensor_id: int, through_time: int) -> None:
    """Mark the rows up to a time, and their labels, as ones that no version may score."""
    for table in (rows, labels):
        early = (table.c.sensor_id == sensor_id) & (table.c.time <= through_time) & (table.c.seen >= 0)
        connection.execute(update(table).where(early).values(seen=-1))
