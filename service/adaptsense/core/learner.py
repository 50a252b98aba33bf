"""When and from what a lane's strategy learns: gathering, searches, corrections and revisions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from adaptsense.core.checks import survey
from adaptsense.core.checks.checked_model import CheckedModel
from adaptsense.core.checks.evidence import examined
from adaptsense.core.checks.survey import Believed
from adaptsense.core.checks.watch import Watch
from adaptsense.core.lane import CHECKPOINT_EVERY, INITIAL, Fit, Lane, LaneRecord, Version
from adaptsense.core.outputs import Output
from adaptsense.core.problems import UnreadableModel
from adaptsense.core.signs import signed_tags
from adaptsense.core.strategy import Found, Model, SearchingStrategy, Step, Strategy, Traits

RELIVED_VERSIONS = 200
"""A version is refitted exactly if one of so many before it is whole. Otherwise it is replayed."""
REPLAY_BATCHES = 24
"""A replay takes up to this many batches one by one.

More are learnt in two blocks, which takes far less time.
"""


@dataclass(frozen=True)
class Learner:
    strategy: Strategy
    lane: Lane

    def next_fit(self, record: LaneRecord, output: Output, current: Version | None) -> Fit | None:
        """The output's fit once the record's batch is learnt. It is the current one if nothing changes."""
        heard = -1
        if self.strategy.traits(record.settings).search == "background":
            if current and self.lane.waits_for_searches:
                self.search_in_background(record, output, current)
            found = self.lane.found(self.lane.name, output, before=record.batch)
            heard = found.batch if found else -1
        old = current.fits.get(output.name) if current else None
        fit = _Fitting(self, record, output, heard).next(current)
        if fit is None or (old and fit.model is old.model and fit.watch is old.watch):
            return fit and old
        return replace(fit, made=record.batch, heard=heard)

    def search_in_background(self, record: LaneRecord, output: Output, version: Version) -> None:
        """Run the search that the version's model asked for, if it did and that has not been done."""
        fit = version.fits.get(output.name)
        if fit is not None and fit.model.wants_search:
            fitting = _Fitting(self, record.at(version.batch), output, fit.heard)
            fitting.search(self.lane.name, fit.model, fitting.step(fit.after, fit.through, fit.watch))

    def whole(self, record: LaneRecord, version: Version) -> Version:
        """With all that it takes to learn on from there."""
        return version if version.whole and version.resumable else self.refit(record, version)

    def refit(self, record: LaneRecord, version: Version) -> Version:
        """The same models again, from the rows, labels and settings of their time. The lane keeps them."""
        if not self.strategy.traits(record.at(version.batch).settings).incremental:
            return self._again(record, version, None)
        try:
            return self._relive(record, version, trust=True)
        except UnreadableModel:
            return self._relive(record, version, trust=False)

    def _relive(self, record: LaneRecord, version: Version, *, trust: bool) -> Version:
        """Repeat each step since the nearest earlier version that is whole, if such are trusted."""
        steps, earlier = [version], self.lane.version(version.batch - 1)
        while earlier and not (trust and earlier.whole and earlier.resumable):
            if len(steps) > RELIVED_VERSIONS:
                return self._again(record, version, None, replay=True)
            steps.append(earlier)
            earlier = self.lane.version(earlier.batch - 1)
        for step in reversed(steps[1:]):
            earlier = self._again(record, step, earlier)
        return self._again(record, version, earlier)

    def _again(
        self, record: LaneRecord, version: Version, earlier: Version | None, *, replay: bool = False
    ) -> Version:
        fits = {}
        for output in record.at(version.batch).settings.outputs:
            if (fit := version.fits.get(output.name)) is None:
                continue
            fitting = _Fitting(self, record.at(fit.made), output, fit.heard, fit.watch.notes.mends)
            if not fitting.traits.incremental:
                watch = with_references(record, replace(version, whole=True)).fits[output.name].watch
                again = (
                    fitting.start(fit.through, watch)
                    if fit.after < 0
                    else fitting.redo(replace(fit, watch=watch))
                )
            elif replay:
                again = fitting.replay(None)
            elif earlier and fit.made < version.batch:
                again = earlier.fits.get(output.name)
            else:
                again = fitting.next(earlier)
            if again is not None:
                fits[output.name] = replace(
                    fit, model=again.model, watch=again.watch if fit.watch.notes.mends else fit.watch
                )
        whole = with_references(record, replace(version, fits=fits, whole=True, resumable=True))
        self.lane.restore(whole, replacing=version.resumable or not version.whole)
        return whole


def with_references(record: LaneRecord, version: Version) -> Version:
    """A reference model is derived from the rows, so one that is not stored can be fitted again."""
    if not version.whole or all(fit.watch.reference for fit in version.fits.values()):
        return version
    fits = dict(version.fits)
    for output in record.at(version.batch).settings.outputs:
        if (fit := fits.get(output.name)) and fit.watch.reference is None:
            then, notes = record.at(version.batch), fit.watch.notes
            if notes.reach:
                watch = survey.restored(then, output, fit.through, notes)
            else:  # it was never surveyed
                watch = survey.survey(then, output, fit.through)
                watch = replace(watch, notes=replace(watch.notes, mends=notes.mends))
            fits[output.name] = replace(fit, watch=watch)
    return replace(version, fits=fits)


@dataclass(frozen=True)
class _Fitting:
    """The ways to fit one output at the record's batch."""

    learner: Learner
    record: LaneRecord
    output: Output
    heard: int  # background searches on later batches are unknown to it
    mends: bool = True  # False to refit a model that was made without the checks

    @cached_property
    def traits(self) -> Traits:
        return self.learner.strategy.traits(self.record.settings)

    def next(self, current: Version | None) -> Fit | None:
        batch, incremental = self.record.batch, self.traits.incremental
        if current is None:
            return self.start(batch)
        fit, reread = current.fits.get(self.output.name), self.record.reread(after=current.batch)
        if fit is None and reread is None:
            return self.start(batch)
        if fit is None or (reread is not None and reread <= fit.through):
            return self._rebuild(current) if incremental else self._restart(fit)
        revised = self.record.revised(self.output, after=current.batch)
        outdated = revised is not None and revised <= fit.through
        if outdated and incremental:
            return self._rebuild(current)
        if not self.traits.adapts:
            return fit
        return self._adapt(fit, batch, search=True) or (self.redo(fit) if outdated else fit)

    def step(self, after: int, through: int, watch: Watch) -> Step:
        settings = self.record.settings
        signs, hidden = signed_tags(settings, self.output, self.record.tags)
        if not self.traits.keeps_signs:
            signs, hidden = {}, (*hidden, *signs)
        return Step(settings, self.output, Believed(self.record, watch, hidden), after, through, signs=signs)

    def start(self, batch: int, watch: Watch | None = None) -> Fit | None:
        if not len(self.record.labels(self.output, after=-1, through=batch, last=1)):
            return None
        watch = watch or self._survey(batch)
        step = self.step(-1, batch, watch)
        if self.traits.initial:
            found = self.learner.lane.found(INITIAL, self.output, before=1)
            if found is None and not self.record.batch:
                found = self.search(INITIAL, None, step)
            step = replace(step, found=found)
        return Fit(self.learner.strategy.start(step), -1, batch, watch)

    def redo(self, fit: Fit) -> Fit:
        return replace(
            fit, model=self.learner.strategy.adapt(fit.model, self.step(fit.after, fit.through, fit.watch))
        )

    def replay(self, fit: Fit | None) -> Fit | None:
        labels = self.record.labels(self.output, after=fit.through if fit else -1, through=self.record.batch)
        batches = np.unique(labels.batch).tolist()
        if fit is None and batches:
            fit = self.start(batches.pop(0))
        if fit is None:
            return None
        if len(batches) > REPLAY_BATCHES:
            batches = [batches[-4], batches[-1]]
        for number in batches if self.traits.adapts else ():
            fit = self._adapt(fit, number, search=False) or fit
        return fit

    def search(self, owner: str, model: Model | None, step: Step) -> Found | None:
        budget = step.settings.search
        seconds = budget.batch_seconds if step.through else budget.initial_seconds
        share, strategy = seconds / len(step.settings.outputs), cast(SearchingStrategy, self.learner.strategy)
        return self.learner.lane.search(
            owner, self.output, step.through, lambda log: strategy.search(model, step, log, share)
        )

    @property
    def _needed(self) -> int:
        return self.record.settings.min_rows if self.traits.gathers else 1

    def _adapt(self, fit: Fit, batch: int, *, search: bool) -> Fit | None:
        """None while too few new labels have gathered."""
        strategy, lane, needed = self.learner.strategy, self.learner.lane, self._needed
        if len(self.record.labels(self.output, after=fit.through, through=batch, last=needed)) < needed:
            return None
        watch = self._watch(fit, batch)
        step = self.step(fit.through, batch, watch)
        if self.traits.search == "each" and search:
            step = replace(step, found=self.search(lane.name, fit.model, step))
        elif self.traits.search == "background":
            step = replace(step, found=lane.found(lane.name, self.output, before=min(batch, self.heard + 1)))
        model = strategy.adapt(fit.model, step)
        if model is not fit.model:
            return Fit(model, fit.through, batch, watch)
        # A label that could not be learnt still tells the watch something.
        skipped = watch.notes.skipped != fit.watch.notes.skipped and self.traits.incremental
        return replace(fit, watch=watch) if skipped else fit

    @property
    def _mends(self) -> bool:
        return self.mends and self.traits.mends

    def _survey(self, batch: int) -> Watch:
        watch = survey.survey(self.record, self.output, batch)
        return replace(watch, notes=replace(watch.notes, mends=self._mends))

    def _watch(self, fit: Fit, batch: int) -> Watch:
        """The fit's watch, brought up to that batch."""
        if not (self._mends and fit.watch.notes.mends):
            return self._survey(batch)
        strategy, record = self.learner.strategy, self.record
        new = record.labels(self.output, after=fit.through, through=batch)
        model = CheckedModel(strategy, fit.model, fit.watch, record.tags)
        watch = examined(model, record, new, record.times(new.keys), record.at(fit.through).lab(self.output))
        # A strategy that refits from scratch must be able to make its reference again from its notes alone.
        refits = self.traits.gathers and not self.traits.incremental
        if refits or survey.is_due(watch, record):
            return survey.survey(record, self.output, batch, watch.notes)
        return watch

    def _rebuild(self, current: Version) -> Fit | None:
        """Replay from the latest version whose rows and labels have not changed since it was made."""
        version: Version | None = current
        while version is not None and self.output.name in version.fits:
            changes = (
                self.record.revised(self.output, after=version.batch),
                self.record.reread(after=version.batch),
            )
            stale = min((batch for batch in changes if batch is not None), default=None)
            past_checkpoint = (version.number - 1) % CHECKPOINT_EVERY
            if stale is not None and stale <= version.fits[self.output.name].through:
                version = self.learner.lane.version(stale - 1)
            elif past_checkpoint and current.number - version.number > REPLAY_BATCHES:
                # The replay goes in blocks anyway, so it may as well start where nothing must be relived.
                version = self.learner.lane.numbered(version.number - past_checkpoint)
            else:
                return self.replay(self.learner.whole(self.record, version).fits[self.output.name])
        return self.replay(None)

    def _restart(self, old: Fit | None) -> Fit | None:
        """For a strategy that refits: what it would hold now, had it always seen these rows and labels.

        It keeps the pipeline that its searches have led to.
        """
        labels = self.record.labels(self.output, after=-1, through=self.record.batch)
        if not len(labels):
            return None
        first, *later = zip(
            *(part.tolist() for part in np.unique(labels.batch, return_counts=True)), strict=True
        )
        after, through, gathered = -1, first[0], 0
        for batch, count in later:
            gathered += count
            if gathered >= self._needed:
                after, through, gathered = through, batch, 0
        if after < 0 or not self.traits.adapts:
            return self.start(first[0])
        watch = self._survey(through)
        if old and (fit := self.redo(Fit(old.model, after, through, watch))).model is not old.model:
            return fit
        start = self.start(first[0])
        return start and self.redo(Fit(start.model, after, through, watch))
