"""The cost of a pipeline in the plant's space: its error on later labels, at the lab's real pace.

Each fold is a block of the later half of the labels. The pipeline, with its lags, is fitted to the labels
before the block. Within it, each prediction gets the bias from those labels that the lab would have reported
by then.
"""

import math
import threading
import time
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from adaptsense.domain.data import Floats, Json
from adaptsense.domain.problems import BadInput
from adaptsense.domain.strategy import SearchLog, Step
from adaptsense.domain.timing import labels_ahead
from adaptsense.models.bias import NEEDED, biases, guarded, jump_limit
from adaptsense.models.designs import Design
from adaptsense.models.history import History
from adaptsense.models.learners import Outside, rounded
from adaptsense.models.panel import Panel
from adaptsense.models.pipelines import portfolio
from adaptsense.models.pipelines.cost import estimate
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.table import Shape, Table
from adaptsense.models.weka.engine import Engine, Fold
from adaptsense.search.problem import Scored
from adaptsense.search.run import search
from adaptsense.search.tuning import auto_weka, metrics
from adaptsense.search.tuning.designs import affordable, design_of, first_pipeline, plant_space
from adaptsense.search.tuning.paper import metric_of
from adaptsense.search.tuning.tables import pointless

_FOLDS = 4
_MOST_TESTED = 1200  # labels, over all folds
_HURDLE = 0.2  # of a standard error, by which a challenger must beat the incumbent
_PATIENCE = 0.2  # of a later search's seconds. It starts from earlier trials, so its gains come early
_COLUMNS = {
    "present": 1,
    "selected": 1.5,
    "filtered": 2,
    "bands": 3,
}  # that an estimator gets for each channel


class Forward:
    samples = False

    def __init__(
        self,
        engine: Engine,
        history: History,
        step: Step,
        latest: int | None = None,
        cuts: list[int] | None = None,
    ) -> None:
        """With `latest`, a pipeline learns from only that many labels.

        `cuts` are the folds' ends, if not the usual.
        """
        self._engine, self._history, self._seed = engine, history, step.settings.search.seed
        count, self.metric = len(history.examples), metric_of(step.output.numeric, step.settings.search)
        tested = min(count - count // 2, _MOST_TESTED)
        cuts = (
            cuts
            or np.unique(
                np.linspace(count - tested, count, (step.settings.search.folds or _FOLDS) + 1).astype(int)
            ).tolist()
        )
        self._blocks = list(pairwise(cuts))[::-1]
        self._fittings = [history.fitting(first, latest) for first, _ in self._blocks]
        self._ahead, self._tested = labels_ahead(history.examples, step.settings), cuts[-1] - cuts[0]
        self._rows = min(self._blocks[0][0], latest or count)
        self.folds, self.states = len(self._blocks), len(self._fittings[0].coding.states)
        recent = (
            history.features[self._blocks[0][0] : cuts[-1], :12, 0] * history.lags.scale[:12]
            + history.lags.centre[:12]
        )
        y = history.examples.y[self._blocks[0][0] : cuts[-1]]
        self.signature = [
            *([np.median(y), np.ptp(np.quantile(y, [0.1, 0.9]))] if step.output.numeric else []),
            *recent.mean(axis=0),
        ]
        # Trials that differ only in their bias update, or only in WEKA's part, share this work.
        self._outcomes: dict[tuple[Pipeline, int], tuple[Panel, Floats]] = {}
        self._table = lru_cache(64)(self._tabled)

    def expected(self, pipeline: Pipeline) -> tuple[float, bool]:
        design = design_of(self._engine, pipeline, self._seed)
        channels = min(self._history.features.shape[1], 60 if design.lags == "present" else 14)
        rows = max(int(self._rows * min(2 * (design.memory.half_life or 1), 1)), 2)
        shape = Shape(rows, max(int(channels * _COLUMNS[design.lags]), 1), 0, self.states)
        cost = estimate(
            pipeline, shape if pipeline.is_own else replace(shape, rows=affordable(pipeline, shape))
        )
        return cost.fold(self._tested // self.folds + NEEDED), cost.servable

    def score(
        self, pipeline: Pipeline, index: int, *, seconds: float, stop: threading.Event, sample: bool = False
    ) -> Scored:
        self._engine.precedence.give_way(stop)
        began, (first, end) = time.monotonic(), self._blocks[index]
        design, key = design_of(self._engine, pipeline, self._seed), (replace(pipeline, bias=None), index)
        if (found := self._outcomes.get(key)) is None:
            found = self._predicted(pipeline, design, index, seconds, stop)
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
            loss = metrics.loss(self.metric, np.clip(examples.y[at], -1e150, 1e150), made[:, 0])
        else:  # a last column stands for the states that were not known yet
            chances = np.column_stack([np.maximum(made, 0) + 1e-3, np.zeros(len(at))])
            codes = np.where(truth[at].any(axis=1), truth[at].argmax(axis=1), truth.shape[1])
            loss = metrics.loss(self.metric, codes, chances / chances.sum(axis=1, keepdims=True))
        return Scored(loss, time.monotonic() - began, bool(np.ptp(outcomes, axis=0).any()))

    def standard_error(self, error: float) -> float:
        return math.sqrt(
            (error * max(1 - error, 0) if self.states and self.metric != "log-loss" else error**2)
            / self._tested
        )

    def _predicted(
        self, pipeline: Pipeline, design: Design, index: int, seconds: float, stop: threading.Event
    ) -> tuple[Panel, Floats]:
        """Outcomes for the block, and for the labels before it that a bias needs."""
        history, fitting, (first, end) = self._history, self._fittings[index], self._blocks[index]
        rows = slice(max(first - NEEDED, 0), end)
        if design.estimator is None:
            panel = Panel.of(fitting, [design], [fitting.learner(design)])
            features = panel.own(history.lags, history.features[rows])
            return panel, panel.outcomes(features, history.examples.window.times[rows], None)[:, 0]
        panel, table, known = self._table(replace(design, updates=()), index)
        train = fitting.training_rows(design, table.x[:known], fitting.examples.y[-known:])
        fold = Fold(table, train, np.arange(known, len(table)))
        _, predicted = self._engine.score(pipeline.plain(), fold, seed=self._seed, seconds=seconds, stop=stop)
        outcomes = panel.decoded(predicted, np.array(table.states) if table.states else None)
        if panel.signed.any():
            outcomes = outcomes + panel.signed_part(panel.own(history.lags, history.features[rows]))[:, None]
        return panel, outcomes

    def _tabled(self, design: Design, index: int) -> tuple[Panel, Table, int]:
        """The examples to learn, and below them the rows to predict, whose labels are only placeholders."""
        fitting, (first, end) = self._fittings[index], self._blocks[index]
        reads, x, y = fitting.table(design)
        later = rounded(np.tensordot(self._history.features[max(first - NEEDED, 0) : end], reads))
        table = Table.of(np.vstack([x, later]), np.append(y, np.full(len(later), y[-1], y.dtype)))
        return Panel.of(fitting, [design], [Outside(reads, {})]), table, len(y)


def search_forward(
    engine: Engine,
    step: Step,
    log: SearchLog,
    seconds: float,
    *,
    incumbent: Json | None,
    latest: int | None = None,
    rival: bool = False,
    best: int = 1,
) -> Json:
    """As `search.run.search`.

    With `rival`, the result also has the default pipeline's error, under that name.
    """
    began, catalogue, settings = time.monotonic(), engine.catalogue, step.settings.search
    history = History.read(step)
    count, channels = history.features.shape[:2]
    first = catalogue.read(incumbent) if incumbent else first_pipeline(catalogue, step)
    if reason := pointless(history.examples.y, channels, settings):
        entry = {"pipeline": first.json(), "validation_error": None}
        return {"best": [entry], "trials": 0, "history": 0, "note": f"There was no search, since {reason}."}
    cost = Forward(engine, history, step, latest)
    if settings.engine == "auto-weka" and not rival:
        lags = (
            first
            if first.lags and not first.is_own
            else replace(first, lags=catalogue.part("filtered-lags", "lags"))
        )
        _, x, y = history.fitting(count, latest).table(design_of(engine, lags, settings.seed))
        left = seconds - (time.monotonic() - began)
        return auto_weka.search(
            engine,
            Table.of(x, y),
            settings,
            log,
            left,
            batch=step.through,
            otherwise=first,
            dynamics=lags,
            best=best,
        )
    space = plant_space(catalogue, step, count, channels, cost.states)
    if not (incumbent or settings.start or space.defaults()):
        raise BadInput("search.only and search.exclude leave no pipeline that suits the data")
    result = search(
        space,
        cost,
        log,
        seconds=max(seconds - (time.monotonic() - began), seconds / 4),
        trials=settings.trials,
        workers=engine.workers,
        seed=settings.seed,
        batch=step.through,
        given=[first] if incumbent or settings.start else [],
        best=best,
        constants=False,
        hurdle=lambda error: _HURDLE * cost.standard_error(error) if incumbent else 0,
        patience=_PATIENCE * seconds if step.through else math.inf,
    )
    if rival:
        usual = catalogue.read(
            (portfolio.PLANT_NUMBERS if step.output.numeric else portfolio.PLANT_STATES)[0]
        )
        folds = [
            cost.score(usual, fold, seconds=math.inf, stop=threading.Event()) for fold in range(cost.folds)
        ]
        result["rival"] = float(np.mean([fold.loss for fold in folds]))
    return result | {"metric": cost.metric, "folds": cost.folds}
