"""Our search beside the real Auto-WEKA, on a set's first 70%. Both winners are then judged on the rest.

Pin it to one core, and let ADAPTSENSE_JARS name a folder with Auto-WEKA's package. With --workers it instead
compares one worker on one core with two on two.
"""

import os
import time

from adaptsense.domain.data import Json
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.search.tuning import metrics
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.plain import Plain
from adaptsense.settings import installation
from benchmarks.datasets import load
from benchmarks.search_common import history, parser


def ours(table: Table, settings: SearchSettings, seconds: float, workers: int = 1) -> Json:
    """From a cold start: the JVM's start-up is inside the budget."""
    with Engine(workers=workers, jars=installation().jars) as engine:
        return search_pipelines(lambda: Plain(engine, table, settings), MemoryLog(), seconds)


def side_by_side(folder, name: str, seconds: float, seed: int) -> None:
    dataset, sensor = load(folder, name, "classify")
    (labels,) = dataset.labels(sensor).values()
    whole, known = Table.of(dataset.rows.x, labels, dataset.tags), len(history(folder, name))
    for engine_name, budget in (("auto-weka", seconds), ("smac", seconds / 10), ("smac", 60)):
        began = time.monotonic()
        result = ours(whole[:known], SearchSettings(space="paper", engine=engine_name, seed=seed), budget)
        rate = 60 * result["trials"] / (time.monotonic() - began)
        with Engine(workers=1) as engine:
            winner = engine.catalogue.read(result["best"][0]["pipeline"])
            predicted = engine.predict(engine.fit(winner, whole[:known]).arrays, whole.x[known:])
        later, own = (
            metrics.loss("error-rate", whole.y[known:], predicted),
            result["best"][0]["validation_error"],
        )
        print(
            f"| {name} | {engine_name}, {budget:.0f} s | {rate:.0f} | "
            f"{winner.summary} | {own} | {later:.1%} |",
            flush=True,
        )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=["catalyst", "debutanizer"])
    arguments.add_argument("--seconds", type=float, default=120, help="Auto-WEKA's budget")
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--workers", type=float, metavar="SECONDS", help="each search's budget")
    options = arguments.parse_args()
    table, settings = history(options.folder, "catalyst"), SearchSettings(seed=options.seed)
    if options.workers is None:
        for name in options.sets:
            side_by_side(options.folder, name, options.seconds, options.seed)
        return
    import adaptsense.search.forest  # noqa: F401  (so that neither search pays for the import)

    cores = sorted(os.sched_getaffinity(0))
    counts = []
    for workers in (1, 2):
        os.sched_setaffinity(0, cores[-workers:])
        counts.append(ours(table, settings, options.workers, workers)["trials"])
    print(f"one worker: {counts[0]} pipelines; two: {counts[1]}, {counts[1] / counts[0]:.2f} times as many")


if __name__ == "__main__":
    main()
