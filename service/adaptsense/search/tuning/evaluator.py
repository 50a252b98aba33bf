"""The cost of a pipeline: its error on the folds that a splitter makes of some labelled rows."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from adaptsense.domain.data import Floats, Values
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines.cost import affordable_rows, estimate
from adaptsense.models.pipelines.filters import spaced
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.table import Shape, Table
from adaptsense.models.weka.engine import Engine
from adaptsense.search.problem import Scored
from adaptsense.search.tuning import metrics
from adaptsense.search.tuning.splitters import Shuffled, Split, TimeOrdered

_ENOUGH_TEST_ROWS = 800  # over all folds that are scored
_MOST_TEST_ROWS = 4000  # in one fold
_SHARE = 0.25  # of the budget, for scoring the pipeline to beat
_SAMPLE_SHARE, _LEAST_SAMPLE = 0.2, 150
_REPRODUCIBLE_SECONDS = 120  # stands in for the budget where that is in trials


class Predicted(NamedTuple):
    """A split's test rows, as `metrics.loss` takes them."""

    truth: Floats
    made: Floats
    seconds: float
    varies: bool  # False where the tags made no difference


class Source(Protocol):
    """Labelled rows, as the pipelines of one space learn from them."""

    engine: Engine
    settings: SearchSettings  # they name the space
    y: Values
    shape: Shape
    splitter: Shuffled | TimeOrdered
    thins: bool  # whether a pipeline can learn from any sample of a split's rows
    hurdle: float  # standard errors by which a challenger must beat the incumbent
    patience: float  # the share of a later search's seconds after which it ends, if it gains nothing

    def first(self) -> Pipeline:
        """The settings' `start`, or else the default pipeline."""

    def flat(self, pipeline: Pipeline) -> tuple[Table, Pipeline | None]:
        """One table for Auto-WEKA, and the pipeline whose lags, memory and bias update its winner gets."""

    def expected(self, pipeline: Pipeline, split: Split) -> tuple[float, bool]:
        """As `Cost.expected`."""

    def predicted(self, pipeline: Pipeline, split: Split, seconds: float, stop: threading.Event) -> Predicted:
        """Raises Failure."""


class Evaluator:
    """The `Cost` of a source with at least two rows.

    Where the source thins, folds are sized so that scoring `references` takes a quarter of the budget: first
    by scoring fewer shuffled folds, then by training on a sample.
    """

    def __init__(
        self, source: Source, seconds: float = math.inf, references: Sequence[Pipeline] = ()
    ) -> None:
        self._source, settings = source, source.settings
        self.metric = metrics.metric_of(not source.shape.states, settings)
        rng = np.random.default_rng(settings.seed)
        self.splits = source.splitter.split(source.y, bool(source.shape.states), rng)
        whole = len(self.splits[0].train)
        if source.thins and references:
            allowed = _SHARE * (_REPRODUCIBLE_SECONDS if settings.trials else seconds)
            self.splits = _sized(source, self.splits, allowed, references, rng)
        first = self.splits[0]
        self.folds = len(self.splits)
        self.sampled = len(first.train) < whole
        sample = np.random.default_rng(settings.seed).permutation(first.train)
        self._sample = Split(np.sort(sample[: int(len(sample) * _SAMPLE_SHARE)]), first.test)
        self.samples = source.thins and len(self._sample.train) >= _LEAST_SAMPLE

    def expected(self, pipeline: Pipeline) -> tuple[float, bool]:
        return self._source.expected(pipeline, self.splits[0])

    def score(
        self, pipeline: Pipeline, index: int, *, seconds: float, stop: threading.Event, sample: bool = False
    ) -> Scored:
        split = self._sample if sample else self.splits[index]
        truth, made, taken, varies = self._source.predicted(pipeline, split, seconds, stop)
        return Scored(metrics.loss(self.metric, truth, made), taken, varies)

    def standard_error(self, error: float) -> float:
        """Of a validation error: binomial for a rate, or else as if each row's loss varied by its mean."""
        rate = self.metric in ("error-rate", "balanced-error", "kappa")
        variance = error * max(0, 1 - error) if rate else error**2
        return math.sqrt(variance / sum(len(split.test) for split in self.splits))


def _sized(
    source: Source,
    splits: list[Split],
    allowed: float,
    references: Sequence[Pipeline],
    rng: np.random.Generator,
) -> list[Split]:
    """Few and small enough that each of `references` is scored on all of them in `allowed` seconds."""
    shape = replace(source.shape, rows=len(splits[0].train))
    tested = min(len(splits[0].test), _MOST_TEST_ROWS)
    if source.splitter.shuffles and source.settings.folds is None:
        cost = max(estimate(pipeline, shape).fold(tested) for pipeline in references)
        splits = splits[: max(math.ceil(_ENOUGH_TEST_ROWS / tested), int(min(allowed / cost, len(splits))))]
    rows = min(affordable_rows(pipeline, shape, allowed / len(splits), tested) for pipeline in references)
    most = rows if rows < shape.rows else None
    return [
        Split(
            np.sort(rng.permutation(split.train)[:most]), split.test[spaced(len(split.test), _MOST_TEST_ROWS)]
        )
        for split in splits
    ]
