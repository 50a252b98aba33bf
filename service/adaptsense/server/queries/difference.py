"""Why the served value moved."""

from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Conflict, NotFound, UnreadableModel
from adaptsense.domain.times import position
from adaptsense.models.explaining.parts import parts
from adaptsense.quality.detectors import GAP
from adaptsense.server.context import Service
from adaptsense.server.queries.insight import Subject, open_subject
from adaptsense.server.queries.stored_data import time_of
from adaptsense.server.serving import answering
from adaptsense.server.serving.opened import Opened
from adaptsense.storage import lanes, pages
from adaptsense.storage.database import Stored
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.rows import spacing
from adaptsense.storage.sensors import Sensor


def difference(service: Service, name: str, start: str, end: str) -> Json:
    """By target, what made the served value differ between two moments.

    Both are explained by the version that served the later one. `other` is the rest: biases, ramps and other
    versions.
    """
    with service.database.snapshot() as connection:
        sensor, subject = service.sensors.get(connection, name), None
        ends = [
            _served_near(connection, sensor, time_of(sensor, *each))
            for each in (("from", start), ("to", end))
        ]
        all_lanes, later = lanes.of_sensor(connection, sensor.id), ends[1].served
        for strategy, number in ((later["strategy"], later["version"]), (sensor.serve, sensor.version)):
            with suppress(UnreadableModel, NotFound):
                if subject is None and strategy in all_lanes and number:
                    subject = open_subject(service, connection, sensor, all_lanes[strategy], number)
        if subject is None:
            raise Conflict("no version is ready to explain these rows")
        opened, targets, shares = _as_served(connection, subject, ends[1]), {}, {}
        for target in opened.models:
            _refuse_excluded(sensor, opened, target, ends)
            rows = ((np.array([row.key]), np.array([row.time])) for row in ends)
            shares[target] = [
                parts(effects).tags
                for row in rows
                for _, effects in opened.effects(connection, sensor, target, *row)
            ]
    for target, (before, after) in shares.items():
        first, last = (answering.reply(sensor, None, None, row.served)["values"].get(target) for row in ends)
        if first is not None and last is not None:
            tags = {tag: float(after[tag][0] - before[tag][0]) for tag in after}
            tags = dict(sorted(tags.items(), key=lambda item: -abs(item[1])))
            targets[target] = {
                "from": first,
                "to": last,
                "tags": tags,
                "other": last - first - sum(tags.values()),
            }
    by = {"strategy": subject.lane.strategy, "version": subject.opened.version.number}
    moments = [position(row.time, timed=bool(sensor.schema.timed)) for row in ends]
    return {"from": moments[0], "to": moments[1], **by, "targets": targets}


def _as_served(connection: Connection, subject: Subject, row: Stored) -> Opened:
    """The version under the settings of that row's time. A later exclusion did not change what was served."""
    opened, batch = subject.opened, subject.opened.version.batch
    record = StoredRecord(lambda: nullcontext(connection), subject.sensor, max(row.seen, batch))
    view = record.for_version(batch).inherited or record.view
    models = {name: replace(model, tags=view.tags) for name, model in opened.models.items()}
    return replace(opened, view=view, models=models)


def _refuse_excluded(sensor: Sensor, opened: Opened, target: str, ends: list[Stored]) -> None:
    """If one of these rows hides a tag from the version, its move would be blamed on the lab."""
    times, model = np.array([row.time for row in ends]), opened.models[target]
    for tag in np.flatnonzero(model.reads).tolist():
        if (excluded := opened.view.excluded(times, name := model.tags[tag].name)).any():
            moment = position(int(times[excluded][0]), timed=bool(sensor.schema.timed))
            raise Conflict(
                f"{moment} lies in a period in which {name} is excluded, so version {opened.version.number} "
                "cannot tell what the tags did then; choose moments outside it"
            )


def _served_near(connection: Connection, sensor: Sensor, time: int) -> Stored:
    """The answered row that stood at that time, or else one that came within a usual step."""
    step = spacing(connection, sensor.id) if sensor.schema.timed else 1
    for through in (time, time + step):
        last = pages.last_rows(connection, sensor.id, 200, through=through)
        if found := next((row for row in last if row.served and last[0].time - row.time <= GAP * step), None):
            return found
    moment = position(time, timed=bool(sensor.schema.timed))
    raise NotFound(f"no value was served at {moment}: rows that came as history have none to explain")
