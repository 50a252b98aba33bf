"""A sensor's latest stored rows, kept in this process for the views that look back.

Without them, each prediction would read its whole lot from the database.
"""

from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import ALWAYS, Rows
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader

_TOPIC = "latest rows"


class _Kept(NamedTuple):
    rows: Rows  # all stored rows from the first of these on
    arrived: int  # how many the sensor had
    room: int


def stored_before(reader: RowReader, sensor: Sensor, time: int, key: int, count: int) -> Rows:
    """As `RowReader.before`."""
    memo, stamp = sensor.definition.memo, (sensor.edits, sensor.width)
    known, kept = memo.get(_TOPIC, (None, None))
    if known != stamp or kept.room < 2 * count or not 0 <= sensor.rows - kept.arrived <= kept.room:
        kept = _Kept(reader.before(ALWAYS[1], -1, 2 * count, sensor.rows), sensor.rows, 2 * count)
    elif sensor.rows > kept.arrived:
        new = reader.read(np.arange(kept.arrived, sensor.rows).tolist())
        kept = _Kept(Rows.merged([kept.rows, new])[-kept.room :], sensor.rows, kept.room)
    memo[_TOPIC] = stamp, kept
    found = kept.rows.before(time, key)
    if len(found) >= count or len(kept.rows) < kept.room:
        return found[-count:]
    return reader.before(time, key, count, sensor.rows)
