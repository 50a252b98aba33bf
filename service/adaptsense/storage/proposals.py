"""A sensor's proposals, numbered from 1. Whoever writes one holds the sensor's lock."""

from typing import Any

from sqlalchemy import Connection, func, insert, select, update

from adaptsense.domain.data import Json
from adaptsense.storage.database import Stored, now
from adaptsense.storage.pages import newest_first
from adaptsense.storage.tables import proposals


def add(connection: Connection, sensor_id: int, **values: Any) -> int:
    last = connection.scalar(select(func.max(proposals.c.number)).filter_by(sensor_id=sensor_id))
    values |= {"number": (last or 0) + 1, "time": now(), "status": "pending"}
    connection.execute(insert(proposals).values(sensor_id=sensor_id, **values))
    return values["number"]


def get(connection: Connection, sensor_id: int, number: int) -> Stored | None:
    return connection.execute(select(proposals).filter_by(sensor_id=sensor_id, number=number)).first()


def newest(
    connection: Connection, sensor_id: int, *, status: str | None, before: int | None = None, limit: int
) -> list[Stored]:
    query = select(proposals).filter_by(sensor_id=sensor_id, **({"status": status} if status else {}))
    return newest_first(connection, query, proposals.c.number, before, limit)


def pending(connection: Connection, sensor_id: int) -> list[int]:
    query = select(proposals.c.number).filter_by(sensor_id=sensor_id, status="pending")
    return list(connection.scalars(query.order_by(proposals.c.number)))


def decide(connection: Connection, sensor_id: int, number: int, status: str, decision: Json) -> None:
    query = update(proposals).filter_by(sensor_id=sensor_id, number=number)
    connection.execute(query.values(status=status, decision=decision))
