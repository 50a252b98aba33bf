"""Our search beside the real Auto-WEKA, on a set's first 70%. Both winners are then judged on the rest.

Pin it to one core, and let ADAPTSENSE_JARS name a folder with Auto-WEKA's package. With --workers it instead
compares one worker on one core with two on two.
"""

import argparse
import math
import os
import time
from pathlib import Path

import numpy as np

from adaptsense.domain.data import Json
from adaptsense.domain.outputs import present
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.search.tuning import metrics
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.plain import Plain
from adaptsense.settings import installation
from benchmarks.datasets import LIMITS, load
from benchmarks.search_common import history, mean_and_error, parser
from benchmarks.trust.plants import PLANTS, thinned

SETS = ["catalyst", "debutanizer", "sulfur", "gas_turbine", "boiler_steam", "water_cod"]


def ours(table: Table, settings: SearchSettings, seconds: float, workers: int = 1) -> Json:
    """From a cold start: the JVM's start-up is inside the budget."""
    with Engine(workers=workers, jars=installation().jars) as engine:
        return search_pipelines(lambda: Plain(engine, table, settings), MemoryLog(), seconds)


def whole_table(folder: Path, name: str) -> Table:
    """All labelled rows: states where the set has limits, else numbers."""
    if name in LIMITS:
        dataset, settings = load(folder, name, "classify" if LIMITS[name] else "regress")
        (labels,) = dataset.labels(settings).values()
    else:
        dataset = thinned(folder, name)
        labels = dataset.results["y"]
    return Table.of(dataset.rows.x[present(labels)], labels[present(labels)], dataset.tags)


def measure(name: str, whole: Table, engine_name: str, seconds: float, seed: int) -> tuple[float, float]:
    """Pipelines a minute, and the winner's error on the later rows."""
    known, began = len(whole) - round(0.3 * len(whole)), time.monotonic()
    result = ours(whole[:known], SearchSettings(space="paper", engine=engine_name, seed=seed), seconds)
    rate = 60 * result["trials"] / (time.monotonic() - began)
    with Engine(workers=1) as engine:
        winner = engine.catalogue.read(result["best"][0]["pipeline"])
        predicted = engine.predict(engine.fit(winner, whole[:known]).arrays, whole.x[known:])
    later = metrics.loss(result["metric"], whole.y[known:], predicted)
    print(
        f"{name}, seed {seed}, {engine_name}, {seconds:g} s: {rate:.0f} a minute; later {result['metric']} "
        f"{later:.4g}; {winner.summary}. {result.get('note', '')}",
        flush=True,
    )
    return rate, later


def side_by_side(options: argparse.Namespace) -> None:
    rows, logs = [], []
    for name in options.sets:
        whole, theirs, tenths = whole_table(options.folder, name), [], []
        for seed in options.seeds:
            theirs.append(measure(name, whole, "auto-weka", options.seconds, seed))
            tenths.append(measure(name, whole, "smac", options.seconds / 10, seed))
        rate, _ = measure(name, whole, "smac", options.rate_seconds, options.seeds[0])
        (their_rate, their_error), (_, error) = np.mean(theirs, axis=0), np.mean(tenths, axis=0)
        times = f"{rate / their_rate:.0f}" if their_rate else "it scored none"
        rows.append(f"| {name} | {their_rate:.1f} | {rate:.0f} | {times} | {their_error:.4g} | {error:.4g} |")
        logs.append(math.log(error / their_error))
    print(
        "| Table | Its pipelines a minute | Ours | Ratio | Its error later | Ours, in a tenth of the time |"
    )
    print("|---" * 6 + "|", *rows, sep="\n")
    mean, standard_error = mean_and_error(logs)
    print(f"Our error over Auto-WEKA's, as a geometric mean: {math.exp(mean):.3f} ± {standard_error:.3f}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=sorted({*LIMITS, *PLANTS}), default=SETS)
    arguments.add_argument("--seconds", type=float, default=45, help="Auto-WEKA's budget; ours is a tenth")
    arguments.add_argument("--rate-seconds", type=float, default=60, help="for our rate, on the first seed")
    arguments.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments.add_argument("--workers", type=float, metavar="SECONDS", help="each search's budget")
    options = arguments.parse_args()
    if options.workers is None:
        side_by_side(options)
        return
    table, settings = history(options.folder, "catalyst"), SearchSettings(seed=options.seeds[0])
    import adaptsense.search.forest  # noqa: F401  (so that neither search pays for the import)

    cores = sorted(os.sched_getaffinity(0))
    counts = []
    for workers in (1, 2):
        os.sched_setaffinity(0, cores[-workers:])
        counts.append(ours(table, settings, options.workers, workers)["trials"])
    print(f"one worker: {counts[0]} pipelines; two: {counts[1]}, {counts[1] / counts[0]:.2f} times as many")


if __name__ == "__main__":
    main()
