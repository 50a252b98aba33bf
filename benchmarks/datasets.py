"""The four public plant data sets. docs/benchmarks/README.md credits them and says where to get them."""

from pathlib import Path
from typing import Any

import pandas as pd

from adaptsense.domain.data import Tag
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Dataset

LIMITS = {
    "catalyst": {"activity": (0.25275, 0.57659)},
    "debutanizer": {"butane": (0.16919, 0.31806)},
    "sulfur": {"h2s": (0.05774, 0.08955), "so2": (0.14351, 0.19232)},
    "gas_turbine": {},
}


def load(folder: Path, name: str, task: str = "regress", **settings: Any) -> tuple[Dataset, SensorSettings]:
    frame = pd.read_csv(folder / f"{name}.csv").drop(columns="CO", errors="ignore")
    targets = list(LIMITS[name]) or ["NOX"]
    tags = frame.drop(columns=targets)
    results = {target: frame[target].to_numpy(float) for target in targets}
    dataset = Dataset.of_arrays(tags.to_numpy(float).copy(), results, [Tag(column) for column in tags])
    return dataset, SensorSettings(targets=targets, task=task, limits=LIMITS[name], **settings)
