"""Create, change and delete sensors, and choose what serves. Every change goes into the audit log."""

from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from adaptsense import pipeline
from adaptsense.core.comparison import BOUND
from adaptsense.core.data import Json
from adaptsense.core.problems import BadInput, Conflict, NotFound
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.service.context import Service
from adaptsense.service.training.scheduling import wake
from adaptsense.store import audit, batches, keys, lanes, searches, sensors, versions
from adaptsense.store.database import now
from adaptsense.strategies import check_strategy, lanes_of

FIXED_BY_DATA = ("targets", "task", "limits", "plausible", "time")
"""Stored rows, labels and errors rest on these settings."""


def create(service: Service, actor: str, name: str, settings: SensorSettings) -> None:
    _check(service, settings)
    try:
        with service.database.write() as connection:
            sensor_id = sensors.create(connection, name, settings, _serving(settings))
            history = {"rows": 0, "tags": 0, "labelled": 0, "revised": 0, "horizon": batches.NO_HORIZON}
            batches.add(connection, sensor_id, 0, received=now(), paused=False, **history)
            set_lanes(service, connection, sensor_id, settings)
            audit.add(
                connection,
                actor,
                name,
                "create sensor",
                settings=settings.model_dump(mode="json", exclude_defaults=True),
            )
    except IntegrityError:
        raise Conflict(
            f"a sensor named {name!r} exists already; choose another name, or delete it first"
        ) from None


def change(service: Service, actor: str, name: str, changes: Json) -> None:
    """Change the settings that are named; within `search`, `sable` and `auto` too."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        old = sensor.settings.model_dump(mode="json")
        groups = {
            key: old[key] | value
            for key, value in changes.items()
            if key in ("search", "sable", "auto") and isinstance(value, dict)
        }
        settings = SensorSettings.model_validate(old | changes | groups)
        _check(service, settings)
        new = settings.model_dump(mode="json")
        changed: dict[str, Any] = {
            key: {"from": old[key], "to": new[key]} for key in new if new[key] != old[key]
        }
        if (sensor.rows or sensor.waiting) and (fixed := [key for key in FIXED_BY_DATA if key in changed]):
            raise Conflict(f"{fixed[0]} cannot change once the sensor has data; make a new sensor instead")
        serve = _serving(settings, sensor.serve)
        if serve != sensor.serve:
            lane = lanes.of_sensor(connection, sensor.id).get(serve)
            if sensor.version and (lane is None or lane.version is None):
                raise Conflict(
                    f"{serve} has no version to serve yet; add it to strategies, and switch once it has one"
                )
            sensors.change(connection, sensor, serve=serve, pinned=None)
        if changed:
            sensors.redefine(connection, sensor, settings, sensor.schema)
            if set_lanes(service, connection, sensor.id, settings):
                sensors.change(connection, sensor, compared=None, cursor=sensor.cursor + 1)
            audit.add(connection, actor, name, "change settings", **changed)
            wake(service, connection, name)


def pin(service: Service, actor: str, name: str, strategy: str | None, number: int) -> None:
    """Serve one version until it is unpinned. The lanes carry on."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        strategy = strategy or sensor.serve
        lane = lanes.of_sensor(connection, sensor.id).get(strategy)
        version = lane and versions.get(connection, lane.id, number)
        if lane is None or version is None:
            raise NotFound(f"{name} has no version {number} of {strategy!r}")
        if version.whole:
            sensors.redefine(
                connection, sensor, sensor.settings.model_copy(update={"serve": strategy}), sensor.schema
            )
            sensors.change(connection, sensor, serve=strategy, pinned=number)
            audit.add(connection, actor, name, "pin version", strategy=strategy, version=number)
            return
        service.jobs.enqueue(connection, "steps", "refit", lane.id, number)
    raise Conflict(
        f"version {number} was pruned, and is now being refitted from its recipe; pin it again shortly"
    )


def unpin(service: Service, actor: str, name: str) -> None:
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        if sensor.pinned:
            sensors.change(connection, sensor, pinned=None)
            audit.add(connection, actor, name, "unpin version", strategy=sensor.serve, version=sensor.pinned)


def cancel_searches(service: Service, actor: str, name: str, search: int | None) -> int:
    """Each search ends with the best pipeline that it has. Returns how many were running."""
    with service.database.write() as connection:
        count = searches.cancel(connection, service.sensors.lock(connection, name).id, search)
        if count:
            audit.add(connection, actor, name, "cancel searches", count=count)
    return count


def delete(service: Service, actor: str, name: str) -> None:
    """With all its data. Keys for this sensor alone are revoked, so that they open no later namesake."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        sensors.remove(connection, sensor)
        keys.revoke(connection, sensor=name)
        audit.add(connection, actor, name, "delete sensor", rows=sensor.rows, batches=sensor.batches)


def set_lanes(service: Service, connection: Connection, sensor_id: int, settings: SensorSettings) -> bool:
    """Add and remove lanes to match the settings. Returns whether any was."""
    wanted, present = lanes_of(settings), lanes.of_sensor(connection, sensor_id)
    for strategy in wanted:
        check_strategy(strategy, service.strategy(strategy), settings)
        if strategy not in present:
            lanes.add(connection, sensor_id, strategy)
    for strategy in present.keys() - set(wanted):
        lanes.remove(connection, sensor_id, strategy)
    return present.keys() != set(wanted)


def _check(service: Service, settings: SensorSettings) -> None:
    if BOUND in lanes_of(settings):
        raise BadInput(f"{BOUND} sees the future, so it runs only in backtests")
    pipeline.check_settings(settings, service.installation.jars)


def _serving(settings: SensorSettings, current: str = "auto") -> str:
    names = lanes_of(settings)
    if settings.serve is not None and settings.serve not in names:
        raise BadInput(
            f"serve names {settings.serve!r}, which is not among the strategies: {', '.join(names)}"
        )
    return settings.serve or next(name for name in (current, "auto", names[0]) if name in names)
