"""Fold the step function over a data set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Json
from adaptsense.domain.outputs import Output, present
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Strategy
from adaptsense.online.comparison import compare
from adaptsense.online.document import errors_document
from adaptsense.online.replay.dataset import Dataset
from adaptsense.online.replay.lab import checked
from adaptsense.online.replay.memory import MemoryLane, MemoryRecord, Searches
from adaptsense.online.replay.plan import Plan
from adaptsense.online.step import step
from adaptsense.online.worth import worth


@dataclass(frozen=True)
class Result:
    settings: SensorSettings
    record: MemoryRecord
    lanes: Mapping[str, MemoryLane]
    one_sample_late: Json | None = None  # errors by strategy, where the lab's delay had to be assumed

    def worth(self, output: Output) -> Json | None:
        if not output.numeric:
            return None
        values, record = self.record.values[output.name], self.record.at(int(self.record.batches.max()))
        keys = np.flatnonzero(present(values))
        return worth(record, output, keys, values[keys])

    def errors(self) -> Json:
        tallies = {name: {s.batch: s.tally for s in lane.scores} for name, lane in self.lanes.items()}
        recipes = {
            name: {output: fit.model.recipe for output, fit in lane.versions[-1].fits.items()}
            for name, lane in self.lanes.items()
            if lane.versions
        }
        standings = {name: lane.standing() for name, lane in self.lanes.items()}
        errors = errors_document(standings, compare(tallies, recipes))
        return errors if self.one_sample_late is None else errors | {"one_sample_late": self.one_sample_late}


def record_of(dataset: Dataset, settings: SensorSettings, plan: Plan) -> MemoryRecord:
    labels = dataset.labels(settings)
    batches, seen = plan.split(dataset, labels, settings)
    found = {name: checked(dataset, values, batches) for name, values in labels.items()}
    learnt, labs = (
        {name: each[0] for name, each in found.items()},
        {name: each[1] for name, each in found.items()},
    )
    return MemoryRecord(dataset, labels, batches, seen, settings, learnt, labs)


def backtest(
    dataset: Dataset,
    settings: SensorSettings,
    strategies: Mapping[str, Strategy],
    plan: Plan,
    progress: Callable[[str, int, int], None] = lambda lane, done, steps: None,
    searched: Searches | None = None,
) -> Result:
    """Run each strategy over the history and then every batch. `settings.task` must be settled.

    With `searched`, those results stand in for all searches.
    """
    record = record_of(dataset, settings, plan)
    steps = int(record.batches.max()) + 1
    scored = (record.seen >= 0) & (record.batches >= 0)
    needed = np.full(steps + 1, steps)
    np.minimum.at(needed, record.batches[scored], record.seen[scored])
    needed = np.minimum.accumulate(needed[::-1])[::-1]
    searches = searched or {}
    lanes = {
        name: MemoryLane(name, searches, strategy.traits(settings).initial, runs_searches=searched is None)
        for name, strategy in strategies.items()
    }
    for name in lanes:
        progress(name, 0, steps)
    for batch in range(steps):
        for name, lane in lanes.items():
            lane.commit(batch, step(strategies[name], lane, record.at(batch)))
            lane.release(int(needed[batch + 1]))
            progress(name, batch + 1, steps)
    return Result(settings, record, lanes)
