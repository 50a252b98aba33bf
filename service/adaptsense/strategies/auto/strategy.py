"""When `auto` scores, refits and replays."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from adaptsense.core.data import Examples, Floats, Window
from adaptsense.core.strategy import Model, Prediction, Step, Traits
from adaptsense.strategies.auto.forecast import Forecast
from adaptsense.strategies.auto.lags import Lags
from adaptsense.strategies.auto.panel import Panel
from adaptsense.strategies.auto.recipe import describe
from adaptsense.strategies.auto.state import State
from adaptsense.strategies.auto.storage import flatten, restore

if TYPE_CHECKING:
    from adaptsense.weka.engine import Engine

MEMORY = 5000
"""A fit reads at most this many labels, and fewer where they would take more than _CELLS readings."""
_CELLS = 6_000_000
_LEAST_MEMORY = 200
_REFIT_AFTER = 100  # new labels, or a twentieth of those fitted if that is less
_REPLAY_BLOCKS = 6


@dataclass(frozen=True)
class Counts:
    """How many labels the model has met, in all and by each of its milestones."""

    total: int
    fitted: int
    replayed: int


@dataclass(frozen=True)
class _Data:
    examples: Examples
    lags: Lags
    features: Floats

    @classmethod
    def read(cls, step: Step) -> "_Data":
        """The latest examples, with lags of up to an eighth of the rows that they span."""
        keys = step.record.labels(step.output, after=-1, through=step.through, last=MEMORY).keys
        span = int(np.ptp(keys))
        max_lag = min(step.settings.auto.max_lag, span // 8)
        cells = max(min(span / len(keys), max_lag), 10) * max(len(step.tags), 20)
        examples = step.known(last=int(np.clip(_CELLS / cells, _LEAST_MEMORY, MEMORY)), lookback=max_lag)
        lags = Lags.fit(examples.window, step.tags, max_lag)
        return cls(examples, lags, lags.features(examples.window))

    def panel(self, step: Step, count: int) -> Panel:
        return Panel.fit(self.examples[:count], self.lags, self.features[:count], step.output)


class Auto:
    traits = Traits(gathers=False, incremental=True, search="background")

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def start(self, step: Step) -> Model:
        data = _Data.read(step)
        count = len(data.examples)
        return self._model(self._replay(data, step), Counts(count, count, count), step)

    def adapt(self, model: Model, step: Step) -> Model:
        state, counts = restore(State, model.arrays, "state"), Counts(**model.recipe["labels"])
        labels = step.record.labels(step.output, after=step.after, through=step.through, last=MEMORY)
        if not len(labels):
            return model
        new = Examples(step.record.window(labels.keys, state.panel.lags.lookback), labels)
        state = state.scored(new, step.output, step.settings.auto)
        total = counts.total + len(new)
        unknown = (
            not state.panel.coding.numeric and not np.isin(new.y.astype(str), state.panel.coding.states).all()
        )
        if counts.replayed < min(total / 2, MEMORY / 2):
            state = replace(self._replay(_Data.read(step), step), track=state.track)
            return self._model(state, Counts(total, total, total), step)
        if unknown or total - counts.fitted >= min(counts.fitted / 20, _REFIT_AFTER):
            data = _Data.read(step)
            state = state.refitted(data.panel(step, len(data.examples)), data.examples)
            counts = replace(counts, fitted=total)
        return self._model(state, replace(counts, total=total), step)

    def predict(self, model: Model, window: Window) -> Prediction:
        panel, forecast = (
            restore(Panel, model.arrays, "state.panel"),
            restore(Forecast, model.arrays, "forecast"),
        )
        return forecast.predict(panel.coding.decode(panel.scores(window)), window.times, panel.coding.states)

    def _replay(self, data: _Data, step: Step) -> State:
        """Live through the later half of the examples in blocks, so that weights exist before any batch."""
        examples, count = data.examples, len(data.examples)
        cuts = np.unique(np.linspace(max(count // 2, 1), count, _REPLAY_BLOCKS + 1).astype(int)).tolist()
        state = State.first(data.panel(step, cuts[0]), examples[: cuts[0]])
        for first, end in pairwise(cuts):
            state = state.scored(examples[first:end], step.output, step.settings.auto)
            state = state.refitted(data.panel(step, end), examples[:end])
        return state

    def _model(self, state: State, counts: Counts, step: Step) -> Model:
        forecast = state.forecast(step.output, step.settings.auto)
        recipe = describe(state, forecast, step.tags, step.settings.auto) | {"labels": vars(counts)}
        names = [tag.name for tag in step.tags]
        return Model(
            recipe,
            flatten(state, "state") | flatten(forecast, "forecast"),
            state.panel.lags.lookback,
            tuple(sorted(names.index(tag["tag"]) for tag in recipe["tags"])),
        )
