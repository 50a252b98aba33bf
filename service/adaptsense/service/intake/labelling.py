"""Turn changed lab results into labels, and those into a batch."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.labelling import labels_of
from adaptsense.core.lane import Predicted
from adaptsense.core.metrics import Tally
from adaptsense.core.problems import BadInput
from adaptsense.core.step import tally_of
from adaptsense.core.strategy import Estimates
from adaptsense.store import batches, codec, labels, results, rows, sensors
from adaptsense.store.database import chunks, now
from adaptsense.store.record import StoredRecord
from adaptsense.store.sensors import Sensor


@dataclass
class _Changes:
    labelled: int = 0
    revised: int = 0
    horizon: int = batches.NO_HORIZON


def add_to_history(connection: Connection, sensor: Sensor, touched: Collection[int]) -> None:
    changes = _relabel(connection, sensor, touched, 0)
    history = _record(connection, sensor, 0).stored
    horizon = max(history.horizon, changes.horizon)
    batches.change(connection, sensor.id, 0, labelled=history.labelled + changes.labelled, horizon=horizon)


def close_history(connection: Connection, sensor: Sensor) -> None:
    """Let the lanes start. Rows that are no later than the history's last label can never be scored."""
    record = _record(connection, sensor, 0)
    for output in sensor.settings.outputs:
        if not len(record.labels(output, after=-1, through=0, last=1)):
            targets = output.name if output.numeric else " and ".join(sensor.settings.targets)
            raise BadInput(
                f"the history has no usable label for {targets}; "
                "send rows with ?more=true, and their labels in a last request without it",
                column=output.name if output.numeric else None,
            )
    if not sensor.schema.tags:
        raise BadInput("the history has no tag; send a table with at least one column besides the targets")
    for number in range(sensor.batches + 1):
        batches.change(connection, sensor.id, number, rows=sensor.rows, tags=len(sensor.schema.tags))
    if sensor.schema.timed:
        labels.bar_from_scoring(connection, sensor.id, record.stored.horizon)
    sensors.change(connection, sensor, started=True, label_received=now())


def make_batch(connection: Connection, sensor: Sensor, touched: Collection[int]) -> int | None:
    """The new batch's number; None if no label changed."""
    number = sensor.batches + 1
    changes = _relabel(connection, sensor, touched, number)
    if not changes.labelled and not changes.revised:
        return None
    sizes = {"rows": sensor.rows, "tags": len(sensor.schema.tags)}
    batches.add(
        connection, sensor.id, number, received=now(), paused=sensor.settings.paused, **sizes, **vars(changes)
    )
    record = _record(connection, sensor, number)
    tallies = {batch: _served_tally(connection, record, batch) for batch in [*record.rescored(), number]}
    for batch, tally in tallies.items():
        batches.change(connection, sensor.id, batch, served=codec.dump(tally))
    if len(tallies) > 1:
        total = batches.served_total(connection, sensor.id)
    else:
        total = codec.load(Tally, sensors.details(connection, sensor, "served").served) + tallies[number]
    sensors.change(
        connection,
        sensor,
        batches=number,
        served=codec.dump(total),
        cursor=sensor.cursor + 1,
        label_received=now(),
    )
    return number


def _record(connection: Connection, sensor: Sensor, batch: int) -> StoredRecord:
    """Read inside the caller's transaction."""
    return StoredRecord(lambda: nullcontext(connection), sensor, batch)


def _relabel(connection: Connection, sensor: Sensor, touched: Collection[int], batch: int) -> _Changes:
    changes = _Changes()
    for keys in chunks(sorted(touched)):
        _relabel_rows(connection, sensor, keys, batch, changes)
    return changes


def _relabel_rows(
    connection: Connection, sensor: Sensor, keys: Sequence[int], batch: int, changes: _Changes
) -> None:
    found = rows.find(connection, sensor.id, "key", keys)
    standing = [
        r for r in results.current(connection, sensor.id, "row_key", keys) if codec.value_of(r) is not None
    ]
    latest = {(r.target, r.row_key): r for r in sorted(standing, key=lambda result: result.sampled)}
    by_target = {
        target: codec.to_values(
            [codec.value_of(r) if (r := latest.get((target, key))) else None for key in keys],
            numeric=sensor.schema.numeric.get(target, True),
        )
        for target in sensor.settings.targets
    }
    running = np.array([found[key].running for key in keys], dtype=bool)
    before = {
        (label.output, label.row_key): label
        for label in labels.of_rows(connection, sensor.id, keys, at=batch)
    }
    records, replaced = [], []
    for output, values in labels_of(sensor.settings, by_target, running).items():
        for key, value in zip(keys, codec.to_cells(values), strict=True):
            old = before.get((output, key))
            if value != (codec.value_of(old) if old else None):
                replaced += [old.id] if old else []
                records.append(
                    {"sensor_id": sensor.id, "output": output, "row_key": key, "time": found[key].time}
                    | {
                        "seen": found[key].seen,
                        "batch": batch,
                        "first_batch": old.first_batch if old else batch,
                    }
                    | codec.value_columns(value)
                )
    labels.add(connection, records, replaced, batch)
    changed = {record["row_key"] for record in records}
    first = [key for key in keys if key in changed and found[key].batch is None]
    rows.mark_labelled(connection, sensor.id, first, batch)
    changes.labelled += len(first)
    changes.revised += len(changed) - len(first)
    changes.horizon = max([changes.horizon, *(r.sampled for r in standing if r.row_key in changed)])


def _served_tally(connection: Connection, record: StoredRecord, batch: int) -> Tally:
    """What clients got for the rows that a batch labelled first, against their labels as they now stand."""
    keys, _ = record.at(batch).due()
    found = rows.find(connection, record.sensor.id, "key", keys.tolist())
    served = {key: found[key].served for key in keys.tolist() if found[key].served}
    outputs = {}
    for index, output in enumerate(record.sensor.settings.outputs):
        y, low, high = ([answer[part][index] for answer in served.values()] for part in ("y", "low", "high"))
        outputs[output.name] = Estimates(
            codec.to_values(y, numeric=output.numeric), np.array(low, float), np.array(high, float)
        )
    return tally_of(
        record.sensor.settings, record, Predicted(np.array(list(served), dtype=np.int64), outputs)
    )
