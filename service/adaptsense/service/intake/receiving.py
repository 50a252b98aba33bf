"""The four calls that take a table. Each stores all that it accepts in one transaction, or nothing."""

import hashlib
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

import numpy as np
from sqlalchemy import Connection

from adaptsense import ingest
from adaptsense.core.data import Ints, Json
from adaptsense.core.problems import BadInput, Busy, Conflict, TooLarge
from adaptsense.core.schema import Schema
from adaptsense.core.settings.reading import FileOptions
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.timing import delay_of, seen_by
from adaptsense.core.upload import Rejected, Upload
from adaptsense.ingest.limits import MAX_REJECTIONS
from adaptsense.service.admin.lifecycle import set_lanes
from adaptsense.service.context import Service
from adaptsense.service.intake import (
    answering,
    batching,
    labelling,
    placement,
    row_changes,
    troubles,
    warming,
)
from adaptsense.service.intake.lab_results import KINDS, Lab
from adaptsense.service.intake.placement import Placed
from adaptsense.service.training.scheduling import ask_for_refit, wake
from adaptsense.store import audit, batches, drafts, replies, results, rows, sensors
from adaptsense.store.database import now
from adaptsense.store.present import present_time
from adaptsense.store.sensors import Sensor
from adaptsense.view.fitting import with_task

Call = Literal["history", "predict", "labels", "batches"]
MAX_PREDICT_ROWS = 100_000
MAX_EXPLAINED_ROWS = 1000
_PATIENCE_SECONDS = 60
_EXPECT: dict[Call, Literal["rows", "labels", "both"]] = {
    "history": "both",
    "predict": "rows",
    "labels": "labels",
    "batches": "both",
}


@dataclass(frozen=True)
class Delivery:
    call: Call
    body: bytes
    content_type: str | None = None
    actor: str = ""
    idempotency_key: str | None = None
    more: bool = False
    dry_run: bool = False
    explain: bool = False
    options: FileOptions = field(default_factory=FileOptions)

    @property
    def digest(self) -> str:
        options = "".join(f"{option} " for option in self.options.model_dump(exclude_none=True).items())
        digest = hashlib.sha256(f"{self.call} {self.more} {options}{'explain' * self.explain}".encode())
        digest.update(self.body)
        return digest.hexdigest()


def receive(service: Service, name: str, delivery: Delivery) -> Json:
    """The table is parsed outside the sensor's lock, and again if what that rested on changes meanwhile."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    reply = _attempt(service, name, delivery, first=True)
    while reply is None:
        if time.monotonic() > deadline:
            raise Busy("other requests keep sending readings for the same time; send this one again")
        reply = _attempt(service, name, delivery, first=False)
    return reply


def _attempt(service: Service, name: str, delivery: Delivery, *, first: bool) -> Json | None:
    with service.database.read() as connection:
        read_as = service.sensors.get(connection, name)
        if (earlier := _earlier_reply(connection, read_as, delivery)) is not None:
            return earlier
    upload = read(read_as.settings, read_as.schema, _clock(read_as), delivery)
    if delivery.call == "predict":
        if delivery.dry_run:
            return _what_if(service, read_as, upload, delivery)
        warming.warm(service, read_as)
    large = delivery.call != "predict" and is_large(upload)  # drafts wait for each other
    with drafts.write(service.database, name, large=large, commit=not delivery.dry_run) as connection:
        sensor = service.sensors.lock(connection, name)
        if (earlier := _earlier_reply(connection, sensor, delivery)) is not None:
            return earlier
        if first and delivery.call == "predict" and sensor.version != read_as.version:
            return None  # to warm the new version; only once, since a busy lane is always a version ahead
        if (schema := _next_schema(read_as, sensor, upload)) is None:
            return None
        reply = store(service, connection, sensor, delivery, replace(upload, schema=schema))
        if delivery.idempotency_key is not None:
            replies.add(connection, sensor.id, delivery.idempotency_key, delivery.digest, reply)
    if delivery.dry_run:
        expect, content_type = _EXPECT[delivery.call], delivery.content_type
        reply["preview"] = ingest.preview(
            delivery.body,
            delivery.options.over(sensor.settings),
            sensor.schema,
            expect=expect,
            content_type=content_type,
            clock=_clock(sensor),
        )
    return reply


def is_large(upload: Upload) -> bool:
    """Whether storing it takes more than about a tenth of a second."""
    records = len(upload.rows) + sum(map(len, upload.results.values()))
    return records > 2000 or upload.rows.x.size > 500_000


def _next_schema(read_as: Sensor, sensor: Sensor, upload: Upload) -> Schema | None:
    """None if the table would be read differently now. Values held from after its last row do not matter."""
    if (sensor.id, sensor.stamp) != (read_as.id, read_as.stamp):
        return None
    if sensor.held == read_as.held:
        return upload.schema
    before, held, table = read_as.schema.held, sensor.schema.held, upload.rows
    newer = {key: reading for key, reading in held.items() if reading != before.get(key)}
    holds = table.stated is not None and table.times is not None and len(table)
    if holds and table.times is not None and any(r.time <= table.times.max() for r in newer.values()):
        return None
    return replace(upload.schema, held={**upload.schema.held, **newer} if holds else held)


def _clock(sensor: Sensor) -> ingest.Clock:
    return ingest.Clock(now(), sensor.newest if sensor.schema.timed else None, sensor.rows)


def read(settings: SensorSettings, schema: Schema, clock: ingest.Clock, delivery: Delivery) -> Upload:
    expect, content_type, own = _EXPECT[delivery.call], delivery.content_type, delivery.options.over(settings)
    upload = ingest.read(delivery.body, own, schema, expect=expect, content_type=content_type, clock=clock)
    if delivery.call == "predict" and len(upload.rows) > MAX_PREDICT_ROWS:
        raise TooLarge(f"one request may ask for {MAX_PREDICT_ROWS:,} predictions; send the rows in several")
    if delivery.explain and len(upload.rows) > MAX_EXPLAINED_ROWS:
        raise TooLarge(
            f"one request may ask for {MAX_EXPLAINED_ROWS:,} explanations; send the rows in several"
        )
    if upload.schema.timed is False and any(given.times is not None for given in upload.results.values()):
        raise BadInput(
            "these labels have sample times, but the sensor's rows have none; name their rows by id"
        )
    if upload.schema.timed is False and upload.rows.times is not None:
        note = "This sensor's first rows had no times, so these rows' times are not used."
        return replace(upload, rows=replace(upload.rows, times=None), notes=[*upload.notes, note])
    if upload.schema.timed and upload.rows.times is None and len(upload.rows):
        if delivery.call != "predict":
            raise BadInput("this sensor's rows have times, and these have none; add the time column")
        return replace(
            upload, notes=[*upload.notes, "These rows have no time, so they get the time of their arrival."]
        )
    return upload


def _earlier_reply(connection: Connection, sensor: Sensor, delivery: Delivery) -> Json | None:
    if delivery.idempotency_key is None or delivery.dry_run:
        return None
    earlier = replies.get(connection, sensor.id, delivery.idempotency_key)
    if earlier is not None and earlier.digest != delivery.digest:
        raise Conflict("this Idempotency-Key was used for a different request; give each request its own")
    return None if earlier is None else earlier.reply


def _redefine(connection: Connection, sensor: Sensor, schema: Schema) -> Sensor:
    """Keep what the table settled about the sensor: new columns, and with the first labels its task."""
    if schema is sensor.schema or schema == sensor.schema:
        return sensor
    return sensors.redefine(connection, sensor, with_task(sensor.settings, schema), schema)


def _what_if(service: Service, sensor: Sensor, upload: Upload, delivery: Delivery) -> Json:
    if upload.schema is not sensor.schema:
        sensor = sensor.defined(sensor.settings, upload.schema)
    with service.database.read() as connection:
        placed = placement.place(connection, sensor, upload.rows, what_if=True)
        _, predictions, _ = _answer(service, connection, sensor, placed, upload, delivery)
    if placed.ids is None:
        predictions = [{**prediction, "id": None} for prediction in predictions]
    return {"predictions": predictions, **_remarks(upload, list(upload.rejected))}


def _answer(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    placed: Placed,
    upload: Upload,
    delivery: Delivery,
) -> tuple[dict[int, Json], list[Json], bool]:
    """What is newly served by position, the reply's predictions, and whether the model needs a refit."""
    served, reason, refit = {}, "", False
    try:
        served = answering.predict(service, connection, sensor, placed)
    except answering.Unanswered as unanswered:
        reason, refit = str(unanswered), unanswered.refit
    predictions = [
        answering.reply(
            sensor,
            placed.id(position),
            moment,
            served.get(position) or answering.stored_answer(placed, position),
            placed.conflicts[position].reason if position in placed.conflicts else reason,
        )
        for position, moment in enumerate(placed.times.tolist())
    ]
    if delivery.explain:
        answering.explain(service, connection, sensor, placed, predictions)
    if upload.rows.origins is not None:
        unread = answering.reply(sensor, None, None, None, "the row was rejected")
        predictions = [predictions[position] if position >= 0 else unread for position in upload.rows.origins]
    return served, predictions, refit


def store(
    service: Service, connection: Connection, sensor: Sensor, delivery: Delivery, upload: Upload
) -> Json:
    """The sensor must be locked, and the upload's schema must follow on from the sensor's."""
    former_task = sensor.settings.task
    sensor = _redefine(connection, sensor, upload.schema)
    placed = placement.place(connection, sensor, upload.rows)
    served: dict[int, Json] = {}
    if delivery.call == "predict":
        served, predictions, refit = _answer(service, connection, sensor, placed, upload, delivery)
        if refit and sensor.version:
            ask_for_refit(service, connection, sensor.lane, sensor.version)
    placement.store(connection, sensor, placed, _seen(connection, sensor, delivery, placed), served)
    added = int(placed.new.sum())
    if added:
        newest = int(placed.times[placed.new].max())
        sensor = replace(sensor, rows=sensor.rows + added, newest=max(newest, sensor.newest or newest))
        is_present = newest == sensor.newest or newest == present_time(connection, sensor)
        received = {"row_received": now()} if is_present else {}
        sensors.change(connection, sensor, rows=sensor.rows, newest=sensor.newest, **received)

    history = delivery.call == "history" and not sensor.started
    lab = Lab(connection, sensor, history)
    if added and sensor.waiting:
        lab.match_waiting(placed)
    for target, given in upload.results.items():
        lab.receive(target, given, placed)
    changed = bool(added or lab.touched or lab.counts["waiting"] or lab.counts["withdrawn"])
    if delivery.call == "history" and not history and not delivery.more and changed:
        raise Conflict(
            "the history is complete already; send new data to /batches, or older data to /history?more=true"
        )
    batch = _settle_labels(connection, sensor, delivery, lab, placed)
    if sensor.settings.task != former_task:  # this late, since a draft cannot hide a new lane
        set_lanes(service, connection, sensor.id, sensor.settings, sensor.revision)
    if batch or (history and not delivery.more):
        wake(service, connection, sensor.name)
    rejected = [*upload.rejected, *placed.conflicts.values(), *lab.rejected]
    troubles.note(connection, sensor, delivery.call, rejected, upload if added else None)
    if delivery.call == "predict":
        return {"predictions": predictions, **_remarks(upload, rejected)}
    states = sensors.details(connection, sensor, "lab").lab or {}
    if held := sum(len(state["held"]) for state in states.values()):
        note = f"Results that are not credible, and so are held: {held}. GET …/labels?held=true lists them."
        upload = replace(upload, notes=[*upload.notes, note])
    counts = {kind: lab.counts[kind] for kind in KINDS}
    return {"batch": batch, "rows": added, "labels": counts, "held": held, **_remarks(upload, rejected)}


def _seen(connection: Connection, sensor: Sensor, delivery: Delivery, placed: Placed) -> Ints:
    """Live rows have seen every batch so far. A backfill's have seen those known by their own time."""
    if delivery.call != "batches":
        return np.full(len(placed), sensor.batches if delivery.call == "predict" else -1)
    delay = _delay(connection, sensor)
    return seen_by(placed.times, batches.horizons(connection, sensor.id), delay)


def _delay(connection: Connection, sensor: Sensor) -> int:
    return delay_of(
        sensor.settings, timed=sensor.schema.timed is not False, spacing=rows.spacing(connection, sensor.id)
    )


def _settle_labels(
    connection: Connection, sensor: Sensor, delivery: Delivery, lab: Lab, placed: Placed
) -> int | None:
    """Make the batch, or add to the history. Returns the new batch's number."""
    if lab.counts["waiting"] or (sensor.waiting and (lab.touched or lab.counts["withdrawn"])):
        sensors.change(
            connection, sensor, waiting=results.count_waiting(connection, sensor.id, sensor.settings)
        )
    if lab.stored or placed.changed:
        sensors.change(connection, sensor, edits=sensor.edits + 1)
    filled, batch = list(placed.filled), None
    touched = lab.touched | set(placed.keys[filled].tolist())
    if lab.history:
        batching.add_to_history(connection, sensor, touched)
        if delivery.more:
            return None
        _delay(connection, sensor)  # refuses a delay that does not suit these rows
        batching.close_history(connection, sensor)
        audit.add(
            connection, delivery.actor, sensor.name, "complete history", rows=sensor.rows - sensor.deleted
        )
    elif touched:
        reread = (
            row_changes.first_reader(connection, sensor, int(placed.times[filled].min())) if filled else None
        )
        changes = labelling.of_rows(connection, sensor, touched, sensor.batches + 1)
        if (batch := batching.make_batch(connection, sensor, changes, reread)) is None:
            return None
        if lab.touched:
            sensors.change(connection, sensor, label_received=now())
    else:
        return None
    if batch and (lab.counts["corrected"] or lab.counts["withdrawn"]):
        counts = {kind: lab.counts[kind] for kind in ("corrected", "withdrawn")}
        audit.add(connection, delivery.actor, sensor.name, "revise labels", batch=batch, **counts)
    return batch


def _remarks(upload: Upload, rejected: list[Rejected]) -> Json:
    notes = list(upload.notes)
    if len(rejected) > MAX_REJECTIONS:
        notes.append(f"Only the first {MAX_REJECTIONS:,} rejections are listed.")
    return {"rejected": [asdict(rejection) for rejection in rejected[:MAX_REJECTIONS]], "notes": notes}
