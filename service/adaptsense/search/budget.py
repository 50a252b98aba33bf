"""What one fold of one trial may cost, under a budget in trials or in seconds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from adaptsense.pipeline.cost import Cost, estimate
from adaptsense.pipeline.table import Shape
from adaptsense.search.problem import Configuration, Problem
from adaptsense.search.score import TrialScore
from adaptsense.weka.engine import safety_seconds

_CHEAP_SHARE = 0.4  # of a timed search goes to cheap pipelines, which show the forest most of the space
_LEAST_CAP = 0.3  # a class's first use in a JVM takes this long


class Budget:
    """For a budget in trials: it goes by estimates alone, and reads no clock."""

    samples = False  # whether slow candidates are first tried on a sample

    def __init__(self, problem: Problem, default: Configuration) -> None:
        self._problem = problem
        self._sizes: dict[object, tuple[Shape, int]] = {}
        self._estimate = lru_cache(4096)(self._estimated)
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
        cost, seconds = self._estimate(configuration)
        return seconds if cost.servable else math.inf

    def cap(self, configuration: Configuration, first: bool) -> float:
        """When a fold is given up."""
        return safety_seconds(self._estimate(configuration)[1])

    def worth_a_sample(self, configuration: Configuration) -> bool:
        return self.samples and self.expected(configuration) > self.limit / 6

    def observe(self, configuration: Configuration, seconds: float) -> None:
        """A fold took this long."""

    def follow(self, best: TrialScore) -> None:
        """This is the best complete score so far."""

    def _estimated(self, configuration: Configuration) -> tuple[Cost, float]:
        if configuration.choices not in self._sizes:
            fold = self._problem.fold(configuration, 0)
            self._sizes[configuration.choices] = (
                replace(fold.table.shape, rows=len(fold.train)),
                len(fold.test),
            )
        shape, tested = self._sizes[configuration.choices]
        cost = estimate(configuration.pipeline, shape)
        return cost, cost.fold(tested)


class Timed(Budget):
    """For a budget in seconds: caps follow the best pipeline's time, and estimates learn from timings."""

    samples = True

    def __init__(self, problem: Problem, default: Configuration, seconds: float) -> None:
        self._seconds = seconds
        self._surprises: dict[str | None, tuple[float, int]] = defaultdict(
            lambda: (0.0, 0)
        )  # sum of logs, count
        super().__init__(problem, default)
        self.limit = seconds / 24
        self._spent = {True: 0.0, False: 0.0}  # by whether the pipeline was cheap

    def allowance(self, pending: Sequence[Configuration]) -> float:
        spent = dict(self._spent)
        for seconds in map(self.expected, pending):
            spent[seconds <= self.cheap] += 1.5 * seconds  # most are dropped after a fold or two
        return self.cheap if spent[True] < _CHEAP_SHARE * sum(spent.values()) else self.limit

    def expected(self, configuration: Configuration) -> float:
        overall, own = self._surprises[None], self._surprises[configuration.pipeline.predictor.method]
        pace = (own[0] + 2 * overall[0] / (overall[1] + 5)) / (own[1] + 2)
        return super().expected(configuration) * math.exp(pace)

    def cap(self, configuration: Configuration, first: bool) -> float:
        return self._seconds if first else max(_LEAST_CAP, 2 * self.limit)

    def observe(self, configuration: Configuration, seconds: float) -> None:
        self._spent[self.expected(configuration) <= self.cheap] += seconds
        estimated = self._estimate(configuration)[1]
        if max(seconds, estimated) > self.limit / 20:  # shorter times are mostly overhead, and matter little
            surprise = math.log((seconds + 1e-3) / estimated)
            for key in (None, configuration.pipeline.predictor.method):
                total, count = self._surprises[key]
                self._surprises[key] = total + surprise, count + 1

    def follow(self, best: TrialScore) -> None:
        each = best.seconds / len(best.losses)
        self.limit = min(max(2 * each, self._seconds / 60), self._seconds / 24)
