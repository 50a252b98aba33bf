"""What doubtful and estimated readings do to a model's predictions. It asks the model itself."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Window
from adaptsense.domain.strategy import Estimates
from adaptsense.quality.checked_model import CheckedModel, distance
from adaptsense.quality.screened import Fault, Screened, with_readings

_STATE_YARDSTICK = 0.4  # of probability


@dataclass(frozen=True)
class Effects:
    """For the wanted rows `at`. Effects are in the target's unit or, for states, in probability."""

    checked: CheckedModel
    screened: Screened
    at: Ints
    spans: Ints | None = None  # of composite samples

    @cached_property
    def made(self) -> Estimates:
        """From the believed readings."""
        return self.checked.predict(Window(self.screened.rows, self.at, self.spans))

    @cached_property
    def half_widths(self) -> Floats:
        """The yardstick for effects. A faulty row must not excuse itself by widening its own interval."""
        made = self.made
        if made.low is not None and made.high is not None:
            return np.fmin((made.high - made.low) / 2, np.inf if made.usual is None else made.usual)
        states = made.y.dtype == object
        return np.full(len(self.at), _STATE_YARDSTICK if states else self.checked.watch.notes.yardstick)

    @cached_property
    def doubt(self) -> Floats:
        """How far each prediction moves if all doubtful readings are what they might be."""
        return self._moved(self._doubted)

    @cached_property
    def noise(self) -> Floats:
        """By row and tag, how far the prediction moves by the error that the tag's estimates may have."""
        screened, model, noise = (
            self.screened,
            self.checked,
            np.zeros((len(self.at), len(self.checked.reads))),
        )
        tags = np.flatnonzero(
            (screened.faults.max(axis=0) >= Fault.RESTING) & model.reads & model.reference.checked
        )
        if len(tags):
            # An error's spread is no more than a guess, so slopes will do in place of a call for each tag.
            sums = np.zeros((len(screened) + 1, len(tags)))
            (screened.errors[:, tags] * (screened.faults[:, tags] >= Fault.RESTING)).cumsum(
                axis=0, out=sums[1:]
            )
            single, mean = Window(screened.rows, self.at, self.spans).spread()
            ends = np.maximum(single.at[:, None] + 1 - model.lag_edges, 0)
            means = (sums[ends[:, :-1]] - sums[ends[:, 1:]]) / np.diff(model.lag_edges)[:, None]
            slopes = np.array([model.slopes(tag) for tag in tags.tolist()]).T
            noise[:, tags] = mean((np.maximum(means, 0) * slopes).sum(axis=1))
        return noise

    @cached_property
    def total_noise(self) -> Floats:
        """By row, `noise` over all tags."""
        return np.sqrt((self.noise**2).sum(axis=1)) if self.screened.faults.any() else np.zeros(len(self.at))

    def doubts_by_tag(self, rows: Ints) -> Floats:
        """For some of the wanted rows, each tag's own part in `doubt`."""
        part = replace(self, at=self.at[rows], spans=None if self.spans is None else self.spans[rows])
        doubts, tags = (
            np.zeros((len(rows), len(self.checked.reads))),
            np.flatnonzero(self._doubted.any(axis=0)),
        )
        for tag in tags.tolist():
            own = self._doubted & (np.arange(doubts.shape[1]) == tag)
            doubts[:, tag] = self.doubt[rows] if len(tags) == 1 else part._moved(own)
        return doubts

    def with_values(self, values: Floats, cells: Bools, rows: Ints) -> Estimates:
        """The predictions for some of the wanted rows, with other values in these cells."""
        changed = with_readings(self.screened.rows, np.where(cells, values, self._believed))
        return self.checked.predict(Window(changed, self.at, self.spans)[rows])

    @property
    def _believed(self) -> Floats:
        return self.screened.rows.x[:, : self.screened.faults.shape[1]]

    @cached_property
    def _doubted(self) -> Bools:
        faults = self.screened.faults
        return (
            (faults > Fault.NONE)
            & (faults < Fault.RESTING)
            & (self.screened.errors != 0)
            & self.checked.reads
        )

    def _moved(self, cells: Bools) -> Floats:
        """How far the predictions move if these cells get their errors added."""
        moved = np.zeros(len(self.at))
        if cells.any():
            counts = np.append(0, cells.any(axis=1).cumsum())
            first = self.at - self.checked.model.lookback - (0 if self.spans is None else self.spans)
            if len(rows := np.flatnonzero(counts[self.at + 1] > counts[np.maximum(first, 0)])):
                other = self.with_values(self._believed + self.screened.errors, cells, rows)
                moved[rows] = distance(other, self.made, rows)
        return moved
