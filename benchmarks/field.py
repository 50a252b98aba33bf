"""The field protocol: about 400 labels, of which the later half is predicted and then learnt one at a time.

python -m benchmarks.field DATA [STRATEGY ...] [--simulated] [--set KEY=JSON ...]

With release 0.1.0 first on PYTHONPATH, it measures that.
"""

import argparse
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay import Dataset, Plan, backtest
from adaptsense.online.strategies import make_strategy
from adaptsense.support.threads import ONE_THREAD
from benchmarks.auto import simulated
from benchmarks.trust.plants import PLANTS, thinned


def plant(folder: Path, name: str, seed: int = 0) -> Dataset:
    if name in PLANTS:
        return thinned(folder, name)
    x, y = simulated.simulate(name, seed)
    return Dataset.of_arrays(x, {"y": np.where(np.arange(len(y)) % 5 == 4, y, np.nan)})


def measure(folder: Path, strategies: list[str], given: dict, name: str) -> list[tuple[float, float, float]]:
    """By strategy: its error over the last value's, its coverage, and its seconds."""
    dataset, results = plant(folder, name), []
    y = dataset.results["y"]
    labelled = np.flatnonzero(~np.isnan(y))
    half = len(labelled) // 2
    settings = SensorSettings(**{"targets": ["y"], "task": "regress", "search": {"trials": 10}} | given)
    with Engine(workers=1) as engine:
        spent, last = dict.fromkeys(strategies, 0.0), [time.monotonic()]

        def timed(lane, done, steps):
            spent[lane] += (now := time.monotonic()) - last[0]
            last[0] = now

        lanes = {each: make_strategy(each, engine) for each in strategies}
        errors = backtest(
            dataset, settings, lanes, Plan(labelled[half - 1] + 1, batch_size=1), timed
        ).errors()
    for each, lane in errors["strategies"].items():
        assert not lane["failures"], (name, each, lane["failures"][0])
        ratio = lane["mae"]["y"] / np.abs(np.diff(y[labelled])[half - 1 :]).mean()
        results.append((ratio, (lane["coverage"] or {}).get("y", np.nan), spent[each]))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("strategies", nargs="*", default=["auto", "cumulative", "cumulative-smac"])
    parser.add_argument("--simulated", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=JSON")
    options = parser.parse_args()
    given = {key: json.loads(value) for key, _, value in (each.partition("=") for each in options.set)}
    names, rows = list(simulated.PLANTS if options.simulated else PLANTS), []
    os.environ.update(ONE_THREAD)
    print("| Plant |", " | ".join(f"`{each}` | coverage | s" for each in options.strategies), "|")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for name, row in zip(
            names, pool.map(partial(measure, options.data, options.strategies, given), names), strict=True
        ):
            print(
                f"| {name} |", " | ".join(f"{a:.3f} | {b:.0%} | {c:.0f}" for a, b, c in row), "|", flush=True
            )
            rows.append([ratio for ratio, _, _ in row])
    print(
        "| geometric mean |",
        " | | | ".join(f"{geometric_mean(each):.3f}" for each in zip(*rows, strict=True)),
        "|",
    )


if __name__ == "__main__":
    main()
