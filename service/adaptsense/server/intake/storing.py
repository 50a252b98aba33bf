"""Store a table's rows and results, and make the batch that they bring. All in the caller's transaction."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Ints, Json
from adaptsense.domain.problems import Conflict
from adaptsense.domain.timing import delay_of, seen_by
from adaptsense.domain.upload import Rejected, Upload
from adaptsense.server.admin.lifecycle import set_lanes
from adaptsense.server.context import Service
from adaptsense.server.intake import batching, labelling, placement, row_changes, troubles
from adaptsense.server.intake.delivery import Delivery, remarks
from adaptsense.server.intake.lab_results import KINDS, Lab
from adaptsense.server.intake.placement import Placed
from adaptsense.server.training.scheduling import give_jobs
from adaptsense.storage import audit, batches, results, rows, sensors
from adaptsense.storage.database import now
from adaptsense.storage.present import present_time
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.view.compatibility import with_task


def store(
    service: Service, connection: Connection, sensor: Sensor, delivery: Delivery, upload: Upload
) -> Json:
    """A table with labels; returns its receipt.

    The sensor must be locked, and the upload's schema must follow on from the sensor's.
    """
    stored = store_table(service, connection, sensor, delivery, upload)
    states = stored.sensor.lab or {}
    if held := sum(len(state["held"]) for state in states.values()):
        note = f"Results that are not credible, and so are held: {held}. GET …/labels?held=true lists them."
        upload = replace(upload, notes=[*upload.notes, note])
    held += sum(
        int(given.held.sum()) for name, given in upload.results.items() if name in sensor.settings.targets
    )
    counts = {kind: stored.counts[kind] for kind in KINDS}
    receipt = {
        "batch": stored.batch,
        "rows": stored.sensor.rows - sensor.rows,
        "labels": counts,
        "held": held,
    }
    return receipt | remarks(upload, stored.rejected)


class StoredTable(NamedTuple):
    sensor: Sensor  # with its new counts and the lab's new state
    batch: int | None
    counts: Counter[str]  # of its results, by what became of them
    rejected: list[Rejected]


def store_table(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    delivery: Delivery,
    upload: Upload,
    placed: Placed | None = None,
    served: Mapping[int, Json] = {},
) -> StoredTable:
    """Rows that were predicted are `placed` already, and have their answers by position."""
    former_task = sensor.settings.task
    if upload.schema is not sensor.schema and upload.schema != sensor.schema:
        sensor = sensors.redefine(
            connection, sensor, with_task(sensor.settings, upload.schema), upload.schema
        )
    if placed is None:
        placed = placement.place(connection, sensor, upload.rows)
    placement.store(connection, sensor, placed, _seen(connection, sensor, delivery, placed), served)
    added = int(placed.new.sum())
    if added:
        newest = int(placed.times[placed.new].max())
        sensor = replace(sensor, rows=sensor.rows + added, newest=max(newest, sensor.newest or newest))
        is_present = newest == sensor.newest or newest == present_time(connection, sensor)
        received = {"row_received": now()} if is_present else {}
        sensors.change(connection, sensor, rows=sensor.rows, newest=sensor.newest, **received)

    history = delivery.call == "history" and not sensor.started
    lab = Lab(connection, sensor, history, delivery.actor)
    if sensor.view.lot:
        lab.follow_lots(placed)
    if added and sensor.waiting:
        lab.match_waiting(placed)
    for target, given in upload.results.items():
        lab.receive(target, given, placed)
    changed = bool(added or lab.touched or lab.counts["waiting"] or lab.counts["withdrawn"])
    if delivery.call == "history" and not history and not delivery.more and changed:
        raise Conflict(
            "the history is complete already; send new data to /batches, or older data to /history?more=true"
        )
    if lab.stored or placed.changed:
        sensor = replace(sensor, edits=sensor.edits + 1)
        sensors.change(connection, sensor, edits=sensor.edits)
    before, sensor = sensor.batches, _settle_labels(connection, sensor, delivery, lab, placed)
    batch = sensor.batches if sensor.batches > before else None
    if sensor.settings.task != former_task:  # this late, since a draft cannot hide a new lane
        set_lanes(service, connection, sensor.id, sensor.settings, sensor.revision)
    if batch or (history and not delivery.more):
        give_jobs(service, connection, sensor)
    rejected = [*upload.rejected, *placed.conflicts.values(), *lab.rejected]
    troubles.note(connection, sensor, delivery.call, rejected, upload if added else None)
    return StoredTable(sensor, batch, lab.counts, rejected)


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
) -> Sensor:
    """Make the batch, or add to the history."""
    if lab.counts["waiting"] or (sensor.waiting and (lab.touched or lab.counts["withdrawn"])):
        sensors.change(
            connection, sensor, waiting=results.count_waiting(connection, sensor.id, sensor.settings)
        )
    filled = list(placed.filled)
    touched = lab.touched | set(placed.keys[filled].tolist())
    if lab.history:
        batching.add_to_history(connection, sensor, touched)
        if not delivery.more:
            _delay(connection, sensor)  # refuses a delay that does not suit these rows
            sensor = batching.close_history(connection, sensor)
            count = sensor.rows - sensor.deleted
            audit.add(connection, delivery.actor, sensor.name, "complete history", rows=count)
        return sensor
    if not touched:
        return sensor
    reread = row_changes.first_reader(connection, sensor, int(placed.times[filled].min())) if filled else None
    changes = labelling.of_rows(connection, sensor, touched, sensor.batches + 1)
    received = {"label_received": now()} if lab.touched else {}
    after = batching.make_batch(connection, sensor, changes, reread, **received)
    if after and (lab.counts["corrected"] or lab.counts["withdrawn"]):
        counts = {kind: lab.counts[kind] for kind in ("corrected", "withdrawn")}
        audit.add(connection, delivery.actor, sensor.name, "revise labels", batch=after.batches, **counts)
    return after or sensor
