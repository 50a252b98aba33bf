"""Rows from readings that come at different times: each tag's last reading is held."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import ALWAYS, Bools, Floats, Ints, rows_at_once
from adaptsense.domain.names import name_key
from adaptsense.domain.schema import LastReading
from adaptsense.domain.times import microseconds
from adaptsense.tables.ingest.table import Parsing

_PROOF = 2  # polls in a row, after its first, that show a tag to be polled
_MISSED = 2.5  # polls, after which such a tag has dropped out


class Readings(NamedTuple):
    """In order of tag, and then of time."""

    tags: Ints  # places in a list of keys
    times: Ints
    values: Floats


class Polls(NamedTuple):
    """Sorted times."""

    every: Ints  # at which any tag had a reading
    shared: Ints  # at which a polling source sent several


def hold(
    parsing: Parsing, keys: Sequence[str], new: Readings, rows: Ints, polls: Polls | None = None
) -> Floats:
    """Each tag's value at the sorted times in `rows`, from these readings and the last ones remembered.

    A bad reading (NaN) is held like any other, so the tag is missing until a good one comes.
    """
    x, size = np.empty((len(rows), len(keys))), rows_at_once(len(rows))
    for first in range(0, len(keys), size):  # some tags at a time, to bound the memory
        part = slice(*new.tags.searchsorted([first, first + size]))
        some = Readings(new.tags[part] - first, new.times[part], new.values[part])
        x[:, first : first + size] = _hold(parsing, keys[first : first + size], some, rows, polls)
    return x


def _hold(parsing: Parsing, keys: Sequence[str], new: Readings, rows: Ints, polls: Polls | None) -> Floats:
    known = {tag: parsing.held[key] for tag, key in enumerate(keys) if key in parsing.held}
    before = np.full((len(keys), 3), np.iinfo(np.int64).min)  # by tag, the remembered time, pace and polls
    before[list(known)] = np.reshape([(last.time, last.pace, last.polls) for last in known.values()], (-1, 3))
    tags = np.concatenate([np.array(list(known), np.int64), new.tags])
    if not len(tags):
        return np.full((len(rows), len(keys)), np.nan)
    times = np.concatenate([before[list(known), 0], new.times])
    values = np.concatenate([np.array([last.value for last in known.values()], float), new.values])
    order = np.lexsort((times, tags))
    tags, times, values = tags[order], times[order], values[order]
    starts = np.concatenate([[True], tags[1:] != tags[:-1]])  # each tag's first reading
    paces, streaks = _streaks(times, starts, polls, before[tags])

    ends = np.concatenate([starts[1:], [True]])
    newest = (each[ends].tolist() for each in (tags, times, values, paces, streaks))
    for tag, time, value, pace, streak in zip(*newest, strict=True):
        last = known.get(tag)
        if last and last.time == time and last.value is not None and parsing.expect != "corrections":
            value = last.value  # of two readings for one time, the first stands
        parsing.held[keys[tag]] = LastReading(time, value if value == value else None, pace, streak)

    longest = microseconds(parsing.settings.hold)
    step = microseconds(parsing.settings.interval) if parsing.settings.interval else 0
    polled = np.minimum(step + _MISSED * paces, longest).astype(np.int64)
    expires = times + np.where(streaks < _PROOF, longest, polled)
    if parsing.settings.lot and (lot := name_key(parsing.settings.lot)) in keys:
        expires[tags == keys.index(lot)] = ALWAYS[1]  # a lot's name is sent once, and holds until the next
    latest = np.full((len(rows) + 1, len(keys)), -1)  # by row and tag, the reading that it shows
    np.maximum.at(latest, (rows.searchsorted(times), tags), np.arange(len(times)))
    latest = np.maximum.accumulate(latest[:-1])
    return np.where((latest >= 0) & (rows[:, None] <= expires[latest]), values[latest], np.nan)


def _streaks(times: Ints, starts: Bools, polls: Polls | None, before: Ints) -> tuple[Ints, Ints]:
    """By reading, its pace and its polls, as `LastReading` has them. `before` is by reading too."""
    paces, streaks = np.zeros((2, len(times)), np.int64)
    remembered = times == before[:, 0]  # or a resend of that reading
    if polls is not None:
        previous, places = np.concatenate([times[:1], times[:-1]]), np.arange(len(times))
        shared = polls.shared.searchsorted(times, "right") > polls.shared.searchsorted(times)
        follows = (
            shared
            & ~starts
            & (polls.every.searchsorted(times) <= polls.every.searchsorted(previous, "right"))
        )
        began = np.maximum.accumulate(np.where(follows, 0, places))
        streaks = places - began + np.where(starts & remembered, before[:, 2], 0)[began]
        paces = (times - previous) * (streaks > 0)
    return np.where(remembered, before[:, 1], paces), np.minimum(
        np.where(remembered, before[:, 2], streaks), _PROOF
    )
