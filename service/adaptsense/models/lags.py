"""Tags as scaled channels, and each channel's means over bands of earlier rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from adaptsense.domain.data import Floats, Ints, Rows, Tag, Window
from adaptsense.domain.timing import within_lookback
from adaptsense.models.grades import MOST_GRADES
from adaptsense.quality.detectors import GAP

EDGES = np.array(
    [0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128, 180, 256, 360, 512, 720, 1000, 1400]
)
"""Band k holds the lags from EDGES[k] up to EDGES[k + 1]. Bands widen, as long dead times are less sharp."""
CATEGORIES = 8
"""How many of a categorical tag's values get a channel, the most frequent first."""

_SAMPLE = 4000
_GRADE_SCALE = 0.4
_GRID = 2.0**32  # channels are summed as integers, so that a sum does not depend on where the window starts
_IMPLAUSIBLE = 20  # in widths of a tag's usual range; a reading farther out counts as missing


def usual_range(values: Floats) -> tuple[float, float]:
    """Where nearly all of these finite values lie, leaving out the absurd."""
    middle = np.quantile(values, 0.5, method="lower")
    away = np.abs(values / 2 - middle / 2)
    if away.any():
        values = values[away / 100 <= np.quantile(away[away > 0], 0.8, method="lower")]
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    return (low, high) if low < high else (values.min(), values.max())


@dataclass(frozen=True)
class Lags:
    """A channel is a numeric tag in standard units, or an indicator of one value of a categorical tag."""

    columns: Ints  # each channel's tag
    codes: Floats  # the value that a channel indicates; NaN for a numeric one
    centre: Floats
    scale: Floats
    bounds: Floats  # the usual range in standard units, as rows of lows and highs
    edges: Ints
    spacing: Ints  # the usual step between rows, as a scalar
    grade: Ints = field(default_factory=lambda: np.array(-1))  # the tag that names the grade, if any

    @classmethod
    def fit(cls, window: Window, tags: Sequence[Tag], max_lag: int, grade: int | None = None) -> "Lags":
        """Channels for every tag that varies, and bands up to `max_lag`."""
        rows = window.rows[within_lookback(len(window.rows), window.at, max_lag)]
        running = np.flatnonzero(rows.running)
        x = rows.x[running[:: 1 + len(running) // _SAMPLE]]
        channels = []
        for column, tag in enumerate(tags):
            values = x[~np.isnan(x[:, column]), column]
            most = MOST_GRADES if column == grade else CATEGORIES
            for code in _frequent(values, most) if tag.categorical else [np.nan] * bool(len(values)):
                channel = (values == code).astype(float) if tag.categorical else values
                low, high = usual_range(channel)
                if 1e-12 * max(abs(low), abs(high)) < high / 2 - low / 2 < 1e150:
                    unit = (np.clip(channel, low, high) - low) / (high - low)
                    centre, scale = low + unit.mean() * (high - low), unit.std() * (high - low)
                    if column == grade:  # a rare grade is not expected to differ more than a common one
                        scale = _GRADE_SCALE
                    channels.append(
                        (column, code, centre, scale, (low - centre) / scale, (high - centre) / scale)
                    )
        columns, codes, centres, scales, *bounds = np.array(channels).reshape(-1, 6).T
        steps = np.diff(rows.times[-_SAMPLE:])
        spacing = np.quantile(steps[steps > 0], 0.5, method="lower") if (steps > 0).any() else 1
        edges = np.append(EDGES[max_lag >= EDGES], max_lag + 1)
        return cls(
            columns.astype(np.int64),
            codes,
            centres,
            scales,
            np.array(bounds),
            edges,
            np.array(spacing),
            np.array(-1 if grade is None else grade),
        )

    @property
    def lookback(self) -> int:
        return int(self.edges[-1]) - 1

    def grades(self, window: Window) -> Floats | None:
        """By wanted row, its grade's code."""
        return None if self.grade < 0 else window.rows.x[window.at, int(self.grade)]

    def narrowed(self, channels: Ints, bands: int) -> "Lags":
        return replace(
            self,
            columns=self.columns[channels],
            codes=self.codes[channels],
            centre=self.centre[channels],
            scale=self.scale[channels],
            bounds=self.bounds[:, channels],
            edges=self.edges[: bands + 1],
        )

    def features(self, window: Window) -> Floats:
        """Finite means by wanted row, channel and band.

        Lags count usual steps of time, and stop at a gap, a lot's start or a row that is not running. A band
        without a reading takes the next newer band's mean, or else the next older one's, or else 0.
        """
        single, mean = window.spread()
        if single is not window:
            chunks = range(0, len(single), _SAMPLE)
            return mean(np.concatenate([self.features(single[start : start + _SAMPLE]) for start in chunks]))
        first = max(int(window.at.min()) - self.lookback, 0)
        rows, at = window.rows[first : window.at.max() + 1], window.at - first
        channels, ends = self._channels(rows.x), self._band_ends(rows, at)
        missing = np.isnan(channels)
        if missing.any():
            channels[missing] = 0
            counts = _running_sums(~missing)[ends]
        else:
            counts = ends[..., None]
        sums = _running_sums(np.rint(channels * _GRID).astype(np.int64))[ends]
        counts = counts[:, :-1] - counts[:, 1:]
        means = (sums[:, :-1] - sums[:, 1:]) / (np.where(counts, counts, np.nan) * _GRID)
        if not counts.all():
            for bands in (means, means[:, ::-1]):
                for band in range(1, bands.shape[1]):
                    np.copyto(bands[:, band], bands[:, band - 1], where=np.isnan(bands[:, band]))
            means[np.isnan(means)] = 0
        return np.ascontiguousarray(means.transpose(0, 2, 1))

    def _channels(self, x: Floats) -> Floats:
        x, (indicates, low, high, far) = x.take(self.columns, axis=1), self._limits
        if indicates:
            x = np.where(np.isnan(self.codes) | np.isnan(x), x, x == self.codes)
        with np.errstate(over="ignore"):
            z = (x - self.centre) / self.scale
        z[np.abs(z) > far] = np.nan
        return np.minimum(np.maximum(z, low, out=z), high, out=z)

    @cached_property
    def _limits(self) -> tuple[bool, Floats, Floats, Floats]:
        """Whether any channel is an indicator; where readings are clipped; and where they are missing."""
        low, high = self.bounds
        width = high - low
        return not np.isnan(self.codes).all(), low - width, high + width, _IMPLAUSIBLE * width

    def _band_ends(self, rows: Rows, at: Ints) -> Ints:
        """By wanted row and edge: one past the newest row that is at least that lag old."""
        spacing, oldest = int(self.spacing), at - self.lookback
        breaks = (rows.times[1:] - rows.times[:-1] > GAP * spacing) | ~(rows.running[:-1] & rows.running[1:])
        if rows.starts is not None:
            breaks |= rows.starts[1:] != rows.starts[:-1]
        if breaks.any():
            starts = np.append(0, np.maximum.accumulate(np.where(breaks, np.arange(1, len(rows)), 0)))
            oldest = np.maximum(starts[at], oldest)
        ends = rows.times.searchsorted(
            rows.times[at, None] - (self.edges * spacing - spacing // 2), side="right"
        )
        ends = np.minimum(np.maximum(ends, oldest[:, None]), at[:, None])
        ends[:, 0] = at + 1
        return ends


def _frequent(codes: Floats, most: int) -> list[float]:
    values, counts = np.unique(codes, return_counts=True)
    return values[np.argsort(-counts, kind="stable")[:most]].tolist()


def _running_sums(values: Ints) -> Ints:
    sums = np.zeros((len(values) + 1, values.shape[1]), dtype=np.int64)
    values.cumsum(axis=0, out=sums[1:])
    return sums
