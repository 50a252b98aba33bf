"""What one sensor at its defaults costs over its life, with 30 tags on SQLite.

python -m benchmarks.life [--results N] [--source FOLDER ...] [--part results|life|uploads] [--no-searches]

`results` is the first half of `life`. Each `--source` is another checkout's `service` folder, and gets a
column of its own.
"""

import argparse
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.signal import lfilter

from tests.harness import Running, until

HISTORY, EVERY, TAGS = 3000, 5, 30
# The first searches come before anything is measured, so they may be short. Later ones have their default.
SEARCHING = {"strategies": None, "search": {"initial_seconds": 10}}
QUIET = {"strategies": None, "search": {"tune": False}, "auto": {"search": False}}
SETTLED = (
    "SELECT compared = batches AND NOT EXISTS (SELECT 1 FROM lanes WHERE search_job NOTNULL) FROM sensors"
)


def plant(rows: int, every: int = EVERY) -> pd.DataFrame:
    """A row a minute, and an analyser's result every few."""
    rng = np.random.default_rng(0)
    x = lfilter([0.44], [1, -0.9], rng.normal(size=(rows, TAGS)), axis=0)
    y = 10 + np.roll(x[:, 0], 3) - 0.6 * x[:, 1] + 0.3 * np.roll(x[:, 2], 8) + rng.normal(0, 0.15, rows)
    frame = (
        pd.DataFrame(50 + 3 * x)
        .add_prefix("T")
        .assign(y=np.where(np.arange(rows) % every == every - 1, y, np.nan))
    )
    return frame.round(3).set_index(
        pd.date_range("2026-01-01", periods=rows, freq="min", tz="UTC", name="time")
    )


class Meter:
    def __init__(self, service: Running) -> None:
        self.service, self.figures = service, {}

    def cpu(self) -> float:
        return self._sum(lambda process: sum(process.cpu_times()[:4]))

    def memory(self) -> float:
        return self._sum(lambda process: process.memory_info().rss / 1e6)

    def _sum(self, measure) -> float:
        total = 0
        for process in self.service.family():
            with suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total

    def query(self, statement: str) -> list[tuple]:
        with closing(sqlite3.connect(self.service.home / "adaptsense.db", timeout=60)) as database:
            return database.execute(statement).fetchall()

    def settle(self) -> None:
        """Wait for all steps and searches. It sends no request, so waiting adds nothing to the CPU."""
        with closing(sqlite3.connect(self.service.home / "adaptsense.db", timeout=60)) as database:
            until(lambda: database.execute(SETTLED).fetchone()[0], 900)

    def searches(self) -> np.ndarray:
        """How many there have been, and their seconds."""
        return np.array(self.query("SELECT count(*), total(finished - started) / 1e6 FROM searches")[0])

    def sizes(self) -> tuple[int, int]:
        """Bytes of rows, and of all else."""
        sizes = dict(self.query("SELECT name LIKE '%rows%', sum(pgsize) FROM dbstat GROUP BY 1"))
        return sizes[1], sizes[0]

    @contextmanager
    def spent(self, title: str):
        before = self.cpu()
        yield
        self.figures[f"{title}, CPU s"] = self.cpu() - before


def life(meter: Meter, options: argparse.Namespace, *, whole: bool = True) -> None:
    results, figures, settle = options.results, meter.figures, meter.settle
    frame = plant(HISTORY + EVERY * (results + 2))
    sensor = meter.service.sensor(**QUIET if options.no_searches else SEARCHING)

    def report(result: int, add: float = 0) -> None:
        sensor.post("labels", (frame[["y"]].iloc[[HISTORY + EVERY * result + EVERY - 1]] + add).to_csv())

    sensor.post("history", frame.iloc[:HISTORY].to_csv())
    sensor.settle(900)
    settle()
    if whole:
        time.sleep(5)
        before = meter.cpu()
        time.sleep(15)
        figures["Idle, cores"] = (meter.cpu() - before) / 15
    late, first, searched = [results // 5 + 20 * n for n in range(3)], meter.sizes(), meter.searches()
    spent, memory = [], []
    for result in range(results):
        sensor.predict(frame.iloc[HISTORY + EVERY * result :, :-1].iloc[:EVERY].to_csv())
        if result not in late:
            before = meter.cpu()
            report(result)
            settle()
            spent.append(meter.cpu() - before)
        if (result + 1) % (results // 5) == 0:
            memory.append(round(meter.memory()))
            print(
                f"  {result + 1} results: {memory[-1]} MB, {np.mean(spent[-results // 5 :]):.3f} CPU s each",
                flush=True,
            )
    last = meter.sizes()
    figures["For each result, CPU s"] = np.mean(spent)
    figures["The median result, CPU s"] = np.median(spent)
    figures["Searches"], figures["Their seconds"] = meter.searches() - searched
    figures["For each result, kB"] = (last[1] - first[1]) / results / 1e3
    figures["Memory at the end, MB"] = memory[-1]
    for name, lane in sensor.get("errors", last=1)["strategies"].items():
        figures[f"The error of {name}"] = lane["mae"]["y"]
    if not whole:
        return
    with meter.spent("GET /errors"):
        reply = meter.service.http.get(f"{sensor.path}/errors")
    figures["GET /errors, MB sent"] = reply.num_bytes_downloaded / 1e6
    for title, back in (("Correcting a result 350 old", 350), ("The next correction", 3)):
        with meter.spent(title):
            report(max(results - back, 0), 0.05)
            settle()
    sensor.change(keep_days=1e-6)
    meter.service.stop()
    meter.service.start()  # a worker prunes when it starts
    until(lambda: sensor.get("versions", strategy="auto", limit=3)["versions"][-1]["pruned"] or time.sleep(1))
    time.sleep(3)
    pruned = meter.sizes()
    meter.query("VACUUM")
    kept = (sum(meter.sizes()) - sum(first)) / results
    figures["A year of such results, GB"] = (335 * kept + 30 * (sum(last) - sum(first)) / results) * 288 / 1e9
    figures["For each result once pruned, kB"] = (min(pruned[1], meter.sizes()[1]) - first[1]) / results / 1e3
    with meter.spent("Three late results, their versions pruned"):
        for result in late:
            report(result)
        settle()
    assert not any(lane["failures"] for lane in sensor.get()["lanes"].values())


def uploads(meter: Meter, options: argparse.Namespace) -> None:
    service, figures, frame = meter.service, meter.figures, plant(92_000)
    live, body, times = service.sensor(), frame.to_csv().encode(), []
    live.post("history", frame.iloc[:100].to_csv())
    live.settle()

    def upload(sensor=None):
        sensor = sensor or service.sensor()
        with service.client(service.key) as http:
            http.post(f"{sensor.path}/history?more=true", content=body).raise_for_status()

    other = service.sensor()
    other.post("history", plant(100).shift(-1, freq="D").to_csv())
    other.settle()
    sending = threading.Thread(target=upload, args=[other])
    sending.start()
    while sending.is_alive():
        began = time.perf_counter()
        live.predict([{"T0": 50 + len(times) % 7}])
        times.append(time.perf_counter() - began)
        time.sleep(0.05)
    figures[f"The longest prediction during a {len(body) / 1e6:.0f} MB upload, s"] = max(times)
    service.stop()
    service.start()
    time.sleep(5)
    idle = peak = meter.memory()
    with ThreadPoolExecutor(10) as pool:
        sent = [pool.submit(upload) for _ in range(10)]
        while not all(each.done() for each in sent):
            peak = max(peak, meter.memory())
            time.sleep(0.05)
    assert [each.result() for each in sent] == [None] * 10
    figures["Ten such uploads at once, MB above idle"] = peak - idle
    with meter.spent("Refusing 5,000,001 rows"):
        refused = service.http.post(
            f"{service.sensor().path}/history", content=b"x,y\n" + b"1,2\n" * 5_000_001
        )
    assert refused.status_code == 413


PARTS = {"results": partial(life, whole=False), "life": life, "uploads": uploads}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=400)
    parser.add_argument("--source", action="append", default=[])
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--no-searches", action="store_true")
    options, columns = parser.parse_args(), []
    for source in [None, *options.source]:
        columns.append({})
        for part in options.part or ("life", "uploads"):
            with tempfile.TemporaryDirectory() as folder:
                with Running(Path(folder) / "home", **{"PYTHONPATH": source} if source else {}) as service:
                    PARTS[part](meter := Meter(service), options)
                columns[-1] |= meter.figures
                print(meter.figures, flush=True)
    for title in columns[0]:
        print(f"| {title} |", " | ".join(f"{column[title]:.4g}" for column in columns), "|")


if __name__ == "__main__":
    main()
