"""Which of an analyser's readings are analyses of the product, and when their samples were taken."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from adaptsense.domain.data import SECOND, Bools, Floats, Ints, Rows

CALIBRATION = 3600 * SECOND
"""How long a calibration usually lasts at most."""
_JITTER = 0.03  # of a large step between rows. A held output may move by this much
_STANDS_OUT = 6  # times a large ordinary distance from the neighbours' median
_BRIDGED = 2.5  # usual cycles, across which values are interpolated


def spread_of(errors: Floats) -> float:
    """Their standard deviation, if they were normal. A fifth of them may be wild."""
    return float(np.quantile(np.abs(errors), 0.8)) / 1.28 + 1e-150


def jitter_of(values: Floats) -> float:
    steps = np.abs(np.diff(values))
    steps = steps[~np.isnan(steps)]
    return _JITTER * float(np.quantile(steps, 0.9)) if len(steps) else 0


def fresh(rows: Rows, values: Floats, jitter: float) -> Bools:
    """Which rows bring a new analysis. One that repeats the row before is a hold."""
    return rows.running & ~np.isnan(values) & ~(np.abs(np.diff(values, prepend=np.nan)) <= jitter)


def nearest(times: Ints, wanted: Ints, spacing: int) -> tuple[Ints, Bools]:
    """The row for each wanted time, and whether it is near enough."""
    at = np.maximum(times.searchsorted(wanted + spacing // 2, side="right") - 1, 0)
    return at, np.abs(times[at] - wanted) <= 1.5 * spacing


@dataclass(frozen=True)
class Analyses:
    """Past values, at the times when they were first shown."""

    times: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: slice | Ints | Bools) -> "Analyses":
        return Analyses(self.times[index], self.values[index])

    @property
    def cycle(self) -> int:
        return max(int(np.median(np.diff(self.times))), 1)

    def without_calibrations(self) -> "Analyses":
        """Hampel's filter, for short stretches and for those of up to two hours."""
        sound, longest = np.ones(len(self), bool), 2 * CALIBRATION // self.cycle
        for count in (3, int(np.clip(longest, 6, 240)) if self.cycle >= SECOND else 8):
            away = np.abs(self.values - median_filter(self.values, 2 * count + 1, mode="mirror"))
            if away.any():
                sound &= away <= _STANDS_OUT * np.quantile(away[away > 0], 0.6)
        return self[sound]

    def at(self, times: Ints) -> Floats:
        """What it would have shown at these times, which may have any shape. NaN where it was out."""
        after = np.clip(self.times.searchsorted(times), 1, len(self) - 1)
        first, last = self.times[after - 1], self.times[after]
        inside = (first <= times) & (times <= last) & (last - first <= _BRIDGED * self.cycle)
        values = np.interp(times - self.times[0], self.times - self.times[0], self.values)
        return np.where(inside | (times == first) | (times == last), values, np.nan)
