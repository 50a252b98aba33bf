"""Labels as columns to regress on, and learners' scores as numbers or as probabilities of states."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Floats, Values
from adaptsense.domain.outputs import LEVELS, Output
from adaptsense.models.bias import jump_limit, median_of_three
from adaptsense.models.lags import usual_range

STATES = 24
"""At most this many states can be predicted: those that were seen last."""


@dataclass(frozen=True)
class Coding:
    """An outcome is one number, or one probability per state. A learner's scores map to it affinely,
    and then, for states, through the softmax.
    """

    states: Values  # fixed-width text; empty for a numeric output
    slopes: Floats  # by learner, column and outcome
    offsets: Floats  # by learner and outcome

    @classmethod
    def fit(cls, y: Values, output: Output) -> tuple["Coding", Floats]:
        """A coding that is yet to be `calibrated`, and the columns to regress on."""
        if output.numeric:
            smooth = _despiked(y)
            scale, centre = np.full((1, 1, 1), np.ptp(smooth) or 1.0), np.full((1, 1), np.median(smooth))
            coding = cls(np.array([], dtype=str), scale, centre)
            return coding, coding.standard(y)[:, None]
        states = np.array(sorted(list(dict.fromkeys(y[::-1]))[:STATES]), dtype=str)
        coding = cls(states, np.zeros(0), np.zeros(0))
        if output.ordinal:
            return coding, np.array(
                [[LEVELS.index(level) for level in state.split("-")] for state in y], float
            )
        return coding, coding.outcomes(y)

    @property
    def numeric(self) -> bool:
        return not len(self.states)

    def calibrated(self, scores: Floats, y: Values) -> "Coding":
        """For states, each learner's linear discriminant on its own scores."""
        if self.numeric:
            return self
        truth = self.outcomes(y)
        counts = truth.sum(axis=0)
        slopes, offsets = [], []
        for own in scores.transpose(1, 0, 2):
            own, middle = own - own.mean(axis=0), own.mean(axis=0)
            means = truth.T @ own / (counts[:, None] + 1)
            within = own - truth @ means
            floor = 0.01 * own.var(axis=0).mean() + 1e-6
            slope = np.linalg.solve(within.T @ within / len(y) + floor * np.eye(own.shape[1]), means.T)
            slopes.append(slope)
            offsets.append(np.log(counts) - ((means / 2 + middle) * slope.T).sum(axis=1))
        return replace(self, slopes=np.array(slopes), offsets=np.array(offsets))

    def standard(self, y: Floats) -> Floats:
        """Numbers in the units of the column that learners regress on, without their spikes."""
        return ((_despiked(y) - self.offsets.item()) / self.slopes.item()).round(9)

    def outcomes(self, y: Values) -> Floats:
        """Labels as outcomes. A state that is not listed has no probability anywhere."""
        if self.numeric:
            return y[:, None]
        return (y.astype(str)[:, None] == self.states).astype(float)

    def decode(self, scores: Floats) -> Floats:
        """Scores by row, learner and column as outcomes by row, learner and outcome."""
        outcomes = (scores.transpose(1, 0, 2) @ self.slopes).transpose(1, 0, 2) + self.offsets
        if self.numeric:
            return outcomes
        odds = np.exp(outcomes - outcomes.max(axis=2, keepdims=True))
        return odds / odds.sum(axis=2, keepdims=True)


def _despiked(y: Floats) -> Floats:
    """A lone label that lies far from both its neighbours becomes the nearer of them."""
    low, high = usual_range(y)
    y = np.clip(y, low - (high - low), high + (high - low))
    smooth = median_of_three(y)
    return np.where(np.abs(y - smooth) > jump_limit(y), smooth, y)
