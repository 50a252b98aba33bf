"""The pipelines among a lane's learners, and how a search's winner joins them.

The best of many trials on past labels is partly lucky, and can lose badly on later ones. So a winner replaces
nothing. It joins without weight, beside learners that keep their record, and later labels decide its share.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

from adaptsense.domain.data import Json
from adaptsense.domain.problems import Failure
from adaptsense.domain.strategy import Model, Step
from adaptsense.models.analyser.lesson import Lesson
from adaptsense.models.designs import Design, Estimator
from adaptsense.models.pipelines import recipes
from adaptsense.models.sample_times import retimed
from adaptsense.models.scales import Scales, find_scales
from adaptsense.models.state import State
from adaptsense.models.weka.engine import Engine
from adaptsense.online.strategies.adaptive import Adaptive, Fit, Work
from adaptsense.search.tuning.designs import WekaEstimator, design_of

WINNER = "searched pipeline"
"""How the name of a later search's winner begins. Only those ever leave a team."""
FINALISTS = 3
"""A search reports this many pipelines, so that it has a new one to offer if its best is in the team."""
_TO_STAY = 0.03  # the weight that a winner needs after its probation, as a mean over the horizons


@dataclass(frozen=True)
class Team:
    pipelines: Json  # by name, in the order of the learners
    leader: str | None = None  # the one with most weight, which the recipe shows and searches start from

    @classmethod
    def read(cls, recipe: Json, leader: str) -> "Team":
        """`leader` is the name to give it where the recipe has none."""
        beside = recipe.get("beside", {})
        names = recipe.get("team") or [*beside, *([leader] if "pipeline" in recipe else [])]
        pipelines = {name: beside.get(name, recipe["pipeline"]) for name in names}
        return cls(pipelines, next((name for name in names if name not in beside), None))

    @property
    def leading(self) -> Json | None:
        return self.pipelines[self.leader] if self.leader else None

    @property
    def winners(self) -> list[str]:
        return [name for name in self.pipelines if name.startswith(WINNER)]


class Searching(Adaptive[Team]):
    """A strategy whose last learners are a team of pipelines."""

    most_winners = 3

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @abstractmethod
    def remembers(self, step: Step, gathered: int) -> int | None:
        """How many of the latest labels a refit learns, if not all."""

    def estimator(self) -> Estimator | None:
        return WekaEstimator(self._engine)

    @staticmethod
    def scaled(step: Step, model: Model | None) -> Step:
        """For a search: with the labels, and on the scales, that its winner will learn."""
        step = lesson.step if (lesson := Lesson.read(step, model)) else step
        return retimed((Scales.read(model.recipe) if model else find_scales(step, Scales())).step(step))

    def team_designs(self, step: Step, team: Team) -> list[Design]:
        engine, seed = self._engine, step.settings.search.seed
        return [
            replace(design_of(engine, engine.catalogue.read(pipeline), seed), name=name)
            for name, pipeline in team.pipelines.items()
        ]

    def team_recipe(self, step: Step, team: Team) -> Json:
        if team.leading is None:
            return {}
        catalogue, seed = self._engine.catalogue, step.settings.search.seed
        own = recipes.describe(
            catalogue, catalogue.read(team.leading), numeric=step.output.numeric, seed=seed
        )
        beside = {name: each for name, each in team.pipelines.items() if name != team.leader}
        return own | {"team": list(team.pipelines)} | ({"beside": beside} if beside else {})

    def refitted(self, work: Work[Team], fit: Fit[Team], gathered: int) -> Fit[Team]:
        """A winner leaves once it has lost its weight, or no longer fits the data."""
        team, latest = fit.choice, self.remembers(work.step, gathered)
        shares, on_probation = _shares(team, fit.state), _on_probation(team, fit.state)
        weak = [name for name in team.winners if shares[name] < _TO_STAY and name not in on_probation]
        try:
            return self._changed(work, fit, weak, {}, latest)
        except Failure:
            if weak == team.winners:
                raise
            return self._changed(work, fit, team.winners, {}, latest)

    def considered(self, work: Work[Team], fit: Fit[Team], result: Json) -> Fit[Team] | None:
        """The best pipeline that is new joins, in place of the weakest winner if there is no room."""
        team, read = fit.choice, self._engine.catalogue.read
        found = (
            read(each["pipeline"]).json() for each in result["best"] if each["validation_error"] is not None
        )
        if (new := next((each for each in found if each not in team.pipelines.values()), None)) is None:
            return None
        strongest_first = sorted(team.winners, key=_shares(team, fit.state).__getitem__, reverse=True)
        leaving, joining = strongest_first[self.most_winners - 1 :], {f"{WINNER} {work.step.through}": new}
        return self._changed(work, fit, leaving, joining, result.get("latest"))

    def _changed(
        self, work: Work[Team], fit: Fit[Team], leaving: list[str], joining: Json, latest: int | None
    ) -> Fit[Team]:
        before, shares = fit.choice, _shares(fit.choice, fit.state)
        pipelines = {name: each for name, each in before.pipelines.items() if name not in leaving} | joining
        team = Team(pipelines, max(pipelines, key=lambda name: shares.get(name, -1), default=None))
        record = fit.state
        if leaving or joining:
            record = record.regrouped(*(self.panel_designs(work.step, each) for each in (before, team)))
        return Fit(work.fit(team, len(work.history.examples), record, latest), team)


def _shares(team: Team, state: State) -> dict[str, float]:
    """By name, each pipeline's weight."""
    return dict(zip(reversed(team.pipelines), reversed(state.shares.tolist()), strict=False))


def _on_probation(team: Team, state: State) -> list[str]:
    first, barred = (
        len(state.panel.learners) - len(team.pipelines),
        state.candidates[state.evidence.barred, 0],
    )
    return [name for learner, name in enumerate(team.pipelines, first) if learner in barred]
