"""The blend of all candidates, reduced to the few numbers that a prediction needs."""

from dataclasses import dataclass

import numpy as np

from adaptsense.core.data import Floats, Ints, Values
from adaptsense.core.strategy import Estimates
from adaptsense.modelling.intervals import disagreement

_WIDENING = 20  # times the fixed part, at most
_REACH = 8  # times the longest scored age


@dataclass(frozen=True)
class Forecast:
    """`shares`, `offsets` and `widths` go by the age of the latest label, one row for each of `ages`."""

    origin: Ints  # the time of the latest label
    ages: Floats  # ascending
    shares: Floats  # each learner's weight
    offsets: Floats  # the weighted biases, by outcome
    widths: Floats  # half an interval: fixed, and per unit of disagreement; NaN until a label is scored
    growth: Floats  # the power of the age with which errors grow
    residuals: Floats  # each learner's last
    apart: Floats  # how far the learners usually disagree

    def at(self, table: Floats, times: Ints) -> Floats:
        """Rows of a table by `ages`, interpolated to these times."""
        place = np.interp(np.abs(times - self.origin), self.ages, np.arange(len(self.ages)))
        below = place.astype(int)
        part = (place - below)[:, None]
        return (1 - part) * table[below] + part * table[np.minimum(below + 1, len(table) - 1)]

    def blend(self, outcomes: Floats, times: Ints) -> Floats:
        """By row and outcome, given the learners' outcomes."""
        return (self.at(self.shares, times)[..., None] * outcomes).sum(axis=1) + self.at(self.offsets, times)

    def half_widths(self, outcomes: Floats, times: Ints) -> Floats:
        return self._half_widths(disagreement(outcomes + self.residuals), times)

    def _half_widths(self, apart: Floats, times: Ints) -> Floats:
        """Past the longest horizon that was scored, the fixed part goes on growing as errors did up to it."""
        fixed, slope = self.at(self.widths, times).T
        beyond = np.clip(np.abs(times - self.origin) / self.ages[-1], 1, _REACH)
        return fixed * beyond**self.growth + np.minimum(slope * apart, _WIDENING * fixed)

    def predict(self, outcomes: Floats, times: Ints, states: Values) -> Estimates:
        blend = self.blend(outcomes, times)
        if len(states):
            chances = np.maximum(blend, 0) + 1e-3
            chances /= chances.sum(axis=1, keepdims=True)
            by_state = dict(zip(states.tolist(), chances.T, strict=True))
            return Estimates(states[blend.round(9).argmax(axis=1)].astype(object), probabilities=by_state)
        y, widths = blend[:, 0], self.half_widths(outcomes, times)
        bias = self.at(self.offsets, times)[:, 0]
        if np.isnan(self.widths[0, 0]):
            return Estimates(y, bias=bias)
        return Estimates(y, y - widths, y + widths, usual=self._half_widths(self.apart, times), bias=bias)
