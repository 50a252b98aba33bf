"""Predictions while a year of minute rows with 50 tags is revised: `python -m benchmarks.revising`."""

import hashlib
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from tests.harness import Running

ROWS, TAGS, LAB_EVERY = 525_600, 50, 480
PATCH = {
    "ignore": ["t7"],
    "plausible": {"t1": [-3, 3]},
    "running": "t2 > -2",
    "label_tolerance": "5min",
    "formulas": {"product": "t3 * t4"},
    "rescale": [{"tag": "t5", "from": "2025-06-01", "gain": 2}],
    "exclude": [{"from": "2025-03-01", "to": "2025-03-08", "reason": "a turnaround"}],
}


def readings_digest(home: Path) -> str:
    digest = hashlib.sha256()
    with closing(sqlite3.connect(home / "adaptsense.db")) as database:
        for (x,) in database.execute("SELECT x FROM rows WHERE key < ? ORDER BY key", [ROWS]):
            digest.update(x)
    return digest.hexdigest()


def main() -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, TAGS)).round(3), columns=[f"t{tag}" for tag in range(TAGS)])
    frame.insert(0, "time", pd.date_range("2025-01-01", periods=ROWS, freq="min"))
    lab = frame[["time"]].assign(y=frame.t0 + frame.t1)[::LAB_EVERY]
    moving = cycle(frame.iloc[:1000, 1:].to_dict("records"))
    with tempfile.TemporaryDirectory() as folder, Running(Path(folder) / "home") as service:
        sensor = service.sensor(strategies=None, search={"trials": 2})
        sensor.post("history", frame.to_csv(index=False), more=True)
        sensor.post("history", lab.to_csv(index=False))
        sensor.settle(1200)
        before, moments = (
            readings_digest(service.home),
            iter(pd.date_range("2026-01-01", periods=10**5, freq="min")),
        )

        def report(what: str, work, readings=moving) -> None:
            took = []
            with ThreadPoolExecutor(1) as pool:
                began, job = time.perf_counter(), pool.submit(work)
                while not job.done() and len(took) < 10_000:
                    start = time.perf_counter()
                    sensor.predict([{"time": next(moments).isoformat(), **next(readings)}])
                    took.append(1000 * (time.perf_counter() - start))
                    time.sleep(0.02)
                job.result()
            median, high, most = np.percentile(took, [50, 99, 100])
            print(
                f"{what}: {time.perf_counter() - began:.1f} s; {len(took)} predictions, "
                f"median {median:.1f} ms, 99th percentile {high:.1f} ms, longest {most:.1f} ms"
            )

        report("warming up", lambda: time.sleep(3))
        report("idle", lambda: time.sleep(10))
        report("dry run", lambda: sensor.call("PATCH", json=PATCH, params={"dry_run": True}))
        report("revision", lambda: sensor.change(**PATCH))
        report("rebuild", lambda: sensor.settle(1200))
        report("all tags frozen", lambda: time.sleep(10), repeat(next(moving)))
        print("readings rewritten:", readings_digest(service.home) != before)


if __name__ == "__main__":
    main()
