"""The paper's space: a pipeline sees each row by itself, as the table holds it."""

import math
import threading
from dataclasses import replace
from functools import cache

import numpy as np

from adaptsense.domain.data import Values
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.cost import estimate
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Shape, Table
from adaptsense.models.weka.engine import Engine, Fold
from adaptsense.search.tuning.evaluator import Predicted
from adaptsense.search.tuning.splitters import Shuffled, Split, TimeOrdered


class Plain:
    """A `Source`. Pipelines that impute with `last-known` see `held`: the rows with their gaps filled."""

    thins, hurdle, patience = True, 1.0, math.inf

    def __init__(
        self, engine: Engine, table: Table, settings: SearchSettings, held: Table | None = None
    ) -> None:
        self.engine, self.settings = engine, settings.model_copy(update={"space": "paper"})
        self._table, self._held, self.shape = table, held or table, table.shape
        self.y: Values = table.y
        shuffled = settings.validation == "shuffled"
        self.splitter = Shuffled(settings.folds or 5) if shuffled else TimeOrdered(settings.folds or 10)
        self._fold = cache(_fold)

    def first(self) -> Pipeline:
        catalogue, settings = self.engine.catalogue, self.settings
        return start_pipeline(catalogue, settings) or default_pipeline(catalogue, self.shape, settings)

    def flat(self, pipeline: Pipeline) -> tuple[Table, None]:
        return self._table, None

    def expected(self, pipeline: Pipeline, split: Split) -> tuple[float, bool]:
        cost = estimate(pipeline, replace(self.shape, rows=len(split.train)))
        return cost.fold(len(split.test)), cost.servable

    def predicted(self, pipeline: Pipeline, split: Split, seconds: float, stop: threading.Event) -> Predicted:
        fold = self._fold(self._held if holds(pipeline) else self._table, split)
        taken, made = self.engine.score(pipeline, fold, seed=self.settings.seed, seconds=seconds, stop=stop)
        return Predicted(self._table.y[split.test], made, taken, bool(np.ptp(made, axis=0).any()))


def _fold(table: Table, split: Split) -> Fold:
    """A sample gets a table of its own, so that a huge table never reaches a child."""
    used = np.union1d(split.train, split.test)
    if 2 * len(used) >= len(table):
        return Fold(table, split.train, split.test)
    return Fold(table[used], np.searchsorted(used, split.train), np.searchsorted(used, split.test))


def holds(pipeline: Pipeline) -> bool:
    """Whether it fills gaps from earlier rows."""
    return pipeline.missing is not None and pipeline.missing.method == "last-known"


def default_pipeline(catalogue: Catalogue, shape: Shape, settings: SearchSettings) -> Pipeline:
    """A random forest, or the soundest pipeline that the settings leave."""
    for narrowed in (settings, SearchSettings(space=settings.space)):
        if defaults := Space(catalogue, shape, narrowed).defaults():
            return defaults[0]
    raise AssertionError("a forest suits all data")


def start_pipeline(catalogue: Catalogue, settings: SearchSettings) -> Pipeline | None:
    return None if settings.start is None else read_given(catalogue, settings.start)
