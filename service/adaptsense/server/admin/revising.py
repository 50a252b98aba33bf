"""Change a sensor's settings. Each change is a numbered revision, and rewrites no reading."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, Conflict
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import JUDGEMENTS, SensorSettings
from adaptsense.online.lane import NEW_VIEW
from adaptsense.server.admin import effects, rejudging
from adaptsense.server.admin.grounds import NO_GROUNDS, Grounds
from adaptsense.server.admin.lifecycle import check_settings, serving_lane, set_lanes
from adaptsense.server.admin.numbered_grades import with_stored_grades
from adaptsense.server.admin.rejudging import Rejudged
from adaptsense.server.context import Service
from adaptsense.server.intake import batching
from adaptsense.server.training.scheduling import wake
from adaptsense.storage import audit, lanes, results, revisions, sensors
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.view.compatibility import extended, misfits, refuse

FIXED_BY_DATA = ("task", "time")
"""Stored times and predictions rest on these settings."""
_ATTEMPTS = 3


@dataclass(frozen=True)
class _Draft:
    """A revision that is worked out, but not stored."""

    sensor: Sensor  # as it would be
    serve: str
    rejudged: Rejudged | None  # None where models would see the same as before


def change(service: Service, actor: str, name: str, patch: Json, grounds: Grounds = NO_GROUNDS) -> None:
    """Apply a JSON merge patch.

    The labels are worked out without the sensor's lock, so predictions go on. Only if new results keep
    overtaking that is it done under the lock.
    """
    for _ in range(_ATTEMPTS):
        with service.database.snapshot() as connection:
            before = service.sensors.get(connection, name)
            grounds.check_revision(connection, before)
            draft = _draft(service, connection, before, patch)
        with service.database.write() as connection:
            sensor = service.sensors.lock(connection, name)
            if _state(sensor) == _state(before):
                return _apply(service, connection, actor, sensor, draft, grounds)
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        return _apply(service, connection, actor, sensor, _draft(service, connection, sensor, patch), grounds)


def try_out(service: Service, name: str, patch: Json, grounds: Grounds = NO_GROUNDS) -> Json:
    """What the patch would do. It is refused just as the real one would be."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        grounds.check_revision(connection, sensor)
        draft = _draft(service, connection, sensor, patch)
        described = effects.describe(connection, sensor, draft.sensor, draft.rejudged)
    return {"changes": _changes(sensor.settings, draft.sensor.settings), **described}


def add_revision(
    connection: Connection, actor: str, sensor: Sensor, settings: SensorSettings, schema: Schema, record: Json
) -> Sensor:
    """`record` comes from `Grounds.admit`."""
    number = sensor.revision + 1
    revisions.add(connection, sensor.id, number, actor, settings, _changes(sensor.settings, settings), record)
    sensors.change(connection, sensor, revision=number)
    return replace(sensors.redefine(connection, sensor, settings, schema), revision=number)


def _state(sensor: Sensor) -> tuple[object, ...]:
    """All that a draft rests on. New rows alone change none of it."""
    return sensor.id, sensor.stamp, sensor.started, sensor.batches, sensor.edits


def _merged(old: Any, patch: Any, path: tuple[str, ...] = ()) -> Any:
    """RFC 7396, where null removes a key. A pipeline to start from is one value, and is replaced whole."""
    if not isinstance(patch, dict) or path == ("search", "start") or len(path) > 3:
        return patch
    merged = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value, (*path, key))
    return merged


def _changes(old: SensorSettings, new: SensorSettings) -> Json:
    before, after = old.model_dump(mode="json"), new.model_dump(mode="json")
    return {key: {"from": before[key], "to": after[key]} for key in after if after[key] != before[key]}


def _draft(service: Service, connection: Connection, sensor: Sensor, patch: Json) -> _Draft:
    if unknown := patch.keys() - SensorSettings.model_fields.keys():
        raise BadInput(f"there is no setting {min(unknown)!r}")
    settings = SensorSettings.model_validate(_merged(sensor.settings.model_dump(mode="json"), patch))
    if settings.task is None and sensor.schema.numeric:
        settings = settings.model_copy(update={"task": sensor.settings.task})
    changed = _changes(sensor.settings, settings)
    if (sensor.rows or sensor.waiting) and (fixed := [key for key in FIXED_BY_DATA if key in changed]):
        raise Conflict(f"{fixed[0]} cannot change once the sensor has data; make a new sensor instead")
    schema = sensor.schema
    if changed.keys() & {"grade", "aliases"}:
        schema = with_stored_grades(connection, sensor, settings)
    new, rejudged = sensor.defined(settings, extended(schema, settings)), None
    if sensor.started:  # until then, further history may bring the columns that the settings name
        refuse([misfit for misfit in misfits(new.view, timed=new.schema.timed) if _is_new(misfit, sensor)])
    if changed.keys() & JUDGEMENTS:
        new, rejudged = rejudging.rejudge(connection, sensor, new)
    check_settings(service, new.settings)
    serve = serving_lane(new.settings, sensor.serve)
    lane = lanes.of_sensor(connection, sensor.id).get(serve)
    if serve != sensor.serve and sensor.version and (lane is None or lane.version is None):
        raise Conflict(
            f"{serve} has no version to serve yet; add it to strategies, and switch once it has one"
        )
    return _Draft(new, serve, rejudged)


def _is_new(misfit: tuple[str, str], sensor: Sensor) -> bool:
    """A fault that the settings have already must not stand in the way of another change."""
    old = misfits(sensor.view, timed=sensor.schema.timed)
    return misfit[1].partition(";")[0] not in (
        reason.partition(";")[0] for name, reason in old if name == misfit[0]
    )


def _apply(
    service: Service, connection: Connection, actor: str, sensor: Sensor, draft: _Draft, grounds: Grounds
) -> None:
    record = grounds.admit(connection, sensor)
    settings, rejudged = draft.sensor.settings, draft.rejudged
    if not (changed := _changes(sensor.settings, settings)):
        return
    sensor = add_revision(
        connection, actor, sensor, settings, replace(draft.sensor.schema, held=sensor.schema.held), record
    )
    if draft.serve != sensor.serve:
        sensors.change(connection, sensor, serve=draft.serve, pinned=None)
    if set_lanes(service, connection, sensor.id, settings, sensor.revision):
        sensor = replace(sensor, cursor=sensor.cursor + 1)
        sensors.change(connection, sensor, compared=None, cursor=sensor.cursor)
    if rejudged:
        rejudged.store(connection, sensor)
        if not sensor.started:
            batching.rewrite(connection, sensor, rejudged.labels)
        elif rejudged.rebuilds:
            batching.make_batch(connection, sensor, rejudged.labels, NEW_VIEW)
        sensors.change(connection, sensor, waiting=results.count_waiting(connection, sensor.id, settings))
    audit.add(connection, actor, sensor.name, "change settings", **changed, **record)
    wake(service, connection, sensor.name)
