"""Which row a sample belongs to, when its label counts as known, and which rows a window holds."""

from datetime import timedelta

import numpy as np

from adaptsense.core.data import SECOND, Bools, Ints
from adaptsense.core.problems import BadInput
from adaptsense.core.settings.sensor import SensorSettings

SPACING_ROWS = 50
_MICROSECOND = timedelta(microseconds=1)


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
    return delay // _MICROSECOND


def tolerance_of(settings: SensorSettings, spacing: int) -> int:
    if settings.label_tolerance is None:
        return max(600 * SECOND, spacing)
    return settings.label_tolerance // _MICROSECOND


def match(times: Ints, samples: Ints, *, tolerance: int, spacing: int, newest: int) -> Ints:
    """For each sample time, the index of the latest of the sorted `times` at or before it; -1 for none.

    A sample that lies a whole step or more past the `newest` row is ahead of its own row, and waits for it.
    """
    if not len(times):
        return np.full(len(samples), -1)
    at = np.searchsorted(times, samples, side="right") - 1
    ahead = (samples - newest >= spacing) if spacing else np.zeros(len(samples), dtype=bool)
    return np.where((samples - times[at] <= tolerance) & ~ahead, at, -1)


def seen_by(times: Ints, horizons: Ints, delay: int) -> Ints:
    """For rows whose arrival is unknown: the last batch whose labels were all known before each of them.

    `horizons[k]` is the latest sample time in batches 0 to k. The result is -1 before the history was known.
    """
    return np.searchsorted(horizons + delay, times, side="left") - 1


def within_lookback(count: int, at: Ints, lookback: int) -> Bools:
    """Which of `count` consecutive rows are wanted, or at most `lookback` before a wanted one."""
    edges = np.bincount(np.maximum(at - lookback, 0), minlength=count + 1) - np.bincount(
        at + 1, minlength=count + 1
    )
    return np.cumsum(edges[:count]) > 0
