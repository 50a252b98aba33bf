"""The ways in which each data set is split and labelled."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Dataset, Plan
from benchmarks.auto.further import load_further
from benchmarks.datasets import LIMITS, load

MOST_BATCHES = 60


@dataclass(frozen=True)
class Split:
    train: float = 0.7
    batch_size: int | None = None  # by default there are 10 batches
    label_every: int = 1
    delayed: bool = False  # by one batch
    task: str = "regress"

    def prepare(self, folder: Path, name: str, **settings: Any) -> tuple[Dataset, SensorSettings, Plan]:
        dataset, sensor = (
            load(folder, name, self.task, **settings) if name in LIMITS else load_further(name, **settings)
        )
        history = Plan(self.train).history_rows(len(dataset))
        if self.batch_size:
            dataset = dataset.head(history + MOST_BATCHES * self.batch_size)
        if self.delayed:
            sensor = sensor.model_copy(update={"label_delay": (len(dataset) - history) // 10})
        labelled = np.arange(len(dataset)) % self.label_every == 0
        results = {target: np.where(labelled, values, np.nan) for target, values in dataset.results.items()}
        return replace(dataset, results=results), sensor, Plan(history, 10, self.batch_size)


VARIATIONS = {
    "30% history": Split(train=0.3),
    "50% history": Split(train=0.5),
    "batches of 10": Split(batch_size=10),
    "batches of 50": Split(batch_size=50),
    "batches of 200": Split(batch_size=200),
    "1 row in 10 labelled": Split(label_every=10),
    "delay of one batch": Split(delayed=True),
}
SPLITS = {"regress": Split(), "classify": Split(task="classify"), **VARIATIONS}
