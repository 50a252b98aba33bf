"""Time and memory to load a history into a real service: `python -m benchmarks.loading [ROWS...]`."""

import json
import sys
import tempfile
import threading
import time
import timeit
from pathlib import Path

import numpy as np
import psutil

from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.ingest import read
from tests.harness import Running

TAGS = 50
LABEL_EVERY = 480
MB = 1e6


def write_history(path: Path, rows: int) -> None:
    """Minute rows with two decimals, a `Bad Input` in every 1,000th, and a lab result every 8 hours."""
    random = np.random.default_rng(0)
    texts = np.array([f"{hundredths / 100:.2f}" for hundredths in range(100_000)], object)
    with path.open("w") as file:
        file.write(",".join(["time", *(f"TI{100 + i}" for i in range(TAGS)), "y"]) + "\n")
        for row, stamp in enumerate(np.datetime64("2025-01-01T00:00:00") + 60 * np.arange(rows)):
            cells = texts[random.integers(len(texts), size=TAGS)]
            if row % 1000 == 0:
                cells[row // 1000 % TAGS] = "Bad Input"
            label = "" if row % LABEL_EVERY else f"{random.normal():.4f}"
            file.write(f"{stamp}Z,{','.join(cells)},{label}\n")


def load(folder: Path, rows: int) -> float:
    path = folder / f"{rows}.csv"
    write_history(path, rows)
    size, done = path.stat().st_size, threading.Event()
    with Running(folder / f"home{rows}", worker=False) as service:
        service.http.get("/health/ready")
        service.sensor().post("history", "time,a,y\n2025-01-01,1,2", more=True)
        sensor, process = service.sensor(), psutil.Process(service.process.pid)
        memory = [process.memory_info().rss]

        def watch() -> None:
            while not done.wait(0.005):
                memory.append(process.memory_info().rss)

        (watcher := threading.Thread(target=watch)).start()
        try:
            with path.open("rb") as file:
                start = time.perf_counter()
                receipt = sensor.post("history", file)
                seconds = time.perf_counter() - start
        finally:
            done.set()
            watcher.join()
    assert receipt["rows"] == rows and not receipt["rejected"]
    above = max(memory) - memory[0]
    print(
        f"{rows:,} rows, {size / MB:.0f} MB: {seconds:.2f} s, memory above idle {above / size:.2f} x the file"
    )
    return seconds


def one_row(tags: int) -> None:
    settings = SensorSettings(targets=["y"])
    row = {"time": "2026-03-02T08:00:00Z"} | {f"TI{100 + i}": 81.25 + i for i in range(tags)}
    data = json.dumps({"rows": [row]}).encode()
    schema = read(data, settings, Schema(), expect="rows").schema
    runs = timeit.repeat(lambda: read(data, settings, schema, expect="rows"), number=1, repeat=5000)
    print(f"one JSON row of {tags} tags: {1000 * np.median(runs):.3f} ms to read")


def main() -> None:
    one_row(12)
    one_row(TAGS)
    with tempfile.TemporaryDirectory() as folder:
        seconds = [load(Path(folder), int(rows)) for rows in sys.argv[1:] or (50_000, 500_000)]
    print(f"the last load took {seconds[-1] / seconds[0]:.1f} times as long as the first")


if __name__ == "__main__":
    main()
