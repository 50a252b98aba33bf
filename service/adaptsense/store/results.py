"""Lab results as they were sent. A revision is a new record; the old one stays."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, insert, select, update

from adaptsense.store.database import Stored, chunks
from adaptsense.store.tables import results

_WAITS = results.c.row_key.is_(None)
_STANDS = results.c.number.is_not(None) | results.c.text.is_not(None)


def current(connection: Connection, sensor_id: int, column: str, values: Sequence[Any]) -> list[Stored]:
    """The latest revisions by `row_key`, by `sampled`, or, among those that wait, by `row_id`."""
    query = select(results).where(results.c.sensor_id == sensor_id, results.c.current)
    if column == "row_id":
        query = query.where(_WAITS)
    return [
        row
        for chunk in chunks(values)
        for row in connection.execute(query.where(results.c[column].in_(chunk)))
    ]


def waiting_between(connection: Connection, sensor_id: int, first: int, last: int) -> list[Stored]:
    mine = select(results).where(results.c.sensor_id == sensor_id, results.c.current, _WAITS)
    return list(connection.execute(mine.where(results.c.sampled.between(first, last))))


def count_waiting(connection: Connection, sensor_id: int) -> int:
    query = select(func.count()).where(results.c.sensor_id == sensor_id, _WAITS, results.c.current, _STANDS)
    return connection.execute(query).scalar_one()


def add(connection: Connection, records: list[dict[str, Any]], replacing: Sequence[int]) -> None:
    for chunk in chunks(replacing):
        connection.execute(update(results).where(results.c.id.in_(chunk)).values(current=False))
    if records:
        connection.execute(insert(results), records)


def attach(connection: Connection, matches: Sequence[tuple[int, int, int]]) -> None:
    """Give results that waited their row: (result id, row key, sample time) each."""
    if matches:
        values = [{"result": result, "row_key": key, "sampled": sampled} for result, key, sampled in matches]
        connection.execute(update(results).where(results.c.id == bindparam("result")), values)
