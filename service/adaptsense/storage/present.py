"""Where a sensor's rows have got to. That is its newest row, unless a wrong clock stamped some ahead."""

from itertools import pairwise

import numpy as np
from sqlalchemy import Connection, Text, bindparam, cast, func, select, update

from adaptsense.domain.data import SECOND, Json
from adaptsense.domain.timing import spacing_of
from adaptsense.storage import pages, rows
from adaptsense.storage.database import now
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.tables import drafts, sensors
from adaptsense.support.packing import json_text

_AMONG = 200  # the newest rows, which may be ahead where the wall clock cannot tell
_SLACK = 60 * SECOND  # by which sound clocks may differ
_LIVE_STEPS = 4  # a row that is at most so many usual steps behind the wall clock is live
_GAP = 1.5  # usual steps: a longer step has left a row out
_AS_READ = ("id", "stamp", "rows", "edits", "batches", "waiting")
_ADVANCE = update(sensors).where(
    *(sensors.c[name] == bindparam(f"old_{name}") for name in _AS_READ),
    func.coalesce(cast(sensors.c.held, Text), "null") == bindparam("old_held", type_=Text),
    sensors.c.id.not_in(select(drafts.c.sensor_id)),
)


def advance(connection: Connection, sensor: Sensor, added: int, newest: int, held: Json | None) -> bool:
    """Count rows that are the sensor's newest, and lock it. False if it has changed since it was read."""
    old = {f"old_{name}": getattr(sensor, name) for name in _AS_READ} | {"old_held": json_text(sensor.held)}
    new = {"rows": sensor.rows + added, "newest": newest, "row_received": now(), "held": held}
    return bool(connection.execute(_ADVANCE, old | new).rowcount)


def present_time(connection: Connection, sensor: Sensor) -> int:
    """The time of the present row; 0 without rows.

    Where rows arrive out of order, either the last one is late or those after it are ahead. The wall clock
    decides that for live rows. In a replay, a late row closes the gap to the rows after it, and a present
    one leaves it open.
    """
    newest = sensor.newest or 0
    last = rows.find(connection, sensor.id, "key", [sensor.rows - 1]).get(sensor.rows - 1)
    if not sensor.schema.timed or not sensor.newest or (last and last.time == newest):
        return newest
    latest = pages.last_rows(connection, sensor.id, _AMONG)[::-1]
    spacing, clock = spacing_of(np.array([row.time for row in latest], np.int64)), now()

    def is_live(time: int) -> bool:
        return clock - _LIVE_STEPS * spacing - _SLACK <= time <= clock + _SLACK

    if is_live(newest):
        return newest
    if last and is_live(last.time):
        return pages.last_rows(connection, sensor.id, 1, through=clock + _SLACK)[0].time
    # Only a row that a prediction was asked for can tell the present. Others may be a backfill.
    asked = max((row.key for row in latest if row.served), default=None)
    if asked is None:
        return newest
    reached = max(row.time for row in latest if row.key >= asked)
    later = [row.time for row in latest if row.time >= reached]
    return next((time for time, after in pairwise(later) if after - time > _GAP * spacing), newest)
