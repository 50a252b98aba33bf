"""Rows from readings that come at different times: each tag's last good value is held."""

from datetime import timedelta

import numpy as np

from adaptsense.core.data import Floats, Ints
from adaptsense.ingest.table import Parsing


def microseconds(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1)


def hold(parsing: Parsing, key: str, times: Ints, values: Floats, rows: Ints) -> Floats:
    """A tag's value at each time in `rows`, from its readings in time order and the last one remembered.

    A bad reading (NaN) is missing at its own time. The last good one is remembered.
    """
    good = ~np.isnan(values)
    bad_times, times, values = times[~good], times[good], values[good]
    before = parsing.recall("held", key)
    if before:
        place = np.searchsorted(times, before[0])
        times, values = np.insert(times, place, before[0]), np.insert(values, place, before[1])
    if not len(times):
        return np.full(len(rows), np.nan)
    parsing.remember("held", key, [int(times[-1]), float(values[-1])])
    latest = np.searchsorted(times, rows, side="right") - 1
    held = np.where(
        (latest >= 0) & (rows - times[latest] <= microseconds(parsing.settings.hold)), values[latest], np.nan
    )
    if len(bad_times):
        held[np.isin(rows, bad_times)] = np.nan
    return held
