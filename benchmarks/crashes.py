"""50 random kills on each database, and a PostgreSQL restart, against an undisturbed backtest."""

import tempfile
import time
from pathlib import Path

from adaptsense.weka.engine import Engine
from tests.chaos import BATCH, HISTORY, assert_unharmed, replay_under_fire
from tests.harness import Postgres
from tests.plants import drifting, run, settings_for

STRATEGIES = ["baseline", "batch-smac", "cumulative", "last-value", "auto", "sable-xv-rc"]
BATCHES = 25


def main() -> None:
    dataset = drifting(HISTORY + BATCHES * BATCH)
    with Engine(workers=1) as engine:
        undisturbed = run(
            dataset, settings_for(search={"trials": 4}), STRATEGIES, engine, HISTORY, BATCHES
        ).errors()
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        for name, cluster in (("SQLite", None), ("PostgreSQL", postgres)):
            started, url = time.monotonic(), cluster and cluster.new_database()
            outcome = replay_under_fire(
                Path(folder) / name, url, dataset, STRATEGIES, kills=50, postgres=cluster
            )
            assert_unharmed(outcome, dataset, undisturbed)
            print(
                f"{name}: {dict(outcome[3])} in {time.monotonic() - started:.0f} s; no harm done",
                flush=True,
            )


if __name__ == "__main__":
    main()
