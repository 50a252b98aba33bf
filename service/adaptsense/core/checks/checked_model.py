"""A model together with what its version knows about the instruments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.core.checks.reference import Reference
from adaptsense.core.checks.watch import Watch
from adaptsense.core.data import Bools, Floats, Ints, Rows, Tag, Window
from adaptsense.core.strategy import Estimates, Model, Strategy

_IMPORTANCE: WeakKeyDictionary[Model, Floats] = WeakKeyDictionary()


@dataclass(frozen=True)
class CheckedModel:
    """A model with its watch, which is all that answering a row takes."""

    strategy: Strategy
    model: Model
    watch: Watch
    tags: Sequence[Tag]

    @property
    def reference(self) -> Reference:
        assert self.watch.reference is not None, "a version that can predict has its reference"
        return self.watch.reference

    @cached_property
    def reads(self) -> Bools:
        """By tag that the watch knows, whether it has any weight."""
        columns, matters = np.arange(len(self.watch.notes.ranges)), self.model.matters
        return np.isin(columns, columns if matters is None else matters)

    @property
    def importance(self) -> Floats:
        """By tag, how far a prediction moves when the tag takes its value from another ordinary row."""
        reference = self.reference
        if len(reference.samples) < 2:
            return np.where(self.reads, np.inf, 0)
        if self.model not in _IMPORTANCE:
            samples, columns = reference.samples, np.flatnonzero(self.reads)
            x = np.tile(samples, (1 + len(columns), 1, 1))
            x[1 + np.arange(len(columns)), :, columns] = np.roll(samples, len(samples) // 3 + 1, axis=0).T[
                columns
            ]
            # Each row stands alone, so that its value holds for all lags.
            keys = np.arange(x.shape[0] * x.shape[1])
            times = np.full(len(keys), self.watch.notes.through + reference.spacing)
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
