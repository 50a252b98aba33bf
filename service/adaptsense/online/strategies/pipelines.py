"""The five pipeline strategies, in whichever space a sensor searches."""

from dataclasses import dataclass, replace

from adaptsense.domain.data import Json, Window
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, SearchLog, Step, Traits
from adaptsense.models.designs import NO_TAGS, Design, Estimator
from adaptsense.models.pipelines import recipes
from adaptsense.models.weka.engine import Engine
from adaptsense.online.strategies import paper
from adaptsense.online.strategies.adaptive import Adaptive, Fit, Progress, Work
from adaptsense.search.tuning.designs import WekaEstimator, design_of, first_pipeline, with_dynamics
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.evaluator import Source
from adaptsense.search.tuning.lagged import Lagged


@dataclass(frozen=True)
class Team:
    """A lane's pipelines, as they are stored.

    A winner on past labels can lose on later ones. So in a lane that searches, it shares the work with the
    lane's first pipeline and with the default one, and later labels decide the shares.
    """

    chosen: Json
    beside: Json  # by name

    @property
    def first(self) -> Json:
        return self.beside.get("first pipeline", self.chosen)


class PipelineStrategy(Adaptive[Team]):
    """One pipeline with its lags, memory and bias update.

    It gives way to the last lab value where that does better. In the paper's space it is the pipeline alone,
    refitted on every batch. The settings choose how it learns, and a version predicts in the way that it was
    made.
    """

    search_growth = 1.1

    def __init__(self, name: str, engine: Engine) -> None:
        self._name, self._engine = name, engine
        self._forgets, self._searches = name.startswith("batch"), name.endswith("-smac")

    def traits(self, settings: SensorSettings) -> Traits:
        traits = Traits(initial=True, adapts=self._name != "baseline")
        if settings.search.space == "paper":
            return replace(traits, search="each" if self._searches else "never")
        traits = replace(traits, gathers=False, incremental=True, keeps_signs=True)
        return replace(traits, search="background") if self._searches else traits

    def designs(self, step: Step, team: Team) -> list[Design]:
        def design(pipeline: Json) -> Design:
            return design_of(self._engine, self._engine.catalogue.read(pipeline), step.settings.search.seed)

        if self._name == "baseline":
            return [replace(design(team.chosen), updates=(0,))]
        beside = (replace(design(pipeline), name=name) for name, pipeline in team.beside.items())
        return [NO_TAGS, *beside, design(team.chosen)]

    def estimator(self) -> Estimator | None:
        return WekaEstimator(self._engine)

    def first_choice(self, step: Step) -> Team:
        first = (
            self._of_result(step.found.result)
            if step.found
            else first_pipeline(self._engine.catalogue, step).json()
        )
        return self._team(step, first, first)

    def _team(self, step: Step, chosen: Json, first: Json) -> Team:
        beside: Json = {}
        if self._searches:
            usual = first_pipeline(self._engine.catalogue, step).json()
            for name, each in (("first pipeline", first), ("default pipeline", usual)):
                if each not in (chosen, *beside.values()):
                    beside[name] = each
        return Team(chosen, beside)

    def _of_result(self, result: Json) -> Json:
        return self._engine.catalogue.read(result["best"][0]["pipeline"]).json()

    def choice_of(self, model: Model) -> Team:
        """One from the paper's space gets the usual lags and bias update."""
        catalogue, chosen = self._engine.catalogue, model.recipe["pipeline"]
        if "progress" not in model.recipe:
            chosen = with_dynamics(catalogue, catalogue.read(chosen)).json()
        return Team(chosen, model.recipe.get("beside", {}))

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

    def refitted(self, work: Work[Team], fit: Fit[Team], gathered: int) -> Fit[Team]:
        latest = max(gathered, work.step.settings.min_rows) if self._forgets else None
        return Fit(work.fit(fit.choice, len(work.history.examples), fit.state, latest), fit.choice)

    def considered(self, work: Work[Team], fit: Fit[Team], result: Json) -> Fit[Team] | None:
        if (chosen := self._of_result(result)) == fit.choice.chosen:
            return None
        team = self._team(work.step, chosen, fit.choice.first)
        return Fit(work.replay(team, result.get("latest")).continuing(fit.state), team)

    def search(self, model: Model | None, step: Step, log: SearchLog, seconds: float) -> Json:
        engine, forgets = self._engine, model is not None and self._forgets
        is_plain, incumbent, latest = step.settings.search.space == "paper", None, None
        if model and is_plain:
            incumbent = paper.plain(engine.catalogue, model.recipe["pipeline"])
        elif model:
            incumbent = engine.catalogue.read(self.choice_of(model).chosen)
        if forgets:
            new = step.record.labels(step.output, after=step.after, through=step.through)
            latest = max(len(new), step.settings.min_rows)

        def read() -> Source:
            return paper.source(engine, step, forgets=forgets) if is_plain else Lagged(engine, step, latest)

        result = search_pipelines(read, log, seconds, batch=step.through, incumbent=incumbent)
        return result if is_plain else result | {"latest": latest}

    def recipe(self, step: Step, team: Team, summary: Json) -> Json:
        catalogue, seed = self._engine.catalogue, step.settings.search.seed
        note = step.found and step.after < 0 and step.found.result.get("note")
        chosen = catalogue.read(team.chosen)
        own = recipes.describe(catalogue, chosen, numeric=step.output.numeric, seed=seed)
        return (
            summary | own | {key: value for key, value in (("note", note), ("beside", team.beside)) if value}
        )
