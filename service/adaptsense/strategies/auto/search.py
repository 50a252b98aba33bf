"""The search for a pipeline, its lags, its memory and its bias update, by time-ordered validation."""

import time
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from adaptsense.core.data import Floats, Json
from adaptsense.core.strategy import SearchLog, Step
from adaptsense.pipeline.space import Space
from adaptsense.search.problem import Configuration, Word
from adaptsense.search.run import search
from adaptsense.search.tables import start_pipeline
from adaptsense.strategies.auto.history import History
from adaptsense.strategies.auto.regression import trailing_mean
from adaptsense.strategies.auto.searched import LAGS, MEMORIES, outcomes_of, table_of, training_rows
from adaptsense.weka.engine import Engine, Fold

_FOLDS = 2
_VALIDATED = 0.3  # the share of the examples, the latest, that the folds cover
_SPANS = (16, 0, 1)  # residuals whose mean corrects a prediction
_HORIZON = 16  # a bias is renewed after this many labels, or after a tenth of a fold if that is less
_FIRST = {True: "M5P", False: "SimpleLogistic"}  # by whether the output is numeric


class _Stretch:
    """One fold: examples from `first` to `end`, and a panel that has seen none of them."""

    def __init__(self, history: History, first: int, end: int) -> None:
        self.first, self.end = first, end
        self.panel = history.panel(first)
        self.features = self.panel.lags.features(history.examples.window[:end])
        y = history.examples.y[:end]
        self.tables = {lags: table_of(self.panel, self.features, y, lags) for lags in LAGS}
        self._truth = self.panel.coding.outcomes(y[first:])
        if self.panel.coding.numeric:
            self._truth = outcomes_of(self.panel, self.tables["none"].y[first:], y)

    def loss(self, outcomes: Floats, span: int) -> float:
        """The mean absolute error, or for states the Brier score, after the bias update."""
        errors = self._truth - outcomes
        if span:
            horizon = int(np.clip(len(errors) // 10, 1, _HORIZON))
            origins = np.arange(horizon, len(errors)) // horizon * horizon - 1
            errors[horizon:] -= trailing_mean(errors, span)[origins]
        return float((np.abs(errors) if self.panel.coding.numeric else errors**2).sum(axis=1).mean())


class _Problem:
    folds = _FOLDS

    def __init__(self, history: History) -> None:
        count = len(history.examples)
        cuts = np.linspace(count * (1 - _VALIDATED), count, _FOLDS + 1).astype(int).tolist()
        self.stretches = [_Stretch(history, first, end) for first, end in pairwise(cuts)][::-1]
        self.shape = self.stretches[0].tables[LAGS[0]].shape
        self.choices: Mapping[str, Sequence[Word]] = {"lags": LAGS, "memory": MEMORIES, "bias": _SPANS}

    def fold(self, configuration: Configuration, index: int) -> Fold:
        stretch = self.stretches[index]
        table = stretch.tables[configuration["lags"]]
        train = training_rows(configuration.pipeline, table, stretch.first, configuration["memory"])
        return Fold(table, train, np.arange(stretch.first, stretch.end))

    def loss(self, configuration: Configuration, index: int, predicted: Floats) -> float:
        stretch = self.stretches[index]
        states = np.array(stretch.tables["none"].states)
        return stretch.loss(outcomes_of(stretch.panel, predicted, states), configuration["bias"])

    def rival(self) -> float:
        """The validation error of the best built-in learner and bias update."""
        losses = [
            [
                [stretch.loss(outcomes, span) for span in _SPANS]
                for outcomes in stretch.panel.outcomes(stretch.features[stretch.first :]).transpose(1, 0, 2)
            ]
            for stretch in self.stretches
        ]
        return float(np.mean(losses, axis=0).min())


def search_pipeline(
    engine: Engine, incumbent: Json | None, step: Step, log: SearchLog, seconds: float
) -> Json:
    """The result of `search.run.search`, and as "rival" the validation error that it has to come near."""
    began = time.monotonic()
    problem, settings = _Problem(History.read(step)), step.settings.search
    if not all(stretch.features.size for stretch in problem.stretches):
        return {"best": [], "trials": 0, "note": "There was no search, since no tag varies."}
    rival, catalogue = problem.rival(), engine.catalogue
    defaults = {name: values[0] for name, values in problem.choices.items()}
    given = (
        [Configuration.of(catalogue.read(incumbent["pipeline"]), incumbent["choices"])] if incumbent else []
    )
    if start := start_pipeline(catalogue, settings):
        given.append(Configuration.of(start, defaults))
    first = catalogue.read({"predictor": _FIRST[step.output.numeric]})
    if first in Space(catalogue, problem.shape, settings):
        given.append(Configuration.of(first, defaults))
    left = max(seconds - (time.monotonic() - began), seconds / 4)
    given = list(dict.fromkeys(given))
    result = search(engine, problem, settings, log, left, batch=step.through, given=given, constants=False)
    return result | {"rival": rival}
