"""What to try next: given pipelines and strong defaults, then the forest's picks between explorations."""

import importlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from random import Random
from types import ModuleType

import numpy as np

from adaptsense.pipeline.space import STRONG_DEFAULTS, Space
from adaptsense.search import evidence
from adaptsense.search.budget import Budget
from adaptsense.search.evidence import Earlier
from adaptsense.search.problem import Choices, Configuration, Problem
from adaptsense.search.score import OUT_OF_TIME, Score

_EXPLORE_EVERY = 3
_RESCORED = 3  # of the best earlier pipelines, beside the incumbent
_MOST_CURRENT = 600  # trials of this search that train the forest
_DRAWN, _NEIGHBOURS = 60, 120  # candidates that the forest ranks


@dataclass(frozen=True)
class Proposal:
    configuration: Configuration
    favoured: bool = False  # gets a whole fold, whatever a sample would say


@cache
def loading_forest() -> Future[ModuleType]:
    """Importing SMAC takes seconds, in which a timed search goes on without it."""
    with_thread = ThreadPoolExecutor(1)
    future = with_thread.submit(importlib.import_module, "adaptsense.search.forest")
    with_thread.shutdown(wait=False)
    return future


class Proposer:
    """Proposals depend only on the arguments and on the budget's estimates, so a search can be replayed."""

    def __init__(
        self,
        space: Space,
        problem: Problem,
        budget: Budget,
        given: Sequence[Configuration],
        earlier: Sequence[Earlier],
        *,
        trials: int | None,
        guided: bool,
    ) -> None:
        self._space, self._problem, self._budget = space, problem, budget
        self._given, self._trials, self._guided = given, trials, guided
        self._earlier = [one for one in earlier if self._fits(one.score.configuration)]
        self._defaults = space.defaults()
        self._features = lru_cache(4096)(self._described)
        self.remembered = 0
        """How many earlier trials trained the last forest."""

    def propose(
        self, count: int, tried: Iterable[Configuration], scores: Sequence[Score], seed: str
    ) -> list[Proposal]:
        """Up to `count` configurations that are not in `tried`; none once the space is exhausted."""
        rng, taken = Random(seed), dict.fromkeys(tried)
        choices = (
            min(_rated(scores), key=_estimate).configuration.choices
            if _rated(scores)
            else self._given[0].choices
        )
        opening = [one for one in self._opening(choices) if one not in taken][:count]
        proposals = [Proposal(one, favoured=True) for one in opening]
        taken |= dict.fromkeys(opening)
        picks = None
        while len(proposals) < count:
            proposal = None
            if self._guided and len(taken) % _EXPLORE_EVERY != _EXPLORE_EVERY - 1:
                picks = iter(self._picks(count, taken, scores, rng)) if picks is None else picks
                proposal = next((Proposal(one) for one in picks if one not in taken), None)
            if (proposal := proposal or self._explore(taken, choices, rng)) is None:
                break
            proposals.append(proposal)
            taken[proposal.configuration] = None
        return proposals

    def _opening(self, choices: Choices) -> list[Configuration]:
        """The given ones; then the best earlier ones, or else the strong defaults."""
        leaders = [one.score.configuration for one in self._earlier if one.leads]
        if leaders:
            others = [one for one in dict.fromkeys(leaders) if one not in self._given]
            others = others[: min(_RESCORED, (self._trials or 99) // 4)]
        else:
            count = min(STRONG_DEFAULTS, max(4, (self._trials or 99) // 2))
            others = [Configuration(pipeline, choices) for pipeline in self._defaults[:count]]
        affordable = (one for one in others if self._budget.expected(one) <= 1.5 * self._budget.limit)
        return list(dict.fromkeys([*self._given, *affordable]))

    def _explore(self, taken: dict[Configuration, None], choices: Choices, rng: Random) -> Proposal | None:
        """A strong default that is still untried, or else a pipeline around the least tried predictor."""
        pipelines, limit = {one.pipeline for one in taken}, self._budget.limit
        for pipeline in self._defaults[:STRONG_DEFAULTS]:
            if (
                pipeline not in pipelines
                and self._budget.expected(one := Configuration(pipeline, choices)) <= limit
            ):
                return Proposal(one, favoured=True)
        uses = Counter(one.pipeline.predictor.method for one in taken)
        names = self._space.offered("predictor", self._space.shape.target)
        # None stands for any predictor, also one that suits the data only under a meta-predictor.
        order: list[str | None] = [*sorted(names, key=lambda name: uses[name] + rng.random()), None]
        if all(uses[name] for name in names) and rng.random() < 0.5:
            order.reverse()
        for allowed, attempts in ((limit / 2, 12), (limit, 12), (math.inf, 2)):
            for name in order[: 3 if allowed < limit else None]:
                new = name is not None and not uses[name]
                plain = [
                    Configuration(one, choices)
                    for one in self._defaults
                    if new and one.predictor.method == name
                ]
                for attempt in range(attempts):
                    one = plain[attempt] if attempt < len(plain) else self._drawn(rng, name)
                    if one and one not in taken and self._budget.expected(one) <= allowed / (1 if new else 3):
                        return Proposal(one, favoured=new)
        return None

    def _picks(
        self, count: int, taken: dict[Configuration, None], scores: Sequence[Score], rng: Random
    ) -> list[Configuration]:
        """Candidates by expected improvement for their cost, found at random and by local search."""
        scores = [score for score in scores if score.status != OUT_OF_TIME]
        regrets = evidence.regrets([score.estimate for score in scores])
        ranked = [Earlier(scores[at], regrets[at], 0, False) for at in np.argsort(regrets, kind="stable")]
        if len(ranked) > _MOST_CURRENT:
            half = _MOST_CURRENT // 2
            ranked = ranked[:half] + rng.sample(ranked[half:], half)
        known = [*ranked, *self._earlier]
        if len(known) < 2:
            return []
        leaders = [one.score.configuration for one in self._earlier if one.leads][:12]
        parents = [one.score.configuration for one in ranked[:10]]
        candidates = self._usable([*self._around(parents or leaders, _NEIGHBOURS, rng)], taken)
        if not (self._trials or loading_forest().done()):
            return [one for one in candidates if self._budget.expected(one) <= self._budget.limit / 3]
        forest = (
            loading_forest()
            .result()
            .Forest(
                [self._features(one.score.configuration) | {"age": one.age} for one in known],
                np.array([one.regret for one in known]),
                rng.randrange(2**31),
            )
        )
        self.remembered = len(self._earlier)
        drawn = [self._drawn(rng) for _ in range(_DRAWN)]
        candidates += self._usable([*drawn, *leaders, *self._around(leaders, 2 * len(leaders), rng)], taken)
        worth: dict[Configuration, float] = {}
        for climbs in (True, False):
            if fresh := [one for one in dict.fromkeys(candidates) if one not in worth]:
                gains = forest.improvement(
                    [self._features(one) | {"age": 0} for one in fresh], evidence.BEST + 0.5
                )
                costs = np.array([self._budget.expected(one) for one in fresh]) + self._budget.limit / 10
                worth |= zip(fresh, gains / costs ** (0.25 if self._trials else 0.5), strict=True)
            best = sorted(worth, key=worth.__getitem__, reverse=True)
            candidates = self._usable(self._around(best[:10], _NEIGHBOURS // 2, rng), taken) if climbs else []
        return _varied(best, max(2, count // 4))

    def _around(
        self, parents: Sequence[Configuration], count: int, rng: Random
    ) -> list[Configuration | None]:
        """Neighbours, more of them around the first parents."""
        neighbours: list[Configuration | None] = []
        for _ in range(count if parents else 0):
            parent = parents[int(len(parents) * rng.random() ** 2)]
            if parent.choices and rng.random() < 0.4:
                name = rng.choice(parent.choices)[0]
                choices = dict(parent.choices) | {name: rng.choice(self._problem.choices[name])}
                neighbours.append(
                    replace(parent, choices=tuple(choices.items())) if self._fits(parent) else None
                )
            else:
                pipeline = self._space.neighbour(parent.pipeline, rng)
                neighbours.append(pipeline and Configuration(pipeline, parent.choices))
        return neighbours

    def _drawn(self, rng: Random, predictor: str | None = None) -> Configuration | None:
        pipeline = self._space.draw(rng, predictor)
        choices = tuple((name, rng.choice(values)) for name, values in sorted(self._problem.choices.items()))
        return pipeline and Configuration(pipeline, choices)

    def _usable(
        self, candidates: Iterable[Configuration | None], taken: dict[Configuration, None]
    ) -> list[Configuration]:
        return [
            one
            for one in candidates
            if one and one not in taken and self._budget.expected(one) <= self._budget.limit
        ]

    def _fits(self, configuration: Configuration) -> bool:
        offered, choices = self._problem.choices, dict(configuration.choices)
        same = choices.keys() == offered.keys() and all(choices[name] in offered[name] for name in choices)
        return same and configuration.pipeline in self._space

    def _described(self, configuration: Configuration) -> dict[str, float]:
        return evidence.features(configuration, self._space.catalogue)


def _rated(scores: Sequence[Score]) -> list[Score]:
    return [score for score in scores if score.estimate is not None]


def _estimate(score: Score) -> float:
    return score.estimate or 0


def _varied(ranked: Sequence[Configuration], most: int) -> list[Configuration]:
    """At most `most` with the same predictor and meta-predictor, since all are picked by one forest."""
    uses: Counter[object] = Counter()
    varied = []
    for one in ranked:
        kind = one.pipeline.predictor.method, one.pipeline.meta and one.pipeline.meta.method
        uses[kind] += 1
        if uses[kind] <= most:
            varied.append(one)
    return varied
