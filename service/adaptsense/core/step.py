"""The step function: score a batch, then learn from it. The backtest and the workers both run this."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from adaptsense.core.data import Ints
from adaptsense.core.lane import Lane, LaneRecord, Predicted, Version
from adaptsense.core.learner import Learner
from adaptsense.core.metrics import Tally, tally
from adaptsense.core.outputs import Output
from adaptsense.core.problems import Interrupted, UnreadableModel
from adaptsense.core.quality import FROZEN_ROWS, PROFILE_ROWS, Profile
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.strategy import Estimates, Step, Strategy

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """What one step of one lane produced. The host keeps all of it or none."""

    predicted: Predicted
    tallies: Mapping[int, Tally]  # by batch: this one, and earlier ones whose labels it changed
    version: Version | None  # None when the previous version stays
    failures: list[str] = field(default_factory=list)


def step(
    strategy: Strategy,
    settings: SensorSettings,
    lane: Lane,
    record: LaneRecord,
    batch: int,
    *,
    adapt: bool = True,
) -> Outcome:
    """Advance a lane that has done all earlier batches. Batch 0 is the history, which is not scored.

    A strategy's exception becomes one of the outcome's `failures`; only `Interrupted` gets out.
    """
    learner = Learner(strategy, settings, lane)
    failures: list[str] = []
    predicted = _predict(learner, record, failures)
    tallies = {
        number: tally_of(settings, record, predicted if number == batch else lane.predicted(number))
        for number in [*record.rescored(), batch]
    }
    version = _learn(learner, record, batch, failures) if adapt else None
    return Outcome(predicted, tallies, version, failures)


def tally_of(settings: SensorSettings, record: LaneRecord, predicted: Predicted) -> Tally:
    truth = {output.name: record.truth(output, predicted.keys) for output in settings.outputs}
    return tally(settings.outputs, predicted.outputs, truth)


def _predict(learner: Learner, record: LaneRecord, failures: list[str]) -> Predicted:
    """Each row is predicted by the version through the batch that it had seen, however late its label."""
    keys, seen = record.due()
    keys, seen = keys[seen >= 0], seen[seen >= 0]
    results = {
        output.name: Estimates(output.blank(len(keys)), *np.full((2, len(keys)), np.nan))
        for output in learner.settings.outputs
    }
    for through in np.unique(seen).tolist():
        version = learner.lane.version(through)
        rows = seen == through
        for output in learner.settings.outputs:
            if version is None or output.name not in version.fits:
                continue
            try:
                version, made = _predict_with(learner, record, version, output, keys[rows])
            except Interrupted:
                raise
            except Exception as error:
                failures.append(_describe(f"version {version.number} could not predict", output, error))
                continue
            into = results[output.name]
            for target, source in ((into.y, made.y), (into.low, made.low), (into.high, made.high)):
                if target is not None and source is not None:
                    target[rows] = source
    return Predicted(keys, results)


def _predict_with(
    learner: Learner, record: LaneRecord, version: Version, output: Output, keys: Ints
) -> tuple[Version, Estimates]:
    def predict(version: Version) -> tuple[Version, Estimates]:
        model = version.fits[output.name].model
        return version, learner.strategy.predict(model, record.window(keys, model.lookback))

    if version.whole:
        try:
            return predict(version)
        except UnreadableModel:
            log.warning("refitting version %d of %s from its recipe", version.number, learner.lane.name)
    return predict(learner.refit(record, version))


def _learn(learner: Learner, record: LaneRecord, batch: int, failures: list[str]) -> Version | None:
    current = learner.lane.version(batch - 1)
    before = current.fits if current else {}
    fits = dict(before)
    profile = current.profile if current else Profile()
    for output in learner.settings.outputs:
        try:
            if current and not current.whole:
                current = learner.refit(record, current)
                before = current.fits
                fits = dict(before)
            fit = learner.next_fit(record, output, current, batch)
            json.dumps(
                fit and fit.model.recipe, allow_nan=False
            )  # one that cannot be stored would stall the lane
        except Interrupted:
            raise
        except Exception as error:
            failures.append(_describe("adaptation failed", output, error))
            continue
        old = before.get(output.name)
        if fit is not None and (old is None or fit.model is not old.model):
            fits[output.name] = fit
            learnt = Step(learner.settings, output, record, fit.after, fit.through)
            examples = learnt.new() if old else learnt.known(last=PROFILE_ROWS, lookback=FROZEN_ROWS)
            profile = profile.widened(examples.window, first=old is None)
    if all(fit is before.get(name) for name, fit in fits.items()):
        return None
    if current is None:
        return Version(1, batch, fits, profile)
    return replace(current, number=current.number + 1, batch=batch, fits=fits, profile=profile)


def _describe(what: str, output: Output, error: Exception) -> str:
    log.warning("%s for %s", what, output.name, exc_info=error)
    return f"{what} for {output.name}: {error or type(error).__name__}"[:1000]
