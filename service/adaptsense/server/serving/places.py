"""Where this process has got to in a sensor's rows, so that the next row needs no earlier one read.

Another process may store rows too. The sensor's counts of rows and edits are the stamp that tells.
"""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from adaptsense.domain.data import ALWAYS
from adaptsense.quality.following import Place
from adaptsense.storage import rows
from adaptsense.storage.sensors import Sensor

_APART = 200  # rows between the older marks, which a late row goes back to
_OLDER = 2


class _Mark(NamedTuple):
    time: int
    rows: int  # that the sensor had
    places: Mapping[str, Place]  # by output


class Places:
    """Thread-safe: its state is replaced whole."""

    def __init__(self) -> None:
        self._state: tuple[tuple[int, int], tuple[_Mark, ...]] = (-1, -1), ()

    def before(self, connection: Connection, sensor: Sensor, time: int) -> Mapping[str, Place]:
        """The latest places before that time that still hold; by output."""
        marks = self._sound(connection, sensor)
        return next((mark.places for mark in reversed(marks) if mark.time < time), {})

    def keep(self, before: Sensor, after: Sensor, changed_from: int, places: Mapping[str, Place]) -> None:
        """Once a request is committed that took the sensor from `before` to `after`, and changed no row
        that is earlier than `changed_from`."""
        stamp, marks = self._state
        marks = tuple(m for m in marks if m.time < changed_from) if stamp == _stamp(before) else ()
        if len(marks) > 2 and marks[-2].rows - marks[-3].rows < _APART:
            marks = (*marks[:-2], marks[-1])
        if places:
            time = max(place.stream.time for place in places.values())
            marks = (*marks[-_OLDER - 1 :], _Mark(time, after.rows, places))
        self._state = _stamp(after), marks

    def _sound(self, connection: Connection, sensor: Sensor) -> tuple[_Mark, ...]:
        (count, edits), marks = self._state
        if (count, edits) == _stamp(sensor) or not marks:
            return marks
        if edits != sensor.edits or count > sensor.rows:
            return ()
        earliest = rows.earliest_from(connection, sensor.id, count)
        marks = tuple(mark for mark in marks if mark.time < (ALWAYS[1] if earliest is None else earliest))
        self._state = _stamp(sensor), marks
        return marks


def _stamp(sensor: Sensor) -> tuple[int, int]:
    return sensor.rows, sensor.edits
