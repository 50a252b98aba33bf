"""What to try next: given configurations and strong defaults, then the forest's picks between
explorations.
"""

import importlib
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from random import Random
from types import ModuleType
from typing import TypeVar

import numpy as np

from adaptsense.search import evidence
from adaptsense.search.budget import Budget
from adaptsense.search.evidence import Known
from adaptsense.search.problem import Configuration, Space
from adaptsense.search.score import TrialScore

A = TypeVar("A")
T = TypeVar("T")

_EXPLORE_EVERY = 4
_RESCORED = 3  # of the best earlier pipelines, beside the incumbent
_DRAWN, _NEIGHBOURS = 60, 120  # candidates that the forest ranks
_NEAR_BEST = evidence.BEST + 0.5  # the best trial was partly lucky, so a little less already improves


@dataclass(frozen=True)
class Proposal:
    configuration: Configuration
    favoured: bool = False  # gets a whole fold, whatever a sample would say


def in_thread(function: Callable[[A], T], argument: A) -> Future[T]:
    """Start a call that nobody has to wait for."""
    thread = ThreadPoolExecutor(1)
    future = thread.submit(function, argument)
    thread.shutdown(wait=False)
    return future


@cache
def loading_forest() -> Future[ModuleType]:
    """Importing SMAC takes seconds, in which a timed search goes on without it."""
    return in_thread(importlib.import_module, "adaptsense.search.forest")


class Proposer:
    """Proposals depend only on the arguments and on the budget's estimates, so a search can be replayed."""

    def __init__(
        self,
        space: Space,
        budget: Budget,
        given: Sequence[Configuration],
        earlier: Sequence[Known],
        *,
        trials: int | None,
        guided: bool,
    ) -> None:
        self._space, self._budget = space, budget
        self._given, self._trials, self._guided = given, trials, guided
        self._earlier = [one for one in earlier if one.configuration in space]
        self._leaders = list(dict.fromkeys(one.configuration for one in self._earlier if one.leads))
        self._defaults = space.defaults()
        self._features = lru_cache(4096)(lambda one: dict(space.features(one)))
        self.remembered = 0
        """How many earlier trials have trained the forest."""

    def propose(
        self, count: int, tried: Iterable[Configuration], scores: Sequence[TrialScore], seed: str
    ) -> list[Proposal]:
        """Up to `count` configurations that are not in `tried`; none once the space is exhausted."""
        rng, taken, current = Random(seed), dict.fromkeys(tried), evidence.ranked(scores)
        proposals = [Proposal(one, favoured=True) for one in self._opening() if one not in taken][:count]
        if proposals and not self._trials:
            return proposals  # so that the forest's first picks already know of these
        taken |= dict.fromkeys(proposal.configuration for proposal in proposals)
        picks = self._picks(taken, current, rng) if self._guided and len(proposals) < count else []
        uses: Counter[str] = Counter()
        while len(proposals) < count:
            allowed, proposal = self._budget.allowance([one.configuration for one in proposals]), None
            if (len(taken) + 1) % _EXPLORE_EVERY:
                # One forest makes all of these picks, so only some may be of one family.
                fresh = (
                    one
                    for one in picks
                    if one not in taken and uses[self._space.family(one)] < max(2, count // 3)
                )
                proposal = next(
                    (Proposal(one) for one in fresh if self._budget.expected(one) <= allowed), None
                )
            if (proposal := proposal or self._explore(taken, allowed, rng)) is None:
                break
            proposals.append(proposal)
            taken[proposal.configuration] = None
            uses[self._space.family(proposal.configuration)] += 1
        return proposals

    def _opening(self) -> list[Configuration]:
        """The given ones; then the best earlier ones, or else the strong defaults."""
        trials = self._trials or 100
        if self._leaders:
            others = [one for one in self._leaders if one not in self._given][: min(_RESCORED, trials // 4)]
        else:
            others = list(self._defaults[: min(self._space.strong, max(4, trials // 2))])
        affordable = (one for one in others if self._budget.expected(one) <= 1.5 * self._budget.limit)
        return list(dict.fromkeys([*self._given, *affordable]))

    def _explore(self, taken: Collection[Configuration], allowed: float, rng: Random) -> Proposal | None:
        """A strong default; else each family once, by its default if that is affordable; else any."""
        limit, expected = self._budget.limit, self._budget.expected
        defaults = self._defaults
        taken = dict.fromkeys(
            [*taken, *(one.configuration for one in self._earlier)]
        )  # the history goes on exploring
        for one in defaults[: self._space.strong]:
            if one not in taken and expected(one) <= allowed:
                return Proposal(one, favoured=True)
        uses = Counter(self._space.family(one) for one in taken)
        names = self._space.families()
        names = sorted(names, key=lambda name: uses[name] + rng.random())
        for name in [name for name in names if not uses[name]][:3]:
            plain = [one for one in defaults if self._space.family(one) == name]
            for most in (limit / 3, limit / 2, limit):
                if new := self._first(plain, name, taken, most, rng):
                    return Proposal(new, favoured=True)
        # None is any configuration, also one of no family that suits the data by itself.
        order = [None, *names] if rng.random() < 0.4 else [*names, None]
        for most in (min(allowed, limit / 3), limit, math.inf):
            for family in order:
                if drawn := self._first([], family, taken, most, rng):
                    return Proposal(drawn)
        return None

    def _first(
        self,
        preferred: Sequence[Configuration],
        family: str | None,
        taken: Collection[Configuration],
        most: float,
        rng: Random,
    ) -> Configuration | None:
        """The first that is new and cheap enough, of those preferred and then of a few random ones."""
        for attempt in range(12):
            one = preferred[attempt] if attempt < len(preferred) else self._space.draw(rng, family)
            if one and one not in taken and self._budget.expected(one) <= most:
                return one
        return None

    def _picks(
        self, taken: Collection[Configuration], current: Sequence[Known], rng: Random
    ) -> list[Configuration]:
        """Candidates from random draws and local search, by expected improvement for their cost."""
        limit, expected = self._budget.limit, self._budget.expected
        known = [*current, *self._earlier]
        if len(known) < 2:
            return []
        best = [one.configuration for one in current]
        cheap = [one for one in best[:100] if expected(one) <= self._budget.cheap]
        candidates = [
            *self._around(best[:10], _NEIGHBOURS, rng),
            *self._around(cheap[:8], _NEIGHBOURS // 2, rng),
        ]
        if not (self._trials or loading_forest().done()):
            return [one for one in candidates if one]
        features = [self._features(one.configuration) for one in known]
        regrets = np.array([one.regret for one in known])
        forest = loading_forest().result().Forest(features, regrets, rng.randrange(2**31))
        self.remembered, leaders = len(self._earlier), self._leaders[:12]
        candidates += [*leaders, *self._around(leaders, 3 * len(leaders), rng)]
        candidates += [self._space.draw(rng) for _ in range(_DRAWN)]
        worth: dict[Configuration, float] = {}

        def rank(more: Iterable[Configuration | None]) -> list[Configuration]:
            new = [one for one in dict.fromkeys(more) if one and one not in taken and one not in worth]
            if new := [one for one in new if expected(one) <= limit]:
                gains = forest.improvement([self._features(one) for one in new], _NEAR_BEST)
                costs = np.array([expected(one) for one in new]) + limit / 10
                worth.update(zip(new, gains / costs**0.25, strict=True))
            return sorted(worth, key=worth.__getitem__, reverse=True)

        return rank(self._around(rank(candidates)[:10], _NEIGHBOURS // 2, rng))

    def _around(
        self, parents: Sequence[Configuration], count: int, rng: Random
    ) -> list[Configuration | None]:
        """Neighbours, more of them around the first parents."""
        chosen = (parents[int(len(parents) * rng.random() ** 2)] for _ in range(count if parents else 0))
        return [self._space.neighbour(parent, rng) for parent in chosen]
