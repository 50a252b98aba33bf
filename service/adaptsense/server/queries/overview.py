"""A sensor's state at a glance."""

from functools import partial

from sqlalchemy import Connection

from adaptsense.domain.data import ALWAYS, DAY, SECOND, Json
from adaptsense.domain.lots import LotTag
from adaptsense.domain.times import iso, position
from adaptsense.online.comparison import LAST_VALUE, UNCOMPARED
from adaptsense.online.metrics import Tally
from adaptsense.server.context import Service
from adaptsense.server.queries import backlog, connectors
from adaptsense.server.queries.coming_limits import coming_limits
from adaptsense.server.queries.recent import recent
from adaptsense.server.queries.verdict import Signs, verdict
from adaptsense.server.serving import answering
from adaptsense.server.serving.opened import view_at
from adaptsense.storage import codec, lanes, pages, proposals, rows, sensors, versions, workers
from adaptsense.storage.database import Stored, now
from adaptsense.storage.present import present_time
from adaptsense.storage.sensors import Sensor

_LAB_DAYS = 30  # of silence that is too long, where nothing tells the lab's usual pace in time


def describe(service: Service, name: str) -> Json:
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        span, working = pages.span_of_rows(connection, sensor.id, ALWAYS), len(workers.alive(connection))
        return {
            **_describe(service, connection, sensor, working),
            "span": span and [position(time, timed=bool(sensor.schema.timed)) for time in span],
            "spacing": rows.spacing(connection, sensor.id) / SECOND if sensor.schema.timed else None,
            "workers": working,
        }


def describe_all(service: Service, only: str | None) -> Json:
    with service.database.snapshot() as connection:
        names = [name for name in sensors.names(connection) if only in (None, name)]
        working, found = (
            len(workers.alive(connection)),
            (service.sensors.get(connection, name) for name in names),
        )
        return {
            "sensors": [_describe(service, connection, each, working) for each in found],
            "workers": working,
        }


def _describe(service: Service, connection: Connection, sensor: Sensor, working: int) -> Json:
    """`working` is the count of live workers."""
    stored = sensors.details(
        connection,
        sensor,
        "created",
        "row_received",
        "label_received",
        "served",
        "compared",
        "comparison",
        "troubles",
    )
    all_lanes = lanes.of_sensor(connection, sensor.id)
    pending = sum(sensor.batches - lane.through for lane in all_lanes.values())
    present = present_time(connection, sensor)
    latest = pages.last_answered(connection, sensor.id, present)
    fits = version.fits if (version := _serving_version(connection, sensor)) else {}
    described = {
        "name": sensor.name,
        **sensor.settings.model_dump(mode="json"),
        "tags": [tag.name for tag in sensor.view.tags if sensor.width and not isinstance(tag, LotTag)]
        or sensor.settings.tags,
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
        "pinned_bias": sensor.pinned_bias,
        "revision": sensor.revision,
        "proposals": proposals.pending(connection, sensor.id),
        "rows": sensor.rows - sensor.deleted,
        "batches": sensor.batches,
        # Comparing the lanes is the last part of the last step.
        "pending": pending or int(stored.compared != sensor.batches),
        "waiting": sensor.waiting,
        "held": sum(len(lab["held"]) for lab in (sensor.lab or {}).values()),
        "created": iso(stored.created),
        "row_received": iso(stored.row_received),
        "label_received": iso(stored.label_received),
        "latest": latest
        and answering.reply(sensor, rows.id_of(latest.key, latest.id), latest.time, latest.served),
        "scales": {output: fit["recipe"].get("scale", "linear") for output, fit in fits.items()},
        "served": codec.load_served(stored.served).errors(),
        "connectors": connectors.described(stored.troubles),
        "warnings": [
            f"{output}: {text}" if len(fits) > 1 else text
            for output, fit in fits.items()
            for text in fit["recipe"].get("warnings", ())
        ],
        "lanes": {
            strategy: {
                "through_batch": lane.through if lane.through >= 0 else None,
                "pending": sensor.batches - lane.through,
                "behind": _seconds_since(backlog.behind_since(connection, sensor, lane)),
                "searching": lane.search_job is not None,
                "version": lane.version,
                "failures": lane.failures,
                "failure": lane.failure,
                "interrupted": backlog.interruption(stored.troubles, lane),
                "errors": codec.load(Tally, lane.total).errors(),
                **UNCOMPARED | (stored.comparison or {}).get(strategy, {}),
            }
            for strategy, lane in all_lanes.items()
        },
    }
    return described | {
        "verdict": verdict(
            _signs(
                service,
                connection,
                sensor,
                described,
                present,
                latest,
                version,
                working,
                all_lanes.get(LAST_VALUE),
            )
        )
    }


def _seconds_since(time: int | None) -> float:
    return 0 if time is None else max(now() - time, 0) / SECOND


def _signs(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    described: Json,
    present: int,
    latest: Stored | None,
    version: versions.Recipes | None,
    working: int,
    last_value: Stored | None,
) -> Signs:
    """Ages go by the data's own times. Where those run ahead of the wall clock, they go by arrival."""
    stored, moment = sensors.details(connection, sensor, "row_received", "label_received"), now()
    timed = bool(sensor.schema.timed)
    labs = {o.name: lab for o in sensor.settings.outputs if (lab := codec.lab_of(sensor.lab, o.name))}
    value_age = lab_age = None
    if latest is not None:
        value_age = moment - min(stored.row_received or moment, latest.time if timed else moment)
    present = max(present, moment if timed else 0)
    if stored.label_received is not None:
        lab_age = max(
            [moment - stored.label_received, *(present - lab.latest for lab in labs.values() if timed)]
        )
    silent = any(present - lab.latest > lab.patience for lab in labs.values())
    return Signs(
        described,
        working,
        value_age,
        rows.spacing(connection, sensor.id) if timed else 0,
        lab_age,
        silent or (not (timed and labs) and (lab_age or 0) > _LAB_DAYS * DAY),
        labs,
        recent(connection, sensor, last_value.id if last_value else None),
        _corrections(connection, sensor, version) if version else [],
        _stalls(service, connection, sensor, version, latest.time) if version and latest else [],
        latest.served.get("drift") if latest else None,
        coming_limits(service, connection, sensor) if latest else [],
    )


def _stalls(
    service: Service, connection: Connection, sensor: Sensor, version: versions.Recipes, time: int
) -> list[str]:
    fitted = {
        output.name: version.fits[output.name]["made"]
        for output in sensor.settings.outputs
        if output.name in version.fits
    }
    found = backlog.unlearnt(service, connection, sensor, fitted).values()
    return [stall.reason for stall in found if time - stall.lab.latest > stall.lab.patience]


def _corrections(connection: Connection, sensor: Sensor, version: versions.Recipes) -> list[str]:
    notes = [version.notes(output) for output in version.fits]
    shifts = {f.tag: f for each in notes for f in each.findings if f.is_confirmed and f.end is None}
    tags = view_at(connection, sensor, version.batch)[0].tags if shifts else ()
    return [
        f"Since {position(shift.start, timed=bool(sensor.schema.timed))}, the model takes "
        f"{tags[tag].name} as {1 / shift.gain:.3g} times its reading "
        f"{shift.before - shift.after / shift.gain:+.4g}."
        for tag, shift in shifts.items()
    ]


def _serving_version(connection: Connection, sensor: Sensor) -> versions.Recipes | None:
    if sensor.version is None:
        return None
    read = partial(versions.recipes, connection, sensor.lane, before=sensor.version + 1, limit=1)
    return sensor.definition.remembered("recipes", (sensor.lane, sensor.version), read)[0]
