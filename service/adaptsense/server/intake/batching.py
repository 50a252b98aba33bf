"""Store changed labels: as part of the history, or as a new batch."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace

from sqlalchemy import Connection

from adaptsense.domain.data import ALWAYS
from adaptsense.domain.problems import BadInput
from adaptsense.online.lane import NEW_VIEW
from adaptsense.server.intake import held_results, labelling, served_errors
from adaptsense.server.intake.labelling import Relabelling
from adaptsense.storage import batches, codec, labels, rows, sensors
from adaptsense.storage.database import now
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.view.compatibility import misfits, refuse


def add_to_history(connection: Connection, sensor: Sensor, touched: Collection[int]) -> None:
    changes = labelling.of_rows(connection, sensor, touched, 0)
    _store(connection, sensor, changes, 0)
    labelled = _record(connection, sensor, 0).stored.labelled + len(changes.first)
    batches.change(connection, sensor.id, 0, labelled=labelled)


def rewrite(connection: Connection, sensor: Sensor, changes: Relabelling) -> None:
    """Until the history is complete no lane has read a label, so labels can be replaced where they stand."""
    labels.forget(connection, sensor.id, changes.records)
    kept = [
        record for record in changes.records if record["number"] is not None or record["text"] is not None
    ]
    first = [min(record["first_batch"], sensor.batches) for record in kept]
    records = [
        record | {"batch": at, "first_batch": at, "came": at, "scored": True}
        for record, at in zip(kept, first, strict=True)
    ]
    labels.add(connection, sensor.id, records, [], 0)
    by_batch = defaultdict(list)
    for key, batch in changes.first.items():
        by_batch[min(batch, sensor.batches)].append(key)
    for batch, keys in by_batch.items():
        rows.mark_labelled(connection, sensor.id, keys, batch)


def close_history(connection: Connection, sensor: Sensor) -> Sensor:
    """Let the lanes start. Rows that are no later than the history's last label can never be scored."""
    record = _record(connection, sensor, 0)
    if sensor.width:
        refuse(misfits(sensor.view, timed=sensor.schema.timed))
    for output in sensor.settings.outputs:
        if not len(record.labels(output, after=-1, through=0, last=1)):
            targets = output.name if output.numeric else " and ".join(sensor.settings.targets)
            raise BadInput(
                f"the history has no usable label for {targets}; "
                "send rows with ?more=true, and their labels in a last request without it",
                column=output.name if output.numeric else None,
            )
    if not sensor.view.tags:
        raise BadInput("the history has no tag; send a table with at least one column besides the targets")
    standing, reviewed = labels.standing(connection, sensor.id), Relabelling()
    held_results.review_all(sensor, reviewed, standing)
    lab = held_results.lab_states(connection, sensor, reviewed)
    labels.hold(
        connection, [old for old, new in zip(reviewed.replaced, reviewed.records, strict=True) if new["held"]]
    )
    horizons = labels.latest_samples(connection, sensor.id, sensor.settings.targets)
    for number in range(sensor.batches + 1):
        horizon = horizons.get(number, batches.NO_HORIZON)
        batches.change(connection, sensor.id, number, horizon=horizon, lab=lab, **_sizes(sensor))
    batches.change(connection, sensor.id, 0, received=now())  # no lane could take it before
    if sensor.schema.timed and 0 in horizons:
        labels.bar_from_scoring(connection, sensor.id, horizons[0])
    sensors.change(connection, sensor, started=True, lab=lab, label_received=now())
    return replace(sensor, started=True, lab=lab)


def make_batch(
    connection: Connection, sensor: Sensor, changes: Relabelling, reread: int | None = None, **columns: int
) -> Sensor | None:
    """The sensor with its new batch; None if there is nothing for the lanes to learn of.

    `reread` is the earliest batch whose rows changed, or NEW_VIEW for a revision. With a new batch, the
    sensor's record also gets the given `columns`.
    """
    if not changes.changed and reread is None:
        return None
    total, number = served_errors.total(connection, sensor), sensor.batches + 1
    if sensor.started and reread != NEW_VIEW:
        lab = held_results.review(connection, sensor, changes, number)
    else:
        lab = held_results.lab_states(connection, sensor, changes)
    served = served_errors.of_new_batch(connection, sensor, changes)
    _store(connection, sensor, changes, number)
    batches.add(
        connection,
        sensor.id,
        number,
        received=now(),
        paused=sensor.settings.paused,
        horizon=changes.horizon,
        reread=reread,
        lab=lab,
        labelled=len(changes.first),
        revised=len(changes.changed) - len(changes.first),
        served=codec.dump_served(served),
        **_sizes(sensor),
    )
    if changes.lost < ALWAYS[1]:
        standing = labels.latest_samples(connection, sensor.id, sensor.settings.targets)
        batches.lower_horizons(connection, sensor.id, standing, changes.lost)
    if any(record["scored"] and record["row_key"] not in changes.first for record in changes.records):
        total = served_errors.rescore(connection, sensor, number, total + served)
    else:
        total += served
    sensor = replace(sensor, batches=number, lab=lab, cursor=sensor.cursor + 1)
    new = {"batches": number, "lab": lab, "cursor": sensor.cursor, "served": codec.dump_served(total)}
    sensors.change(connection, sensor, **new, **columns)
    return sensor


def _sizes(sensor: Sensor) -> dict[str, int]:
    return {"rows": sensor.rows, "tags": sensor.width, "revision": sensor.revision}


def _record(connection: Connection, sensor: Sensor, batch: int) -> StoredRecord:
    """Read inside the caller's transaction."""
    return StoredRecord(lambda: nullcontext(connection), sensor, batch)


def _store(connection: Connection, sensor: Sensor, changes: Relabelling, batch: int) -> None:
    labels.add(connection, sensor.id, changes.records, changes.replaced, batch)
    rows.mark_labelled(connection, sensor.id, list(changes.first), batch)
