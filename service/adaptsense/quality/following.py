"""Follow a sensor's rows with a model's stream, from its checkpoint up to the rows that are to be answered.

The service, the library and the backtest all get their screened rows here.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from adaptsense.domain.data import Ints, Rows
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.effects import Effects
from adaptsense.quality.screened import Screened, joined
from adaptsense.quality.stream import WARM_UP_ROWS, Stream, fold, resume

_PAST_STEPS = 400
"""Rows from before the checkpoint are followed in stretches of so many usual steps, each by itself."""


class RowSource(Protocol):
    """A sensor's rows as a model sees them, in order of time."""

    def until(self, time: int, count: int) -> Rows:
        """The last rows at or before that time."""

    def between(self, after: int, through: int) -> Iterator[Rows]:
        """Some at a time, so that a long stretch takes little memory."""


class Place(NamedTuple):
    """How far a model has followed the rows."""

    stream: Stream
    recent: Screened  # the last rows, as far as they are needed


def start(model: CheckedModel, source: RowSource, time: int, kept: int) -> Place:
    return Place(*resume(model.watch, source.until(time, max(kept, WARM_UP_ROWS)), time, model.grade))


def advanced(model: CheckedModel, place: Place, rows: Rows, kept: int) -> Place:
    """Its `recent` has these rows, and `kept` rows before them."""
    stream, screened = fold(model.watch, model.tags, place.stream, rows)
    return Place(stream, joined([place.recent[max(len(place.recent) - kept, 0) :], screened]))


def follow(
    model: CheckedModel,
    source: RowSource,
    keys: Ints,
    times: Ints,
    spans: Ints | None = None,
    place: Place | None = None,
) -> Iterator[tuple[Ints, Effects, Place | None]]:
    """For some of the wanted rows at a time: their positions among `keys`, their effects, and the place
    after them.

    A `place` that an earlier call gave, and that lies before all of `times`, saves going back to the
    checkpoint. Rows from before the checkpoint give no place.
    """
    checkpoint, kept = model.watch.notes.through, model.model.lookback
    kept += 0 if spans is None else int(spans.max(initial=0))
    # Where a past row's stretch starts depends on its time alone, and not on which other rows are wanted.
    length = _PAST_STEPS * int(model.reference.spacing)
    origins = np.where(times > checkpoint, checkpoint, times // length * length - length // 4 - 1)
    for origin in sorted(set(origins.tolist())):
        wanted = np.flatnonzero(origins == origin)
        here = place if place and origin == checkpoint else start(model, source, origin, kept)
        for rows in source.between(max(origin, here.stream.time), int(times[wanted].max())):
            here = advanced(model, here, rows, kept)
            order = rows.keys.argsort()
            found = order[np.minimum(rows.keys.searchsorted(keys[wanted], sorter=order), len(rows) - 1)]
            if (among := rows.keys[found] == keys[wanted]).any():
                at, own = found[among] + len(here.recent) - len(rows), wanted[among]
                effects = Effects(model, here.recent, at, None if spans is None else spans[own])
                yield own, effects, here if origin == checkpoint else None


def screened_through(model: CheckedModel, source: RowSource, time: int, count: int) -> Place:
    """The place at a time after the checkpoint, with the last `count` rows up to it."""
    origin = model.watch.notes.through
    place = start(model, source, origin, count)
    for rows in source.between(origin, time):
        place = advanced(model, place, rows, count)
    return Place(place.stream, place.recent[max(len(place.recent) - count, 0) :])
