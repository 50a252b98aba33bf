"""A large first upload on SQLite, whose one transaction would hold up every other sensor's predictions.

It is stored bit by bit in a hidden copy of the empty sensor. That then takes the sensor's place in one short
transaction, so the upload is still stored whole or not at all.
"""

from collections.abc import Callable

from sqlalchemy import Connection

from adaptsense.core.data import Json
from adaptsense.core.upload import Upload
from adaptsense.service.context import Service
from adaptsense.service.training.scheduling import wake
from adaptsense.store import sensors
from adaptsense.store.copying import copy_sensor
from adaptsense.store.sensors import Sensor

_LARGE = 100_000  # cells


def suits(service: Service, sensor: Sensor, upload: Upload) -> bool:
    return service.database.sqlite and upload.rows.x.size > _LARGE and not (sensor.rows or sensor.edits)


def store(service: Service, sensor: Sensor, work: Callable[[Connection, Sensor], Json]) -> Json | None:
    """None if the sensor has changed meanwhile. Then nothing is stored."""
    name = sensors.draft_name()
    try:
        with service.database.write() as connection:
            if not _same(sensor, service.sensors.lock(connection, sensor.name)):
                return None
            copy_sensor(connection, connection, sensor.name, name, models=False)
        with service.database.stepwise() as connection:
            reply = work(connection, service.sensors.get(connection, name))
        with service.database.write() as connection:
            if not _same(sensor, service.sensors.lock(connection, sensor.name)):
                return None
            sensors.replace_by_draft(connection, sensor.name, name)
            wake(service, connection, sensor.name)
        return reply
    finally:
        service.sensors.forget(name)
        with service.database.write() as connection:
            sensors.drop_drafts(connection, name=name)


def _same(one: Sensor, other: Sensor) -> bool:
    return all(
        getattr(one, field) == getattr(other, field) for field in ("id", "stamp", "rows", "edits", "held")
    )
