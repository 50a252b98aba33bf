"""Run `auto` at a lab's pace, and ask any of its versions about any rows."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Dataset, Plan
from adaptsense.online.replay.memory import MemoryLane
from adaptsense.online.replay.run import record_of
from adaptsense.online.step import step
from adaptsense.online.strategies import make_strategy
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.drift import drift_of
from adaptsense.quality.following import follow
from adaptsense.quality.quality import GOOD, answer, gathered


@dataclass(frozen=True)
class Served:
    y: np.ndarray
    half_width: np.ndarray
    good: np.ndarray
    reasons: list[list[str]]
    drifting: np.ndarray  # the tag that was called drifting at the last of the rows asked for together, or -1


class Replay:
    """The first `train` rows are history. Each later label is predicted, and then learnt by itself."""

    def __init__(self, dataset: Dataset, train: int, strategy: str = "auto", engine=None, **settings) -> None:
        self.settings = SensorSettings(targets=["y"], task="regress", auto={"search": False}, **settings)
        self.record = record_of(dataset, self.settings, Plan(train, batch_size=1))
        self.strategy, self.lane = make_strategy(strategy, engine), MemoryLane(strategy, {})
        for batch in range(int(self.record.batches.max()) + 1):
            self.lane.commit(batch, outcome := step(self.strategy, self.lane, self.record.at(batch)))
            assert not outcome.failures, outcome.failures

    def served(self, first: int, end: int) -> Served:
        """What a client would have got for these rows."""
        keys = np.arange(first, end)
        groups = np.split(keys, np.flatnonzero(np.diff(self.record.seen[keys])) + 1)
        parts = [self.what_if(group) for group in groups]
        y, widths, good, drifting = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("y", "half_width", "good", "drifting")
        )
        return Served(y, widths, good, [reasons for part in parts for reasons in part.reasons], drifting)

    def what_if(self, keys: np.ndarray, x: np.ndarray | None = None) -> Served:
        """A dry run of consecutive rows with these readings, by the version that the first row saw."""
        record, seen, (output,) = self.record, int(self.record.seen[keys[0]]), self.settings.outputs
        if x is not None:
            rows = replace(record.dataset.rows, x=record.dataset.rows.x.copy())
            rows.x[keys] = x
            record = replace(record, dataset=replace(record.dataset, rows=rows))
        fit, lab = self.lane.version(seen).fits["y"], record.at(seen).lab(output)
        model = CheckedModel(
            self.strategy, fit.model, fit.watch.with_news(self.lane.notes(seen).get("y")), record.tags
        )
        parts = list(follow(model, record, keys, record.times(keys)))
        answers = gathered((at, answer(effects, output, self.settings, lab)) for at, effects, _ in parts)
        made, place = answers.estimates, parts[-1][2]
        widths = np.full(len(keys), np.nan) if made.low is None else (made.high - made.low) / 2
        drift = place and drift_of(model.reference, place.stream.means, place.stream.strayed)
        return Served(
            made.y,
            widths,
            answers.levels == GOOD,
            answers.reasons,
            np.full(len(keys), drift.tag if drift else -1),
        )
