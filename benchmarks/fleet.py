"""300 sensors at their defaults on PostgreSQL, each sent a row a minute and a lab result every ten minutes.

One sensor is trained, and the others are copies of it, since their first searches would take hours. As in a
settled fleet, one result in thirty makes its sensor refit its pipelines and ask for new searches.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import text

from adaptsense.store.copying import copy_sensor
from adaptsense.store.database import Database
from benchmarks.life import EVERY, plant
from tests.harness import Postgres, Running, until

HISTORY, LIVE = 1500, 29 * EVERY  # the thirtieth new label asks for a search


def usage(processes: list[psutil.Process]) -> tuple[float, float]:
    """GB of proportional memory, and CPU seconds."""
    memory = seconds = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_full_info().pss / 1e9
            seconds += sum(process.cpu_times()[:4])
    return memory, seconds


def feed(
    service: Running, frame, count: int, minutes: range, labels: bool, each_minute
) -> tuple[list[float], Counter]:
    """Each prediction's milliseconds, and the replies' statuses."""
    latencies, statuses, start = [], Counter(), time.monotonic()
    for minute in minutes:
        row = frame.iloc[[HISTORY + LIVE + minute]]
        readings, result = row.drop(columns="y").to_csv(), row.assign(y=10 + minute % 3 / 5)[["y"]].to_csv()
        for number in range(count):
            time.sleep(max(0, start + 60 * (minute - minutes.start + number / count) - time.monotonic()))
            began = time.perf_counter()
            statuses[service.http.post(f"/v1/sensors/s{number}/predict", content=readings).status_code] += 1
            latencies.append(1000 * (time.perf_counter() - began))
            if labels and number % 10 == minute % 10:
                statuses[service.http.post(f"/v1/sensors/s{number}/labels", content=result).status_code] += 1
        each_minute()
    return latencies, statuses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=300)
    parser.add_argument("--minutes", type=int, default=10)
    args = parser.parse_args()
    frame = plant(HISTORY + LIVE + args.minutes + 1)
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
        first.post("history", frame.iloc[:HISTORY].to_csv())
        first.settle(900)
        due = range(1, args.sensors, 29)
        for first_row, end, numbers in (
            (0, EVERY, []),  # this step takes in the first searches' results
            (EVERY, 2 * EVERY, set(range(1, args.sensors)) - set(due)),
            (2 * EVERY, LIVE, due),
        ):
            until(lambda: backlog() == (0, 0), 900)
            first.post("batches", frame.iloc[HISTORY + first_row : HISTORY + end].to_csv())
            first.settle(900)
            with database.snapshot() as source, database.write() as target:
                for number in numbers:
                    copy_sensor(source, target, "s0", f"s{number}", models=True)
        with database.write() as connection:
            connection.execute(text("ANALYZE"))
        warm = frame.iloc[[HISTORY + LIVE], :-1].to_csv()
        for number in range(args.sensors):
            service.http.post(f"/v1/sensors/s{number}/predict?dry_run=true", content=warm)
        idle, _ = feed(service, frame, args.sensors, range(1), False, lambda: None)
        before, start, backlogs = measure(), time.monotonic(), []
        minutes = range(1, args.minutes + 1)
        busy, statuses = feed(service, frame, args.sensors, minutes, True, lambda: backlogs.append(backlog()))
        after, elapsed = measure(), time.monotonic() - start
        with database.read() as connection:
            failures = connection.scalar(text("SELECT sum(failures) FROM lanes"))
    print(f"replies by status: {dict(statuses)}; failed adaptations: {failures}; {elapsed:.0f} s")
    for title, latencies in (("without results", idle), ("with results and searches", busy)):
        print(
            "predict {}: median {:.1f} ms, 99th percentile {:.0f} ms".format(
                title, *np.percentile(latencies, [50, 99])
            )
        )
    print(f"pending steps and searches, by minute: {backlogs}")
    for name, (memory, cpu) in after.items():
        print(f"{name}: {memory:.2f} GB, {(cpu - before[name][1]) / elapsed:.2f} cores")


if __name__ == "__main__":
    main()
