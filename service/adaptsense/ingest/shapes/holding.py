"""Rows from readings that come at different times: each tag's last reading is held."""

from typing import NamedTuple

import numpy as np

from adaptsense.core.data import Floats, Ints
from adaptsense.core.schema import LastReading
from adaptsense.core.times import microseconds
from adaptsense.ingest.table import Parsing

_PROOF = 2  # polls in a row, after its first, that show a tag to be polled
_MISSED = 2.5  # polls, after which such a tag has dropped out


class Polls(NamedTuple):
    """Sorted times."""

    every: Ints  # at which any tag had a reading
    shared: Ints  # at which a polling source sent several


def hold(
    parsing: Parsing, key: str, times: Ints, values: Floats, rows: Ints, polls: Polls | None = None
) -> Floats:
    """A tag's value at each time in `rows`, from its readings in time order and the last one remembered.

    A bad reading (NaN) is held like any other, so the tag is missing until a good one comes.
    """
    if before := parsing.held.get(key):
        place = np.searchsorted(times, before.time)
        times = np.insert(times, place, before.time)
        values = np.insert(values, place, np.nan if before.value is None else before.value)
    if not len(times):
        return np.full(len(rows), np.nan)
    paces, streaks = _streaks(times, polls, before)
    value = None if np.isnan(values[-1]) else float(values[-1])
    if before and before.time == times[-1] and before.value is not None and parsing.expect != "corrections":
        value = before.value  # of two readings for one time, the first stands
    parsing.held[key] = LastReading(int(times[-1]), value, int(paces[-1]), int(streaks[-1]))
    latest = np.searchsorted(times, rows, side="right") - 1
    ages = rows - times[latest]
    fresh = (latest >= 0) & (ages <= microseconds(parsing.settings.hold))
    if streaks.any():
        step = microseconds(parsing.settings.interval) if parsing.settings.interval else 0
        fresh &= (streaks[latest] < _PROOF) | (ages <= step + _MISSED * paces[latest])
    return np.where(fresh, values[latest], np.nan)


def _streaks(times: Ints, polls: Polls | None, before: LastReading | None) -> tuple[Ints, Ints]:
    """By reading, its pace and its polls, as `LastReading` has them."""
    paces, streaks = np.zeros((2, len(times)), np.int64)
    carried = before is not None and times[0] == before.time
    if polls is not None:
        kept = np.isin(times[1:], polls.shared) & (
            np.searchsorted(polls.every, times[1:]) <= np.searchsorted(polls.every, times[:-1], side="right")
        )
        places = np.arange(len(times))
        starts = np.maximum.accumulate(np.where(np.append(False, kept), 0, places))
        streaks = places - starts + (starts == 0) * (before.polls if before and carried else 0)
        paces = np.diff(times, prepend=times[0]) * (streaks > 0)
    if before:  # also for a resend of it
        paces[times == before.time], streaks[times == before.time] = before.pace, before.polls
    return paces, np.minimum(streaks, _PROOF)
