"""The SABLE strategies. See docs/sable.md."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Examples, Json, Window
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, Step, Traits
from adaptsense.models.designs import NO_TAGS, Design, Estimator
from adaptsense.models.learners import Outside
from adaptsense.models.regression import Memory
from adaptsense.models.sable.estimator import BATCHES, SableEstimator, described
from adaptsense.models.sable.mechanisms import MECHANISMS
from adaptsense.models.sable.paper import PaperSable
from adaptsense.models.sable.rules import Rule
from adaptsense.models.state import State, predictors_of
from adaptsense.online.strategies.adaptive import Adaptive, Fit, Progress, Work

_UPDATES = (0, 1, 6, 48)
_WITHOUT_LAGS = Design("SABLE without lags", "outside", "present", updates=_UPDATES)
_WITH_LAGS = Design("SABLE", "outside", "filtered", Memory(1, 3), updates=_UPDATES)
"""Its labels come without their drift, which the bias update follows. The other pool gets them whole."""
_FIXED = Design("SABLE", "outside", "filtered")
"""For a lane that never adapts, and so has no bias update."""


@dataclass(frozen=True)
class Course:
    """What each of a lane's pools goes through at each fit."""

    rule: Rule
    batches: tuple[int, ...] = ()  # how many labels each of the latest had, oldest first


class PlantSable(Adaptive[Course]):
    """SABLE with lags, the bias update and intervals. Its pools adapt once `min_rows` labels have come."""

    def __init__(self, rule: Rule) -> None:
        self._rule, self._foresees = rule, rule.deploys == "optimal"
        if self._foresees:  # on the batches that are past, foresight chose what correction does
            self._rule = Rule("xv", corrects=True)

    def traits(self, settings: SensorSettings) -> Traits:
        return Traits(
            gathers=False,
            incremental=True,
            adapts=self._rule.adapts,
            keeps_signs=True,
            foresees=self._foresees,
            task="regress",
        )

    def designs(self, step: Step, course: Course) -> list[Design]:
        estimator = SableEstimator(course.rule, step.settings.sable, course.batches)
        if not self._rule.adapts:
            return [replace(_FIXED, estimator=estimator)]
        return [NO_TAGS, *(replace(design, estimator=estimator) for design in (_WITHOUT_LAGS, _WITH_LAGS))]

    def estimator(self) -> Estimator:
        return SableEstimator()

    def first_choice(self, step: Step) -> Course:
        return Course(self._rule)

    def choice_of(self, model: Model) -> Course:
        return Course(self._rule, tuple(model.recipe.get("batches", ())))

    def is_due(self, progress: Progress, step: Step) -> bool:
        return progress.labels - progress.fitted >= step.settings.min_rows

    def refitted(self, work: Work[Course], fit: Fit[Course], gathered: int) -> Fit[Course]:
        course = Course(self._rule, (*fit.choice.batches, gathered)[-BATCHES:])
        future = work.step.future(lookback=work.history.lags.lookback) if self._foresees else None
        if not future:
            return super().refitted(work, replace(fit, choice=course), gathered)
        rules = (Rule(mechanism.removeprefix("AM"), corrects=True) for mechanism in MECHANISMS)
        states = (
            work.fit(replace(course, rule=rule), len(work.history.examples), fit.state) for rule in rules
        )
        return Fit(min(states, key=lambda state: self._error(state, future, work.step)), course)

    def _error(self, state: State, examples: Examples, step: Step) -> float:
        outcomes = state.panel.predict(examples.window, self.estimator())
        blend = state.forecast(step.settings.auto).blend(outcomes, examples.window.times)
        return float(np.abs(blend[:, 0] - examples.y).mean())

    def recipe(self, step: Step, course: Course, summary: Json) -> Json:
        return summary | {"batches": list(course.batches)}

    def start(self, step: Step) -> Model:
        return _with_mechanism(super().start(step))

    def adapt(self, model: Model, step: Step) -> Model:
        new = super().adapt(model, step) if self._rule.adapts else model
        return model if new is model else _with_mechanism(new)


def _with_mechanism(model: Model) -> Model:
    """That of the pool with lags. Until a tag has moved, there is no pool."""
    learner = predictors_of(model.arrays)[0].learners[-1]
    none = {"mechanism": None, "kept": None, "experts": 0}
    own = described(learner.arrays) if isinstance(learner, Outside) else none
    return replace(model, recipe=model.recipe | own)


class Sable:
    """`sable.scale` chooses how it learns. A version predicts in the way that it was made."""

    def __init__(self, name: str) -> None:
        """`name` is one of `strategies.SABLES`."""
        self._plant, self._paper = PlantSable(Rule.named(name)), PaperSable(Rule.named(name))

    def _under(self, settings: SensorSettings) -> PlantSable | PaperSable:
        return self._plant if settings.sable.scale else self._paper

    def _maker(self, model: Model) -> PlantSable | PaperSable:
        return self._plant if "progress" in model.recipe else self._paper

    def traits(self, settings: SensorSettings) -> Traits:
        return self._under(settings).traits(settings)

    def start(self, step: Step) -> Model:
        return self._under(step.settings).start(step)

    def adapt(self, model: Model, step: Step) -> Model:
        """Neither way can learn on from the other's model, so it starts again from the labels."""
        way = self._under(step.settings)
        if way is self._maker(model) or not way.traits(step.settings).adapts:
            return way.adapt(model, step)
        return way.start(step)

    def predict(self, model: Model, window: Window) -> Estimates:
        return self._maker(model).predict(model, window)
