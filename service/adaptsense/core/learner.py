"""When and from what a lane's strategy learns: gathering, searches, corrections and refits."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from adaptsense.core.lane import INITIAL, Fit, Lane, LaneRecord, Version
from adaptsense.core.outputs import Output
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.strategy import Found, Model, SearchingStrategy, Step, Strategy

REPLAY_BATCHES = 200
"""A rebuild replays this many of the latest batches one by one, and any earlier ones as a single batch."""


@dataclass(frozen=True)
class Learner:
    strategy: Strategy
    settings: SensorSettings
    lane: Lane

    def next_fit(self, record: LaneRecord, output: Output, current: Version | None, batch: int) -> Fit | None:
        """The output's fit once `batch` is learnt. It holds the current model if nothing changes."""
        if current is None or output.name not in current.fits:
            return self._start(record, output, batch)
        fit = current.fits[output.name]
        if self.lane.waits_for_searches:
            self.search_in_background(record, output, current)
        revised = record.revised(output, after=current.batch)
        outdated = revised is not None and revised <= fit.through
        if outdated and self.strategy.traits.incremental:
            return self._rebuild(record, output, current, batch)
        adapted = self._adapt(record, output, fit, batch, search=True)
        return adapted or (self._redo(record, output, fit) if outdated else fit)

    def search_in_background(self, record: LaneRecord, output: Output, version: Version) -> None:
        """Run the search that the version's model asked for, if it did and that has not been done."""
        fit = version.fits.get(output.name)
        if fit is not None and fit.model.wants_search:
            step = Step(self.settings, output, record.at(version.batch), fit.after, fit.through)
            self._search(self.lane.name, fit.model, step)

    def refit(self, record: LaneRecord, version: Version) -> Version:
        """The version made again from its recipe and the labels of its time, and handed to the lane."""
        record = record.at(version.batch)
        fits = {}
        for output in self.settings.outputs:
            if (fit := version.fits.get(output.name)) is None:
                continue
            if self.strategy.traits.incremental:
                again = self._replay(record, output, None, fit.through)
            elif fit.after < 0:
                again = self._start(record, output, fit.through)
            else:
                again = self._redo(record, output, fit)
            if again is not None:
                fits[output.name] = replace(fit, model=again.model)
        whole = replace(version, fits=fits, whole=True)
        self.lane.restore(whole)
        return whole

    def _start(self, record: LaneRecord, output: Output, batch: int) -> Fit | None:
        if not len(record.labels(output, after=-1, through=batch, last=1)):
            return None
        step = Step(self.settings, output, record, -1, batch)
        if self.strategy.traits.search in ("initial", "each"):
            found = self.lane.found(INITIAL, output, before=1)
            step = replace(step, found=found or (None if batch else self._search(INITIAL, None, step)))
        return Fit(self.strategy.start(step), -1, batch)

    def _adapt(self, record: LaneRecord, output: Output, fit: Fit, batch: int, *, search: bool) -> Fit | None:
        """None while too few new labels have gathered."""
        traits = self.strategy.traits
        needed = self.settings.min_rows if traits.gathers else 1
        if len(record.labels(output, after=fit.through, through=batch, last=needed)) < needed:
            return None
        step = Step(self.settings, output, record, fit.through, batch)
        if traits.search == "each" and search:
            step = replace(step, found=self._search(self.lane.name, fit.model, step))
        elif traits.search == "background":
            step = replace(step, found=self.lane.found(self.lane.name, output, before=batch))
        model = self.strategy.adapt(fit.model, step)
        return fit if model is fit.model else Fit(model, fit.through, batch)

    def _redo(self, record: LaneRecord, output: Output, fit: Fit) -> Fit:
        step = Step(self.settings, output, record, fit.after, fit.through)
        return replace(fit, model=self.strategy.adapt(fit.model, step))

    def _rebuild(self, record: LaneRecord, output: Output, current: Version, batch: int) -> Fit | None:
        """Replay from a version that learnt no label which was revised after it was made."""
        version: Version | None = current
        while version is not None and output.name in version.fits:
            revised = record.revised(output, after=version.batch)
            if revised is None or revised > version.fits[output.name].through:
                return self._replay(record, output, version.fits[output.name], batch)
            version = self.lane.checkpoint(before=revised)
        return self._replay(record, output, None, batch)

    def _replay(self, record: LaneRecord, output: Output, fit: Fit | None, batch: int) -> Fit | None:
        labels = record.labels(output, after=fit.through if fit else -1, through=batch)
        batches = np.unique(labels.batch).tolist()
        if fit is None and batches:
            fit = self._start(record, output, batches.pop(0))
        if fit is None:
            return None
        for number in batches[-REPLAY_BATCHES - 1 :]:
            fit = self._adapt(record, output, fit, number, search=False) or fit
        return fit

    def _search(self, owner: str, model: Model | None, step: Step) -> Found | None:
        budget = self.settings.search
        seconds = (budget.batch_seconds if step.through else budget.initial_seconds) / len(
            self.settings.outputs
        )
        strategy = cast(SearchingStrategy, self.strategy)
        return self.lane.search(
            owner, step.output, step.through, lambda log: strategy.search(model, step, log, seconds)
        )
