"""`auto`: a few learners of different kinds, weighted by how they did on past labels. See docs/auto.md."""

from dataclasses import replace
from functools import cache

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Failure
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Model, SearchLog, Step, Traits
from adaptsense.models.bias import RELEARNT
from adaptsense.models.designs import NO_TAGS, Design
from adaptsense.models.pipelines.net import Net
from adaptsense.models.regression import Memory
from adaptsense.models.weka.engine import Engine
from adaptsense.online.strategies.adaptive import Fit, Progress, Work
from adaptsense.online.strategies.team import FINALISTS, WINNER, Searching, Team

UPDATES = (0, 1, 6, 48)
LEARNERS = (
    Design("few tags", "ridge", "selected", Memory(0.5, 24), warped=True),
    Design("changes", "ridge", "bands", Memory(1, 1)),
    Design("detrended, nonlinear", "ridge", "bands", Memory(0.85, 24), surface=True),
    Design("recent, nonlinear", "ridge", "bands", Memory(0.6, 24, 0.12), surface=True),
    Design("no lags, nonlinear", "ridge", "present", Memory(0.7, 24, 0.4), surface=True),
    Design("Gaussian process", "gaussian", warped=True, updates=(RELEARNT,)),
    Design("no lags, Gaussian process", "gaussian", "present"),
)
IN_LOTS = (
    Design("course of a lot", "lots"),
    Design("few tags, over all lots", "ridge", "selected", warped=True),
    Design("nonlinear, over all lots", "ridge", "bands", surface=True),
)
"""In their place with `lot`: the others would take a lot's course for a drift."""

_REFIT_AFTER = 100  # new labels, or a tenth of those fitted if that is less
_SEARCH_FROM = 60  # labels


class Auto(Searching):
    """Its team starts empty."""

    most_winners = 2

    def __init__(self, engine: Engine, learners: tuple[Design, ...] = LEARNERS) -> None:
        super().__init__(engine)
        self._learners = learners

    def traits(self, settings: SensorSettings) -> Traits:
        return Traits(gathers=False, incremental=True, search="background", keeps_signs=True)

    def designs(self, step: Step, team: Team) -> list[Design]:
        updates = UPDATES if step.settings.auto.bias_update else (0,)
        own = [design for design in self._learners if design.kind != "gaussian" or step.output.numeric]
        if step.settings.lot and step.output.numeric:
            own = list(IN_LOTS)
        own += self.team_designs(step, team)
        if not step.settings.auto.bias_update:
            return [replace(NO_TAGS, updates=(0, 1)), *(replace(design, updates=updates) for design in own)]
        return [
            NO_TAGS,
            *(each if RELEARNT in each.updates else replace(each, updates=updates) for each in own),
        ]

    def first_choice(self, step: Step) -> Team:
        return Team({})

    def choice_of(self, model: Model) -> Team:
        return Team.read(model.recipe, WINNER)

    def remembers(self, step: Step, gathered: int) -> None:
        return None

    def is_due(self, progress: Progress, step: Step) -> bool:
        return progress.labels - progress.fitted >= min(progress.fitted / 10, _REFIT_AFTER)

    def searches(self, step: Step) -> int | None:
        return _SEARCH_FROM if step.settings.auto.search else None

    def considered(self, work: Work[Team], fit: Fit[Team], result: Json) -> Fit[Team] | None:
        """It needs no winner, so one that cannot be fitted is no failure."""
        try:
            return super().considered(work, fit, result) if work.step.settings.auto.search else None
        except Failure:
            return None

    def search(self, model: Model | None, step: Step, log: SearchLog, seconds: float) -> Json:
        from adaptsense.search.tuning.driver import search_pipelines  # serving never needs the search
        from adaptsense.search.tuning.lagged import Lagged

        chosen = self.choice_of(model).leading if model else None
        return search_pipelines(
            lambda: Lagged(self._engine, self.scaled(step, model)),
            log,
            seconds,
            batch=step.through,
            incumbent=self._engine.catalogue.read(chosen) if chosen else None,
            best=FINALISTS,
            smac_only=True,
        )

    def recipe(self, step: Step, team: Team, summary: Json) -> Json:
        if recipe := self.team_recipe(step, team):
            recipe["searched"] = {"pipeline": recipe["pipeline"], "summary": recipe["summary"]}
        names = tuple(design.name for design in self.designs(step, team))
        return recipe | summary | {"net": _net(names, step.settings.auto.bias_update)}


@cache
def _net(learners: tuple[str, ...], bias_update: bool) -> Json:
    return Net.of_blend(learners, bias_update).json()
