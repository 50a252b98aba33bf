"""The blend of all candidates, reduced to the few numbers that a prediction needs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Floats, Ints, Values
from adaptsense.domain.strategy import Estimates
from adaptsense.models.grades import widening_of
from adaptsense.models.intervals import disagreement

_WIDENING = 20  # times the fixed part, at most
_REACH = 8  # times the longest scored age


class Blend(NamedTuple):
    """By row."""

    outcomes: Floats
    half_widths: Floats  # NaN until a label is scored
    usual: Floats  # the same, for a row on which the learners disagree as much as usual
    shares: Floats
    offsets: Floats

    def estimates(self, states: Values, bias: Floats) -> Estimates:
        """`bias` is what learners have taken from the labels themselves."""
        if len(states):
            chances = np.maximum(self.outcomes, 0) + 1e-3
            chances /= chances.sum(axis=1, keepdims=True)
            by_state = dict(zip(states.tolist(), chances.T, strict=True))
            return Estimates(
                states[self.outcomes.round(9).argmax(axis=1)].astype(object), probabilities=by_state
            )
        y, bias = self.outcomes[:, 0], bias + self.offsets[:, 0]
        if np.isnan(self.usual).any():
            return Estimates(y, bias=bias)
        return Estimates(y, y - self.half_widths, y + self.half_widths, usual=self.usual, bias=bias)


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
    by_grade: Floats = field(default_factory=lambda: np.zeros(0))  # see `GradeRecord.widening`

    def at(self, table: Floats, times: Ints) -> Floats:
        """Rows of a table by `ages`, interpolated to these times."""
        place = np.interp(np.abs(times - self.origin), self.ages, np.arange(len(self.ages)))
        below = place.astype(int)
        part = (place - below)[:, None]
        return (1 - part) * table.take(below, axis=0) + part * table.take(below + 1, axis=0, mode="clip")

    def blend(self, outcomes: Floats, times: Ints) -> Floats:
        return self.blended(outcomes, times).outcomes

    def blended(self, outcomes: Floats, times: Ints, grades: Floats | None = None) -> Blend:
        """Given the learners' outcomes."""
        learners, table = self.shares.shape[1], self.at(self._table, times)
        shares, offsets, fixed, slope = table[:, :learners], table[:, learners:-2], table[:, -2], table[:, -1]
        # Past the longest horizon that was scored, the fixed part goes on growing as errors did up to it.
        beyond = np.minimum(np.maximum(np.abs(times - self.origin) / self.ages[-1], 1), _REACH)
        least, most = fixed * beyond**self.growth, _WIDENING * fixed
        if grades is not None:
            least = least * self.widening(grades)
        return Blend(
            (shares[..., None] * outcomes).sum(axis=1) + offsets,
            least + np.minimum(slope * disagreement(outcomes + self.residuals), most),
            least + np.minimum(slope * self.apart, most),
            shares,
            offsets,
        )

    def widening(self, grades: Floats | None) -> Floats | float:
        return 1 if grades is None or not len(self.by_grade) else widening_of(self.by_grade, grades)

    @cached_property
    def _table(self) -> Floats:
        return np.hstack([self.shares, self.offsets, self.widths])
