"""The step function: score a batch, then learn from it. The backtest and the workers both run this."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from adaptsense.domain.data import Ints
from adaptsense.domain.grades import grades_of
from adaptsense.domain.outputs import Output
from adaptsense.domain.problems import Interrupted, UnreadableModel, reason_of
from adaptsense.domain.strategy import Estimates, Strategy
from adaptsense.online.lane import NEW_VIEW, Fit, Lane, LaneRecord, Predicted, Version
from adaptsense.online.learner import Learner
from adaptsense.online.metrics import Tally, tally
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.evidence import examined
from adaptsense.quality.following import follow
from adaptsense.quality.quality import GOOD, answer, gathered
from adaptsense.quality.watch import Notes
from adaptsense.support.packing import json_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """What one step of one lane produced. The host keeps all of it or none."""

    predicted: Predicted
    tallies: Mapping[int, Tally]  # by batch: this one, and earlier ones whose labels it changed
    version: Version | None  # None when the previous version stays
    failures: list[str] = field(default_factory=list)
    # For each output that got no new model: what the labels since its last one showed about the instruments.
    notes: Mapping[str, Notes] = field(default_factory=dict)


def step(strategy: Strategy, lane: Lane, record: LaneRecord, *, adapt: bool = True) -> Outcome:
    """Advance a lane that has done all batches before the record's. Batch 0, the history, is not scored.

    A strategy's exception becomes one of the outcome's `failures`. `Interrupted` gets out, as do errors
    of the lane and the record.
    """
    learner = Learner(strategy, lane)
    failures: list[str] = []
    predicted = _predict(learner, record, failures)
    tallies = {batch: tally_of(record, batch, lane.predicted(batch)) for batch in record.rescored()}
    tallies[record.batch] = tally_of(record, record.batch, predicted)
    version = _learn(learner, record, failures) if adapt else None
    return Outcome(predicted, tallies, version, failures, _notes(learner, record, version, failures))


def skipped(lane: Lane, record: LaneRecord) -> Outcome:
    """A step in which the strategy is never called."""
    predicted = _blank(record)
    tallies = {batch: tally_of(record, batch, lane.predicted(batch)) for batch in record.rescored()}
    return Outcome(predicted, tallies | {record.batch: Tally()}, None)


def passed_over(batch: int) -> Outcome:
    """A step for which nothing is even read."""
    return Outcome(Predicted(np.empty(0, np.int64), {}), {batch: Tally()}, None)


def _blank(record: LaneRecord) -> Predicted:
    keys, seen = record.due()
    count = int((seen >= 0).sum())
    outputs = {
        output.name: Estimates(
            output.blank(count), np.full(count, np.nan), np.full(count, np.nan), good=np.zeros(count, bool)
        )
        for output in record.settings.outputs
    }
    return Predicted(keys[seen >= 0], outputs)


def tally_of(record: LaneRecord, batch: int, predicted: Predicted) -> Tally:
    """A batch's score by today's labels, but by the targets, grades and limits of its own time."""
    if not predicted.outputs:  # the batch was passed over
        return Tally()
    then, keys, grades = record if batch == record.batch else record.at(batch), predicted.keys, None
    outputs = then.settings.outputs
    if then.settings.grade and len(keys):
        grades = grades_of(then.settings.grade, then.tags, then.window(keys, 0).x)
    return tally(outputs, predicted.outputs, {o.name: record.truth(o, keys) for o in outputs}, grades)


def _predict(learner: Learner, record: LaneRecord, failures: list[str]) -> Predicted:
    """Each row is predicted by the version through the batch that it had seen, however late its label."""
    keys, seen = record.due()
    keys, seen = keys[seen >= 0], seen[seen >= 0]
    results = _blank(record).outputs
    for through in np.unique(seen).tolist():
        version = learner.lane.version(through)
        rows = seen == through
        for output in record.settings.outputs:
            if version is None or output.name not in version.fits:
                continue
            try:
                version, made = _predict_with(learner, record, version, output, keys[rows], through)
            except Interrupted:
                raise
            except Exception as error:
                failures.append(_describe(f"version {version.number} could not predict", output, error))
                continue
            into = results[output.name]
            for part in ("y", "low", "high", "good"):
                target, source = getattr(into, part), getattr(made, part)
                if target is not None and source is not None:
                    target[rows] = source
    return Predicted(keys, results)


def _predict_with(
    learner: Learner, record: LaneRecord, version: Version, output: Output, keys: Ints, seen: int
) -> tuple[Version, Estimates]:
    def predict(version: Version) -> tuple[Version, Estimates]:
        source, lab = record.for_version(version.batch), record.at(seen).lab(output)
        model = _checked(learner, source, version, output, seen)
        answers = gathered(
            (positions, answer(effects, output, record.settings, lab))
            for positions, effects, _ in follow(
                model, source, keys, record.times(keys), record.spans(output, keys)
            )
        )
        return version, replace(answers.estimates, good=answers.levels == GOOD)

    if version.whole:
        try:
            return predict(version)
        except UnreadableModel:
            log.warning("refitting version %d of %s from its recipe", version.number, learner.lane.name)
    return predict(learner.refit(record, replace(version, whole=False)))


def _checked(
    learner: Learner, source: LaneRecord, version: Version, output: Output, batch: int
) -> CheckedModel:
    """The output's model, with what was known about the instruments once that batch was taken."""
    fit = version.fits[output.name]
    news = learner.lane.notes(batch).get(output.name) if fit.through < batch and fit.made <= batch else None
    return CheckedModel(learner.strategy, fit.model, fit.watch.with_news(news), source.tags)


def _notes(
    learner: Learner, record: LaneRecord, new: Version | None, failures: list[str]
) -> dict[str, Notes]:
    """Labels settle doubts also where no model learns them: in a pause, or while they gather."""
    batch, notes = record.batch, {}
    version = new or learner.lane.version(batch - 1)
    for output in record.settings.outputs:
        if version is None or not version.whole or output.name not in version.fits:
            continue
        if (fit := version.fits[output.name]).through < batch:
            source = record.for_version(version.batch)
            model = _checked(learner, source, version, output, batch - 1)
            # A model that was made again just now has no news from earlier batches to build on.
            after = fit.through if fit.made == batch else batch - 1
            labels = record.labels(output, after=after, through=batch)
            try:
                watch = examined(
                    model, source, labels, record.times(labels.keys), record.at(after).lab(output)
                )
            except Interrupted:
                raise
            except Exception as error:
                watch = model.watch
                if not failures:
                    failures.append(_describe("checking the readings failed", output, error))
            notes[output.name] = replace(watch.notes, ranges=(), skipped=())
    return notes


def _learn(learner: Learner, record: LaneRecord, failures: list[str]) -> Version | None:
    current = learner.lane.version(record.batch - 1)
    reread = current and record.reread(after=current.batch)
    fits: dict[str, Fit] = {}
    for output in record.settings.outputs:
        try:
            if current and reread != NEW_VIEW:
                current = learner.resumable(record, current)
            fit = learner.next_fit(record, output, current)
            # A recipe that cannot be stored must not cost the other outputs their new models.
            json_text(fit and fit.model.recipe, allow_nan=False)
            if fit and fit.model.failure and fit.made == record.batch:
                failures.append(f"adaptation failed for {output.name}: {fit.model.failure}"[:1000])
        except Interrupted:
            raise
        except Exception as error:
            failures.append(_describe("adaptation failed", output, error))
            if reread == NEW_VIEW and current and output.name in current.fits:
                return None  # a version's models share one view, so the old ones all stay
            fit = None
        if fit is None and current and reread != NEW_VIEW:
            fit = current.fits.get(output.name)
        if fit is not None:
            fits[output.name] = fit
    if not any(fit.made == record.batch for fit in fits.values()):
        return None
    number = current.number + 1 if current else 1
    return Version(number, record.batch, fits)


def _describe(what: str, output: Output, error: Exception) -> str:
    log.warning("%s for %s", what, output.name, exc_info=error)
    return f"{what} for {output.name}: {reason_of(error)}"[:1000]
