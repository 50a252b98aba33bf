"""When `auto` scores, refits, replays and searches."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.core.data import Examples, Floats, Json, Window
from adaptsense.core.strategy import Estimates, Model, SearchLog, Step, Traits
from adaptsense.pipeline.recipes import describe as describe_pipeline
from adaptsense.strategies.auto.bias import NEEDED
from adaptsense.strategies.auto.forecast import Forecast
from adaptsense.strategies.auto.history import MEMORY, History
from adaptsense.strategies.auto.panel import Panel
from adaptsense.strategies.auto.recipe import describe
from adaptsense.strategies.auto.searched import Searched
from adaptsense.strategies.auto.state import State, Tail
from adaptsense.strategies.auto.storage import flatten, restore
from adaptsense.strategies.auto.weights import Evidence
from adaptsense.weka.children import Failure
from adaptsense.weka.engine import Engine

_REFIT_AFTER = 100  # new labels, or a twentieth of those fitted if that is less
_REPLAY_BLOCKS = 6
_SEARCH_FROM = 60  # labels
_GROWTH = 1.25
_NEAR = 1.1  # a search's winner is tried if its validation error is within this factor of its rival's
_TO_JOIN, _TO_STAY = 0.08, 0.02  # the weight that a searched pipeline needs, as a mean over the horizons
_CHUNK = 2000  # rows whose features are held at once
_SEARCHED = "searched."
_RESTORED: WeakKeyDictionary[Model, tuple[Panel, Forecast, Floats]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Progress:
    """How many labels the lane has had, in all and by each milestone, and where its searches stand."""

    labels: int
    fitted: int
    replayed: int
    asked: int = 0
    heard: int = -1  # the batch of the last search whose result was considered
    rise_searched: bool = False

    def asking(self, risen: bool) -> "_Progress":
        """With `asked` at `labels`, if the data has grown enough or a rise in error is new."""
        grown = self.labels >= max(_GROWTH * self.asked, _SEARCH_FROM)
        if grown or (risen and not self.rise_searched and self.labels >= self.asked + _SEARCH_FROM):
            return replace(self, asked=self.labels, rise_searched=risen)
        return replace(self, rise_searched=self.rise_searched and risen)


@dataclass(frozen=True)
class _Fit:
    state: State
    searched: Searched | None


class Auto:
    traits = Traits(gathers=False, incremental=True, search="background")

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def start(self, step: Step) -> Model:
        count = len(step.record.labels(step.output, after=-1, through=step.through))
        return self._model(self._replay(step, None), _Progress(count, count, count), step)

    def adapt(self, model: Model, step: Step) -> Model:
        labels = step.record.labels(step.output, after=step.after, through=step.through)
        if not len(labels):
            return model
        before, searched = restore(State, model.arrays, "state"), _searched_of(model)
        progress = _Progress(**model.recipe["progress"])
        total, labels = progress.labels + len(labels), labels[-MEMORY:]
        new = Examples(step.record.window(labels.keys, model.lookback), labels)
        state = before.scored(self._tail(new, before.panel, searched), step.settings.auto)
        fit, progress = _Fit(state, searched), replace(progress, labels=total)

        if progress.replayed < min(total, MEMORY) / 2:
            fit = self._replayed(fit, step)
            progress = replace(progress, fitted=total, replayed=total)
        elif total - progress.fitted >= min(progress.fitted / 20, _REFIT_AFTER) or state.lacks_latest_state:
            fit, progress = self._refitted(fit, step), replace(progress, fitted=total)
        if step.found and step.found.batch > progress.heard:
            progress = replace(progress, heard=step.found.batch)
            if joined := self._joined(fit, step.found.result, step):
                fit, progress = joined, replace(progress, fitted=total, replayed=total)
        return self._model(fit, progress, step)

    def predict(self, model: Model, window: Window) -> Estimates:
        if model not in _RESTORED:
            panel, forecast = (
                restore(Panel, model.arrays, "state.panel"),
                restore(Forecast, model.arrays, "forecast"),
            )
            _RESTORED[model] = panel, forecast, _usual_disagreement(model)
        panel, forecast, usual = _RESTORED[model]
        outcomes = self._outcomes(window, panel, _searched_of(model))
        return forecast.predict(outcomes, window.times, panel.coding.states, usual)

    def search(self, model: Model | None, step: Step, log: SearchLog, seconds: float) -> Json:
        from adaptsense.strategies.auto.search import search_pipeline  # serving never needs SMAC

        return search_pipeline(
            self._engine, model.recipe.get("searched") if model else None, step, log, seconds
        )

    def _outcomes(self, window: Window, panel: Panel, searched: Searched | None) -> Floats:
        """By row, learner and outcome."""
        parts = [np.zeros((0, len(panel.jumps) + bool(searched), len(panel.coding.states) or 1))]
        for first in range(0, len(window), _CHUNK):
            features = panel.lags.features(window[first : first + _CHUNK])
            extra = [searched.outcomes(self._engine, panel, features)[:, None]] if searched else []
            parts.append(np.concatenate([panel.outcomes(features), *extra], axis=1))
        return np.concatenate(parts)

    def _tail(self, examples: Examples, panel: Panel, searched: Searched | None) -> Tail:
        return Tail.of(examples, self._outcomes(examples.window, panel, searched))

    def _fit(
        self, history: History, count: int, step: Step, configuration: Json | None, state: State | None
    ) -> _Fit:
        """Fit every learner to the first `count` examples. Raises Failure."""
        examples, panel, searched = history.examples[:count], history.panel(count), None
        if configuration:
            features = panel.lags.features(examples.window)
            seed = step.settings.search.seed
            searched = Searched.fit(self._engine, configuration, panel, features, examples.y, seed)
        tail = self._tail(examples[-NEEDED:], panel, searched)
        return _Fit(replace(state, panel=panel, tail=tail) if state else State.first(panel, tail), searched)

    def _replay(self, step: Step, configuration: Json | None) -> _Fit:
        """Live through the later half of the history in blocks, so that weights exist before any batch."""
        history = History.read(step)
        count = len(history.examples)
        cuts = np.unique(np.linspace(max(count // 2, 1), count, _REPLAY_BLOCKS + 1).astype(int)).tolist()
        fit = self._fit(history, cuts[0], step, configuration, None)
        for first, end in pairwise(cuts):
            block = self._tail(history.examples[first:end], fit.state.panel, fit.searched)
            state = fit.state.scored(block, step.settings.auto)
            fit = self._fit(history, end, step, configuration, state)
        # Early blocks' intervals hold too much because the learners were still improving. That is over now.
        track = replace(fit.state.track, stretch=np.maximum(fit.state.track.stretch, 1))
        return replace(fit, state=replace(fit.state, track=track))

    def _replayed(self, fit: _Fit, step: Step, *, keep_searched: bool = True) -> _Fit:
        """New weights from a replay. The record of real errors carries on."""
        try:
            again = self._replay(step, fit.searched.configuration if fit.searched and keep_searched else None)
        except Failure:
            again = self._replay(step, None)
        return _Fit(again.state.continuing(fit.state), again.searched)

    def _refitted(self, fit: _Fit, step: Step) -> _Fit:
        """A searched pipeline leaves once it has lost its weight, or no longer fits the data."""
        if fit.searched is None or fit.state.share_of_last >= _TO_STAY:
            history = History.read(step)
            configuration = fit.searched.configuration if fit.searched else None
            with suppress(Failure):
                return self._fit(history, len(history.examples), step, configuration, fit.state)
        return self._replayed(fit, step, keep_searched=False)

    def _joined(self, fit: _Fit, result: Json, step: Step) -> _Fit | None:
        """The fit with a search's winner in it, if that is new and earns its place in a replay."""
        if not (result["best"] and step.settings.auto.search):
            return None
        best = result["best"][0]
        configuration = {"pipeline": best["pipeline"], "choices": best["choices"]}
        if best["validation_error"] is None or best["validation_error"] >= _NEAR * result["rival"]:
            return None
        if fit.searched and fit.searched.configuration == configuration:
            return None
        try:
            trial = self._replay(step, configuration)
        except Failure:
            return None
        if trial.state.share_of_last < _TO_JOIN:
            return None
        return _Fit(trial.state.continuing(fit.state), trial.searched)

    def _model(self, fit: _Fit, progress: _Progress, step: Step) -> Model:
        settings, state = step.settings, fit.state
        progress = progress.asking(bool(state.track.rise))
        asks = settings.auto.search and settings.search.tune and progress.asked == progress.labels
        forecast = state.forecast(settings.auto)
        arrays = flatten(state, "state") | flatten(forecast, "forecast")
        recipe: Json = {}
        if fit.searched:
            arrays |= {_SEARCHED + name: array for name, array in fit.searched.arrays.items()}
            catalogue, configuration = self._engine.catalogue, fit.searched.configuration
            pipeline = catalogue.read(configuration["pipeline"])
            recipe = describe_pipeline(
                catalogue, pipeline, numeric=step.output.numeric, seed=settings.search.seed
            )
            recipe["searched"] = configuration
        recipe |= describe(state, forecast, step.tags, settings.auto)
        recipe["progress"] = asdict(progress)
        matters = tuple(np.unique(state.panel.lags.columns).tolist())
        return Model(recipe, arrays, state.panel.lags.lookback, matters, asks)


def _usual_disagreement(model: Model) -> Floats:
    evidence = restore(Evidence, model.arrays, "state.evidence")
    scored = evidence.disagreements[0, ~np.isnan(evidence.errors[0])]
    return scored.sum() / max(len(scored), 1)


def _searched_of(model: Model) -> Searched | None:
    if "searched" not in model.recipe:
        return None
    arrays = {
        name.removeprefix(_SEARCHED): array
        for name, array in model.arrays.items()
        if name.startswith(_SEARCHED)
    }
    return Searched(model.recipe["searched"], arrays)
