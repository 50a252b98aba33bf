"""Whether the forest beats random search, and whether a preserved history beats a cold start.

Budgets are in trials, so the figures do not depend on the machine. Each seed takes its own two
consecutive stretches of each set: the first is searched cold, and the second is the next batch.
"""

from collections import defaultdict

import numpy as np

from adaptsense.backtest.memory import MemoryLog
from adaptsense.core.data import Json
from adaptsense.core.settings.search import SearchSettings
from adaptsense.pipeline.table import Table
from adaptsense.search.tables import search_table
from adaptsense.weka.engine import Engine
from benchmarks.datasets import LIMITS
from benchmarks.search_common import history, mean_and_error, parser, rescored

ROWS = 400
PAIRS = (("forest", "random search"), ("history", "cold start"), ("history", "incumbent alone"))


def stretches(table: Table, seed: int) -> tuple[Table, Table]:
    """Every other row, of a span in which no state takes more than nine tenths of either stretch."""
    rng = np.random.default_rng(seed)
    while True:
        rows = rng.integers(len(table) - 4 * ROWS) + 2 * np.arange(2 * ROWS)
        first, second = table[rows[:ROWS]], table[rows[ROWS:]]
        if all(np.unique(part.y, return_counts=True)[1].max() <= 0.9 * ROWS for part in (first, second)):
            return first, second


def errors(
    engine: Engine, table: Table, seed: int, first_trials: int, later_trials: int
) -> dict[str, list[float]]:
    """By way of searching, its winner's validation error and its error on fresh folds."""
    first, second = stretches(table, seed)
    long, short = (SearchSettings(trials=trials, seed=seed) for trials in (first_trials, later_trials))
    log = MemoryLog()
    guided = search_table(engine, first, long, log, 0)
    later: Json = {"batch": 1, "incumbent": engine.catalogue.read(guided["best"][0]["pipeline"])}
    results = {
        "forest": (first, guided),
        "random search": (first, search_table(engine, first, long, MemoryLog(), 0, guided=False)),
        "history": (second, search_table(engine, second, short, MemoryLog(log.trials), 0, **later)),
        "incumbent alone": (second, search_table(engine, second, short, MemoryLog(), 0, **later)),
        "cold start": (second, search_table(engine, second, short, MemoryLog(), 0, batch=1)),
    }
    return {
        way: [result["best"][0]["validation_error"], float(np.mean(rescored(engine, data, result, 5)))]
        for way, (data, result) in results.items()
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3])
    arguments.add_argument("--trials", nargs=2, type=int, default=[100, 24], metavar=("FIRST", "LATER"))
    options = arguments.parse_args()
    gains = defaultdict(list)
    with Engine() as engine:
        for name in LIMITS:
            table = history(options.folder, name)
            for seed in options.seeds:
                found = errors(engine, table, seed, *options.trials)
                print(
                    name,
                    seed,
                    *(f"{way} {one:.4f}/{other:.4f}" for way, (one, other) in found.items()),
                    flush=True,
                )
                for pair in PAIRS:
                    for kind, one, other in zip(
                        ("validation", "fresh folds"), *map(found.get, pair), strict=True
                    ):
                        gains[pair, kind].append(100 * (other - one) / (max(one, other) or 1))
    for ((one, other), kind), values in gains.items():
        signs = np.sign(np.round(values, 9)).tolist()
        record = f"{signs.count(1)} wins, {signs.count(0)} ties, {signs.count(-1)} losses"
        print(
            f"{one} against {other}, {kind}: {record}; error lower by %.1f ± %.1f%%" % mean_and_error(values)
        )


if __name__ == "__main__":
    main()
