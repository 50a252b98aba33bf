"""Scoring one configuration, and dropping it as soon as it cannot win."""

import math
import threading
from dataclasses import replace
from statistics import fmean, pstdev

from adaptsense.domain.problems import Failure
from adaptsense.search.budget import Budget
from adaptsense.search.problem import Configuration, Cost
from adaptsense.search.score import COMPLETE, OUT_OF_TIME, TrialScore

_PATIENCE = 0.8  # standard errors by which a candidate may trail


class Race:
    """`bar` is the complete score to beat. The search sets it; `run` may be called from several threads."""

    def __init__(self, cost: Cost, budget: Budget, constants: bool) -> None:
        self._cost, self._budget, self._constants = cost, budget, constants
        self.bar: TrialScore | None = None
        self.stop = threading.Event()

    def run(self, configuration: Configuration, *, favoured: bool = False, first: bool = False) -> TrialScore:
        """A `favoured` one is never dropped on a sample; the `first` is never dropped at all."""
        score, varies = TrialScore(configuration, COMPLETE), self._constants
        try:
            if not favoured and self._budget.worth_a_sample(configuration) and self._cost.samples:
                score = self._on_sample(score)
                if reason := self._lost_on_sample(score):
                    return reason
            for index in range(self._cost.folds):
                cap = self._budget.cap(configuration, first)
                scored = self._cost.score(configuration, index, seconds=cap, stop=self.stop)
                self._budget.observe(configuration, scored.seconds)
                varies = varies or scored.varies
                if not math.isfinite(scored.loss):
                    raise Failure("failed", "its loss is not finite")
                score = self._after(score, scored.loss, scored.seconds)
                if not first and self.bar and index + 1 < self._cost.folds and _lost(score, self.bar):
                    return replace(score, status="outraced")
        except Failure as failure:
            if failure.status == "stopped":
                return replace(score, status=OUT_OF_TIME)
            if failure.status == "too slow":
                self._budget.observe(configuration, 2 * failure.seconds)
            seconds = score.seconds + failure.seconds
            return replace(score, status=failure.status, estimate=None, seconds=seconds, message=str(failure))
        if not varies and not first:
            return replace(score, status="constant", estimate=None, message="it ignores the tags")
        return self._with_sample(replace(score, estimate=score.error))

    def _after(self, score: TrialScore, loss: float, seconds: float) -> TrialScore:
        losses, bar = (*score.losses, loss), self.bar
        ease = fmean(bar.losses) - fmean(bar.losses[: len(losses)]) if bar else 0
        return replace(score, losses=losses, estimate=fmean(losses) + ease, seconds=score.seconds + seconds)

    def _on_sample(self, score: TrialScore) -> TrialScore:
        cap = self._budget.cap(score.configuration, False) / 2
        scored = self._cost.score(score.configuration, 0, seconds=cap, stop=self.stop, sample=True)
        loss = scored.loss if math.isfinite(scored.loss) else None
        return replace(score, sample=loss, seconds=score.seconds + scored.seconds)

    def _lost_on_sample(self, score: TrialScore) -> TrialScore | None:
        """A candidate is allowed to gain half as much again from the other rows as the bar did."""
        bar = self.bar
        if bar is None or bar.sample is None or score.sample is None:
            return None
        behind = score.sample - bar.sample
        if behind > max(0, bar.sample - bar.losses[0]) / 2 + _noise(bar):
            return replace(score, status="outraced on a sample", estimate=fmean(bar.losses) + behind)
        return None

    def _with_sample(self, score: TrialScore) -> TrialScore:
        """One that may become the bar needs a loss on the sample, for others to be compared with."""
        wins = self.bar is None or fmean(score.losses) < fmean(self.bar.losses)
        if wins and score.sample is None and self._budget.samples and self._cost.samples:
            try:
                return self._on_sample(score)
            except Failure:
                pass
        return score


def _noise(bar: TrialScore) -> float:
    """How far two equally good pipelines differ on one fold. Under drift the folds' spread overstates it."""
    mean = fmean(bar.losses)
    return min(max(pstdev(bar.losses), 0.03 * mean), 0.25 * mean)


def _lost(score: TrialScore, bar: TrialScore) -> bool:
    done, folds = len(score.losses), len(bar.losses)
    if sum(score.losses) >= sum(bar.losses):
        return True
    behind = fmean(score.losses) - fmean(bar.losses[:done])
    return behind > _PATIENCE * _noise(bar) * math.sqrt((folds - done) / (folds * done))
