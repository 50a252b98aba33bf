"""Random kills while settings are being revised, against the same run without kills."""

import argparse
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from tests.chaos import BATCH, HISTORY, assert_unharmed, replay_under_fire
from tests.harness import Postgres
from tests.plants import drifting

STRATEGIES = ["baseline", "batch-smac", "cumulative", "last-value", "auto", "sable-xv-rc"]
BATCHES = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--postgres", action="store_true")
    options, dataset = parser.parse_args(), drifting(HISTORY + BATCHES * BATCH)
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() if options.postgres else nullcontext() as cluster,
    ):
        calm = replay_under_fire(Path(folder) / "calm", None, dataset, STRATEGIES, kills=0, revising=True)
        started, url = time.monotonic(), cluster and cluster.new_database()
        fire = {"kills": options.kills, "postgres": cluster, "pause": (0.2, 1.5)}
        outcome = replay_under_fire(Path(folder) / "home", url, dataset, STRATEGIES, revising=True, **fire)
    print(f"{dict(outcome[3])} in {time.monotonic() - started:.0f} s", flush=True)
    print("failures:", {name: lane["failures"] for name, lane in outcome[0]["strategies"].items()})
    assert_unharmed(outcome, dataset, calm[0])
    print("no harm done")


if __name__ == "__main__":
    main()
