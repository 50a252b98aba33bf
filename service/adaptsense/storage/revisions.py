"""A sensor's settings as they have been, numbered from 1."""

from sqlalchemy import Connection, insert, select

from adaptsense.domain.data import Json
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.storage.database import Stored, now
from adaptsense.storage.pages import newest_first
from adaptsense.storage.tables import revisions


def add(
    connection: Connection,
    sensor_id: int,
    number: int,
    actor: str,
    settings: SensorSettings,
    changes: Json,
    grounds: Json,
) -> None:
    values = {"time": now(), "actor": actor, "settings": settings.model_dump(mode="json"), "changes": changes}
    connection.execute(
        insert(revisions).values(sensor_id=sensor_id, number=number, grounds=grounds, **values)
    )


def settings_of(connection: Connection, sensor_id: int, number: int) -> SensorSettings:
    query = select(revisions.c.settings).filter_by(sensor_id=sensor_id, number=number)
    return SensorSettings.model_validate(connection.execute(query).scalar_one())


def time_of(connection: Connection, sensor_id: int, number: int) -> int:
    return connection.scalar(select(revisions.c.time).filter_by(sensor_id=sensor_id, number=number)) or 0


def newest(connection: Connection, sensor_id: int, *, before: int | None, limit: int) -> list[Stored]:
    query = select(revisions).filter_by(sensor_id=sensor_id)
    return newest_first(connection, query, revisions.c.number, before, limit)
