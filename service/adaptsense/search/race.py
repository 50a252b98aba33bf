"""Scoring one configuration, and dropping it as soon as it cannot win."""

import math
import threading
from dataclasses import replace
from functools import lru_cache
from statistics import fmean, pstdev

import numpy as np

from adaptsense.search.budget import Budget
from adaptsense.search.problem import Configuration, Problem
from adaptsense.search.score import COMPLETE, OUT_OF_TIME, TrialScore
from adaptsense.weka.children import Failure
from adaptsense.weka.engine import Engine, Fold

_SAMPLE_SHARE = 0.2
_LEAST_SAMPLE = 150
_PATIENCE = 0.8  # standard errors by which a candidate may trail


class Race:
    """`bar` is the complete score to beat. The search sets it; `run` may be called from several threads."""

    def __init__(self, engine: Engine, problem: Problem, budget: Budget, seed: int, constants: bool) -> None:
        self._engine, self._problem, self._budget = engine, problem, budget
        self._seed, self._constants = seed, constants
        self._sampled = lru_cache(16)(self._sample_of)
        self.bar: TrialScore | None = None
        self.stop = threading.Event()

    def run(self, configuration: Configuration, *, favoured: bool = False, first: bool = False) -> TrialScore:
        """A `favoured` one is never dropped on a sample; the `first` is never dropped at all."""
        score, varies = TrialScore(configuration, COMPLETE), self._constants
        try:
            if (
                not favoured
                and self._budget.worth_a_sample(configuration)
                and self._has_sample(configuration)
            ):
                score = self._on_sample(score)
                if reason := self._lost_on_sample(score):
                    return reason
            for index in range(self._problem.folds):
                fold, cap = self._problem.fold(configuration, index), self._budget.cap(configuration, first)
                seconds, predicted = self._engine.score(
                    configuration.pipeline, fold, seed=self._seed, seconds=cap, stop=self.stop
                )
                self._budget.observe(configuration, seconds)
                varies = varies or bool(np.ptp(predicted, axis=0).any())
                loss = self._problem.loss(configuration, index, predicted)
                if not math.isfinite(loss):
                    raise Failure("failed", "its loss is not finite")
                score = self._after(score, loss, seconds)
                if not first and self.bar and index + 1 < self._problem.folds and _lost(score, self.bar):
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

    def _has_sample(self, configuration: Configuration) -> bool:
        return len(self._problem.fold(configuration, 0).train) * _SAMPLE_SHARE >= _LEAST_SAMPLE

    def _sample_of(self, fold: Fold) -> Fold:
        rows = np.random.default_rng(self._seed).permutation(fold.train)[
            : int(len(fold.train) * _SAMPLE_SHARE)
        ]
        return Fold(fold.table, np.sort(rows), fold.test)

    def _on_sample(self, score: TrialScore) -> TrialScore:
        configuration = score.configuration
        seconds, predicted = self._engine.score(
            configuration.pipeline,
            self._sampled(self._problem.fold(configuration, 0)),
            seed=self._seed,
            seconds=self._budget.cap(configuration, False) / 2,
            stop=self.stop,
        )
        loss = self._problem.loss(configuration, 0, predicted)
        return replace(score, sample=loss if math.isfinite(loss) else None, seconds=score.seconds + seconds)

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
        if wins and score.sample is None and self._budget.samples and self._has_sample(score.configuration):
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
