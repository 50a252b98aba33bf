"""The five pipeline strategies, in whichever space a sensor searches."""

from dataclasses import replace

from adaptsense.domain.data import Json, Window
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, SearchLog, Step, Traits
from adaptsense.models.designs import NO_TAGS, Design
from adaptsense.models.weka.engine import Engine
from adaptsense.online.strategies import paper
from adaptsense.online.strategies.adaptive import Progress
from adaptsense.online.strategies.team import FINALISTS, Searching, Team
from adaptsense.search.tuning.designs import first_pipeline, with_dynamics
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.evaluator import Source
from adaptsense.search.tuning.lagged import Lagged

_FIRST = "pipeline"  # its name in the team


class PipelineStrategy(Searching):
    """One pipeline with its lags, memory and bias update.

    It gives way to the last lab value where that does better. In the paper's space it is the pipeline alone,
    refitted on every batch. The settings choose how it learns, and a version predicts in the way that it was
    made.
    """

    search_growth = 1.1

    def __init__(self, name: str, engine: Engine) -> None:
        super().__init__(engine)
        self._name = name
        self._forgets, self._searches = name.startswith("batch"), name.endswith("-smac")

    def traits(self, settings: SensorSettings) -> Traits:
        traits = Traits(initial=True, adapts=self._name != "baseline")
        if settings.search.space == "paper":
            return replace(traits, search="each" if self._searches else "never")
        traits = replace(traits, gathers=False, incremental=True, keeps_signs=True)
        return replace(traits, search="background") if self._searches else traits

    def designs(self, step: Step, team: Team) -> list[Design]:
        designs = self.team_designs(step, team)
        return [replace(designs[-1], updates=(0,))] if self._name == "baseline" else [NO_TAGS, *designs]

    def first_choice(self, step: Step) -> Team:
        """The first search's winner. A lane that searches has the default pipeline beside it."""
        catalogue = self._engine.catalogue
        first = usual = first_pipeline(catalogue, step).json()
        if step.found:
            first = catalogue.read(step.found.result["best"][0]["pipeline"]).json()
        beside = {"default pipeline": usual} if self._searches and usual != first else {}
        return Team(beside | {_FIRST: first}, _FIRST)

    def choice_of(self, model: Model) -> Team:
        """One from the paper's space gets the usual lags and bias update."""
        if "progress" in model.recipe:
            return Team.read(model.recipe, _FIRST)
        catalogue = self._engine.catalogue
        return Team(
            {_FIRST: with_dynamics(catalogue, catalogue.read(model.recipe["pipeline"])).json()}, _FIRST
        )

    def start(self, step: Step) -> Model:
        if step.settings.search.space == "paper":
            return paper.fit(self._engine, step, None, forgets=False)
        return super().start(step)

    def adapt(self, model: Model, step: Step) -> Model:
        if self._name == "baseline":
            return model
        if step.settings.search.space == "plant":
            return super().adapt(model, step)
        after = step.after if self._forgets else -1
        if not len(step.record.labels(step.output, after=after, through=step.through, last=1)):
            return model
        return paper.fit(self._engine, step, model.recipe["pipeline"], forgets=self._forgets)

    def predict(self, model: Model, window: Window) -> Estimates:
        if "progress" in model.recipe:
            return super().predict(model, window)
        return paper.predict(self._engine, model, window)

    def is_due(self, progress: Progress, step: Step) -> bool:
        """A few more labels hardly change what many have taught."""
        few = 0 if self._forgets else min(progress.fitted / 20, 100)
        return progress.labels - progress.fitted >= max(step.settings.min_rows, few)

    def searches(self, step: Step) -> int | None:
        return step.settings.min_rows if self._searches else None

    def remembers(self, step: Step, gathered: int) -> int | None:
        return max(gathered, step.settings.min_rows) if self._forgets else None

    def search(self, model: Model | None, step: Step, log: SearchLog, seconds: float) -> Json:
        engine, forgets = self._engine, model is not None and self._forgets
        is_plain, incumbent, latest = step.settings.search.space == "paper", None, None
        if model and is_plain:
            incumbent = paper.plain(engine.catalogue, model.recipe["pipeline"])
        elif model:
            incumbent = engine.catalogue.read(self.choice_of(model).leading or {})
        if forgets:
            new = step.record.labels(step.output, after=step.after, through=step.through)
            latest = self.remembers(step, len(new))

        def read() -> Source:
            if is_plain:
                return paper.source(engine, step, forgets=forgets)
            return Lagged(engine, self.scaled(step, model), latest)

        best = FINALISTS if model and not is_plain else 1
        result = search_pipelines(read, log, seconds, batch=step.through, incumbent=incumbent, best=best)
        return result if is_plain else result | {"latest": latest}

    def recipe(self, step: Step, team: Team, summary: Json) -> Json:
        note = step.found and step.after < 0 and step.found.result.get("note")
        return summary | self.team_recipe(step, team) | ({"note": note} if note else {})
