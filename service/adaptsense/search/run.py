"""One search, from its log to its result."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from statistics import fmean
from typing import NamedTuple

from adaptsense.domain.data import Json
from adaptsense.domain.strategy import SearchLog, Trial
from adaptsense.search.budget import Budget, Timed
from adaptsense.search.evidence import recall
from adaptsense.search.problem import Configuration, Cost, Space
from adaptsense.search.proposals import Proposal, Proposer, in_thread, loading_forest
from adaptsense.search.race import Race
from adaptsense.search.score import COMPLETE, OUT_OF_TIME, TrialScore

_ROUND = 8  # trials that race against the same bar, under a budget in trials
_LOOK_SECONDS = 0.5  # between two looks at the log, to record trials and to see a cancellation
_WIND_DOWN_SECONDS = 0.06  # for interrupted trials to report the folds that they finished
_WORTHWHILE_GAIN = 0.01  # as a share of the best error
_PATIENCE_TRIALS = 60  # a search that gets little CPU must not end for that reason


def search(
    space: Space,
    cost: Cost,
    log: SearchLog,
    *,
    seconds: float,
    trials: int | None = None,
    workers: int = 1,
    seed: int = 0,
    batch: int = 0,
    given: Sequence[Configuration] = (),
    best: int = 1,
    constants: bool = True,
    guided: bool = True,
    budget: Budget | None = None,
    hurdle: Callable[[float], float] = lambda error: 0,
    patience: float = math.inf,
) -> Json:
    """Search for that many trials if they are given, or else for `seconds`.

    `given` are scored first, led by the incumbent, which only a gain of `hurdle(its error)` unseats.
    Without `constants`, a pipeline that ignores the tags cannot win. Without `guided`, this is random
    search. `budget` replaces the usual limits on one fold. A search for `seconds` ends early once
    its best error has hardly fallen for `patience` seconds. The result holds
    - "best": up to `best` entries, at least one, of "pipeline" (as stored) and "validation_error";
    - "trials": how many pipelines were scored on a whole fold or more;
    - "history": how many earlier trials trained the forest;
    - "note", where there is something to tell.
    """
    began = time.monotonic()
    defaults = list(space.defaults()[:1])
    default = (defaults or given)[0]
    budget = budget or (Budget(cost, default) if trials else Timed(space, cost, default, seconds))
    earlier = recall(log.history(), space)
    proposer = Proposer(space, budget, given or defaults, earlier, trials=trials, guided=guided)
    race = Race(cost, budget, constants)
    running = _Search(space, race, proposer, budget, log, batch, best, f"{seed} {batch}")
    resumed = log.resumed()
    running.resume(resumed, [TrialScore.of(trial, space) for trial in resumed])
    threads = ThreadPoolExecutor(workers, "trial")
    try:
        if trials:
            running.in_rounds(threads, trials)
        else:
            spent = max((trial.detail.get("at", 0) for trial in resumed), default=0)
            running.until(threads, workers, began - spent, seconds, patience, guided)
    finally:
        race.stop.set()
        threads.shutdown(wait=False, cancel_futures=True)
    return running.result((given or defaults)[0], keep=bool(given), hurdle=hurdle)


class _Gain(NamedTuple):
    """The best error when it had just fallen by a worthwhile share."""

    error: float
    time: float
    trials: int  # that had been scored by then


class _Search:
    def __init__(
        self,
        space: Space,
        race: Race,
        proposer: Proposer,
        budget: Budget,
        log: SearchLog,
        batch: int,
        best: int,
        seed: str,
    ) -> None:
        self._space = space
        self._race, self._proposer, self._budget, self._log = race, proposer, budget, log
        self._batch, self._best, self._seed = batch, best, seed
        self._tried: list[Configuration] = []
        self._scores: list[TrialScore] = []
        self._leaders: list[TrialScore] = []  # the best complete ones; of equals, the earliest
        self._recorded = 0
        self._last_gain = _Gain(math.inf, math.inf, 0)

    def resume(self, trials: Sequence[Trial], scores: Sequence[TrialScore | None]) -> None:
        self._recorded = len(trials)
        self._proposer.remembered = trials[-1].detail.get("history", 0) if trials else 0
        for score in filter(None, scores):
            self._tried.append(score.configuration)
            self._absorb(score)

    def in_rounds(self, threads: ThreadPoolExecutor, trials: int) -> None:
        """Each round is proposed and raced from the rounds before it alone, and recorded as a whole."""
        while self._recorded < trials:
            count = min(trials - self._recorded, _ROUND, max(self._recorded, 3) if self._recorded else 1)
            futures = [self._submit(threads, proposal) for proposal in self._propose(count)]
            while wait(futures, _LOOK_SECONDS).not_done:
                if self._log.cancelled():
                    return
            scores = [future.result() for future in futures]
            for score in scores:
                self._absorb(score)
            self._record(scores)
            if not scores or self._log.cancelled():
                return

    def until(
        self,
        threads: ThreadPoolExecutor,
        workers: int,
        began: float,
        seconds: float,
        patience: float,
        guided: bool,
    ) -> None:
        """No worker waits for another, nor for a proposal: one trial is always queued."""
        proposals: deque[Proposal] = deque()
        unrecorded: deque[Future[TrialScore]] = deque()  # in proposal order
        running: set[Future[TrialScore]] = set()
        deadline, looked, exhausted = began + seconds, began, False
        while time.monotonic() < deadline and not self._has_stalled(patience):
            if not (proposals or exhausted) and len(running) <= workers:
                count = max(workers, min(max(len(self._scores), 3), max(12, len(self._scores) // 6), 32))
                try:  # on a thread of its own, so that a slow proposal cannot overrun the budget
                    proposals.extend(in_thread(self._propose, count).result(deadline - time.monotonic()))
                except TimeoutError:
                    break
                exhausted = not proposals
            while proposals and len(running) <= workers:
                unrecorded.append(self._submit(threads, proposals.popleft()))
                running.add(unrecorded[-1])
            if not running:
                break
            finished, running = wait(
                running, min(_LOOK_SECONDS, deadline - time.monotonic()), FIRST_COMPLETED
            )
            for future in finished:
                self._absorb(future.result())
            if guided and self._leaders and (self._batch or deadline - time.monotonic() > 1):
                loading_forest()
            if time.monotonic() - looked > _LOOK_SECONDS:
                looked, ready = time.monotonic(), []
                while unrecorded and unrecorded[0] not in running:
                    ready.append(unrecorded.popleft().result())
                self._record(ready, at=round(looked - began, 2))
                if self._log.cancelled():
                    break
        self._race.stop.set()
        for future in wait(running, min(_WIND_DOWN_SECONDS, 0.03 * seconds)).done:
            self._absorb(future.result())
            running.remove(future)
        last = [future.result() for future in unrecorded if future not in running]
        last = [score for score in last if score.losses or score.status != OUT_OF_TIME]
        self._record(last, at=round(time.monotonic() - began, 2))

    def result(self, first: Configuration, keep: bool, hurdle: Callable[[float], float]) -> Json:
        """With `keep`, the first configuration wins if time ran out before it was shown to be worse."""
        leaders, notes = self._leaders, []
        own = next(
            (score for score in self._scores if score.configuration == first), TrialScore(first, OUT_OF_TIME)
        )
        if own.status == OUT_OF_TIME and (keep or not leaders):
            done = len(own.losses)
            if not (leaders and done and fmean(leaders[0].losses[:done]) < fmean(own.losses)):
                leaders = [own, *leaders][: self._best]
                kept = "the pipeline that it started from" if keep else "the default pipeline"
                notes.append(
                    f"The search ended before it had scored {kept} on every fold, so that one stands."
                )
        elif own.status == COMPLETE and own not in leaders:
            if fmean(own.losses) - fmean(leaders[0].losses) < hurdle(fmean(own.losses)):
                leaders = [own, *leaders][: self._best]
        elif not leaders:
            leaders = [own]
            notes.append(
                f"No pipeline could be scored on every fold. The first was {own.status}: {own.message}."
            )
        if short := sum(score.status == "out of memory" for score in self._scores):
            notes.append(f"{short} of the trials ran out of memory; a larger heap would let them run.")
        best = [
            {"pipeline": self._space.write(score.configuration)[0], "validation_error": score.error}
            for score in leaders
        ]
        trials = sum(bool(score.losses) for score in self._scores)
        result = {"best": best, "trials": trials, "history": self._proposer.remembered}
        return result | ({"note": " ".join(notes)} if notes else {})

    def _has_stalled(self, patience: float) -> bool:
        gain = self._last_gain
        return time.monotonic() - gain.time > patience and len(self._scores) - gain.trials >= _PATIENCE_TRIALS

    def _propose(self, count: int) -> list[Proposal]:
        return self._proposer.propose(count, self._tried, self._scores, f"{self._seed} {len(self._tried)}")

    def _submit(self, threads: ThreadPoolExecutor, proposal: Proposal) -> Future[TrialScore]:
        first = not self._tried
        self._tried.append(proposal.configuration)
        return threads.submit(self._race.run, proposal.configuration, favoured=proposal.favoured, first=first)

    def _absorb(self, score: TrialScore) -> None:
        self._scores.append(score)
        if score.status == COMPLETE:
            self._leaders = sorted([*self._leaders, score], key=lambda one: fmean(one.losses))[: self._best]
            self._budget.follow(self._leaders[0])
            if (error := fmean(score.losses)) < (1 - _WORTHWHILE_GAIN) * self._last_gain.error:
                self._last_gain = _Gain(error, time.monotonic(), len(self._scores))
            if len(self._leaders) == self._best:
                self._race.bar = self._leaders[-1]

    def _record(self, scores: Sequence[TrialScore], **when: float) -> None:
        if scores:
            detail = when | {"history": self._proposer.remembered}
            numbered = enumerate(scores, self._recorded)
            self._log.record(
                [score.trial(self._space, self._batch, number, detail) for number, score in numbered]
            )
            self._recorded += len(scores)
