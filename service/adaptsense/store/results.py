"""Lab results as they were sent. A correction is a new record; the old one stays."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from adaptsense.core.data import Json
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.store.database import Stored, chunks
from adaptsense.store.tables import published, results

_WAITS = results.c.row_key.is_(None)
_ALL = select(results).where(published(results))


def current(connection: Connection, sensor_id: int, column: str, values: Sequence[Any]) -> list[Stored]:
    """The current records by `row_key`, by `sampled`, or, among those that wait, by `row_id`."""
    query = _ALL.where(results.c.sensor_id == sensor_id, results.c.current)
    if column == "row_id":
        query = query.where(_WAITS)
    return [
        row
        for chunk in chunks(values)
        for row in connection.execute(query.where(results.c[column].in_(chunk)))
    ]


def of_samples(connection: Connection, sensor_id: int, target: str, samples: Sequence[str]) -> list[Stored]:
    """Every record with one of these sample ids, also the replaced ones."""
    query = _ALL.filter_by(sensor_id=sensor_id, target=target)
    return [
        row
        for chunk in chunks(samples)
        for row in connection.execute(query.where(results.c.sample.in_(chunk)))
    ]


def waiting_between(connection: Connection, sensor_id: int, first: int, last: int) -> list[Stored]:
    mine = _ALL.where(results.c.sensor_id == sensor_id, results.c.current, _WAITS)
    return list(connection.execute(mine.where(results.c.sampled.between(first, last))))


def standing(connection: Connection, sensor_id: int, targets: Sequence[str]) -> list[Stored]:
    """Every current record of these targets, withdrawals included."""
    mine = _ALL.where(results.c.sensor_id == sensor_id, results.c.current)
    return list(connection.execute(mine.where(results.c.target.in_(targets))))


def count_waiting(connection: Connection, sensor_id: int, settings: SensorSettings) -> int:
    mine = select(func.count()).where(
        results.c.sensor_id == sensor_id, _WAITS, results.c.current, published(results)
    )
    return connection.execute(
        mine.where(results.c.target.in_(settings.targets), is_result(settings))
    ).scalar_one()


def is_result(settings: SensorSettings) -> ColumnElement[bool]:
    """Neither withdrawn nor a sentinel."""
    number = results.c.number.is_not(None) & results.c.number.not_in(settings.sentinels)
    return number | results.c.text.is_not(None)


def accept(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(update(results).where(results.c.id.in_(ids)).values(accepted=True))


def rename(connection: Connection, sensor_id: int, analyte: str, target: str) -> None:
    connection.execute(update(results).filter_by(sensor_id=sensor_id, target=analyte).values(target=target))


def add(connection: Connection, records: list[dict[str, Any]], replacing: Sequence[int]) -> None:
    for chunk in chunks(replacing):
        connection.execute(update(results).where(results.c.id.in_(chunk)).values(current=False))
    if records:
        connection.execute(insert(results), records)


def move(connection: Connection, moves: Mapping[int, Json]) -> None:
    """By result id, new values for the same columns: `row_key`, and maybe `sampled` and `batch`."""
    if moves:
        values = [{"result": result, **new} for result, new in moves.items()]
        connection.execute(update(results).where(results.c.id == bindparam("result")), values)
