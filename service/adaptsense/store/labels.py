"""Labels by output, readable as they stood at any batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from adaptsense.core.data import Labels
from adaptsense.core.outputs import Output
from adaptsense.store.codec import to_values
from adaptsense.store.database import Stored, chunks
from adaptsense.store.tables import labels, rows

# A column plus 0 cannot use an index, which keeps the planners on the selective one.
_BATCH = labels.c.batch + 0


def _at(sensor_id: int, batch: int) -> ColumnElement[bool]:
    standing = labels.c.replaced.is_(None) | (labels.c.replaced > batch)
    return (labels.c.sensor_id == sensor_id) & (batch >= _BATCH) & standing


def of_rows(connection: Connection, sensor_id: int, keys: Sequence[int], *, at: int) -> list[Stored]:
    query = select(*labels.c["id", "output", "row_key", "number", "text", "first_batch"]).where(
        _at(sensor_id, at)
    )
    return [
        row for chunk in chunks(keys) for row in connection.execute(query.where(labels.c.row_key.in_(chunk)))
    ]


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
    query = select(labels.c.row_key, value, labels.c.first_batch, labels.c.seen).where(
        _at(sensor_id, at), value.is_not(None), labels.c.first_batch.between(after + 1, through)
    )
    if after < 0:
        query = query.where(labels.c.output == output.name).order_by(
            labels.c.time.desc(), labels.c.row_key.desc()
        )
    else:
        query = query.where(labels.c.batch.between(after + 1, at), labels.c.output + "" == output.name)
        query = query.order_by((labels.c.time + 0).desc(), (labels.c.row_key + 0).desc())
    found = connection.execute(query.limit(last)).all()[::-1]
    keys, y, batch, seen = zip(*found, strict=True) if found else ((), (), (), ())
    return Labels(
        np.array(keys, np.int64),
        to_values(y, numeric=output.numeric),
        np.array(batch, np.int64),
        np.array(seen, np.int64),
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
        )
    )


def rows_touched(connection: Connection, sensor_id: int, batch: int) -> list[Stored]:
    """The rows whose labels a batch set or changed, in time order."""
    touched = select(labels.c.row_key).where(labels.c.sensor_id == sensor_id, labels.c.batch == batch)
    keys = sorted(set(connection.scalars(touched)))
    query = select(*rows.c["time", "key", "seen", "batch"]).where(rows.c.sensor_id == sensor_id)
    return sorted(
        row for chunk in chunks(keys) for row in connection.execute(query.where(rows.c.key.in_(chunk)))
    )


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
