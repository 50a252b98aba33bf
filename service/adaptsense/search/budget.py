"""What one fold of one trial may cost, under a budget in trials or in seconds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from adaptsense.search.problem import Configuration, Cost, Space
from adaptsense.search.score import TrialScore
from adaptsense.support.threads import safety_seconds

_CHEAP_SHARE = 0.4  # of a timed search goes to cheap pipelines, which show the forest most of the space
_LEAST_CAP = 0.3  # a class's first use in a JVM takes this long


class Budget:
    """For a budget in trials: it goes by estimates alone, and reads no clock."""

    samples = False  # whether slow candidates are first tried on a sample

    def __init__(self, cost: Cost, default: Configuration) -> None:
        self._estimate = lru_cache(4096)(cost.expected)
        self.limit = max(0.05, 3 * self.expected(default))
        """The most that a proposal's fold may be expected to take."""

    @property
    def cheap(self) -> float:
        """A fold that is expected to take no longer than this is cheap."""
        return self.limit / 12

    def allowance(self, pending: Sequence[Configuration]) -> float:
        """The most that the next proposal's fold should take, after these."""
        return self.limit

    def expected(self, configuration: Configuration) -> float:
        """Seconds for one fold; infinite where the model would be too large or too slow to serve."""
        seconds, servable = self._estimate(configuration)
        return seconds if servable else math.inf

    def cap(self, configuration: Configuration, first: bool) -> float:
        """When a fold is given up."""
        return safety_seconds(self._estimate(configuration)[0])

    def worth_a_sample(self, configuration: Configuration) -> bool:
        return self.samples and self.expected(configuration) > self.limit / 6

    def observe(self, configuration: Configuration, seconds: float) -> None:
        """A fold took this long."""

    def follow(self, best: TrialScore) -> None:
        """This is the best complete score so far."""


class Timed(Budget):
    """For a budget in seconds: caps follow the best pipeline's time, and estimates learn from timings."""

    samples = True

    def __init__(self, space: Space, cost: Cost, default: Configuration, seconds: float) -> None:
        self._seconds, self._family = seconds, space.family
        self._surprises: dict[str | None, tuple[float, int]] = defaultdict(
            lambda: (0.0, 0)
        )  # sum of logs, count
        super().__init__(cost, default)
        self.limit = seconds / 24
        self._spent = {True: 0.0, False: 0.0}  # by whether the pipeline was cheap

    def allowance(self, pending: Sequence[Configuration]) -> float:
        spent = dict(self._spent)
        for seconds in map(self.expected, pending):
            spent[seconds <= self.cheap] += 1.5 * seconds  # most are dropped after a fold or two
        return self.cheap if spent[True] < _CHEAP_SHARE * sum(spent.values()) else self.limit

    def expected(self, configuration: Configuration) -> float:
        overall, own = self._surprises[None], self._surprises[self._family(configuration)]
        pace = (own[0] + 2 * overall[0] / (overall[1] + 5)) / (own[1] + 2)
        return super().expected(configuration) * math.exp(pace)

    def cap(self, configuration: Configuration, first: bool) -> float:
        return self._seconds if first else max(_LEAST_CAP, 2 * self.limit)

    def observe(self, configuration: Configuration, seconds: float) -> None:
        self._spent[self.expected(configuration) <= self.cheap] += seconds
        estimated = self._estimate(configuration)[0]
        if max(seconds, estimated) > self.limit / 20:  # shorter times are mostly overhead, and matter little
            surprise = math.log((seconds + 1e-3) / estimated)
            for key in (None, self._family(configuration)):
                total, count = self._surprises[key]
                self._surprises[key] = total + surprise, count + 1

    def follow(self, best: TrialScore) -> None:
        each = best.seconds / len(best.losses)
        self.limit = min(max(2 * each, self._seconds / 60), self._seconds / 24)
