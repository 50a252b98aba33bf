"""A sensor's state at a glance, and the health of its tags."""

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.comparison import UNCOMPARED
from adaptsense.core.data import ALWAYS, Json, Window
from adaptsense.core.metrics import Tally
from adaptsense.core.quality import Profile, tag_faults
from adaptsense.core.times import iso, position
from adaptsense.service.context import Service
from adaptsense.service.intake import answering
from adaptsense.store import codec, lanes, pages, rows, sensors, versions, workers
from adaptsense.store.database import Stored
from adaptsense.store.sensors import Sensor
from adaptsense.store.windows import RowReader

HEALTH_ROWS = 200
_LATEST_AMONG = 20


def describe(service: Service, name: str) -> Json:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        span = pages.span_of_rows(connection, sensor.id, ALWAYS)
        return {
            **_describe(connection, sensor),
            "span": span and [position(time, timed=bool(sensor.schema.timed)) for time in span],
            "workers": len(workers.alive(connection)),
        }


def describe_all(service: Service, only: str | None) -> Json:
    with service.database.snapshot() as connection:
        names = [name for name in sensors.names(connection) if only in (None, name)]
        described = [_describe(connection, service.sensors.get(connection, name)) for name in names]
        return {"sensors": described, "workers": len(workers.alive(connection))}


def _describe(connection: Connection, sensor: Sensor) -> Json:
    stored = sensors.details(
        connection, sensor, "created", "row_received", "label_received", "served", "compared", "comparison"
    )
    all_lanes = lanes.of_sensor(connection, sensor.id)
    pending = sum(sensor.batches - lane.through for lane in all_lanes.values())
    latest = next((row for row in pages.last_rows(connection, sensor.id, _LATEST_AMONG) if row.served), None)
    fits = version.fits if (version := _serving_version(connection, sensor)) else {}
    return {
        "name": sensor.name,
        **sensor.settings.model_dump(mode="json"),
        "tags": [tag.name for tag in sensor.view.tags if sensor.width] or sensor.settings.tags,
        "strategies": list(all_lanes),
        "serve": sensor.serve,
        "units": {
            **{tag.name: tag.unit for tag in sensor.view.tags if tag.unit},
            **{name: unit for name, unit in sensor.schema.units.items() if name in sensor.settings.targets},
            **sensor.settings.units,
        },
        "timed": sensor.schema.timed,
        "started": sensor.started,
        "ready": sensor.version is not None,
        "version": sensor.version,
        "pinned": sensor.pinned is not None,
        "revision": sensor.revision,
        "rows": sensor.rows - sensor.deleted,
        "batches": sensor.batches,
        # Comparing the lanes is the last part of the last step.
        "pending": pending or int(stored.compared != sensor.batches),
        "waiting": sensor.waiting,
        "created": iso(stored.created),
        "row_received": iso(stored.row_received),
        "label_received": iso(stored.label_received),
        "latest": latest
        and answering.reply(sensor, rows.id_of(latest.key, latest.id), latest.time, latest.served),
        "served": codec.load(Tally, stored.served).errors(),
        "warnings": [
            f"{output}: {text}" if len(fits) > 1 else text
            for output, fit in fits.items()
            for text in fit["recipe"].get("warnings", ())
        ],
        "lanes": {
            strategy: {
                "through_batch": lane.through if lane.through >= 0 else None,
                "pending": sensor.batches - lane.through,
                "searching": lane.search_job is not None,
                "version": lane.version,
                "failures": lane.failures,
                "failure": lane.failure,
                "errors": codec.load(Tally, lane.total).errors(),
                **(stored.comparison or {}).get(strategy, UNCOMPARED),
            }
            for strategy, lane in all_lanes.items()
        },
    }


def tag_health(service: Service, name: str) -> Json:
    """Each tag over the latest rows, against the training rows of the version that serves."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        troubles = sensors.details(connection, sensor, "troubles").troubles or {}
        version = _serving_version(connection, sensor)
        view = answering.serving_view(connection, sensor, version.batch)[0] if version else sensor.view
        tags, recent = (
            view.tags,
            view.rows(RowReader(connection, sensor.id, sensor.width).latest(HEALTH_ROWS)),
        )
    profile = codec.load(Profile, version and version.profile)
    matters = [fit["matters"] for fit in version.fits.values()] if version else []
    faults = tag_faults(Window(recent, np.arange(len(recent))), tags, profile)
    health = []
    for column, tag in enumerate(tags if len(recent) else ()):
        (last,) = codec.to_cells(recent.x[-1:, column])
        health.append(
            {
                "name": tag.name,
                "unit": tag.unit,
                "categorical": tag.categorical,
                "latest": tag.categories[int(last)] if tag.categories and last is not None else last,
                "training_range": profile.ranges[column]
                if column < len(profile.ranges) and not tag.categorical
                else None,
                "matters": any(used is None or column in used for used in matters),
                "faults": [fault for fault, cells in faults.items() if cells[-1, column]],
                "missing": float(np.isnan(recent.x[:, column]).mean()),
                "bad_cells": troubles.get("bad_cells", {}).get(tag.name, {}),
            }
        )
    return {"rows": len(recent), "tags": health, "rejected": troubles.get("rejected", [])}


def _serving_version(connection: Connection, sensor: Sensor) -> Stored | None:
    if sensor.version is None:
        return None
    return versions.recipes(connection, sensor.lane, before=sensor.version + 1, limit=1)[0]
