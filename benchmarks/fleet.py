"""100 sensors on PostgreSQL, each sent a row a second and a batch a minute, on the cheap strategies."""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from tests.harness import Postgres, Running, Sensor, until
from tests.plants import as_rows, drifting

STRATEGIES = ["sable-xv-rc", "last-value"]
HISTORY, CLIENTS = 300, 10


def feed(
    sensors: dict[int, Sensor], plant, seconds: int, start: float, count: int
) -> tuple[list[float], Counter, float]:
    """Latencies, statuses, and how far behind its schedule this client ended."""
    latencies, statuses = [], Counter()
    http = next(iter(sensors.values())).service.client(next(iter(sensors.values())).service.key)
    for second in range(seconds):
        key = HISTORY + second
        row = as_rows(plant, key, key + 1, targets=False)
        for number, sensor in sensors.items():
            time.sleep(max(0, start + second + number / count - time.monotonic()))
            began = time.perf_counter()
            statuses[http.post(f"{sensor.path}/predict", json={"rows": row}).status_code] += 1
            latencies.append(1000 * (time.perf_counter() - began))
            if second % 60 == number % 60:
                labels = as_rows(plant, max(key - 59, HISTORY), key + 1, tags=False)
                statuses[http.post(f"{sensor.path}/labels", json={"rows": labels}).status_code] += 1
    return latencies, statuses, time.monotonic() - start - seconds


def usage(processes: list[psutil.Process]) -> tuple[float, float]:
    """GB of proportional memory, and CPU seconds."""
    memory = seconds = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_full_info().pss / 1e9
            seconds += sum(process.cpu_times()[:4])
    return memory, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=100)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--strategy", action="append")
    args = parser.parse_args()
    seconds, strategies = 60 * args.minutes, args.strategy or STRATEGIES
    plant = drifting(HISTORY + seconds, tags=10)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        home = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "home"
        service = stack.enter_context(Running(home, postgres.new_database(), worker=False))
        worker = psutil.Process(service.spawn("worker").pid)
        postmaster = psutil.Process(int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0]))
        parts = {"API": psutil.Process(service.process.pid), "worker": worker, "PostgreSQL": postmaster}

        def measure() -> dict[str, tuple[float, float]]:
            return {name: usage([part, *part.children(recursive=True)]) for name, part in parts.items()}

        def backlog() -> int:
            return sum(sensor["pending"] for sensor in service.http.get("/v1/sensors").json()["sensors"])

        sensors = [service.sensor(strategies=strategies, auto={"search": False}) for _ in range(args.sensors)]
        for sensor in sensors:
            sensor.post("history", as_rows(plant, 0, HISTORY))
        until(lambda: time.sleep(3) or not backlog(), 900)
        before, start, backlogs, peak = measure(), time.monotonic(), [], 0.0
        with ThreadPoolExecutor(CLIENTS) as clients:
            shares = [dict(list(enumerate(sensors))[client::CLIENTS]) for client in range(CLIENTS)]
            feeds = [
                clients.submit(feed, share, plant, seconds, start, args.sensors) for share in shares if share
            ]
            for minute in range(1, args.minutes + 1):
                time.sleep(max(0, start + 60 * minute - time.monotonic()))
                backlogs.append(backlog())
                peak = max(peak, sum(memory for memory, _ in measure().values()))
        after, elapsed = measure(), time.monotonic() - start
        latencies, statuses, lateness = zip(*(each.result() for each in feeds), strict=True)
        failures = sum(lane["failures"] for sensor in sensors for lane in sensor.get()["lanes"].values())
        size = sum(
            file.stat().st_size for file in (postgres.folder / "data" / "base").rglob("*") if file.is_file()
        )
    median, tail = np.percentile(np.concatenate(latencies), [50, 99])
    print(f"{args.sensors} sensors running {', '.join(strategies)} for {args.minutes} minutes")
    print(f"replies by status: {dict(sum(statuses, Counter()))}; failed adaptations: {failures}")
    print(f"predict: median {median:.1f} ms, 99th percentile {tail:.0f} ms")
    print(f"clients ended {max(0, *lateness):.1f} s behind their schedule")
    print(f"pending steps by minute: {backlogs}; peak memory {peak:.2f} GB; database {size / 1e6:.0f} MB")
    for name, (memory, cpu) in after.items():
        print(f"{name}: {memory:.2f} GB, {(cpu - before[name][1]) / elapsed:.2f} cores")


if __name__ == "__main__":
    main()
