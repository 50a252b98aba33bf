"""Store changed labels: as part of the history, or as a new batch."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import nullcontext
from statistics import fmean
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.data import ALWAYS, Json
from adaptsense.core.lane import NEW_VIEW, Predicted
from adaptsense.core.metrics import Tally
from adaptsense.core.problems import BadInput
from adaptsense.core.step import tally_of
from adaptsense.core.strategy import Estimates
from adaptsense.service.intake import holding, labelling
from adaptsense.service.intake.answering import quality_of, slot_of
from adaptsense.service.intake.labelling import Relabelling
from adaptsense.store import batches, codec, labels, pages, rows, sensors
from adaptsense.store.database import Stored, now
from adaptsense.store.record import StoredRecord
from adaptsense.store.sensors import Sensor
from adaptsense.view.fitting import misfits, refuse


def add_to_history(connection: Connection, sensor: Sensor, touched: Collection[int]) -> None:
    changes = labelling.of_rows(connection, sensor, touched, 0)
    _store(connection, sensor, changes, 0, scored=True)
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
        record | {"batch": at, "first_batch": at, "came": at} for record, at in zip(kept, first, strict=True)
    ]
    labels.add(connection, records, [], 0)
    by_batch = defaultdict(list)
    for key, batch in changes.first.items():
        by_batch[min(batch, sensor.batches)].append(key)
    for batch, keys in by_batch.items():
        rows.mark_labelled(connection, sensor.id, keys, batch)


def close_history(connection: Connection, sensor: Sensor) -> None:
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
    holding.review_all(sensor, reviewed, standing)
    labels.hold(
        connection, [old for old, new in zip(reviewed.replaced, reviewed.records, strict=True) if new["held"]]
    )
    lab = holding.lab_states(connection, sensor, reviewed.held)
    horizons = labels.latest_samples(connection, sensor.id, sensor.settings.targets)
    for number in range(sensor.batches + 1):
        horizon = horizons.get(number, batches.NO_HORIZON)
        batches.change(connection, sensor.id, number, horizon=horizon, lab=lab, **_sizes(sensor))
    batches.change(connection, sensor.id, 0, received=now())  # no lane could take it before
    if sensor.schema.timed and 0 in horizons:
        labels.bar_from_scoring(connection, sensor.id, horizons[0])
    sensors.change(connection, sensor, started=True, lab=lab, label_received=now())


def make_batch(
    connection: Connection, sensor: Sensor, changes: Relabelling, reread: int | None = None
) -> int | None:
    """The new batch's number; None if there is nothing for the lanes to learn of.

    `reread` is the earliest batch whose rows changed, or NEW_VIEW for a revision, which scores only
    the labels that say so.
    """
    if not changes.changed and reread is None:
        return None
    number = sensor.batches + 1
    if sensor.started and reread != NEW_VIEW:
        holding.review(connection, sensor, changes, number)
    _store(connection, sensor, changes, number, scored=reread != NEW_VIEW)
    lab = holding.lab_states(connection, sensor, changes.held)
    counts = {"labelled": len(changes.first), "revised": len(changes.changed) - len(changes.first)}
    batches.add(
        connection,
        sensor.id,
        number,
        received=now(),
        paused=sensor.settings.paused,
        horizon=changes.horizon,
        reread=reread,
        lab=lab,
        **counts,
        **_sizes(sensor),
    )
    if changes.lost < ALWAYS[1]:
        standing = labels.latest_samples(connection, sensor.id, sensor.settings.targets)
        batches.lower_horizons(connection, sensor.id, standing, changes.lost)
    record = _record(connection, sensor, number)
    tallies = {batch: _served_tally(connection, record, batch) for batch in [*record.rescored(), number]}
    for batch, tally in tallies.items():
        batches.change(connection, sensor.id, batch, served=codec.dump(tally))
    if len(tallies) > 1:
        total = batches.served_total(connection, sensor.id)
    else:
        total = codec.load(Tally, sensors.details(connection, sensor, "served").served) + tallies[number]
    sensors.change(
        connection, sensor, batches=number, lab=lab, served=codec.dump(total), cursor=sensor.cursor + 1
    )
    return number


def _sizes(sensor: Sensor) -> dict[str, int]:
    return {"rows": sensor.rows, "tags": sensor.width, "revision": sensor.revision}


def _record(connection: Connection, sensor: Sensor, batch: int) -> StoredRecord:
    """Read inside the caller's transaction."""
    return StoredRecord(lambda: nullcontext(connection), sensor, batch)


def _store(connection: Connection, sensor: Sensor, changes: Relabelling, batch: int, *, scored: bool) -> None:
    records = [{"batch": batch, "scored": scored} | record for record in changes.records]
    labels.add(connection, records, changes.replaced, batch)
    rows.mark_labelled(connection, sensor.id, list(changes.first), batch)


def _cell(served: Json, part: str, slot: int) -> Any:
    return served[part][slot] if slot < len(served[part]) else None


def _means(connection: Connection, sensor: Sensor, row: Stored, span: int, slot: int) -> list[float | None]:
    """What clients got while a composite sample was collected: the means of the value and of its interval's
    ends.
    """
    answers = [
        each.served
        for each in pages.last_rows(connection, sensor.id, span + 1, through=row.time)
        if each.served
    ]
    cells = (
        [cell for each in answers if (cell := _cell(each, part, slot)) is not None]
        for part in ("y", "low", "high")
    )
    return [fmean(own) if own else None for own in cells]


def _served_tally(connection: Connection, record: StoredRecord, batch: int) -> Tally:
    """What clients got for the rows that a batch labelled first, against their labels as they now stand."""
    then = record.at(batch)
    keys, _ = then.due()
    found = rows.find(connection, record.sensor.id, "key", keys.tolist())
    served = {key: found[key].served for key in keys.tolist() if key in found and found[key].served}
    outputs = {}
    for output in then.settings.outputs:
        slot = slot_of(record.sensor, output)
        y, low, high = (
            [_cell(answer, part, slot) for answer in served.values()] for part in ("y", "low", "high")
        )
        spans = record.spans(output, np.array(list(served), np.int64)) if output.numeric else None
        for at, key in enumerate(served if spans is not None else ()):
            if spans is not None and spans[at]:
                y[at], low[at], high[at] = _means(connection, record.sensor, found[key], int(spans[at]), slot)
        good = np.array([quality_of(answer, slot) == "good" for answer in served.values()], dtype=bool)
        bounds = np.array(low, float), np.array(high, float)
        outputs[output.name] = Estimates(codec.to_values(y, numeric=output.numeric), *bounds, good=good)
    return tally_of(record, batch, Predicted(np.array(list(served), dtype=np.int64), outputs))
