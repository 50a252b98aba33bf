"""Which row a sample belongs to, when its label counts as known, and which rows a window holds."""

import numpy as np

from adaptsense.domain.data import SECOND, Bools, Examples, Ints
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.times import microseconds

SPACING_ROWS = 50
LEAST_TOLERANCE = 600 * SECOND
RETIMED = 20 * 3600 * SECOND
"""A sample id that returns within this time is the same sample. Later, it may be a number used each day."""
_MOST_STEPS = 10  # a step between rows of more than this many usual ones is an outage, not a slower pace


def spacing_of(times: Ints) -> int:
    """The usual step between the latest of these sorted times; 0 where there is no step yet."""
    steps = np.diff(times[-SPACING_ROWS:])
    return int(np.median(steps[steps > 0])) if (steps > 0).any() else 0


def delay_of(settings: SensorSettings, *, timed: bool, spacing: int) -> int:
    """`label_delay` in the unit of the rows' times. With times, a delay in rows is that many usual steps."""
    delay = settings.label_delay or 0
    if isinstance(delay, int):
        return min(delay * (spacing if timed else 1), 2**60)
    if not timed:
        raise BadInput(
            "label_delay is a duration, but the rows have no times; name a time column, or give rows"
        )
    return microseconds(delay)


def match(settings: SensorSettings, times: Ints, samples: Ints, *, spacing: int, newest: int) -> Ints:
    """For each sample time, the index of the latest of the sorted `times` at or before it; -1 for none.

    Unless `label_tolerance` is set, `times` must hold SPACING_ROWS rows on either side of each sample.
    A sample that lies a whole step or more past the `newest` row is ahead of its own row, and waits for it.
    Rows past that one are stamped ahead, and match only their own samples.
    """
    if not len(times):
        return np.full(len(samples), -1)
    at = np.searchsorted(times, samples, side="right") - 1
    ages, given = samples - times[at], settings.label_tolerance
    near = ages <= (LEAST_TOLERANCE if given is None else microseconds(given))
    if given is None:
        rows, places = np.unique(at[~near], return_inverse=True)
        near[~near] = ages[~near] <= np.array([_spacing_around(times, row) for row in rows.tolist()])[places]
    ahead = (samples - newest >= spacing) & (times[at] <= newest) & bool(spacing)
    return np.where(near & ~ahead, at, -1)


def _spacing_around(times: Ints, row: int) -> int:
    """The rows' pace where the step after this row lies. That step itself may be an outage."""
    if row < 0:
        return 0
    before, after = times[max(row - SPACING_ROWS + 1, 0) : row + 1], times[row + 1 : row + SPACING_ROWS]
    usual = max(spacing_of(before), spacing_of(after))
    beside = np.concatenate([np.diff(before[-2:]), np.diff(after[:2])])
    return int(max([usual, *beside[beside <= _MOST_STEPS * usual]]))


def seen_by(times: Ints, horizons: Ints, delay: int) -> Ints:
    """For rows whose arrival is unknown: the last batch whose labels were all known before each of them.

    `horizons[k]` is the latest sample time in batches 0 to k. The result is -1 before the history was known.
    """
    return np.searchsorted(horizons + delay, times, side="left") - 1


def labels_ahead(examples: Examples, settings: SensorSettings) -> Ints:
    """By label, how many labels back lies the latest one that was known when its row was predicted.

    The history's labels take the pace of the live ones. Without any of those, `label_delay` decides.
    """
    labels, places = examples.labels, np.arange(len(examples))
    live = labels.seen >= 0
    if live.any():
        arrived = np.minimum.accumulate(labels.batch[::-1])[::-1]
        ahead = np.maximum(places - np.searchsorted(arrived, labels.seen, side="right") + 1, 1)
        ahead[~live] = np.resize(ahead[live], (~live).sum())
        return ahead
    delay = settings.label_delay or 0
    moments, delay = (
        (labels.keys, delay) if isinstance(delay, int) else (examples.window.times, microseconds(delay))
    )
    moments = np.maximum.accumulate(moments)
    return np.maximum(places - np.searchsorted(moments, moments - delay, side="left") + 1, 1)


def within_lookback(count: int, at: Ints, lookback: int) -> Bools:
    """Which of `count` consecutive rows are wanted, or at most `lookback` before a wanted one."""
    edges = np.bincount(np.maximum(at - lookback, 0), minlength=count + 1) - np.bincount(
        at + 1, minlength=count + 1
    )
    return np.cumsum(edges[:count]) > 0
