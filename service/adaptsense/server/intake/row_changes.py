"""Change or delete stored rows, so that earlier batches still see them as they were."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.storage import batches, labels, rows
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor


def overwrite(
    connection: Connection,
    sensor: Sensor,
    records: Sequence[Stored],
    new: Mapping[int, Json],
    *,
    by_hand: bool = False,
) -> None:
    """`new` has the same columns for each record's key. What a person overwrites is always kept."""
    if not records:
        return
    last = batches.get(connection, sensor.id, sensor.batches)
    arrived = last.rows if last and sensor.started else 0
    kept = {r.key for r in records if by_hand or (r.key < arrived and r.since <= sensor.batches)}
    rows.keep_former(connection, sensor.id, sorted(kept), _next_batch(sensor))
    since = {r.key: _next_batch(sensor) if r.key in kept else r.since for r in records}
    rows.change(connection, sensor.id, {key: values | {"since": since[key]} for key, values in new.items()})


def remove(connection: Connection, sensor: Sensor, keys: Sequence[int]) -> None:
    rows.keep_former(connection, sensor.id, keys, _next_batch(sensor))
    rows.remove(connection, sensor.id, keys)


def first_reader(connection: Connection, sensor: Sensor, time: int) -> int | None:
    """The earliest batch with a label whose row, or its lags, may have read the rows from that time on."""
    found = (labels.earliest_from(connection, sensor.id, output, time) for output in sensor.settings.outputs)
    return min((batch for batch in found if batch is not None), default=None) if sensor.started else None


def _next_batch(sensor: Sensor) -> int:
    return sensor.batches + 1 if sensor.started else 0
