"""When and from what a lane's strategy learns.

There is one way to learn: take a fit as the checkpoint, and fold later batches into it. A usual step starts
from the current version. After a correction or a revision, the checkpoint is the latest version that the
change left valid. A version that has lost its arrays starts from the nearest earlier one that has them.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from adaptsense.domain.analysers import analyser_columns, analyser_of
from adaptsense.domain.outputs import Output
from adaptsense.domain.problems import UnreadableModel
from adaptsense.domain.signs import signed_tags
from adaptsense.domain.strategy import Found, Model, Record, SearchingStrategy, Step, Strategy, Traits
from adaptsense.online.lane import CHECKPOINT_EVERY, INITIAL, Fit, Lane, LaneRecord, Version
from adaptsense.quality import survey
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.evidence import examined
from adaptsense.quality.survey import Believed
from adaptsense.quality.watch import Watch

_MOST_REPEATED_STEPS = 200
"""To refit a version exactly. If its checkpoint lies further back, the history is folded in blocks."""
_MOST_FOLDED_BATCHES = 24
"""That are folded one by one. More are learnt in two blocks, which takes far less time."""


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

    def resumable(self, record: LaneRecord, version: Version) -> Version:
        """The version with all the arrays that it takes to learn on from it."""
        return version if version.whole and version.resumable else self.refit(record, version)

    def refit(self, record: LaneRecord, version: Version) -> Version:
        """The same models again, from the rows, labels and settings of their time. The lane keeps them."""
        if not self.strategy.traits(record.at(version.batch).settings).incremental:
            return self._repeat_step(record, version, None)  # its own recipe is the checkpoint
        try:
            return self._repeat_steps(record, version, use_stored=True)
        except UnreadableModel:  # the checkpoint's arrays are damaged too
            return self._repeat_steps(record, version, use_stored=False)

    def _repeat_steps(self, record: LaneRecord, version: Version, *, use_stored: bool) -> Version:
        """From the nearest earlier version that has its arrays, or else from the lane's start."""
        between: list[Version] = []
        checkpoint = self.lane.version(version.batch - 1)
        while checkpoint and not (use_stored and checkpoint.whole and checkpoint.resumable):
            if len(between) >= _MOST_REPEATED_STEPS:
                return self._repeat_step(record, version, None)
            between.append(checkpoint)
            checkpoint = self.lane.version(checkpoint.batch - 1)
        for each in reversed(between):
            checkpoint = self._repeat_step(record, each, checkpoint)
        return self._repeat_step(record, version, checkpoint)

    def _repeat_step(self, record: LaneRecord, version: Version, previous: Version | None) -> Version:
        """Make the version's models again, from the version before it if that is given."""
        fits = {}
        for output in record.at(version.batch).settings.outputs:
            if (fit := version.fits.get(output.name)) is None:
                continue
            fitting = _Fitting(self, record.at(fit.made), output, fit.heard, fit.watch.notes.mends)
            again: Fit | None
            if not fitting.traits.incremental:
                watch = with_references(record, replace(version, whole=True)).fits[output.name].watch
                again = fitting.fit(fit.model if fit.after >= 0 else None, fit.after, fit.through, watch)
            elif previous and fit.made < version.batch:  # this output got no new model in that step
                again = previous.fits.get(output.name)
            else:
                again = fitting.next(previous) if previous or version.number == 1 else fitting.fold(None)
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


def step_of(
    strategy: Strategy,
    record: LaneRecord,
    output: Output,
    watch: Watch,
    after: int,
    through: int,
    rows: Record | None = None,
) -> Step:
    """With what the strategy may see of the record, or of the `rows` and labels that stand in for it."""
    settings, rows = record.settings, rows or record
    signs, hidden = signed_tags(settings, output, rows.tags)
    if not strategy.traits(settings).keeps_signs:
        signs, hidden = {}, (*hidden, *signs)
    believed = Believed(rows, watch, (*hidden, *analyser_columns(settings, rows.tags)))
    column = analyser_of(settings, output.name, rows.tags)
    analyser = None if column is None else (column, rows)
    return Step(settings, output, believed, after, through, signs=signs, analyser=analyser)


@dataclass(frozen=True)
class _Fitting:
    """Fits one output, from the rows and labels as they stood at the record's batch."""

    learner: Learner
    record: LaneRecord
    output: Output
    heard: int  # background searches on later batches are unknown to it
    mends: bool = True  # False to refit a model that was made without the checks

    @cached_property
    def traits(self) -> Traits:
        return self.learner.strategy.traits(self.record.settings)

    def next(self, current: Version | None) -> Fit | None:
        """The fit that follows the current version. None while the output has no label."""
        batch, fit = self.record.batch, current.fits.get(self.output.name) if current else None
        if current is None or (fit is None and self.record.reread(after=current.batch) is None):
            return self._start(batch)
        if fit is None or self._first_outdated(current) is not None:
            return self.fold(self._checkpoint(current))
        return self._learn(fit, batch, search=True)

    def fold(self, fit: Fit | None) -> Fit | None:
        """Learn all batches after the fit's, or from the start. Searches are not run again."""
        labels = self.record.labels(self.output, after=fit.through if fit else -1, through=self.record.batch)
        counts = Counter(sorted(labels.batch.tolist()))  # of labels, by batch
        if fit is None and counts:
            fit = self._start(min(counts))
            del counts[min(counts)]
        if fit is None or not self.traits.adapts:
            return fit
        batches = list(counts)
        if not self.traits.incremental:  # its model rests on the last step alone, so skip the others
            *_, after, last = fit.through, fit.through, *self._gathered_at(counts)
            return self._learn(fit, last, search=False, after=after)
        if len(batches) > _MOST_FOLDED_BATCHES:
            batches = [batches[-4], batches[-1]]
        for batch in batches:
            fit = self._learn(fit, batch, search=False)
        return fit

    def fit(
        self, model: Model | None, after: int, through: int, watch: Watch, found: Found | None = None
    ) -> Fit:
        """One call of the strategy: `adapt`, or `start` where there is no model."""
        strategy, step = self.learner.strategy, self.step(after, through, watch)
        if model is not None:
            return Fit(strategy.adapt(model, replace(step, found=found)), after, through, watch)
        if self.traits.initial:
            found = self.learner.lane.found(INITIAL, self.output, before=1)
            if found is None and not self.record.batch:
                found = self.search(INITIAL, None, step)
        return Fit(strategy.start(replace(step, found=found)), after, through, watch)

    def step(self, after: int, through: int, watch: Watch) -> Step:
        return step_of(self.learner.strategy, self.record, self.output, watch, after, through)

    def search(self, owner: str, model: Model | None, step: Step) -> Found | None:
        budget = step.settings.search
        seconds = budget.batch_seconds if step.through else budget.initial_seconds
        share, strategy = seconds / len(step.settings.outputs), cast(SearchingStrategy, self.learner.strategy)
        return self.learner.lane.search(
            owner, self.output, step.through, lambda log: strategy.search(model, step, log, share)
        )

    def _start(self, batch: int) -> Fit | None:
        if not len(self.record.labels(self.output, after=-1, through=batch, last=1)):
            return None
        return self.fit(None, -1, batch, self._survey(batch))

    def _learn(self, fit: Fit, batch: int, *, search: bool, after: int | None = None) -> Fit:
        """Adapt to the labels since the fit, or since `after`. The fit stays while there are too few."""
        lane, after, needed = self.learner.lane, fit.through if after is None else after, self._labels_needed
        if not self.traits.adapts:
            return fit
        if len(self.record.labels(self.output, after=after, through=batch, last=needed)) < needed:
            return fit
        watch, found = self._watch(fit, batch), None
        if self.traits.search == "each" and search:
            found = self.search(lane.name, fit.model, self.step(after, batch, watch))
        elif self.traits.search == "each":
            found = lane.found(lane.name, self.output, before=batch + 1)
        elif self.traits.search == "background":
            found = lane.found(lane.name, self.output, before=min(batch, self.heard + 1))
        new = self.fit(fit.model, after, batch, watch, found)
        if new.model is not fit.model:
            return new
        # A label that could not be learnt still tells the watch something.
        skipped = watch.notes.skipped != fit.watch.notes.skipped and self.traits.incremental
        return replace(fit, watch=watch) if skipped else fit

    @property
    def _labels_needed(self) -> int:
        return self.record.settings.min_rows if self.traits.gathers else 1

    def _gathered_at(self, counts: Mapping[int, int]) -> Iterator[int]:
        """The batches at which enough labels for a step had come, from the count of labels by batch."""
        gathered = 0
        for batch, count in counts.items():
            gathered += count
            if gathered >= self._labels_needed:
                gathered = 0
                yield batch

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

    def _first_outdated(self, version: Version) -> int | None:
        """The earliest batch that the version has learnt, and whose rows or labels have changed since."""
        changes = (
            self.record.revised(self.output, after=version.batch),
            self.record.reread(after=version.batch),
        )
        through = version.fits[self.output.name].through
        return min((batch for batch in changes if batch is not None and batch <= through), default=None)

    def _checkpoint(self, current: Version) -> Fit | None:
        """The fit of a version whose rows and labels have not changed since it was made, if there is one."""
        lane = self.learner.lane
        version: Version | None = current
        while version is not None and self.output.name in version.fits:
            past_unpruned = (version.number - 1) % CHECKPOINT_EVERY
            if (outdated := self._first_outdated(version)) is not None:
                version = lane.version(outdated - 1)
            elif past_unpruned and current.number - version.number > _MOST_FOLDED_BATCHES:
                # The fold goes in blocks anyway, so it may as well start from a version that needs no refit.
                version = lane.numbered(version.number - past_unpruned)
            else:
                return self.learner.resumable(self.record, version).fits[self.output.name]
        return None
