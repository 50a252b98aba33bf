"""What a stored `auto` prediction costs, for each usual way to ask for one.

python -m benchmarks.predicting [--source FOLDER ...] [--part rest|bulk|library ...] [--postgres]

Each `--source` is another checkout's `service` folder. It takes turns with this one, and gets its own column.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

from tests.harness import Postgres, Running

SETTINGS = {"strategies": ["auto"], "search": {"tune": False}, "auto": {"search": False}}
HISTORY, TURN, BULK_ROWS = 600, 25, 10_000


def plant(rows: int, tags: int) -> pd.DataFrame:
    """Minute rows of tags that follow three slow causes, with a lab result in every fifth."""
    random = np.random.default_rng(0)
    causes = np.sin(np.arange(rows)[:, None] / [17, 29, 47])
    x = 80 + causes @ random.normal(size=(3, tags)) + 0.1 * random.normal(size=(rows, tags))
    times = pd.date_range("2025-01-01", periods=rows, freq="min", tz="UTC", name="time")
    y = np.where(np.arange(rows) % 5, np.nan, causes.sum(axis=1) + 0.05 * random.normal(size=rows))
    return pd.DataFrame(x.round(3), times, [f"TI{100 + tag}" for tag in range(tags)]).assign(y=y)


def as_json(rows: pd.DataFrame) -> str:
    return '{"rows":' + rows.reset_index().to_json(orient="records", date_format="iso") + "}"


def with_id(row: pd.DataFrame) -> str:
    return as_json(row.assign(id=f"r{row.index[0].value}"))


def as_line_protocol(row: pd.DataFrame) -> str:
    return f"plant {','.join(f'{tag}={cell}' for tag, cell in row.iloc[0].items())} {row.index[0].value}"


CASES = {  # tags, the body for a row, and further settings
    "JSON": (12, as_json, {}),
    "JSON without a time": (12, lambda row: json.dumps({"rows": row.to_dict("records")}), {}),
    "JSON with an id": (12, with_id, {}),
    "CSV": (12, pd.DataFrame.to_csv, {}),
    "line protocol": (12, as_line_protocol, {}),
    "JSON, with `ramp`": (12, as_json, {"ramp": 10}),
    "JSON, 500 tags": (500, as_json, {}),
}


def trained(service: Running, tags: int, **settings):
    sensor = service.sensor(**SETTINGS, **settings)
    sensor.post("history", plant(HISTORY, tags).to_csv())
    sensor.settle()
    return sensor


def cpu_seconds(server: int) -> float:
    """Of this client and a server together. Unlike the time taken, it hardly depends on other programs."""
    threads = Path(f"/proc/{server}/task").glob("*/schedstat")
    return time.process_time() + sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def turn(server: int, http: httpx.Client, path: str, bodies: list[str]) -> tuple[float, float]:
    """A call's median time and mean CPU time, in milliseconds."""
    seconds, cpu = [], cpu_seconds(server)
    for body in bodies:
        started = time.perf_counter()
        reply = http.post(path, content=body)
        seconds.append(time.perf_counter() - started)
        assert reply.is_success and '"version":null' not in reply.text, reply.text
    return 1000 * np.median(seconds), 1000 * (cpu_seconds(server) - cpu) / len(bodies)


def rest(stack: ExitStack, folder: Path, services: list[Running], rounds: int) -> None:
    from benchmarks.serving import start_floor  # here, since `library` also runs on other checkouts

    floor = start_floor(stack, folder)
    (process,) = (each for each in psutil.Process().children() if "benchmarks.floor" in each.cmdline())
    for case, (tags, body_of, settings) in CASES.items():
        rows = plant(HISTORY + (rounds if tags < 100 else 3) * TURN, tags).drop(columns="y")[HISTORY:]
        bodies = [body_of(rows[at : at + 1]) for at in range(len(rows))]
        posts = [(s.process.pid, s.http, f"{trained(s, tags, **settings).path}/predict") for s in services]
        small = [as_json(rows.iloc[:1, :12])] * TURN
        turns = [
            [
                turn(process.pid, floor, "/predict", small),
                *(turn(*to, bodies[at : at + TURN]) for to in posts),
            ]
            for at in range(0, len(bodies), TURN)
        ]
        (least, least_cpu), *ours = np.median(turns[1:], axis=0)
        cells = [
            f"{ms:.2f} ms, {ms / least:.1f} x; CPU {cpu:.2f} ms, {cpu / least_cpu:.1f} x" for ms, cpu in ours
        ]
        show(f"{case}; the floor is {least:.2f} ms, CPU {least_cpu:.2f} ms", cells)


def bulk(services: list[Running]) -> None:
    """Each table meets a fresh process, since one that has freed memory would need less."""
    rows = plant(HISTORY + BULK_ROWS, 500).drop(columns="y")[HISTORY:]
    for form, body in (("CSV", rows.to_csv().encode()), ("JSON", as_json(rows[:7000]).encode())):
        show(f"{len(body) / 1e6:.0f} MB of {form}", [one_bulk(service, body) for service in services])


def one_bulk(service: Running, body: bytes) -> str:
    sensor, other = trained(service, 500), trained(service, 12)
    service.stop()
    service.start()
    row = {tags: as_json(plant(HISTORY, tags).drop(columns="y")[-1:]) for tags in (12, 500)}
    sensor.predict(row[500], dry_run=True)
    other.predict(row[12], dry_run=True)
    time.sleep(5)  # until the process has loaded all its strategies
    process, waits = psutil.Process(service.process.pid), []
    idle, began = process.memory_info().rss, time.perf_counter()
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(service.client(service.key).post, f"{sensor.path}/predict", content=body)
        while not reply.done():
            started = time.perf_counter()
            other.predict([{"TI100": 80.0}])
            waits.append(time.perf_counter() - started)
            time.sleep(0.05)
    reply.result().raise_for_status()
    peak = 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return (
        f"{time.perf_counter() - began:.1f} s, {(peak - idle) / len(body):.1f} times its size; another "
        f"sensor's predictions took {1000 * np.median(waits):.0f} ms, and {1000 * max(waits):.0f} at most"
    )


def library() -> None:
    """Runs in a process of its own for each source."""
    from adaptsense import SoftSensor

    frame, seconds = plant(HISTORY + 300, 12), []
    with SoftSensor("y", **SETTINGS).fit(frame[:HISTORY]) as sensor:
        rows = frame.drop(columns="y")
        for row in [rows[at : at + 1] for at in range(HISTORY, len(frame))]:
            started = time.process_time()
            sensor.predict(row)
            seconds.append(time.process_time() - started)
    print(f"{1000 * np.median(seconds):.2f} ms of CPU", end="")


def show(case: str, cells: list[str]) -> None:
    print(f"| {case} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", action="append", default=[])
    parser.add_argument("--part", action="append", choices=["rest", "bulk", "library"])
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--rounds", type=int, default=20, help=f"turns of {TURN} calls")
    options = parser.parse_args()
    parts = options.part or ["rest", "bulk", "library"]
    sources = [{}, *({"PYTHONPATH": source} for source in options.source)]
    show("", ["this checkout", *options.source])
    if "library" in parts:
        command = [sys.executable, "-c", "from benchmarks.predicting import library; library()"]
        found = [subprocess.check_output(command, env=os.environ | each, text=True) for each in sources]
        show("`SoftSensor.predict`", found)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres()) if options.postgres else None
        services = [
            stack.enter_context(Running(folder / f"home{at}", postgres and postgres.new_database(), **source))
            for at, source in enumerate(sources if set(parts) != {"library"} else [])
        ]
        if "rest" in parts:
            rest(stack, folder, services, options.rounds)
        if "bulk" in parts:
            bulk(services)


if __name__ == "__main__":
    main()
