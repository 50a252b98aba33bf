"""The plant's space: a pipeline has lags, and predicts later labels at the lab's real pace.

It is fitted to the labels before a block. Within the block, each prediction gets the bias from those labels
that the lab would have reported by then.
"""

import threading
import time
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.domain.strategy import Step
from adaptsense.domain.timing import labels_ahead
from adaptsense.models.bias import NEEDED, biases, guarded, jump_limit
from adaptsense.models.designs import Design
from adaptsense.models.history import History
from adaptsense.models.learners import Outside, rounded
from adaptsense.models.panel import Panel
from adaptsense.models.pipelines.cost import estimate
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.table import Shape, Table
from adaptsense.models.weka.engine import Engine, Fold
from adaptsense.search.tuning.designs import affordable, design_of, first_pipeline
from adaptsense.search.tuning.evaluator import Predicted
from adaptsense.search.tuning.splitters import Shuffled, Split, TimeOrdered

_FOLDS = 4
_MOST_TESTED = 1200  # labels, over all folds
_COLUMNS = {
    "present": 1,
    "selected": 1.5,
    "filtered": 2,
    "bands": 3,
}  # that an estimator gets for each channel


class Lagged:
    """A `Source`. With `latest`, a pipeline learns from only that many labels."""

    # A later search starts from earlier trials, so its gains come early.
    thins, hurdle, patience = False, 0.2, 0.2

    def __init__(
        self, engine: Engine, step: Step, latest: int | None = None, history: History | None = None
    ) -> None:
        self.engine, self.settings = engine, step.settings.search.model_copy(update={"space": "plant"})
        self._history = history = history or History.read(step)
        self._step, self._latest, self._seed = step, latest, self.settings.seed
        self._fitting = cache(lambda count: history.fitting(count, latest))
        self._ahead, self.y = labels_ahead(history.examples, step.settings), history.examples.y
        # Lags fill every gap and turn categories into numbers, so a pipeline meets neither.
        count, channels = history.features.shape[:2]
        self.shape = Shape(count, channels, 0, len(self._fitting(count).coding.states))
        self.splitter: Shuffled | TimeOrdered = TimeOrdered(self.settings.folds or _FOLDS, _MOST_TESTED)
        # Trials that differ only in their bias update, or only in WEKA's part, share this work.
        self._outcomes: dict[tuple[Pipeline, Split], tuple[Panel, Floats]] = {}
        self._table = lru_cache(64)(self._tabled)

    def first(self) -> Pipeline:
        return first_pipeline(self.engine.catalogue, self._step)

    def flat(self, pipeline: Pipeline) -> tuple[Table, Pipeline]:
        if pipeline.is_own or not pipeline.lags:
            pipeline = replace(pipeline, lags=self.engine.catalogue.part("filtered-lags", "lags"))
        _, x, y = self._fitting(len(self.y)).table(design_of(self.engine, pipeline, self._seed))
        return Table.of(x, y), pipeline

    def expected(self, pipeline: Pipeline, split: Split) -> tuple[float, bool]:
        design = design_of(self.engine, pipeline, self._seed)
        channels = min(self.shape.columns, 60 if design.lags == "present" else 14)
        known = min(len(split.train), self._latest or len(split.train))
        rows = max(int(known * min(2 * (design.memory.half_life or 1), 1)), 2)
        shape = Shape(rows, max(int(channels * _COLUMNS[design.lags]), 1), 0, self.shape.states)
        cost = estimate(
            pipeline, shape if pipeline.is_own else replace(shape, rows=affordable(pipeline, shape))
        )
        return cost.fold(len(split.test) + NEEDED), cost.servable

    def predicted(self, pipeline: Pipeline, split: Split, seconds: float, stop: threading.Event) -> Predicted:
        self.engine.precedence.give_way(stop)
        began, (first, end) = time.monotonic(), _ends(split)
        design, key = design_of(self.engine, pipeline, self._seed), (replace(pipeline, bias=None), split)
        if (found := self._outcomes.get(key)) is None:
            found = self._unbiased(pipeline, design, split, seconds, stop)
            self._outcomes[key] = found = replace(found[0], learners=()), found[1].astype(np.float64)
            while len(self._outcomes) > 2000:
                self._outcomes.pop(next(iter(self._outcomes)), None)
        (panel, outcomes), start = found, max(first - NEEDED, 0)
        examples = self._history.examples[start:end]
        truth, times = panel.coding.outcomes(examples.y), examples.window.times
        at = np.arange(first - start, end - start)
        origins = np.maximum(at - self._ahead[first:end], 0)
        limit = jump_limit((truth - outcomes)[: first - start, 0]) if panel.coding.numeric else 1
        residuals = guarded((truth - outcomes)[:, None], np.array([limit]))
        made = (
            outcomes[at]
            + biases(residuals, times, origins, (times[at] - times[origins]) * 1.0, design.updates[-1:])[
                :, 0, 0
            ]
        )
        if panel.coding.numeric:
            wanted, made = np.clip(examples.y[at], -1e150, 1e150), made[:, 0]
        else:  # a last column stands for the states that were not known yet
            chances = np.column_stack([np.maximum(made, 0) + 1e-3, np.zeros(len(at))])
            wanted = np.where(truth[at].any(axis=1), truth[at].argmax(axis=1), truth.shape[1])
            made = chances / chances.sum(axis=1, keepdims=True)
        return Predicted(wanted, made, time.monotonic() - began, bool(np.ptp(outcomes, axis=0).any()))

    def _unbiased(
        self, pipeline: Pipeline, design: Design, split: Split, seconds: float, stop: threading.Event
    ) -> tuple[Panel, Floats]:
        """Outcomes for the block, and for the labels before it that a bias needs."""
        history, fitting, (first, end) = self._history, self._fitting(len(split.train)), _ends(split)
        rows = slice(max(first - NEEDED, 0), end)
        if design.estimator is None:
            panel = Panel.of(fitting, [design], [fitting.learner(design)])
            features = panel.own(history.lags, history.features[rows])
            return panel, panel.outcomes(features, history.examples.window.times[rows], None)[:, 0]
        panel, table, known = self._table(replace(design, updates=()), split)
        train = fitting.training_rows(design, table.x[:known], fitting.examples.y[-known:])
        fold = Fold(table, train, np.arange(known, len(table)))
        _, predicted = self.engine.score(pipeline.plain(), fold, seed=self._seed, seconds=seconds, stop=stop)
        outcomes = panel.decoded(predicted, np.array(table.states) if table.states else None)
        if panel.signed.any():
            outcomes = outcomes + panel.signed_part(panel.own(history.lags, history.features[rows]))[:, None]
        return panel, outcomes

    def _tabled(self, design: Design, split: Split) -> tuple[Panel, Table, int]:
        """The examples to learn, and below them the rows to predict, whose labels are only placeholders."""
        fitting, (first, end) = self._fitting(len(split.train)), _ends(split)
        reads, x, y = fitting.table(design)
        later = rounded(np.tensordot(self._history.features[max(first - NEEDED, 0) : end], reads))
        table = Table.of(np.vstack([x, later]), np.append(y, np.full(len(later), y[-1], y.dtype)))
        return Panel.of(fitting, [design], [Outside(reads, {})]), table, len(y)


def _ends(split: Split) -> tuple[int, int]:
    """Where its block begins and ends."""
    return int(split.test[0]), int(split.test[-1]) + 1
