"""Between lab results, a prediction follows what the analyser's latest values say about the model's error.

It carries nothing from row to row: each row filters the values in its own lookback.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import SECOND, Bools, Floats, Ints, Rows, Window
from adaptsense.domain.strategy import Estimates
from adaptsense.models.analyser.correction import Correction
from adaptsense.models.analyser.readings import CALIBRATION, fresh, nearest
from adaptsense.models.scales import Scales

Predict = Callable[[Window], Estimates]
VALUES = 40
"""That one row filters, besides the newest."""
_GATE = 4.5  # standard deviations, past which a value is not believed
_DISPUTING = 3  # values in a row, at least


@dataclass(frozen=True)
class Follower:
    """Variances and widths are on the analyser's scale. Durations are in the unit of the rows' times."""

    column: Ints
    floor: Floats  # as in Scales; 0 for the linear scale
    jitter: Floats
    correction: Correction
    delay: Ints
    spacing: Ints
    cycle: Ints  # between two analyses
    pace: Ints  # of the earlier values, one in so long is used
    reach: Ints  # how many rows back a value may have been shown
    noise: Floats  # the variance of one value
    wander: Floats  # that the model's error gains in a unit of time
    strays: Floats  # the standard deviation of the model's error by itself
    half_width: Floats  # while values arrive; NaN with too few lab results to tell
    refuted: Bools  # by the latest lab result, so that no value is believed

    @property
    def lookback(self) -> int:
        """On top of the model's."""
        return int(self.reach) + max(self._rows_in(self.delay), self._rows_in(self.pace)) + 1

    @property
    def scales(self) -> Scales:
        return Scales(float(self.floor) or None)

    def _rows_in(self, duration: Ints) -> int:
        """At most, where rows come unevenly."""
        return 2 * int(duration // self.spacing) + 1

    def predict(self, window: Window, model: Predict) -> Estimates:
        """Made-up rows get the model's answer alone: the analyser would cancel any move that they try."""
        if window.moments is not None or not len(window) or self.refuted:
            return model(window)
        single, mean = window.spread()
        if single is not window:
            return _averaged(self.predict(single, model), mean)
        rows, at, scaled = window.rows, window.at, self.scales.labels
        values = scaled(np.clip(rows.x[:, self.column], -1e150, 1e150))
        shown = self._latest(rows, values, at)
        sampled, near = nearest(rows.times, rows.times[shown] - self.delay, int(self.spacing))
        sampled = np.minimum(sampled, shown)
        given = (shown >= 0) & near & (shown - sampled <= self._rows_in(self.delay)) & rows.running[sampled]
        if rows.starts is not None:
            given &= rows.starts[sampled] == rows.starts[at, None]
        wanted, places = np.unique(np.append(at, sampled[given]), return_inverse=True)
        made, own = model(Window(rows, wanted)), places[: len(at)]
        errors, times = np.full(shown.shape, np.nan), rows.times[sampled]
        errors[given] = (
            self.correction(values[shown[given]], times[given]) - scaled(made.y)[places[len(at) :]]
        )
        ages = (rows.times[at, None] - rows.times[shown]).astype(float)
        return self._estimates(made, own, *self._filtered(errors, np.where(given, ages, 0)))

    def _latest(self, rows: Rows, values: Floats, at: Ints) -> Ints:
        """By wanted row, the rows that showed its values, oldest first; -1 for none."""
        new = np.flatnonzero(fresh(rows, values, float(self.jitter)))
        opens = np.diff(rows.times[new] // self.pace, prepend=-1) != 0
        opens |= np.diff(new, prepend=0) > self._rows_in(self.pace)
        new, paced = np.append(-1, new), np.append(-1, new[opens])
        newest = new[new.searchsorted(at, side="right") - 1]
        earlier = paced[np.maximum(paced.searchsorted(newest)[:, None] - np.arange(VALUES, 0, -1), 0)]
        shown = np.column_stack([earlier, newest])
        return np.where(at[:, None] - shown <= self.reach, shown, -1)

    def _filtered(self, errors: Floats, ages: Floats) -> tuple[Floats, Floats, Bools]:
        """By row: the model's error, the age of the last believed value, and whether later ones dispute it.

        A Kalman filter of a random walk, which starts at the median and skips what it cannot explain.
        """
        given, span = ~np.isnan(errors), float(self.reach * self.spacing)
        credible = np.abs(errors) <= _GATE * self.strays
        ranked = np.sort(np.where(credible, errors, np.inf), axis=1)
        level = np.where(credible.any(axis=1), ranked[np.arange(len(ranked)), credible.sum(axis=1) // 2], 0)
        believed = ages.max(axis=1)
        variance = self.noise + self.wander * believed / 4
        first_doubt, doubts, heard = np.zeros(len(level)), np.zeros(len(level)), np.zeros(len(level), bool)
        jumped = np.zeros(len(level), bool)  # the median is of values that came after a lasting step
        timed = self.spacing >= SECOND // 1000  # rows without times are one unit apart
        patience = CALIBRATION if timed else 4 * self.spacing
        for error, age, there in zip(np.nan_to_num(errors).T, ages.T, given.T, strict=True):
            grown = variance + self.wander * (believed - age)
            fits = there & ((error - level) ** 2 <= _GATE**2 * (grown + self.noise))
            gain = fits * grown / (grown + self.noise)
            level, heard = level + gain * (error - level), heard | fits
            variance, believed = np.where(fits, grown * (1 - gain), variance), np.where(fits, age, believed)
            first_doubt, doubts = np.where(doubts, first_doubt, age), (doubts + there) * ~fits
            jumped |= ~heard & (doubts >= _DISPUTING) & (first_doubt - age >= 2 * patience)
        disputed = jumped | (doubts >= _DISPUTING) & (first_doubt - ages[:, -1] >= patience)
        return level, np.where(heard, np.minimum(believed, span), span), disputed

    def _estimates(
        self, made: Estimates, own: Ints, error: Floats, age: Floats, disputed: Bools
    ) -> Estimates:
        """As the last value ages, the model's own value and interval take over."""
        scaled, span = self.scales.labels, float(self.reach * self.spacing)
        plain, shift = scaled(made.y[own]), error * (1 - (age / span) ** 2)
        y, bias = (
            plain + shift,
            shift + (0 if made.bias is None else plain - scaled((made.y - made.bias)[own])),
        )
        if made.high is None or made.usual is None:
            return replace(self.scales.restored(Estimates(y, bias=bias)), disputed=disputed)
        alone = np.sqrt(np.clip(2 * (age - self.cycle) / span, 0, 1)) if self.half_width >= 0 else 1
        half, usual = (
            np.hypot(np.nan_to_num(self.half_width), alone * (scaled(end[own]) - plain))
            for end in (made.high, made.y + made.usual)
        )
        finished = self.scales.restored(Estimates(y, y - half, y + half, usual=usual, bias=bias))
        return replace(finished, disputed=disputed)


def _averaged(made: Estimates, mean: Callable[[Floats], Floats]) -> Estimates:
    low, high = (None if end is None else mean(end) for end in (made.low, made.high))
    return Estimates(mean(made.y), low, high)
