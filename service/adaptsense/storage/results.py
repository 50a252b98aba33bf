"""Lab results as they were sent. A correction is a new record; the old one stays."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from adaptsense.domain.data import Json
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.upload import UNKNOWN_STATUS
from adaptsense.storage.database import Stored, chunks
from adaptsense.storage.tables import published, results

_WAITS = results.c.row_key.is_(None)
_ALL = select(results).where(published(results))
_CURRENT = _ALL.where(results.c.sensor_id == bindparam("sensor"), results.c.current)
_CURRENT_BY = {
    column: query.where(results.c[column].in_(bindparam("values", expanding=True)))
    for column, query in (("row_key", _CURRENT), ("sampled", _CURRENT), ("row_id", _CURRENT.where(_WAITS)))
}
_OF_SAMPLES = _ALL.filter_by(sensor_id=bindparam("sensor"), target=bindparam("target")).where(
    results.c.sample.in_(bindparam("values", expanding=True))
)
_INSERT = insert(results)


def current(connection: Connection, sensor_id: int, column: str, values: Sequence[Any]) -> list[Stored]:
    """The current records by `row_key`, by `sampled`, or, among those that wait, by `row_id`."""
    query = _CURRENT_BY[column]
    return [
        row
        for chunk in chunks(values)
        for row in connection.execute(query, {"sensor": sensor_id, "values": chunk})
    ]


def of_samples(connection: Connection, sensor_id: int, target: str, samples: Sequence[str]) -> list[Stored]:
    """Every record with one of these sample ids, also the replaced ones."""
    mine = {"sensor": sensor_id, "target": target}
    return [
        row for chunk in chunks(samples) for row in connection.execute(_OF_SAMPLES, mine | {"values": chunk})
    ]


def waiting_between(connection: Connection, sensor_id: int, first: int, last: int) -> list[Stored]:
    query = _CURRENT.where(_WAITS, results.c.sampled.between(first, last))
    return list(connection.execute(query, {"sensor": sensor_id}))


def waiting_for_lots(connection: Connection, sensor_id: int, prefix: str) -> list[Stored]:
    """Those whose sample id begins so."""
    query = _CURRENT.where(_WAITS, results.c.sample.startswith(prefix))
    return list(connection.execute(query, {"sensor": sensor_id}))


def standing(connection: Connection, sensor_id: int, targets: Sequence[str]) -> list[Stored]:
    """Every current record of these targets, withdrawals included."""
    return list(connection.execute(_CURRENT.where(results.c.target.in_(targets)), {"sensor": sensor_id}))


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


HELD_FOR_STATUS = func.coalesce(results.c.qualifier, "").startswith(UNKNOWN_STATUS) & ~results.c.accepted


def is_held_for_status(result: Stored) -> bool:
    """Such a result is no label yet."""
    return (result.qualifier or "").startswith(UNKNOWN_STATUS) and not result.accepted


def accept(connection: Connection, ids: Sequence[int], actor: str) -> None:
    connection.execute(update(results).where(results.c.id.in_(ids)).values(accepted=True, accepted_by=actor))


def rename(connection: Connection, sensor_id: int, analyte: str, target: str) -> None:
    connection.execute(update(results).filter_by(sensor_id=sensor_id, target=analyte).values(target=target))


def add(connection: Connection, records: list[dict[str, Any]], replacing: Sequence[int]) -> None:
    for chunk in chunks(replacing):
        connection.execute(update(results).where(results.c.id.in_(chunk)).values(current=False))
    if records:
        connection.execute(_INSERT, records)


def move(connection: Connection, moves: Mapping[int, Json]) -> None:
    """By result id, new values for the same columns: `row_key`, and maybe `sampled` and `batch`."""
    if moves:
        values = [{"result": result, **new} for result, new in moves.items()]
        connection.execute(update(results).where(results.c.id == bindparam("result")), values)
