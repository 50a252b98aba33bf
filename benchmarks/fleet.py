"""1,000 sensors at their defaults on PostgreSQL. Each gets a row a minute, and a lab result every ten.

One sensor is trained, and the others are copies of it, since first searches would take hours. A sensor
with 300 labels refits after 30 more, when its `-smac` lanes also search, and `auto` searches after 75. So, as
in a settled fleet, one copy in about 30 is made just before the former, and one in about 75 before the
latter.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sqlalchemy import text

from adaptsense.storage.copying import copy_sensor
from adaptsense.storage.database import Database
from benchmarks.life import EVERY, plant
from tests.harness import Postgres, Running, until

HISTORY = 300 * EVERY
ORDINARY, BEFORE_REFIT, BEFORE_SEARCH = 2, 29, 74  # lab results since the history


def stage_of(number: int) -> int:
    """Strides without a factor of ten spread each kind over the ten minutes between results."""
    if number % 73 == 0:
        return BEFORE_SEARCH
    return BEFORE_REFIT if number % 29 == 1 else ORDINARY


def usage(processes: list[psutil.Process]) -> tuple[float, float]:
    """GB of proportional memory, and CPU seconds."""
    memory = seconds = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_full_info().pss / 1e9
            seconds += sum(process.cpu_times()[:4])
    return memory, seconds


def rows_at(frame: pd.DataFrame, minute: int) -> dict[int, tuple[str, str]]:
    """By stage, the readings and the lab result of a sensor's row in that minute of the run."""
    stages = (ORDINARY, BEFORE_REFIT, BEFORE_SEARCH)
    rows = {stage: frame.iloc[[HISTORY + EVERY * stage + minute]] for stage in stages}
    return {stage: (row.drop(columns="y").to_csv(), row[["y"]].to_csv()) for stage, row in rows.items()}


def feed(
    service: Running, frame: pd.DataFrame, count: int, minutes: int, watch
) -> tuple[list[float], Counter]:
    """Each prediction's milliseconds, and the replies' statuses. `watch` is called every half minute."""
    latencies, statuses, start = [], Counter(), time.monotonic()
    for minute in range(minutes):
        rows = rows_at(frame, minute)
        for number in range(count):
            (readings, result), path = rows[stage_of(number)], f"/v1/sensors/s{number}"
            time.sleep(max(0, start + 60 * (minute + number / count) - time.monotonic()))
            began = time.perf_counter()
            statuses[service.http.post(f"{path}/predict", content=readings).status_code] += 1
            latencies.append(1000 * (time.perf_counter() - began))
            if number % 10 == minute % 10:
                statuses[service.http.post(f"{path}/labels", content=result).status_code] += 1
            if number + 1 in (count // 2, count):
                watch()
    return latencies, statuses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=1000)
    parser.add_argument("--minutes", type=int, default=4)
    args = parser.parse_args()
    rows, began = HISTORY + EVERY * BEFORE_SEARCH + args.minutes, time.monotonic()
    past, frame = plant(rows), plant(rows, every=1)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        home, url = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "home", postgres.new_database()
        service = stack.enter_context(Running(home, url, worker=False, ADAPTSENSE_WORKERS=""))
        worker, database = (
            psutil.Process(service.spawn("worker").pid),
            stack.enter_context(closing(Database(url))),
        )
        postmaster = psutil.Process(int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0]))
        parts = {"API": psutil.Process(service.process.pid), "worker": worker, "PostgreSQL": postmaster}

        def measure() -> dict[str, tuple[float, float]]:
            return {name: usage([part, *part.children(recursive=True)]) for name, part in parts.items()}

        def backlog() -> tuple[int, int]:
            query = "SELECT sum(batches - through), count(search_job) "
            query += "FROM lanes, sensors WHERE sensors.id = sensor_id"
            with database.read() as connection:
                return tuple(connection.execute(text(query)).one())

        first = service.sensor(name="s0", strategies=None, search={"initial_seconds": 10})
        first.post("history", past.iloc[:HISTORY].to_csv())
        first.settle(900)
        # The first step takes in the first searches' results. The one to 67 refits and searches.
        for before, stage in pairwise((0, 1, ORDINARY, BEFORE_REFIT, 67, 68, BEFORE_SEARCH)):
            until(lambda: backlog() == (0, 0), 900)
            first.post("batches", past.iloc[HISTORY + EVERY * before : HISTORY + EVERY * stage].to_csv())
            first.settle(900)
            with database.snapshot() as source, database.write() as target:
                for number in (number for number in range(1, args.sensors) if stage_of(number) == stage):
                    copy_sensor(source, target, "s0", f"s{number}", models=True)
            print(f"{stage} results after {time.monotonic() - began:.0f} s", flush=True)
        with database.write() as connection:
            connection.execute(text("ANALYZE"))
        warm = rows_at(frame, 0)
        for number in range(args.sensors):
            service.http.post(
                f"/v1/sensors/s{number}/predict?dry_run=true", content=warm[stage_of(number)][0]
            )
        before, start, backlogs = measure(), time.monotonic(), []
        latencies, statuses = feed(
            service, frame, args.sensors, args.minutes, lambda: backlogs.append(backlog())
        )
        after, elapsed = measure(), time.monotonic() - start
        with database.read() as connection:
            failures = connection.scalar(text("SELECT sum(failures) FROM lanes"))
            searches = connection.scalar(text("SELECT count(*) FROM searches WHERE batch > 0"))
    print(f"replies by status: {dict(statuses)}; failed adaptations: {failures}; {elapsed:.0f} s")
    print("predict: median {:.1f} ms, 99th percentile {:.0f} ms".format(*np.percentile(latencies, [50, 99])))
    print(f"searches begun: {searches}; pending steps and searches, each half minute: {backlogs}")
    for name, (memory, cpu) in after.items():
        print(f"{name}: {memory:.2f} GB, {(cpu - before[name][1]) / elapsed:.2f} cores")


if __name__ == "__main__":
    main()
