"""Score what clients got, and beside it the last lab value that was known at each of those predictions."""

from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.data import Json, Values
from adaptsense.core.lane import Predicted
from adaptsense.core.metrics import ServedTally
from adaptsense.core.outputs import Output, present
from adaptsense.core.step import tally_of
from adaptsense.core.strategy import Estimates
from adaptsense.service.serving.answering import quality_of, slot_of
from adaptsense.store import batches, codec, pages, rows, sensors
from adaptsense.store.database import Stored
from adaptsense.store.record import StoredRecord
from adaptsense.store.sensors import Sensor


def score(connection: Connection, record: StoredRecord) -> ServedTally:
    """Store the scores that the record's batch sets or changes. Returns the sensor's new total."""
    sensor = record.sensor
    tallies = {batch: _tally(connection, record, batch) for batch in [*record.rescored(), record.batch]}
    for batch, tally in tallies.items():
        batches.change(connection, sensor.id, batch, served=codec.dump_served(tally))
    if len(tallies) > 1:
        return batches.served_total(connection, sensor.id)
    return codec.load_served(sensors.details(connection, sensor, "served").served) + tallies[record.batch]


def add_last_values(connection: Connection, sensor: Sensor) -> None:
    """Releases up to 0.2.0 did not score the last lab value. The caller holds the sensor's lock."""
    total = sensors.details(connection, sensor, "served").served
    if not total or "last_value" in total:
        return
    record = StoredRecord(lambda: nullcontext(connection), sensor, sensor.batches)
    for batch, tally in batches.served_tallies(connection, sensor.id).items():
        if tally.served.rows:
            whole = replace(tally, last_value=_tally(connection, record, batch).last_value)
            batches.change(connection, sensor.id, batch, served=codec.dump_served(whole))
    last_value = batches.served_total(connection, sensor.id).last_value
    total = codec.dump_served(replace(codec.load_served(total), last_value=last_value))
    sensors.change(connection, sensor, served=total, cursor=sensor.cursor + 1)


def _tally(connection: Connection, record: StoredRecord, batch: int) -> ServedTally:
    """For the rows that a batch labelled first, against their labels as they now stand."""
    then = record.at(batch)
    due = then.due()[0].tolist()
    found = rows.find(connection, record.sensor.id, "key", due)
    answered = [found[key] for key in due if key in found and found[key].served]
    keys, served, last_values = np.array([row.key for row in answered], np.int64), {}, {}
    for output in then.settings.outputs:
        slot = slot_of(record.sensor, output)
        y, low, high = ([_cell(row.served, part, slot) for row in answered] for part in ("y", "low", "high"))
        spans = record.spans(output, keys) if output.numeric else None
        for at, span in enumerate(() if spans is None else spans.tolist()):
            if span:
                y[at], low[at], high[at] = _means(connection, record.sensor, answered[at], span, slot)
        good = np.array([quality_of(row.served, slot) == "good" for row in answered], dtype=bool)
        values = codec.to_values(y, numeric=output.numeric)
        served[output.name] = Estimates(values, np.array(low, float), np.array(high, float), good=good)
        known = _last_known(record, output, [row.seen for row in answered])
        last_values[output.name] = Estimates(np.where(present(values), known, output.blank(len(keys))))
    return ServedTally(*(tally_of(record, batch, Predicted(keys, made)) for made in (served, last_values)))


def _last_known(record: StoredRecord, output: Output, seen: list[int]) -> Values:
    """The latest believed label as it stood at each of these batches. The history was always known."""
    latest = {}
    for batch in set(seen):
        then = record.at(max(batch, 0))
        labels = then.labels(output, after=-1, through=then.batch, last=1)
        latest[batch] = next(iter(labels.y.tolist()), None)
    return codec.to_values([latest[batch] for batch in seen], numeric=output.numeric)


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
