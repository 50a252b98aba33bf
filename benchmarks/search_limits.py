"""How far searches overrun their budget, and a worker's memory over 200 searches."""

import time
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil

from adaptsense.domain.settings.search import SearchSettings
from adaptsense.domain.strategy import HISTORY_TRIALS, Trial
from adaptsense.models.weka.engine import OVERHEAD_MB, Engine
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.search.tuning.driver import search_pipelines
from adaptsense.search.tuning.plain import Plain
from benchmarks.search_common import history, parser

HEAP_MB, SEARCHES, ROWS, SECONDS = 256, 200, 500, 0.75
SLOW = {"predictor": ["KStar", "MultilayerPerceptron", "SMO", "LMT"]}


def overruns(folder: Path) -> None:
    """Each from a cold start."""
    cases = (("catalyst", 1, {}), ("catalyst", 5, {}), ("sulfur", 5, SLOW), ("gas_turbine", 5, {}))
    for name, seconds, only in cases:
        table = history(folder, name)
        with Engine(workers=1) as engine:
            began = time.monotonic()
            search_pipelines(partial(Plain, engine, table, SearchSettings(only=only)), MemoryLog(), seconds)
            taken = time.monotonic() - began
        kind = "slow learners" if only else "full space"
        print(f"{name}, {kind}: {taken:.2f} s of {seconds} s ({taken / seconds - 1:+.1%})")


def memory(folder: Path) -> None:
    """One lane's searches, each on new rows and from the history so far."""
    table, rng = history(folder, "sulfur"), np.random.default_rng(0)
    trials: list[Trial] = []
    worker, driver, taken, pids, incumbent = [], [], [], set(), None
    with Engine(workers=1, heap_mb=HEAP_MB) as engine:
        for batch in range(SEARCHES):
            rows, log = table[np.sort(rng.choice(len(table), ROWS, replace=False))], MemoryLog(trials)
            began = time.monotonic()
            result = search_pipelines(
                partial(Plain, engine, rows, SearchSettings()), log, SECONDS, batch=batch, incumbent=incumbent
            )
            taken.append(time.monotonic() - began)
            incumbent = engine.catalogue.read(result["best"][0]["pipeline"])
            trials = (trials + log.trials)[-HISTORY_TRIALS:]
            pids.update(living := engine.pids["score"])
            worker.append(sum(psutil.Process(pid).memory_info().rss for pid in living) / 2**20)
            driver.append(psutil.Process().memory_info().rss / 2**20)
    for start in range(0, SEARCHES, 50):
        span = slice(start, start + 50)
        print(
            f"searches {start + 1} to {start + 50}: worker {fmean(worker[span]):.0f} MB, "
            f"caller {fmean(driver[span]):.0f} MB, longest {max(taken[span]):.2f} s of {SECONDS} s"
        )
    print(f"worker's peak: {max(worker):.0f} MB of {HEAP_MB + OVERHEAD_MB} MB; processes used: {len(pids)}")


def main() -> None:
    folder = parser(__doc__).parse_args().folder
    overruns(folder)
    memory(folder)


if __name__ == "__main__":
    main()
