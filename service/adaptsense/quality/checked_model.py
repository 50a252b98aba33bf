"""A model together with what its version knows about the instruments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Rows, Tag, Window
from adaptsense.domain.grades import grade_column, grade_names
from adaptsense.domain.strategy import Estimates, Model, Strategy
from adaptsense.quality.detectors import GAP
from adaptsense.quality.reference import Reference
from adaptsense.quality.watch import PROVEN, Watch

_LAGS = np.array([1, 4, 15])  # rows after a change at which its effect is looked at
_BANDS = 12
_SLOPES: WeakKeyDictionary[Model, dict[int, Floats]] = WeakKeyDictionary()
_IMPORTANCE: WeakKeyDictionary[Model, Floats] = WeakKeyDictionary()


@dataclass(frozen=True)
class CheckedModel:
    """A model with its watch, which is all that answering a row takes."""

    strategy: Strategy
    model: Model
    watch: Watch
    tags: Sequence[Tag]
    with_bias: Callable[[Estimates, Window], Estimates] | None = None  # a pin's live bias, for `predict`

    @property
    def reference(self) -> Reference:
        assert self.watch.reference is not None, "a version that can predict has its reference"
        return self.watch.reference

    @cached_property
    def grade(self) -> int | None:
        """The tag that names the grade."""
        return grade_column(self.model.recipe.get("grade"), self.tags)

    def knows_grades(self, x: Floats) -> Bools:
        """By row, whether the model has had enough lab results of its grade."""
        assert self.grade is not None
        results, names = (
            self.model.recipe["results_by_grade"],
            grade_names(self.tags[self.grade], x[:, self.grade]),
        )
        return np.array([name is None or results.get(name, 0) >= PROVEN for name in names], bool)

    @cached_property
    def reads(self) -> Bools:
        """By tag that the watch knows, whether it has any weight."""
        columns, matters = np.arange(len(self.watch.notes.ranges)), self.model.matters
        return np.isin(columns, columns if matters is None else matters)

    @property
    def importance(self) -> Floats:
        """By tag, how far its ordinary movements move a prediction."""
        if len(self.reference.samples) < 2:
            return np.where(self.reads, np.inf, 0)
        if self.model not in _IMPORTANCE:
            importance, columns = np.zeros(len(self.reads)), np.flatnonzero(self.reads)
            importance[columns] = np.fmax(self._by_level(columns), self._by_change(columns))
            _IMPORTANCE[self.model] = importance
        return _IMPORTANCE[self.model]

    @cached_property
    def lag_edges(self) -> Ints:
        """Bands of lags that widen, and together hold all that the model reads."""
        edges = np.geomspace(1, self.model.lookback + 1, _BANDS).round().astype(np.int64)
        return np.append(0, np.unique(edges))

    def slopes(self, tag: int) -> Floats:
        """By band of lags, roughly how far a prediction moves for one unit of the tag's mean in that band."""
        known = _SLOPES.setdefault(self.model, {})
        if tag not in known:
            reference, edges = self.reference, self.lag_edges
            # A step in the tag, long after the start, looked at as it fills each band.
            x = np.tile(reference.samples[len(reference.samples) // 2], (2, 2 * edges[-1], 1))
            x[1, edges[-1] :, tag] += reference.scale[tag]
            shares = np.abs(np.diff(self._moves(x, edges[-1] + edges[1:] - 1, running=True)[0], prepend=0))
            shares[0] += 1e-300  # a tree may not answer at all at this one point
            known[tag] = shares / shares.sum() * self.importance[tag] / reference.scale[tag]
        return known[tag]

    def _by_level(self, columns: Ints) -> Floats:
        """When each of these tags takes its value from another ordinary row, and has always had it."""
        samples = self.reference.samples
        x = np.tile(samples, (1 + len(columns), 1, 1))
        x[1 + np.arange(len(columns)), :, columns] = np.roll(samples, len(samples) // 3 + 1, axis=0).T[
            columns
        ]
        # A row that is not running has no lags, so its value holds for all of them.
        return self._moves(x, np.arange(len(samples)), running=False).mean(axis=1)

    def _by_change(self, columns: Ints) -> Floats:
        """Soon after each has moved as far as it usually does in that time. A model may go by a tag's
        changes, and not at all by its level."""
        reference, lags = self.reference, _LAGS[self.model.lookback >= _LAGS]
        if not len(lags):
            return np.zeros(len(columns))
        x = np.tile(reference.samples[len(reference.samples) // 2], (1 + len(columns), 1 + lags[-1], 1))
        x[1 + np.arange(len(columns)), 1:, columns] += np.nan_to_num(reference.scale[columns, None])
        near, decay = reference.persistence[0][:, columns, None]
        return (self._moves(x, lags, running=True) * np.sqrt(2 * (1 - near * decay ** (lags - 1)))).max(
            axis=1
        )

    def _moves(self, x: Floats, wanted: Ints, *, running: bool) -> Floats:
        """`x` goes by variant, row and tag. How far each variant's wanted rows are from the first one's."""
        (variants, rows, tags), spacing = x.shape, int(self.reference.spacing)
        keys, blank = np.arange(variants * rows), ((0, 0), (0, len(self.tags) - tags))
        times = (keys + keys // rows * 2 * GAP) * spacing  # with a gap between variants, which no lag crosses
        made_up = Rows(
            keys,
            times,
            np.pad(x.reshape(len(keys), tags), blank, constant_values=np.nan),
            np.full(len(keys), running),
        )
        at = (rows * np.arange(variants)[:, None] + wanted).ravel()
        moments = np.full(len(at), self.watch.notes.through + spacing)
        made = self.strategy.predict(self.model, Window(made_up, at, moments=moments))
        return distance(made, made, np.arange(len(at)) % len(wanted)).reshape(variants, -1)[1:]

    def predict(self, window: Window) -> Estimates:
        """A composite sample gets the mean of its rows' predictions or, for states, its last row's."""
        single, mean = window.spread()
        made = self.strategy.predict(self.model, single)
        made = self.with_bias(made, single) if self.with_bias else made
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
