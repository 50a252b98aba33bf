"""When a panel of learners is scored, refitted and replayed.

`auto`, the pipelines and plug-ins build on this.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.domain.data import Json, Window
from adaptsense.domain.problems import Failure
from adaptsense.domain.strategy import Estimates, Model, Step
from adaptsense.models.advice import advice
from adaptsense.models.analyser.lesson import Lesson, follower_of, stretch_after
from adaptsense.models.bias import NEEDED
from adaptsense.models.designs import Design, Estimator
from adaptsense.models.forecast import Forecast
from adaptsense.models.history import MEMORY, History
from adaptsense.models.lot_bias import LotBias, without_updates
from adaptsense.models.panel import Panel
from adaptsense.models.sample_times import retimed, widened
from adaptsense.models.scales import Scales, find_scales
from adaptsense.models.state import State, Tail, candidates_of, predictors_of
from adaptsense.models.storage import flatten, restore
from adaptsense.models.summary import describe

Choice = TypeVar("Choice")
"""What searches have decided about a lane's learners. It is stored in the recipe."""
_REPLAY_BLOCKS = 5
_RESTORED: WeakKeyDictionary[Model, tuple[Panel, bool, Forecast, Scales, LotBias | None]] = (
    WeakKeyDictionary()
)


@dataclass(frozen=True)
class Progress:
    """How many labels the lane has had, in all and by each milestone, and where its searches stand."""

    labels: int
    fitted: int
    replayed: int
    asked: int = 0
    heard: int = -1  # the batch of the last search whose result was considered
    rise_searched: bool = False


@dataclass(frozen=True)
class Fit(Generic[Choice]):
    state: State
    choice: Choice
    failure: str | None = None


class Adaptive(ABC, Generic[Choice]):
    """A subclass says which learners there are, when to refit them, and what a search's result changes."""

    search_growth = 1.25
    """A search is asked for once the labels have grown by this factor, or the error has risen."""

    @abstractmethod
    def designs(self, step: Step, choice: Choice) -> list[Design]: ...

    def panel_designs(self, step: Step, choice: Choice) -> list[Design]:
        """The designs as they are fitted. Lots have a bias update of their own."""
        designs = self.designs(step, choice)
        return without_updates(designs) if step.settings.lot else designs

    @abstractmethod
    def is_due(self, progress: Progress, step: Step) -> bool:
        """Whether enough labels have come for a refit."""

    @abstractmethod
    def estimator(self) -> Estimator | None:
        """What predicts for the learners that are from outside the modelling layer."""

    @abstractmethod
    def first_choice(self, step: Step) -> Choice: ...

    @abstractmethod
    def choice_of(self, model: Model) -> Choice: ...

    def refitted(self, work: "Work[Choice]", fit: Fit[Choice], gathered: int) -> Fit[Choice]:
        """Raises Failure."""
        return Fit(work.fit(fit.choice, len(work.history.examples), fit.state), fit.choice)

    def considered(self, work: "Work[Choice]", fit: Fit[Choice], result: Json) -> Fit[Choice] | None:
        """The fit after a search's result, or None if that changes nothing. Raises Failure."""
        return None

    def searches(self, step: Step) -> int | None:
        """From how many labels on it asks for searches, if it does."""
        return None

    def recipe(self, step: Step, choice: Choice, summary: Json) -> Json:
        return summary

    def start(self, step: Step) -> Model:
        lesson = Lesson.read(step, None)
        model = self._begin(lesson.step if lesson else step, self.first_choice(step))
        return lesson.finished(model, partial(self._estimates, model), 1) if lesson else model

    def _begin(self, step: Step, choice: Choice, scales: Scales | None = None) -> Model:
        count = len(step.record.labels(step.output, after=-1, through=step.through))
        progress = Progress(count, count, count, asked=count if step.found else 0)
        scales = scales or find_scales(step, Scales())
        work = Work(self, retimed(scales.step(step)), scales)
        return self._model(work, Fit(work.replay(choice), choice), progress)

    def adapt(self, model: Model, step: Step) -> Model:
        if (lesson := Lesson.read(step, model)) is None:
            return self._adapt(model, step)
        if lesson.goes_on:
            new = self._adapt(model, lesson.step)
        else:
            new = self._begin(replace(lesson.step, found=None), self.choice_of(model))
        if new is model:
            return model
        stretch = stretch_after(model, step, partial(self.predict, model))
        return lesson.finished(new, partial(self._estimates, new), stretch)

    def _adapt(self, model: Model, step: Step) -> Model:
        labels = step.record.labels(step.output, after=step.after, through=step.through)
        if not len(labels):
            return model
        choice = self.choice_of(model)
        if "progress" not in model.recipe:  # the model can predict, but holds nothing to learn on from
            return self._begin(replace(step, found=None), choice)
        before, scales = State.read(model.arrays), Scales.read(model.recipe)
        designs = self.panel_designs(step, choice)
        if not np.array_equal(before.candidates, candidates_of(designs)):  # the settings have changed
            return self._begin(replace(step, found=None), choice)
        progress = Progress(**model.recipe["progress"])
        progress = replace(progress, labels=(total := progress.labels + len(labels)))
        if self.is_due(progress, step) and (found := find_scales(step, scales)) != scales:
            return self._begin(replace(step, found=None), choice, found)
        work = Work(self, retimed(scales.step(step)), scales)
        if not len(new := work.step.new(last=MEMORY, lookback=model.lookback)):
            return model
        features = before.panel.lags.features(new.window)
        fit = Fit(before.scored(new, features, self.estimator(), step.settings.auto), choice)
        try:
            if step.found and step.found.batch > progress.heard:
                progress = replace(progress, heard=step.found.batch)
                if changed := self.considered(work, fit, step.found.result):
                    fit, progress = changed, replace(progress, fitted=total)
        except Failure as failure:
            fit = replace(fit, failure=str(failure))
        gathered = total - progress.fitted
        try:
            # A replay would judge a newcomer by the labels that it was chosen on.
            if progress.replayed < min(total, MEMORY) / 2 and not fit.state.evidence.barred.any():
                progress = replace(progress, fitted=total, replayed=total)
                fit = replace(fit, state=work.replay(fit.choice).continuing(fit.state))
            elif gathered and (
                self.is_due(progress, step)
                or fit.state.lacks_latest_state
                or fit.state.grades.has_grown(before.grades)
            ):
                progress = replace(progress, fitted=total)
                fit = replace(self.refitted(work, fit, gathered), failure=fit.failure)
        except Failure as failure:  # the old learners stay, and their biases go on following the lab
            fit = replace(fit, failure=str(failure))
        return self._model(work, fit, progress, model.recipe.get("advice", ()))

    def predict(self, model: Model, window: Window) -> Estimates:
        if follower := follower_of(model):
            return follower.predict(window, partial(self._estimates, model))
        return self._estimates(model, window)

    def _estimates(self, model: Model, window: Window) -> Estimates:
        if (restored := _RESTORED.get(model)) is None:
            panel, relearnt = predictors_of(model.arrays)
            forecast = restore(Forecast, model.arrays, "forecast")
            scales = Scales.read(model.recipe)
            lots = restore(LotBias, model.arrays, "lots") if "lots.sizes" in model.arrays else None
            restored = _RESTORED[model] = panel.knowing(relearnt), bool(relearnt), forecast, scales, lots
        (panel, relearns, forecast, scales, lots), times = restored, window.times
        outcomes = panel.predict(scales.window(window), self.estimator())
        grades = panel.lags.grades(window)
        blend, bias = forecast.blended(outcomes, times, grades), np.zeros(1)
        if lots:
            blend = lots.applied(blend, window, forecast.widening(grades))
        if relearns and panel.process:
            place, process = panel.process
            bias = blend.shares[:, place] * panel.coding.slopes.item() * process.bias(times)
        return scales.restored(blend.estimates(panel.coding.states, bias))

    def _model(
        self, work: "Work[Choice]", fit: Fit[Choice], progress: Progress, advised: Sequence[str] = ()
    ) -> Model:
        step, state, designs = work.step, fit.state, self.panel_designs(work.step, fit.choice)
        if "history" in vars(work) and not state.panel.effects.any():
            features = state.panel.own(work.history.lags, work.history.features)
            state = replace(state, panel=state.panel.measured(features, self.estimator()))
            advised = advice(step, work.history, state.panel)
        asks, progress = self._asks(progress, step, urgent=bool(state.track.rise or fit.failure))
        forecast = widened(state.forecast(step.settings.auto), step)
        recipe = self.recipe(step, fit.choice, describe(state, forecast, step.tags, designs))
        if advised:
            recipe |= {"advice": list(advised), "warnings": [*recipe["warnings"], *advised]}
        lags = state.panel.lags
        lots = flatten(state.misses.bias(step.settings.auto.coverage), "lots") if state.misses else {}
        return Model(
            recipe | work.scales.recipe() | _grades_recipe(state, step) | {"progress": asdict(progress)},
            state.arrays() | flatten(forecast, "forecast") | lots,
            lags.lookback,
            tuple(np.unique(lags.columns).tolist()),
            asks,
            fit.failure,
        )

    def _asks(self, progress: Progress, step: Step, *, urgent: bool) -> tuple[bool, Progress]:
        """A search can only gain where the data has grown, or the plant has changed."""
        least, grown = self.searches(step), progress.labels >= self.search_growth * progress.asked
        due = least is not None and progress.labels >= progress.asked + least and step.settings.search.tune
        if due and (grown or (urgent and not progress.rise_searched)):
            return True, replace(progress, asked=progress.labels, rise_searched=urgent)
        return False, replace(progress, rise_searched=progress.rise_searched and urgent)


def _grades_recipe(state: State, step: Step) -> Json:
    if (column := int(state.panel.lags.grade)) < 0 or not state.panel.coding.numeric:
        return {}
    tag, results = step.tags[column], state.grades.results.astype(int).tolist()
    counts = {name: count for name, count in zip(tag.categories or (), results, strict=False) if count}
    return {"grade": tag.name, "results_by_grade": counts}


@dataclass(frozen=True)
class Work(Generic[Choice]):
    """The fits of one step, which read the history once. All raise Failure."""

    strategy: Adaptive[Choice]
    step: Step  # on the scales
    scales: Scales

    @cached_property
    def history(self) -> History:
        return History.read(self.step)

    def fit(self, choice: Choice, count: int, earlier: State | None, latest: int | None = None) -> State:
        """Fit every learner to the first `count` examples, or to the `latest` of those."""
        history, designs = self.history, self.strategy.panel_designs(self.step, choice)
        panel, recent = (
            Panel.fit(history.fitting(count, latest), designs),
            slice(max(count - NEEDED, 0), count),
        )
        examples, features = history.examples[recent], panel.own(history.lags, history.features[recent])
        tail = Tail.of(examples, panel.outcomes(features, examples.window.times, self.strategy.estimator()))
        return State.of(
            panel, candidates_of(designs), tail, earlier, history.lags.grades(history.examples[:count].window)
        )

    def replay(self, choice: Choice) -> State:
        """Live through the later half of the history in blocks, so that weights exist before any batch."""
        history, estimator = self.history, self.strategy.estimator()
        count = len(history.examples)
        cuts = np.unique(np.linspace(max(count // 2, 1), count, _REPLAY_BLOCKS + 1).astype(int)).tolist()
        state = self.fit(choice, cuts[0], None)
        for first, end in pairwise(cuts):
            features = state.panel.own(history.lags, history.features[first:end])
            state = state.scored(history.examples[first:end], features, estimator, self.step.settings.auto)
            state = self.fit(choice, end, state)
        # Early blocks' intervals hold too much because the learners were still improving. That is over now.
        return replace(state, track=replace(state.track, stretch=np.maximum(state.track.stretch, 1)))
