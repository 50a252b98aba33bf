"""Run `auto` at a lab's pace, and ask any of its versions about any rows."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.step import step
from adaptsense.replay import Dataset, Plan
from adaptsense.replay.memory import MemoryLane
from adaptsense.replay.run import record_of
from adaptsense.strategies import make_strategy

try:
    from adaptsense.core.checks.effects import Watched
    from adaptsense.core.checks.quality import GOOD, answer
except ImportError:  # release 0.1.0 is on the path, for comparison
    from adaptsense.core.quality import FROZEN_ROWS, judge

    Watched = None


@dataclass(frozen=True)
class Served:
    y: np.ndarray
    half_width: np.ndarray
    good: np.ndarray
    reasons: list[list[str]]


class Replay:
    """The first `train` rows are history. Each later label is predicted, and then learnt by itself."""

    def __init__(self, dataset: Dataset, train: int, strategy: str = "auto", engine=None, **settings) -> None:
        self.settings = SensorSettings(targets=["y"], task="regress", auto={"search": False}, **settings)
        self.record = record_of(dataset, self.settings, Plan(train, batch_size=1))
        self.strategy, self.lane = make_strategy(strategy, engine), MemoryLane(strategy, {})
        for batch in range(int(self.record.batches.max()) + 1):
            record = self.record.at(batch)
            arguments = (self.lane, record) if Watched else (self.settings, self.lane, record, batch)
            self.lane.commit(batch, outcome := step(self.strategy, *arguments))
            assert not outcome.failures, outcome.failures

    def served(self, first: int, end: int) -> Served:
        """What a client would have got for these rows."""
        keys = np.arange(first, end)
        groups = np.split(keys, np.flatnonzero(np.diff(self.record.seen[keys])) + 1)
        parts = [self.what_if(group) for group in groups]
        arrays = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("y", "half_width", "good")
        )
        return Served(*arrays, [reasons for part in parts for reasons in part.reasons])

    def what_if(self, keys: np.ndarray, x: np.ndarray | None = None) -> Served:
        """A dry run of consecutive rows with these readings, by the version that the first row saw."""
        seen, tags, (output,) = int(self.record.seen[keys[0]]), self.record.tags, self.settings.outputs
        version = self.lane.version(seen)
        fit = version.fits["y"]
        watched = Watched and Watched(self.strategy, fit.model, fit.watch, tags)
        window = self.record.window(
            keys, watched.lookback if watched else max(fit.model.lookback, FROZEN_ROWS)
        )
        if x is not None:
            window = replace(window, rows=replace(window.rows, x=window.rows.x.copy()))
            window.rows.x[window.at] = x
        if watched:
            answers = answer(watched, window, output, self.settings, self.record.at(seen).lab(output))
            made, good, reasons = answers.estimates, answers.levels == GOOD, answers.reasons
        else:
            made = self.strategy.predict(fit.model, window)
            qualities, reasons = zip(*judge(window, tags, version.profile, fit.model.matters), strict=True)
            good = np.array(qualities) == "good"
        widths = np.full(len(keys), np.nan) if made.low is None else (made.high - made.low) / 2
        return Served(made.y, widths, good, list(reasons))
