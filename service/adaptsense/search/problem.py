"""What a search solves (equation 2 of Martin Salvador et al.), and its usual form: validation on a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from adaptsense.core.data import Floats, Ints
from adaptsense.core.problems import BadInput
from adaptsense.core.settings.search import NUMERIC_METRICS, Metric, SearchSettings
from adaptsense.pipeline.cost import affordable_rows, estimate
from adaptsense.pipeline.filters import spaced
from adaptsense.pipeline.parts import Pipeline
from adaptsense.pipeline.table import Shape, Table
from adaptsense.search import metrics
from adaptsense.weka.engine import Fold

Word: TypeAlias = str | int | float | bool | None
Choices: TypeAlias = tuple[tuple[str, Word], ...]  # sorted by name

_FOLDS = {"shuffled": 5, "time-ordered": 10}
_ENOUGH_TEST_ROWS = 800  # over all folds that are scored
_MOST_TEST_ROWS = 4000  # in one fold
_SHARE = 0.25  # of the budget, for scoring the pipeline to beat
_REPRODUCIBLE_SECONDS = 120  # stands in for the budget where that is in trials


@dataclass(frozen=True)
class Configuration:
    """A pipeline, and a value for each of the problem's own hyperparameters."""

    pipeline: Pipeline
    choices: Choices = ()

    @classmethod
    def of(cls, pipeline: Pipeline, choices: Mapping[str, Word]) -> "Configuration":
        return cls(pipeline, tuple(sorted(choices.items())))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.pipeline, self.choices))

    def __getitem__(self, name: str) -> Any:
        return dict(self.choices)[name]


class Problem(Protocol):
    """Methods are pure, and are called from several threads."""

    @property
    def shape(self) -> Shape:
        """Decides which pipelines are offered."""

    @property
    def choices(self) -> Mapping[str, Sequence[Word]]:
        """Categorical hyperparameters to search beside the pipeline's, each with its default first."""

    @property
    def folds(self) -> int:
        """A race runs them in order, so the most telling should come first."""

    def fold(self, configuration: Configuration, index: int) -> Fold:
        """Return the same Table objects again where possible: children keep them, and their preprocessing."""

    def loss(self, configuration: Configuration, index: int, predicted: Floats) -> float:
        """From the fold's predictions to a loss that is never negative."""


class Validation:
    """Shuffled or time-ordered folds of a table with at least two rows.

    They are sized so that scoring `references` takes a quarter of the budget: first by scoring
    fewer shuffled folds, then by training on a sample. Pipelines that impute with `last-known` see
    `held`, if given: the same rows with their gaps filled from earlier rows.
    """

    choices: Mapping[str, Sequence[Word]] = {}

    def __init__(
        self,
        table: Table,
        settings: SearchSettings,
        seconds: float = math.inf,
        references: Sequence[Pipeline] = (),
        held: Table | None = None,
    ) -> None:
        self.shape = table.shape
        self.metric = metric_of(table, settings)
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

    def fold(self, configuration: Configuration, index: int) -> Fold:
        return (self._held if holds(configuration.pipeline) else self._plain)[index]

    def loss(self, configuration: Configuration, index: int, predicted: Floats) -> float:
        fold = self._plain[index]
        return metrics.loss(self.metric, fold.table.y[fold.test], predicted)

    def standard_error(self, error: float) -> float:
        """Of a validation error: binomial for a rate, or else as if each row's loss varied by its mean."""
        rate = self.metric in ("error-rate", "balanced-error", "kappa")
        variance = error * max(0, 1 - error) if rate else error**2
        return math.sqrt(variance / sum(len(fold.test) for fold in self._plain))


def metric_of(table: Table, settings: SearchSettings) -> Metric:
    metric = settings.metric or ("error-rate" if table.states else "mae")
    if (metric in NUMERIC_METRICS) == bool(table.states):
        raise BadInput(f"the metric {metric} is not for {'states' if table.states else 'numbers'}")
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
