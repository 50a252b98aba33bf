"""What the benchmarks of the search share."""

import argparse
from pathlib import Path
from statistics import fmean

from adaptsense.models.pipelines.table import Table
from benchmarks.datasets import load


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("folder", type=Path, help="the public plant data")
    return arguments


def history(folder: Path, name: str) -> Table:
    """A set's first 70%: states where it has limits, else numbers."""
    dataset, settings = load(folder, name, "regress" if name == "gas_turbine" else "classify")
    dataset = dataset.head(len(dataset) - round(0.3 * len(dataset)))
    (labels,) = dataset.labels(settings).values()
    return Table.of(dataset.rows.x, labels, dataset.tags)


def mean_and_error(values: list[float]) -> tuple[float, float]:
    """The mean and its standard error."""
    mean = fmean(values)
    return mean, (sum((value - mean) ** 2 for value in values) / len(values) / max(1, len(values) - 1)) ** 0.5
