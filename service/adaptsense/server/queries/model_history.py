"""How a sensor got where it is: batches, versions, pipelines, searches and the audit log."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Ints, Json, Values
from adaptsense.domain.outputs import Output, present
from adaptsense.domain.problems import NotFound
from adaptsense.domain.times import iso
from adaptsense.models.pipelines.recipes import has_pipeline, similarity_matrix
from adaptsense.online.metrics import Tally
from adaptsense.server.context import Service
from adaptsense.server.training.stored_lane import StoredLane, history_owners
from adaptsense.storage import audit, codec, lanes, pages, revisions, searches, sensors, versions
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor

_SCORED_BATCHES = 200


def batches(service: Service, name: str, before: int | None, limit: int) -> list[Json]:
    found = _newest(service, name, pages.newest_batches, before, limit)
    return [
        {
            "batch": batch.number,
            "received": iso(batch.received),
            "labelled": batch.labelled,
            "revised": batch.revised,
            "paused": batch.paused,
            "revision": batch.revision,
            "rebuilds": batch.reread is not None,
            "served": codec.load(Tally, batch.served).errors(),
        }
        for batch in found
    ]


def lane_versions(
    service: Service, name: str, strategy: str | None, before: int | None, limit: int
) -> list[Json]:
    with service.database.snapshot() as connection:
        sensor, lane = lane_of(service, connection, name, strategy)
        found = versions.recipes(connection, lane.id, before=before, limit=limit)
    return [
        {
            "strategy": lane.strategy,
            "version": version.number,
            "batch": version.batch,
            "revision": version.revision,
            "created": iso(version.created),
            "serving": (lane.id, version.number) == (sensor.lane, sensor.version),
            "pruned": not version.whole,
            "outputs": {
                output: {
                    "first_new_batch": fit["after"] + 1,
                    "through_batch": fit["through"],
                    "recipe": fit["recipe"],
                }
                for output, fit in version.fits.items()
            },
        }
        for version in found
    ]


def version(service: Service, name: str, strategy: str | None, number: int) -> Json:
    found = lane_versions(service, name, strategy, number + 1, 1)
    if not found or found[0]["version"] != number:
        raise NotFound(f"this lane of {name} has no version {number}")
    return found[0]


def pipeline_recipe(
    service: Service, name: str, strategy: str | None, number: int, output: str | None
) -> Json:
    recipe = _recipe(version(service, name, strategy, number), _output(service, name, output))
    if "net" not in recipe:
        raise NotFound(f"version {number} has no pipeline")
    return recipe


def similarity(service: Service, name: str, strategy: str | None, output: str | None, limit: int) -> Json:
    chosen = _output(service, name, output)
    found = [
        v
        for v in reversed(lane_versions(service, name, strategy, None, limit))
        if has_pipeline(_recipe(v, chosen))
    ]
    return {
        "versions": [version["version"] for version in found],
        "batches": [version["batch"] for version in found],
        "matrix": similarity_matrix([_recipe(version, chosen) for version in found]),
    }


def trials(service: Service, name: str, strategy: str | None, output: str | None, limit: int) -> list[Json]:
    chosen = _output(service, name, output)
    with service.database.snapshot() as connection:
        sensor, lane = lane_of(service, connection, name, strategy)
        owners = history_owners(service, sensor, lane.strategy)
        found = searches.history(connection, sensor.id, owners, chosen.name, before=None, limit=limit)
    return [asdict(trial) for trial in found]


def sensor_searches(service: Service, name: str, before: int | None, limit: int) -> list[Json]:
    found = _newest(service, name, searches.newest, before, limit)
    return [
        {
            **{
                field: getattr(search, field)
                for field in ("id", "owner", "output", "batch", "trials", "cancelled")
            },
            "started": iso(search.started),
            "finished": iso(search.finished),
            "result": search.result,
            "failure": search.failure,
        }
        for search in found
    ]


def scored(service: Service, name: str, strategy: str | None, output: str | None, limit: int) -> Json:
    """The latest rows that a lane scored: its predictions beside their labels."""
    chosen = _output(service, name, output)
    with service.database.snapshot() as connection:
        sensor, stored = lane_of(service, connection, name, strategy)
    keys, made = latest_scored(service, sensor, stored, chosen, limit)
    truth = StoredLane(service, sensor, stored).record(stored.through).truth(chosen, keys)
    both = present(truth) & present(made)
    return {"labels": truth[both].tolist(), "predictions": made[both].tolist()}


def latest_scored(
    service: Service, sensor: Sensor, stored: Stored, chosen: Output, limit: int
) -> tuple[Ints, Values]:
    """Those rows' keys, and the lane's predictions."""
    lane = StoredLane(service, sensor, stored)
    keys, made = np.zeros(0, dtype=np.int64), chosen.blank(0)
    for batch in range(stored.through, max(stored.through - _SCORED_BATCHES, 0), -1):
        predicted = lane.predicted(batch)
        if chosen.name not in predicted.outputs:  # it was no target then
            continue
        keys = np.concatenate([predicted.keys, keys])
        made = np.concatenate([predicted.outputs[chosen.name].y, made])
        if len(keys) >= limit:
            break
    return keys[-limit:], made[-limit:]


def sensor_revisions(service: Service, name: str, before: int | None, limit: int) -> list[Json]:
    found = _newest(service, name, revisions.newest, before, limit)
    return [
        {
            "revision": each.number,
            "time": iso(each.time),
            "actor": each.actor,
            **{"reason": "", "proposal": None, "approved_by": None, "approving_key_made_by": None},
            **(each.grounds or {}),
            "changes": each.changes,
            "settings": each.settings,
        }
        for each in found
    ]


def audit_log(service: Service, name: str | None, before: int | None, limit: int) -> list[Json]:
    with service.database.read() as connection:
        since = 0
        if (
            name
        ):  # leave out the entries of a deleted sensor with that name, which this one's keys never opened
            since = sensors.details(connection, service.sensors.get(connection, name), "created").created
        found = audit.newest(connection, name, since=since, before=before, limit=limit)
    return [{**entry._asdict(), "time": iso(entry.time)} for entry in found]


def _newest(
    service: Service, name: str, read: Callable[..., list[Stored]], before: int | None, limit: int
) -> list[Stored]:
    with service.database.snapshot() as connection:
        return read(connection, service.sensors.get(connection, name).id, before=before, limit=limit)


def lane_of(
    service: Service, connection: Connection, name: str, strategy: str | None
) -> tuple[Sensor, Stored]:
    """By default, the lane that serves."""
    sensor = service.sensors.get(connection, name)
    all_lanes = lanes.of_sensor(connection, sensor.id)
    if (lane := all_lanes.get(strategy or sensor.serve)) is None:
        raise NotFound(f"{name} does not run {strategy!r}; it runs {', '.join(all_lanes)}")
    return sensor, lane


def _output(service: Service, name: str, output: str | None) -> Output:
    """By default, the first."""
    with service.database.read() as connection:
        outputs = service.sensors.get(connection, name).settings.outputs
    if (chosen := next((each for each in outputs if output in (None, each.name)), None)) is None:
        raise NotFound(f"{name} has no output {output!r}; it has {', '.join(each.name for each in outputs)}")
    return chosen


def _recipe(version: Json, output: Output) -> Json:
    return version["outputs"].get(output.name, {}).get("recipe", {})
