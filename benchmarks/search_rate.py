"""Pipelines scored per minute on catalyst's first 70%, beside the same space searched Auto-WEKA's way.

Pin it to one core, except with --workers, which compares one worker on one core with two on two.
"""

import math
import os
from collections import Counter
from statistics import fmean
from typing import Any

from adaptsense.core.data import Json
from adaptsense.core.settings.search import SearchSettings
from adaptsense.pipeline.table import Table
from adaptsense.replay.memory import MemoryLog
from adaptsense.search.budget import Budget
from adaptsense.search.problem import Configuration, Validation
from adaptsense.search.run import search
from adaptsense.tuning.tables import search_table
from adaptsense.weka.engine import Engine
from benchmarks.search_common import history, mean_and_error, parser, rescored


class NewJvmPerFold(Engine):
    def score(self, *arguments: Any, **options: Any) -> Any:
        with Engine(workers=1) as engine:
            return engine.score(*arguments, **options)


class FixedCap(Budget):
    """Auto-WEKA knows no costs and no samples. It gives each fold a twelfth of the time limit."""

    def __init__(self, seconds: float) -> None:
        self.limit, self._cap = 1e9, seconds / 12

    def expected(self, configuration: Configuration) -> float:
        return 1

    def cap(self, configuration: Configuration, first: bool) -> float:
        return self._cap


def ours(table: Table, settings: SearchSettings, seconds: float, workers: int = 1) -> Json:
    """From a cold start: the JVM's start-up is inside the budget."""
    log = MemoryLog()
    with Engine(workers=workers) as engine:
        result = search_table(engine, table, settings, log, seconds)
        scored = [trial.pipeline["predictor"]["method"] for trial in log.trials if trial.error is not None]
        result["predictors"] = Counter(scored)
        result["families"] = Counter(engine.catalogue[name].family for name in scored)
        result["metas"] = sum(bool(trial.pipeline["meta"]) for trial in log.trials if trial.error is not None)
    return result


def against_auto_weka(table: Table, settings: SearchSettings) -> None:
    minute = ours(table, settings, 60)
    print(f"ours, 60 s: {minute['trials']} pipelines, {minute['metas']} of them with a meta-predictor")
    print(
        f"  by family: {dict(minute['families'])}\n  by predictor: {dict(minute['predictors'])}", flush=True
    )
    quick = ours(table, settings, 18)
    with NewJvmPerFold(workers=1) as engine:
        slow = search(engine, Validation(table, settings), settings, MemoryLog(), 180, budget=FixedCap(180))
    ratio = 3 * minute["trials"] / slow["trials"] if slow["trials"] else math.inf
    print(f"Auto-WEKA's way, 180 s: {slow['trials']} pipelines; our rate is {ratio:.1f} times that")
    winners = {"Auto-WEKA's way, 180 s": slow, "ours, 18 s": quick, "ours, 60 s": minute}
    with Engine(workers=1) as engine:
        losses = {title: rescored(engine, table, result, 10) for title, result in winners.items()}
        for title, result in winners.items():
            pairs = zip(losses[title], losses["Auto-WEKA's way, 180 s"], strict=True)
            gap, error = mean_and_error([100 * (one - other) for one, other in pairs])
            summary = engine.catalogue.read(result["best"][0]["pipeline"]).summary
            print(f"{title}: {fmean(losses[title]):.2%} on fresh folds ({gap:+.2f} ± {error:.2f}), {summary}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--workers", type=float, metavar="SECONDS", help="each search's budget")
    options = arguments.parse_args()
    table, settings = history(options.folder, "catalyst"), SearchSettings(seed=options.seed)
    if options.workers is None:
        against_auto_weka(table, settings)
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
