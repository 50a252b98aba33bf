"""Create and delete sensors and their lanes. Every change goes into the audit log."""

import re

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from adaptsense.domain.problems import BadInput, Conflict
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import NAME_PATTERN, SensorSettings
from adaptsense.online import strategies
from adaptsense.online.comparison import BOUND
from adaptsense.online.strategies import lanes_of
from adaptsense.server.admin.grounds import refuse_under_approval
from adaptsense.server.context import Service
from adaptsense.storage import audit, batches, keys, lanes, revisions, searches, sensors
from adaptsense.storage.database import now
from adaptsense.tables.view.compatibility import extended


def create(service: Service, actor: str, name: str, settings: SensorSettings) -> None:
    check_settings(service, settings)
    with service.database.write() as connection:
        add(service, connection, actor, name, settings)


def add(service: Service, connection: Connection, actor: str, name: str, settings: SensorSettings) -> None:
    """The settings must have been checked."""
    try:
        sensor_id = sensors.create(
            connection, name, settings, extended(Schema(), settings), serving_lane(settings)
        )
    except IntegrityError:
        raise Conflict(
            f"a sensor named {name!r} exists already; choose another name, or delete it first"
        ) from None
    revisions.add(connection, sensor_id, 1, actor, settings, {}, {})
    history = {"rows": 0, "tags": 0, "labelled": 0, "revised": 0, "horizon": batches.NO_HORIZON}
    batches.add(connection, sensor_id, 0, received=now(), paused=False, **history)
    set_lanes(service, connection, sensor_id, settings, 1)
    audit.add(
        connection,
        actor,
        name,
        "create sensor",
        settings=settings.model_dump(mode="json", exclude_defaults=True),
    )


def cancel_searches(service: Service, actor: str, name: str, search: int | None) -> int:
    """Each search ends with the best pipeline that it has. Returns how many were running."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        refuse_under_approval(sensor, "cut a search short")
        count = searches.cancel(connection, sensor.id, search)
        if count:
            audit.add(connection, actor, name, "cancel searches", count=count)
    return count


def delete(service: Service, actor: str, name: str) -> None:
    """With all its data. Keys for this sensor alone are revoked, so that they open no later namesake."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        refuse_under_approval(sensor, "delete it")
        sensors.remove(connection, sensor)
        keys.revoke(connection, sensor=name)
        audit.add(
            connection,
            actor,
            name,
            "delete sensor",
            rows=sensor.rows - sensor.deleted,
            batches=sensor.batches,
        )


def set_lanes(
    service: Service, connection: Connection, sensor_id: int, settings: SensorSettings, revision: int
) -> bool:
    """Add and remove lanes to match the settings. Returns whether any was."""
    wanted, present = lanes_of(settings), lanes.of_sensor(connection, sensor_id)
    strategies.check_tasks(settings, {name: service.strategy(name) for name in wanted})
    for strategy in wanted:
        if strategy not in present:
            lanes.add(connection, sensor_id, strategy, revision)
    for strategy in present.keys() - set(wanted):
        lanes.remove(connection, sensor_id, strategy)
    return present.keys() != set(wanted)


def check_settings(service: Service, settings: SensorSettings) -> None:
    if BOUND in lanes_of(settings):
        raise BadInput(f"{BOUND} sees the future, so it runs only in backtests")
    chosen = {name: service.strategy(name) for name in lanes_of(settings)}
    strategies.check_settings(settings, chosen, service.installation.jars)


def checked_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise BadInput(
            "a sensor's name has up to 100 letters, digits, `_`, `.` and `-`, and "
            "starts with a letter or digit"
        )
    return name


def serving_lane(settings: SensorSettings, current: str = "auto") -> str:
    names = lanes_of(settings)
    if settings.serve is not None and settings.serve not in names:
        raise BadInput(
            f"serve names {settings.serve!r}, which is not among the strategies: {', '.join(names)}"
        )
    return settings.serve or next(name for name in (current, "auto", names[0]) if name in names)
