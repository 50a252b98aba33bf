"""Score what clients got, and beside it the last lab value that was known at each of those predictions."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Json, Values
from adaptsense.domain.outputs import Output, present
from adaptsense.domain.strategy import Estimates
from adaptsense.online.metrics import ServedTally, tally
from adaptsense.server.intake.labelling import Relabelling
from adaptsense.server.serving.answering import quality_of, slot_of
from adaptsense.storage import batches, codec, labels, pages, rows, sensors
from adaptsense.storage.database import Stored
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.sensors import Sensor

_PARTS = ("y", "low", "high")


def of_new_batch(connection: Connection, sensor: Sensor, changes: Relabelling) -> ServedTally:
    """For the rows that get their first labels."""
    scored = {
        output: {key: record for key, record in changes.of(output).items() if record["scored"]}
        for output in sensor.settings.outputs
    }
    due = [row for row in changes.answered if any(row.key in own for own in scored.values())]
    return score_rows(connection, sensor, due, scored)


def rescore(connection: Connection, sensor: Sensor, batch: int, total: ServedTally) -> ServedTally:
    """Score the earlier batches again whose labels this stored one has changed. Returns the new total."""
    record = StoredRecord(lambda: nullcontext(connection), sensor, batch)
    for earlier in (rescored := record.rescored()):
        served = codec.dump_served(_of_stored_batch(connection, record, earlier))
        batches.change(connection, sensor.id, earlier, served=served)
    return batches.served_total(connection, sensor.id) if rescored else total


def total(connection: Connection, sensor: Sensor) -> ServedTally:
    """Of all batches so far. The caller holds the sensor's lock.

    Releases up to 0.2.0 did not score the last lab value, so the first call for their sensors does that.
    """
    stored = sensors.details(connection, sensor, "served").served
    if not stored or "last_value" in stored:
        return codec.load_served(stored)
    record = StoredRecord(lambda: nullcontext(connection), sensor, sensor.batches)
    for batch, old in batches.served_tallies(connection, sensor.id).items():
        if old.served.rows:
            whole = replace(old, last_value=_of_stored_batch(connection, record, batch).last_value)
            batches.change(connection, sensor.id, batch, served=codec.dump_served(whole))
    whole = replace(
        codec.load_served(stored), last_value=batches.served_total(connection, sensor.id).last_value
    )
    sensors.change(connection, sensor, served=codec.dump_served(whole), cursor=sensor.cursor + 1)
    return whole


def _of_stored_batch(connection: Connection, record: StoredRecord, batch: int) -> ServedTally:
    """For the rows that a batch labelled first, against their labels as they stand at the record's batch."""
    sensor, then = record.sensor, record.at(batch)
    due = then.due()[0].tolist()
    scored = {
        output: {
            key: label._asdict()
            for key, label in labels.to_score(connection, sensor.id, output, due, at=record.batch).items()
        }
        for output in then.settings.outputs
    }
    return score_rows(connection, sensor, rows.find(connection, sensor.id, "key", due).values(), scored)


def score_rows(
    connection: Connection, sensor: Sensor, due: Iterable[Stored], scored: Mapping[Output, Mapping[int, Json]]
) -> ServedTally:
    """`scored` has the labels' records by output and row."""
    answered = sorted((row for row in due if row.served), key=lambda row: (row.time, row.key))
    if not answered:
        return ServedTally()
    served, last_values, truth = {}, {}, {}
    for output, by_row in scored.items():
        own, slot = [by_row.get(row.key, {}) for row in answered], slot_of(sensor, output)
        spans = [label.get("span", 0) if output.numeric else 0 for label in own]
        got = [_got(connection, sensor, row, span, slot) for row, span in zip(answered, spans, strict=True)]
        y, low, high = zip(*got, strict=True)
        good = np.array([quality_of(row.served, slot) == "good" for row in answered], dtype=bool)
        values = codec.to_values(y, numeric=output.numeric)
        served[output.name] = Estimates(values, np.array(low, float), np.array(high, float), good=good)
        known = _last_known(connection, sensor, output, [max(row.seen, 0) for row in answered])
        last_values[output.name] = Estimates(np.where(present(values), known, output.blank(len(values))))
        cells = [label.get("number" if output.numeric else "text") for label in own]
        truth[output.name] = codec.to_values(cells, numeric=output.numeric)
    grades = np.array([row.served.get("grade") for row in answered], dtype=object)
    return ServedTally(*(tally(list(scored), made, truth, grades) for made in (served, last_values)))


def _last_known(connection: Connection, sensor: Sensor, output: Output, seen: Sequence[int]) -> Values:
    """The latest believed label as it stood at each of these batches."""
    latest = {}
    for batch in set(seen):
        found = labels.usable(connection, sensor.id, output, after=-1, through=batch, at=batch, last=1)
        latest[batch] = next(iter(found.y.tolist()), None)
    return codec.to_values([latest[batch] for batch in seen], numeric=output.numeric)


def _got(connection: Connection, sensor: Sensor, row: Stored, span: int, slot: int) -> list[Any]:
    """The value and its interval's ends that clients got; for a composite sample, their means over it."""
    if not span:
        return [_cell(row.served, part, slot) for part in _PARTS]
    covered = pages.last_rows(connection, sensor.id, span + 1, through=row.time)
    answers = [each.served for each in covered if each.served]
    cells = ([cell for each in answers if (cell := _cell(each, part, slot)) is not None] for part in _PARTS)
    return [fmean(own) if own else None for own in cells]


def _cell(served: Json, part: str, slot: int) -> Any:
    return served[part][slot] if slot < len(served[part]) else None
