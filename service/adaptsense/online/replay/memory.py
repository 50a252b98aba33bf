"""The step function's record and lane, in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adaptsense.domain.data import Ints, Json, Labels, Rows, Tag, Values, Window
from adaptsense.domain.outputs import Output
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import HISTORY_TRIALS, Found, Model, SearchLog, Trial
from adaptsense.domain.timing import within_lookback
from adaptsense.online.document import Score, Standing
from adaptsense.online.lane import INITIAL, Predicted, Version
from adaptsense.online.metrics import Tally
from adaptsense.online.replay.dataset import Dataset
from adaptsense.online.step import Outcome
from adaptsense.quality.lab import LabState
from adaptsense.quality.watch import Notes, Watch


@dataclass(frozen=True)
class MemoryRecord:
    """A file has no corrections, so `labels` is bounded by its `through` alone."""

    dataset: Dataset
    values: Mapping[str, Values]  # by output and row
    batches: Ints  # by row; -1 without a label
    seen: Ints
    settings: SensorSettings
    learnt: Mapping[str, Ints]  # by output and row, the batch from which its label is believed; -1 for never
    labs: Mapping[str, Sequence[LabState | None]]  # by output and batch
    batch: int = 0

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.dataset.tags

    def at(self, batch: int) -> "MemoryRecord":
        return replace(self, batch=batch)

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        learnt = self.learnt[output.name]
        keys = np.flatnonzero((learnt > after) & (learnt <= through))[-(last or 0) :]
        return Labels(
            keys, self.values[output.name][keys], learnt[keys], self.seen[keys], self.spans(output, keys)
        )

    def spans(self, output: Output, keys: Ints) -> Ints | None:
        spans = self.dataset.spans.get(output.name)
        return None if spans is None else spans[keys]

    def lab(self, output: Output) -> LabState | None:
        return self.labs[output.name][self.batch]

    def window(self, keys: Ints, lookback: int) -> Window:
        held = np.flatnonzero(within_lookback(len(self.dataset), keys, lookback))
        return Window(self.dataset.rows[held], np.searchsorted(held, keys))

    def times(self, keys: Ints) -> Ints:
        return self.dataset.rows.times[keys]

    def until(self, time: int, count: int) -> Rows:
        end = int(self.dataset.rows.times.searchsorted(time, side="right"))
        return self.dataset.rows[max(end - count, 0) : end]

    def between(self, after: int, through: int) -> Iterator[Rows]:
        first, end = self.dataset.rows.times.searchsorted([after, through], side="right")
        return self.dataset.rows[first:end].in_parts()

    def revised(self, output: Output, *, after: int) -> int | None:
        return None

    def reread(self, *, after: int) -> int | None:
        return None

    def for_version(self, batch: int) -> "MemoryRecord":
        return self

    def due(self) -> tuple[Ints, Ints]:
        keys = np.flatnonzero(self.batches == self.batch)
        return keys, self.seen[keys]

    def rescored(self) -> Sequence[int]:
        return ()

    def truth(self, output: Output, keys: Ints) -> Values:
        return self.values[output.name][keys]


@dataclass
class MemoryLog:
    """One search, and its result once it has ended."""

    earlier: Sequence[Trial] = ()
    trials: list[Trial] = field(default_factory=list)
    found: Found | None = None

    def history(self) -> Sequence[Trial]:
        return self.earlier

    def resumed(self) -> Sequence[Trial]:
        return ()

    def record(self, trials: Sequence[Trial]) -> None:
        self.trials += trials

    def cancelled(self) -> bool:
        return False


Searches = dict[tuple[str, str], dict[int, MemoryLog]]
"""By owner and output, and then by batch."""


@dataclass
class MemoryLane:
    name: str
    searches: Searches  # shared between the lanes
    inherits: bool = False  # whether its search history starts with the initial search's trials
    versions: list[Version] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    predictions: list[Predicted] = field(default_factory=list)
    news: list[Mapping[str, Notes]] = field(default_factory=list)  # by batch
    waits_for_searches: bool = True
    runs_searches: bool = True  # False to skip every search that `searches` lacks

    def commit(self, batch: int, outcome: Outcome) -> None:
        if outcome.version:
            self.versions.append(outcome.version)
        self.predictions.append(outcome.predicted)
        self.news.append(outcome.notes)
        self.scores.append(Score(batch, outcome.tallies[batch], len(self.versions) or None, outcome.failures))

    def release(self, oldest_needed: int) -> None:
        """Drop the arrays of versions that were replaced by that batch, to bound memory."""
        for index, (version, successor) in enumerate(zip(self.versions, self.versions[1:], strict=False)):
            if version.whole and successor.batch <= oldest_needed:
                fits = {
                    name: replace(fit, model=Model(fit.model.recipe), watch=Watch(fit.watch.notes))
                    for name, fit in version.fits.items()
                }
                self.versions[index] = replace(version, fits=fits, whole=False)

    def standing(self) -> Standing:
        return Standing(
            len(self.scores) - 1, sum((score.tally for score in self.scores), Tally()), self.scores
        )

    def trials(self, owner: str, output: Output) -> list[Trial]:
        owners = [INITIAL, owner] if self.inherits and owner != INITIAL else [owner]
        logs = [log for name in owners for log in self.searches.get((name, output.name), {}).values()]
        return [trial for log in logs for trial in log.trials]

    def version(self, through: int) -> Version | None:
        return next((version for version in reversed(self.versions) if version.batch <= through), None)

    def numbered(self, number: int) -> Version | None:
        return self.versions[number - 1]

    def notes(self, batch: int) -> Mapping[str, Notes]:
        return self.news[batch]

    def restore(self, version: Version, *, replacing: bool) -> None:
        self.versions[version.number - 1] = version

    def predicted(self, batch: int) -> Predicted:
        return self.predictions[batch]

    def search(
        self, owner: str, output: Output, batch: int, run: Callable[[SearchLog], Json]
    ) -> Found | None:
        logs = self.searches.setdefault((owner, output.name), {})
        if batch not in logs:
            if not self.runs_searches:
                return None
            log = logs[batch] = MemoryLog(self.trials(owner, output)[-HISTORY_TRIALS:])
            log.found = Found(batch, run(log))
        return logs[batch].found

    def found(self, owner: str, output: Output, *, before: int) -> Found | None:
        logs = self.searches.get((owner, output.name), {})
        return next(
            (log.found for batch, log in reversed(logs.items()) if batch < before and log.found), None
        )
