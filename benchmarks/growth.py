"""Predicting and polling with 100,000 rows and 100 batches, and with ten times as many."""

import argparse
import io
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.harness import Postgres, Running, Sensor

TAGS = [f"t{number}" for number in range(10)]
PIECE = 100_000


def table(rng: np.random.Generator, rows: int, label_every: int) -> str:
    x = rng.normal(size=(rows, len(TAGS)))
    y = np.where(np.arange(rows) % label_every == 0, x[:, 0] + x[:, 1], np.nan)
    text = io.StringIO()
    np.savetxt(text, np.column_stack([x, y]), "%.3f", ",", header=",".join([*TAGS, "y"]), comments="")
    return text.getvalue()


def grown(service: Running, rng: np.random.Generator, rows: int, batches: int) -> Sensor:
    sensor = service.sensor(strategies=["sable-2", "last-value"], min_rows=10)
    piece = table(rng, PIECE, 500)
    for stored in range(PIECE, rows + 1, PIECE):
        sensor.post("history", piece, more=stored < rows)
    for _ in range(batches):
        sensor.post("batches", table(rng, 10, 1))
    sensor.settle(900)
    return sensor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    rng = np.random.default_rng(0)
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if parser.parse_args().postgres else None
        service = stack.enter_context(
            Running(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "home", url)
        )
        sensors = grown(service, rng, 100_000, 100), grown(service, rng, 1_000_000, 1000)
        times: dict[tuple[str, int], list[float]] = {}
        for _ in range(20):
            for age, sensor in enumerate(sensors):
                cursor = sensor.get("errors", since=0)["cursor"]
                sensor.post("batches", table(rng, 10, 1))
                sensor.settle()
                row = [dict(zip(TAGS, rng.normal(size=len(TAGS)).tolist(), strict=True))]
                for name, part, arguments in (
                    ("predict", sensor.predict, {"table": row}),
                    ("poll", sensor.get, {"part": "errors", "since": cursor}),
                ):
                    for _ in range(15):
                        started = time.perf_counter()
                        part(**arguments)
                        times.setdefault((name, age), []).append(1000 * (time.perf_counter() - started))
    print(
        "| median ms | 100,000 rows, 100 batches | 1,000,000 rows, 1,000 batches | ratio |\n|---|---|---|---|"
    )
    for name in ("predict", "poll"):
        young, old = (np.median(times[name, age]) for age in (0, 1))
        print(f"| {name} | {young:.2f} | {old:.2f} | {old / young:.2f} |")


if __name__ == "__main__":
    main()
