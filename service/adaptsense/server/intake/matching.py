"""Which stored row a sample time belongs to."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.times import microseconds
from adaptsense.domain.timing import LEAST_TOLERANCE, SPACING_ROWS, match
from adaptsense.storage import rows
from adaptsense.storage.present import present_time
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader

_MANY = 200  # samples, beyond which reading all rows between them is quicker than reading around each


def rows_of_samples(connection: Connection, sensor: Sensor, samples: Sequence[int]) -> list[int | None]:
    """The key of each sample time's row, or None while it has none."""
    if not samples or sensor.newest is None or not sensor.schema.timed:
        return [None] * len(samples)
    reader, given = RowReader(connection, sensor.id, sensor.width), sensor.settings.label_tolerance
    present = present_time(connection, sensor)
    # The spacing tells only whether a sample past the present row has to wait for its own.
    pace = {
        "spacing": rows.spacing(connection, sensor.id) if max(samples) > present else 0,
        "newest": present,
    }
    reach = LEAST_TOLERANCE if given is None else microseconds(given)
    ordered, found = np.unique(samples), dict[int, int]()
    # Most samples have a row just before them, so first read only those stretches.
    for stretch in np.split(ordered, np.flatnonzero(np.diff(ordered) > reach) + 1):
        times, keys = reader.places(int(stretch[0]) - reach, int(stretch[-1]))
        at = match(sensor.settings, times, stretch, **pace)
        near = (at >= 0) & (stretch - times[at] <= reach) if len(times) else at >= 0
        found |= zip(stretch[near].tolist(), keys[at[near]].tolist(), strict=True)
    rest = ordered[~np.isin(ordered, list(found))] if given is None else ordered[:0]
    for stretch in [rest] if len(rest) > _MANY else rest[:, None]:
        first, last = int(stretch[0]), int(stretch[-1])
        first = min([first, *rows.times_beside(connection, sensor.id, first, -SPACING_ROWS)])
        last = max([last, *rows.times_beside(connection, sensor.id, last, SPACING_ROWS)])
        times, keys = reader.places(first, last)
        at = match(sensor.settings, times, stretch, **pace)
        found |= zip(stretch[at >= 0].tolist(), keys[at[at >= 0]].tolist(), strict=True)
    return [found.get(sample) for sample in samples]
