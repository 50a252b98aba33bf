"""The cost of a pipeline in the paper's space: its error on folds of one table."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from adaptsense.domain.data import Ints
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import NUMERIC_METRICS, Metric, SearchSettings
from adaptsense.models.pipelines.cost import affordable_rows, estimate
from adaptsense.models.pipelines.filters import spaced
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.engine import Engine, Fold
from adaptsense.search.problem import Scored
from adaptsense.search.tuning import metrics

_FOLDS = {"shuffled": 5, "time-ordered": 10}
_ENOUGH_TEST_ROWS = 800  # over all folds that are scored
_MOST_TEST_ROWS = 4000  # in one fold
_SHARE = 0.25  # of the budget, for scoring the pipeline to beat
_SAMPLE_SHARE, _LEAST_SAMPLE = 0.2, 150
_REPRODUCIBLE_SECONDS = 120  # stands in for the budget where that is in trials


class Validation:
    """Shuffled or time-ordered folds of a table with at least two rows.

    They are sized so that scoring `references` takes a quarter of the budget: first by scoring
    fewer shuffled folds, then by training on a sample. Pipelines that impute with `last-known` see
    `held`, if given: the same rows with their gaps filled from earlier rows.
    """

    def __init__(
        self,
        engine: Engine,
        table: Table,
        settings: SearchSettings,
        seconds: float = math.inf,
        references: Sequence[Pipeline] = (),
        held: Table | None = None,
    ) -> None:
        self._engine, self._seed, self.shape = engine, settings.seed, table.shape
        self.signature = [len(table), table.y.mean(), table.y.std()]
        self.metric = metric_of(not table.states, settings)
        rng = np.random.default_rng(settings.seed)
        count = settings.folds or _FOLDS[settings.validation]
        shuffled = settings.validation == "shuffled"
        splits = _shuffled(table, count, rng) if shuffled else _time_ordered(len(table), count)
        allowed = _SHARE * (_REPRODUCIBLE_SECONDS if settings.trials else seconds)
        shape, tested = replace(self.shape, rows=len(splits[0][0])), min(len(splits[0][1]), _MOST_TEST_ROWS)
        if shuffled and settings.folds is None and references:
            cost = max(estimate(pipeline, shape).fold(tested) for pipeline in references)
            splits = splits[: max(math.ceil(_ENOUGH_TEST_ROWS / tested), int(min(allowed / cost, count)))]
        each = allowed / len(splits)
        self.rows = min((affordable_rows(one, shape, each, tested) for one in references), default=len(table))
        self.sampled = self.rows < shape.rows
        most = self.rows if self.sampled else len(table)
        splits = [
            (np.sort(rng.permutation(train)[:most]), test[spaced(len(test), _MOST_TEST_ROWS)])
            for train, test in splits
        ]
        self.folds = len(splits)
        self._plain, self._held = (_folds(source, splits) for source in (table, held or table))
        self.samples = len(self._plain[0].train) * _SAMPLE_SHARE >= _LEAST_SAMPLE
        self._sample_of = lru_cache(2)(self._sampled)

    def fold(self, pipeline: Pipeline, index: int) -> Fold:
        return (self._held if holds(pipeline) else self._plain)[index]

    def expected(self, pipeline: Pipeline) -> tuple[float, bool]:
        fold = self._plain[0]
        cost = estimate(pipeline, replace(fold.table.shape, rows=len(fold.train)))
        return cost.fold(len(fold.test)), cost.servable

    def score(
        self, pipeline: Pipeline, index: int, *, seconds: float, stop: threading.Event, sample: bool = False
    ) -> Scored:
        fold = self._sample_of(self.fold(pipeline, index)) if sample else self.fold(pipeline, index)
        taken, predicted = self._engine.score(pipeline, fold, seed=self._seed, seconds=seconds, stop=stop)
        loss = metrics.loss(self.metric, fold.table.y[fold.test], predicted)
        return Scored(loss, taken, bool(np.ptp(predicted, axis=0).any()))

    def _sampled(self, fold: Fold) -> Fold:
        rows = np.random.default_rng(self._seed).permutation(fold.train)[
            : int(len(fold.train) * _SAMPLE_SHARE)
        ]
        return Fold(fold.table, np.sort(rows), fold.test)

    def standard_error(self, error: float) -> float:
        """Of a validation error: binomial for a rate, or else as if each row's loss varied by its mean."""
        rate = self.metric in ("error-rate", "balanced-error", "kappa")
        variance = error * max(0, 1 - error) if rate else error**2
        return math.sqrt(variance / sum(len(fold.test) for fold in self._plain))


def metric_of(numeric: bool, settings: SearchSettings) -> Metric:
    metric = settings.metric or ("mae" if numeric else "error-rate")
    if (metric in NUMERIC_METRICS) != numeric:
        raise BadInput(f"the metric {metric} is not for {'numbers' if numeric else 'states'}")
    return metric


def holds(pipeline: Pipeline) -> bool:
    """Whether it fills gaps from earlier rows."""
    return pipeline.missing is not None and pipeline.missing.method == "last-known"


def _folds(table: Table, splits: list[tuple[Ints, Ints]]) -> list[Fold]:
    """Over only the rows that they use, so that a huge table never reaches a child."""
    used = np.unique(np.concatenate([rows for split in splits for rows in split]))
    table = table if len(used) == len(table) else table[used]
    return [Fold(table, np.searchsorted(used, train), np.searchsorted(used, test)) for train, test in splits]


def _shuffled(table: Table, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Each fold gets its share of every state."""
    order, count = rng.permutation(len(table)), min(count, len(table))
    if table.states:
        order = order[np.argsort(table.y[order], kind="stable")]
    fold = np.empty(len(table), dtype=int)
    fold[order] = np.arange(len(table)) % count
    return [(np.flatnonzero(fold != index), np.flatnonzero(fold == index)) for index in range(count)]


def _time_ordered(rows: int, count: int) -> list[tuple[Ints, Ints]]:
    """Blocks of the later half, the latest first, each predicted from all rows before it."""
    later = np.arange(rows // 2, rows)
    return [(np.arange(block[0]), block) for block in reversed(np.array_split(later, min(count, len(later))))]
