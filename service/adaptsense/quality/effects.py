"""What doubtful and estimated readings do to a model's predictions. It asks the model itself."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Window
from adaptsense.domain.strategy import Estimates
from adaptsense.quality.checked_model import CheckedModel, distance
from adaptsense.quality.screened import Fault, Screened, with_readings

_STATE_YARDSTICK = 0.4  # of probability
_NEGLIGIBLE = 0.002  # of all tags' importance. The model is not asked about an estimate that can do no more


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
        return self._moved(self._with_errors & (self.screened.faults < Fault.RESTING))

    @cached_property
    def noise(self) -> Floats:
        """By row and tag, how far the prediction moves by the error that the tag's estimates may have."""
        estimated = self._with_errors & (self.screened.faults >= Fault.RESTING)
        if estimated.any():
            effects = self.checked.importance * self.screened.errors / self.checked.reference.scale
            estimated &= effects >= _NEGLIGIBLE * self.checked.importance.sum()
        return self._moved_by_tag(estimated)

    def doubts_by_tag(self, rows: Ints) -> Floats:
        """For some of the wanted rows, each tag's own part in `doubt`."""
        part = replace(self, at=self.at[rows], spans=None if self.spans is None else self.spans[rows])
        return part._moved_by_tag(self._with_errors & (self.screened.faults < Fault.RESTING))

    def with_values(self, values: Floats, cells: Bools, rows: Ints) -> Estimates:
        """The predictions for some of the wanted rows, with other values in these cells."""
        changed = with_readings(self.screened.rows, np.where(cells, values, self._believed))
        return self.checked.predict(Window(changed, self.at, self.spans)[rows])

    @property
    def _believed(self) -> Floats:
        return self.screened.rows.x[:, : self.screened.faults.shape[1]]

    @cached_property
    def _with_errors(self) -> Bools:
        return (self.screened.faults > Fault.NONE) & (self.screened.errors != 0) & self.checked.reads

    def _moved_by_tag(self, cells: Bools) -> Floats:
        moved = np.zeros((len(self.at), cells.shape[1]))
        for tag in np.flatnonzero(cells.any(axis=0)).tolist():
            moved[:, tag] = self._moved(cells & (np.arange(cells.shape[1]) == tag))
        return moved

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
