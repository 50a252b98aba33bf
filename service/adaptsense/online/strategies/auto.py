"""`auto`: a few learners of different kinds, weighted by how they did on past labels. See docs/auto.md."""

from dataclasses import replace
from functools import cache

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Failure
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Model, SearchLog, Step, Traits
from adaptsense.models.bias import RELEARNT
from adaptsense.models.designs import NO_TAGS, Design, Estimator
from adaptsense.models.pipelines import recipes
from adaptsense.models.pipelines.net import Net
from adaptsense.models.regression import Memory
from adaptsense.models.weka.engine import Engine
from adaptsense.online.strategies.adaptive import Adaptive, Fit, Progress, Work
from adaptsense.search.tuning.designs import WekaEstimator, design_of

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

_Work = Work[Json | None]
_Fit = Fit[Json | None]
_REFIT_AFTER = 100  # new labels, or a tenth of those fitted if that is less
_SEARCH_FROM = 60  # labels
_TO_JOIN, _TO_STAY = 0.08, 0.02  # the weight that a searched pipeline needs, as a mean over the horizons


class Auto(Adaptive[Json | None]):
    """Its choice is the searched pipeline among its learners, if there is one."""

    def __init__(self, engine: Engine, learners: tuple[Design, ...] = LEARNERS) -> None:
        self._engine, self._learners = engine, learners

    def traits(self, settings: SensorSettings) -> Traits:
        return Traits(gathers=False, incremental=True, search="background", keeps_signs=True)

    def designs(self, step: Step, pipeline: Json | None) -> list[Design]:
        updates = UPDATES if step.settings.auto.bias_update else (0,)
        own = [design for design in self._learners if design.kind != "gaussian" or step.output.numeric]
        if pipeline:
            searched = design_of(
                self._engine, self._engine.catalogue.read(pipeline), step.settings.search.seed
            )
            own.append(replace(searched, name="searched pipeline", updates=(0,)))
        if not step.settings.auto.bias_update:
            return [replace(NO_TAGS, updates=(0, 1)), *(replace(design, updates=updates) for design in own)]
        return [
            NO_TAGS,
            *(each if RELEARNT in each.updates else replace(each, updates=updates) for each in own),
        ]

    def estimator(self) -> Estimator | None:
        return WekaEstimator(self._engine)

    def first_choice(self, step: Step) -> None:
        return None

    def choice_of(self, model: Model) -> Json | None:
        return model.recipe.get("pipeline")

    def is_due(self, progress: Progress, step: Step) -> bool:
        return progress.labels - progress.fitted >= min(progress.fitted / 10, _REFIT_AFTER)

    def searches(self, step: Step) -> int | None:
        return _SEARCH_FROM if step.settings.auto.search else None

    def refitted(self, work: _Work, fit: _Fit, gathered: int) -> _Fit:
        """A searched pipeline leaves once it has lost its weight, or no longer fits the data."""
        if fit.choice is None or fit.state.share_of_last >= _TO_STAY:
            try:
                return super().refitted(work, fit, gathered)
            except Failure:
                pass
        return Fit(work.replay(None).continuing(fit.state), None)

    def considered(self, work: _Work, fit: _Fit, result: Json) -> _Fit | None:
        """A search's winner joins if it is new, and earns its place in a replay."""
        best = next(iter(result["best"]), None)
        if not (best and work.step.settings.auto.search) or best["pipeline"] == fit.choice:
            return None
        if best["validation_error"] is None:
            return None
        try:
            trial = work.replay(best["pipeline"])
        except Failure:
            return None
        return Fit(trial.continuing(fit.state), best["pipeline"]) if trial.share_of_last >= _TO_JOIN else None

    def search(self, model: Model | None, step: Step, log: SearchLog, seconds: float) -> Json:
        from adaptsense.search.tuning.driver import search_pipelines  # serving never needs the search
        from adaptsense.search.tuning.lagged import Lagged

        chosen = self.choice_of(model) if model else None
        return search_pipelines(
            lambda: Lagged(self._engine, step),
            log,
            seconds,
            batch=step.through,
            incumbent=self._engine.catalogue.read(chosen) if chosen else None,
            smac_only=True,
        )

    def recipe(self, step: Step, pipeline: Json | None, summary: Json) -> Json:
        recipe: Json = {}
        if pipeline:
            read, seed = self._engine.catalogue.read(pipeline), step.settings.search.seed
            recipe = recipes.describe(self._engine.catalogue, read, numeric=step.output.numeric, seed=seed)
            recipe = recipe | {"searched": {"pipeline": pipeline, "summary": read.summary}}
        names = tuple(design.name for design in self.designs(step, pipeline))
        return recipe | summary | {"net": _net(names, step.settings.auto.bias_update)}


@cache
def _net(learners: tuple[str, ...], bias_update: bool) -> Json:
    return Net.of_blend(learners, bias_update).json()
