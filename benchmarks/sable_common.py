"""What the SABLE benchmarks share."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from adaptsense.domain.data import Json
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Dataset, Plan, backtest
from adaptsense.online.strategies.last_value import LastValue
from adaptsense.online.strategies.sable import Sable
from benchmarks.datasets import load

FORGETTING = {50: 0.5, 100: 0.25, 200: 0.5}
"""By batch size, from Table II of Bakirov et al."""


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("folder", type=Path, help="the folder of the public data sets")
    return arguments


def catalyst(folder: Path, size: int, *, paper: bool) -> tuple[Dataset, SensorSettings]:
    """Whole batches only, with the paper's settings or the defaults."""
    sable = {"scale": False, "latent": 12, "kernel": 1, "forgetting": FORGETTING[size]} if paper else {}
    dataset, settings = load(folder, "catalyst", sable=sable)
    return dataset.head(len(dataset) // size * size), settings


def mae(dataset: Dataset, settings: SensorSettings, name: str, plan: Plan) -> Json:
    """By target, for `last-value` or a SABLE strategy. A failed step ends the benchmark."""
    strategy = LastValue() if name == "last-value" else Sable(name)
    errors = backtest(dataset, settings, {name: strategy}, plan).errors()["strategies"][name]
    if errors["failures"]:
        raise SystemExit(f"{name}: {errors['failures'][0]}")
    return errors["mae"]


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is ready."""
    print("|", " | ".join(map(str, header)), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
