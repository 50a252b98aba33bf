"""The audit log. Entries outlive the sensors that they name."""

from typing import Any

from sqlalchemy import Connection, insert, select

from adaptsense.storage.database import Stored, now
from adaptsense.storage.pages import newest_first
from adaptsense.storage.tables import audit


def add(connection: Connection, actor: str, sensor: str | None, action: str, /, **detail: Any) -> None:
    connection.execute(
        insert(audit).values(time=now(), actor=actor, sensor=sensor, action=action, detail=detail)
    )


def newest(
    connection: Connection, sensor: str | None, *, since: int, before: int | None, limit: int
) -> list[Stored]:
    query = select(audit) if sensor is None else select(audit).filter_by(sensor=sensor)
    query = query.where(audit.c.time >= since)
    return newest_first(connection, query, audit.c.id, before, limit)
