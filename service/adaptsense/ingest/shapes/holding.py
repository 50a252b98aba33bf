"""Rows from readings that come at different times: each tag's last reading is held."""

import numpy as np

from adaptsense.core.data import Floats, Ints
from adaptsense.core.times import microseconds
from adaptsense.ingest.table import Parsing


def hold(parsing: Parsing, key: str, times: Ints, values: Floats, rows: Ints) -> Floats:
    """A tag's value at each time in `rows`, from its readings in time order and the last one remembered.

    A bad reading (NaN) is held like any other, so the tag is missing until a good one comes.
    """
    if before := parsing.held.get(key):
        place = np.searchsorted(times, before[0])
        times = np.insert(times, place, before[0])
        values = np.insert(values, place, np.nan if before[1] is None else before[1])
    if not len(times):
        return np.full(len(rows), np.nan)
    parsing.held[key] = int(times[-1]), None if np.isnan(values[-1]) else float(values[-1])
    latest = np.searchsorted(times, rows, side="right") - 1
    fresh = (latest >= 0) & (rows - times[latest] <= microseconds(parsing.settings.hold))
    return np.where(fresh, values[latest], np.nan)
