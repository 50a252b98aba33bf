"""What doubtful and estimated readings do to a model's predictions. It asks the model itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.core.checks.screening import Fault, Screened, screen
from adaptsense.core.checks.watch import Watch
from adaptsense.core.data import ALWAYS, Bools, Floats, Ints, Rows, Tag, Window
from adaptsense.core.strategy import Estimates, Model, Strategy

_STATE_YARDSTICK = 0.4  # of probability
_IMPORTANCE: WeakKeyDictionary[Model, Floats] = WeakKeyDictionary()


@dataclass(frozen=True)
class Watched:
    """A model with its watch, which is all that answering a row takes."""

    strategy: Strategy
    model: Model
    watch: Watch
    tags: Sequence[Tag]

    @property
    def lookback(self) -> int:
        return self.model.lookback + self.watch.notes.reach

    @cached_property
    def reads(self) -> Bools:
        """By tag that the watch knows, whether it has any weight."""
        columns, matters = np.arange(len(self.watch.notes.ranges)), self.model.matters
        return np.isin(columns, columns if matters is None else matters)

    @property
    def importance(self) -> Floats:
        """By tag, how far a prediction moves when the tag takes its value from another ordinary row."""
        norms = self.watch.norms
        if norms is None or len(norms.samples) < 2:
            return np.where(self.reads, np.inf, 0)
        if self.model not in _IMPORTANCE:
            samples, columns = norms.samples, np.flatnonzero(self.reads)
            x = np.tile(samples, (1 + len(columns), 1, 1))
            x[1 + np.arange(len(columns)), :, columns] = np.roll(samples, len(samples) // 3 + 1, axis=0).T[
                columns
            ]
            # Each row stands alone, so that its value holds for all lags.
            keys = np.arange(x.shape[0] * x.shape[1])
            times = np.full(len(keys), self.watch.notes.through + norms.spacing)
            x = np.pad(
                x.reshape(len(keys), -1), ((0, 0), (0, len(self.tags) - x.shape[2])), constant_values=np.nan
            )
            made = self.strategy.predict(
                self.model, Window(Rows(keys, times, x, np.zeros(len(keys), bool)), keys)
            )
            importance = np.zeros(len(self.reads))
            moves = distance(made, made, keys % len(samples)).reshape(-1, len(samples))
            importance[columns] = moves[1:].mean(axis=1)
            _IMPORTANCE[self.model] = importance
        return _IMPORTANCE[self.model]

    def predict(self, window: Window) -> Estimates:
        """A composite sample gets the mean of its rows' predictions or, for states, its last row's."""
        single, mean = window.spread()
        made = self.strategy.predict(self.model, single)
        if single is window:
            return made
        if made.y.dtype == object:
            return self.strategy.predict(self.model, replace(window, spans=None))
        low, high, usual, bias = (
            None if part is None else mean(part) for part in (made.low, made.high, made.usual, made.bias)
        )
        return Estimates(mean(made.y), low, high, usual=usual, bias=bias)

    def examine(self, window: Window) -> "Effects":
        """The window needs this object's lookback."""
        through = self.watch.notes.through
        since = through if len(window) and window.times.min() > through else ALWAYS[0]
        screened = screen(window.rows, self.tags, self.watch, since)
        return Effects(
            self,
            window.at,
            screened if self.watch.notes.mends else replace(screened, rows=window.rows),
            window.spans,
        )


@dataclass(frozen=True)
class Effects:
    """For the wanted rows `at`. Effects are in the target's unit or, for states, in probability."""

    watched: Watched
    at: Ints
    screened: Screened
    spans: Ints | None = None  # of composite samples

    @cached_property
    def made(self) -> Estimates:
        """From the believed readings."""
        return self.watched.predict(Window(self.screened.rows, self.at, self.spans))

    @cached_property
    def half_widths(self) -> Floats:
        """The yardstick for effects. A faulty row must not excuse itself by widening its own interval."""
        made = self.made
        if made.low is not None and made.high is not None:
            return np.fmin((made.high - made.low) / 2, np.inf if made.usual is None else made.usual)
        return np.full(
            len(self.at), _STATE_YARDSTICK if made.y.dtype == object else self.watched.watch.notes.yardstick
        )

    @cached_property
    def doubt(self) -> Floats:
        """How far each prediction moves if all doubtful readings are what they might be."""
        return self._moved(self.screened.other, self._doubted)

    @cached_property
    def noise(self) -> Floats:
        """By row and tag, how far the prediction moves by the error that the tag's estimates may have."""
        screened, watched = self.screened, self.watched
        lost = (screened.faults >= Fault.FAR) & watched.reads
        noise = np.zeros((len(self.at), lost.shape[1]))
        for tag in np.flatnonzero(lost.any(axis=0)).tolist():
            own = lost & (np.arange(lost.shape[1]) == tag)
            noise[:, tag] = self._moved(self._believed + screened.error, own & (screened.error > 0))
        return noise

    def doubts_by_tag(self, rows: Ints) -> Floats:
        """For some of the wanted rows, each tag's own part in `doubt`."""
        part, doubted = (
            replace(self, at=self.at[rows], spans=None if self.spans is None else self.spans[rows]),
            self._doubted,
        )
        tags = np.flatnonzero(part.touched(doubted).any(axis=0))
        doubts = np.zeros((len(rows), doubted.shape[1]))
        for tag in tags.tolist():
            own = doubted & (np.arange(doubted.shape[1]) == tag)
            doubts[:, tag] = self.doubt[rows] if len(tags) == 1 else part._moved(self.screened.other, own)
        return doubts

    def touched(self, cells: Bools) -> Bools:
        """By wanted row and tag, whether the prediction reads one of these cells."""
        counts = np.zeros((len(cells) + 1, cells.shape[1]), dtype=np.int32)
        np.cumsum(cells, axis=0, out=counts[1:])
        return counts[self.at + 1] > counts[np.maximum(self.at - self.watched.model.lookback, 0)]

    def with_values(self, values: Floats, cells: Bools, rows: Ints) -> Estimates:
        """The predictions for some of the wanted rows, with other values in these cells."""
        x = self.screened.rows.x.copy()
        x[:, : cells.shape[1]][cells] = values[cells]
        return self.watched.predict(Window(replace(self.screened.rows, x=x), self.at, self.spans)[rows])

    @property
    def _believed(self) -> Floats:
        return self.screened.rows.x[:, : self.screened.faults.shape[1]]

    @cached_property
    def _doubted(self) -> Bools:
        faults = self.screened.faults
        return (
            (faults > Fault.NONE)
            & (faults < Fault.FAR)
            & (self.screened.other != self._believed)
            & self.watched.reads
        )

    def _moved(self, values: Floats, cells: Bools) -> Floats:
        moved = np.zeros(len(self.at))
        if cells.any() and len(rows := np.flatnonzero(self.touched(cells).any(axis=1))):
            moved[rows] = distance(self.with_values(values, cells, rows), self.made, rows)
        return moved


def distance(one: Estimates, other: Estimates, rows: Ints) -> Floats:
    """Between the predictions in `one` and these rows of `other`."""
    if one.y.dtype != object:
        return np.abs(np.clip(one.y, -1e150, 1e150) - np.clip(other.y[rows], -1e150, 1e150))
    if one.probabilities is None or other.probabilities is None:
        return (one.y != other.y[rows]).astype(float)
    return (
        np.sum(
            [np.abs(own - other.probabilities[state][rows]) for state, own in one.probabilities.items()],
            axis=0,
        )
        / 2
    )
