"""Sensors."""

import secrets
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from adaptsense.core.problems import NotFound
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.upload import Schema
from adaptsense.store import codec
from adaptsense.store.database import Stored, now
from adaptsense.store.tables import lanes, sensors


@dataclass(frozen=True)
class Sensor:
    """The part of a sensor's record that every request needs; `tables.sensors` explains the fields."""

    id: int
    name: str
    revision: int
    serve: str
    pinned: int | None
    started: bool
    rows: int
    batches: int
    waiting: int
    newest: int | None
    cursor: int
    lane: int  # the id of the serving lane
    current: int | None  # and its latest version
    settings: SensorSettings
    schema: Schema

    @property
    def version(self) -> int | None:
        """The version that serves."""
        return self.pinned or self.current


_HEAD = select(
    *sensors.c[
        "id",
        "name",
        "revision",
        "serve",
        "pinned",
        "started",
        "rows",
        "batches",
        "waiting",
        "newest",
        "cursor",
    ],
    lanes.c.id.label("lane"),
    lanes.c.version.label("current"),
).join(lanes, (lanes.c.sensor_id == sensors.c.id) & (lanes.c.strategy == sensors.c.serve))
_BY_NAME = _HEAD.where(sensors.c.name == bindparam("name"))
_LOCK = select(sensors.c.id).where(sensors.c.name == bindparam("name")).with_for_update(key_share=True)
_UPDATE = update(sensors).where(sensors.c.id == bindparam("sensor_id"))


class Sensors:
    """Reads sensors, and keeps their parsed settings and schemas for as long as those stay the same."""

    def __init__(self) -> None:
        self._definitions: dict[str, tuple[tuple[int, int], SensorSettings, Schema]] = {}

    def get(self, connection: Connection, name: str) -> Sensor:
        while True:
            head = connection.execute(_BY_NAME, {"name": name}).first()
            if head is None:
                self._definitions.pop(name, None)
                raise NotFound(f"there is no sensor named {name!r}; GET /v1/sensors lists them")
            identity = (head.id, head.revision)
            cached = self._definitions.get(name)
            if cached is not None and cached[0] == identity:
                return Sensor(**head._asdict(), settings=cached[1], schema=cached[2])
            stored = connection.execute(
                select(*sensors.c["id", "revision", "settings", "schema"]).where(sensors.c.name == name)
            ).first()
            if stored is not None:
                settings = SensorSettings.model_validate(stored.settings)
                self._definitions[name] = (
                    (stored.id, stored.revision),
                    settings,
                    codec.load(Schema, stored.schema),
                )

    def lock(self, connection: Connection, name: str) -> Sensor:
        """Get the sensor, and hold off its other writers until the transaction ends."""
        if connection.dialect.name != "sqlite":  # where a write transaction already excludes all others
            connection.execute(_LOCK, {"name": name})
        return self.get(connection, name)


def create(connection: Connection, name: str, settings: SensorSettings, serve: str) -> int:
    values = {"name": name, "created": now(), "serve": serve, **definition(settings, Schema())}
    return connection.execute(insert(sensors).values(values).returning(sensors.c.id)).scalar_one()


def definition(settings: SensorSettings, schema: Schema) -> dict[str, Any]:
    """The revision is random, since a count would repeat after a rollback or a restore."""
    return {
        "settings": settings.model_dump(mode="json"),
        "schema": codec.dump(schema),
        "revision": secrets.randbits(62),
    }


def redefine(connection: Connection, sensor: Sensor, settings: SensorSettings, schema: Schema) -> None:
    change(connection, sensor, **definition(settings, schema))


def change(connection: Connection, sensor: Sensor, **values: Any) -> None:
    connection.execute(_UPDATE, {"sensor_id": sensor.id, **values})


def details(connection: Connection, sensor: Sensor, *columns: str) -> Stored:
    found = connection.execute(select(*sensors.c[columns]).where(sensors.c.id == sensor.id)).first()
    if found is None:
        raise NotFound(f"the sensor {sensor.name!r} was deleted")
    return found


def names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(sensors.c.name).order_by(sensors.c.name)))


def remove(connection: Connection, sensor: Sensor) -> None:
    connection.execute(delete(sensors).where(sensors.c.id == sensor.id))
