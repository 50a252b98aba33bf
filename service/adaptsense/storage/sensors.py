"""Sensors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection, Executable, bindparam, delete, insert, select, update

from adaptsense.domain.data import Json
from adaptsense.domain.problems import NotFound
from adaptsense.domain.schema import LastReading, Schema
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.storage import codec, drafts, revisions, tables
from adaptsense.storage.database import Database, Stored, new_stamp, now
from adaptsense.storage.tables import UNPUBLISHED_NAME, lanes, sensors
from adaptsense.tables.view.rows import View

T = TypeVar("T")
Bias = Literal["frozen", "live"]


@dataclass
class Definition:
    """A sensor's settings and schema, parsed once for as long as they stay the same, and its views."""

    settings: SensorSettings
    schema: Schema  # without its held values
    earlier: dict[int, SensorSettings] = field(default_factory=dict)  # by revision
    views: dict[tuple[int, int], View] = field(default_factory=dict)  # by revision and number of columns
    memo: dict[str, tuple[object, Any]] = field(default_factory=dict)  # by topic, a key and its result

    def remembered(self, topic: str, key: object, work: Callable[[], T]) -> T:
        """The topic's latest result, unless the key that it rests on has changed."""
        if (known := self.memo.get(topic)) is None or known[0] != key:
            known = self.memo[topic] = key, work()
        return known[1]

    @cached_property
    def view(self) -> View:
        return View(self.settings, self.schema.columns)


@dataclass(frozen=True)
class Sensor:
    """The part of a sensor's record that every request needs; `tables.sensors` explains the fields."""

    id: int
    name: str
    stamp: int
    revision: int
    serve: str
    pinned: int | None
    live_bias: bool
    started: bool
    rows: int
    deleted: int
    edits: int
    batches: int
    waiting: int
    newest: int | None
    cursor: int
    held: Json | None
    lab: Json | None
    lane: int  # the id of the serving lane
    current: int | None  # and its latest version
    through: int  # the last batch that it has taken
    failure: str | None  # of that step
    has_draft: bool  # a large upload to it is under way, or was broken off
    definition: Definition

    @property
    def settings(self) -> SensorSettings:
        return self.definition.settings

    @cached_property
    def schema(self) -> Schema:
        held = {key: LastReading(*reading) for key, reading in (self.held or {}).items()}
        return replace(self.definition.schema, held=held) if held else self.definition.schema

    @property
    def view(self) -> View:
        return self.definition.view

    @property
    def width(self) -> int:
        """How many columns a stored row can have."""
        return len(self.definition.schema.columns)

    def defined(self, settings: SensorSettings, schema: Schema) -> "Sensor":
        """As it would be with these. Nothing is stored."""
        return replace(
            self, held=dict(schema.held), definition=Definition(settings, replace(schema, held={}))
        )

    def with_schema(self, schema: Schema) -> "Sensor":
        """As it would be once a table is stored. Held values alone leave its definition as it is."""
        if schema is self.schema:
            return self
        if replace(schema, held={}) == self.definition.schema:
            return replace(self, held=dict(schema.held))
        return self.defined(self.settings, schema)

    def settings_at(self, connection: Connection, revision: int) -> SensorSettings:
        """The task is settled by the first labels, and then holds for earlier revisions too."""
        if revision == self.revision:
            return self.settings
        if revision not in self.definition.earlier:
            stored = revisions.settings_of(connection, self.id, revision)
            self.definition.earlier[revision] = stored.model_copy(update={"task": self.settings.task})
        return self.definition.earlier[revision]

    @property
    def version(self) -> int | None:
        """The version that serves."""
        return self.pinned or self.current

    @property
    def pinned_bias(self) -> Bias | None:
        return None if self.pinned is None else "live" if self.live_bias else "frozen"


_HEAD = select(  # in the order of the fields of `Sensor`
    *sensors.c["id", "name", "stamp", "revision", "serve", "pinned", "live_bias", "started", "rows"],
    *sensors.c["deleted", "edits", "batches", "waiting", "newest", "cursor", "held", "lab"],
    lanes.c.id.label("lane"),
    lanes.c.version.label("current"),
    *lanes.c["through", "failure"],
    sensors.c.id.in_(select(tables.drafts.c.sensor_id)).label("has_draft"),
).join(lanes, (lanes.c.sensor_id == sensors.c.id) & (lanes.c.strategy == sensors.c.serve))
_BY_NAME = _HEAD.where(sensors.c.name == bindparam("name"))
_LOCK = select(sensors.c.id).where(sensors.c.name == bindparam("name")).with_for_update(key_share=True)
_UPDATE = update(sensors).where(sensors.c.id == bindparam("sensor_id"))


class Sensors:
    """Reads sensors, and keeps their parsed settings and schemas for as long as those stay the same."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._definitions: dict[str, tuple[tuple[int, int], Definition]] = {}

    def get(self, connection: Connection, name: str) -> Sensor:
        while True:
            head = connection.execute(_BY_NAME, {"name": name}).first()
            if head is None:
                self._definitions.pop(name, None)
                raise NotFound(f"there is no sensor named {name!r}; GET /v1/sensors lists them")
            identity = (head.id, head.stamp)
            cached = self._definitions.get(name)
            if cached is not None and cached[0] == identity:
                return Sensor(*head, definition=cached[1])  # type: ignore[call-arg]
            stored = connection.execute(
                select(*sensors.c["id", "stamp", "settings", "schema"]).where(sensors.c.name == name)
            ).first()
            if stored is not None:
                settings = SensorSettings.model_validate(stored.settings)
                self._definitions[name] = (
                    (stored.id, stored.stamp),
                    Definition(settings, codec.load(Schema, stored.schema)),
                )

    def lock(self, connection: Connection, name: str) -> Sensor:
        """Get the sensor, and hold off its other writers until the transaction ends."""
        if not self._database.sqlite:  # on SQLite, a write transaction already excludes all others
            connection.execute(_LOCK, {"name": name})
        while (sensor := self.get(connection, name)).has_draft:
            with self._database.aside(connection):
                drafts.wait_for(self._database, sensor.id)
        return sensor


def create(connection: Connection, name: str, settings: SensorSettings, schema: Schema, serve: str) -> int:
    values = {"name": name, "created": now(), "serve": serve, **_definition(settings, schema)}
    return connection.execute(insert(sensors).values(values).returning(sensors.c.id)).scalar_one()


def _definition(settings: SensorSettings, schema: Schema) -> dict[str, Any]:
    return {
        "settings": settings.model_dump(mode="json"),
        "schema": codec.dump(replace(schema, held={})),
        "held": dict(schema.held),
        "stamp": new_stamp(),
    }


def redefine(connection: Connection, sensor: Sensor, settings: SensorSettings, schema: Schema) -> Sensor:
    if settings is sensor.settings and replace(schema, held={}) == sensor.definition.schema:
        change(connection, sensor, held=dict(schema.held))
        return replace(sensor, held=dict(schema.held))
    values = _definition(settings, schema)
    change(connection, sensor, **values)
    return replace(sensor.defined(settings, schema), stamp=values["stamp"])


def change(connection: Connection, sensor: Sensor, **values: Any) -> None:
    connection.execute(_UPDATE, {"sensor_id": sensor.id, **values})


def details(connection: Connection, sensor: Sensor, *columns: str) -> Stored:
    found = connection.execute(_details(columns), {"sensor_id": sensor.id}).first()
    if found is None:
        raise NotFound(f"the sensor {sensor.name!r} was deleted")
    return found


def troubles_of(connection: Connection, sensor: Sensor) -> dict[str, Any]:
    """Its latest rejections, bad cells, interrupted jobs and connectors' reports, each under its own key."""
    return details(connection, sensor, "troubles").troubles or {}


@cache
def _details(columns: tuple[str, ...]) -> Executable:
    return select(*sensors.c[columns]).where(sensors.c.id == bindparam("sensor_id"))


def names(connection: Connection) -> list[str]:
    query = select(sensors.c.name).where(sensors.c.name != UNPUBLISHED_NAME)
    return list(connection.scalars(query.order_by(sensors.c.name)))


def remove(connection: Connection, sensor: Sensor) -> None:
    connection.execute(delete(sensors).where(sensors.c.id == sensor.id))
