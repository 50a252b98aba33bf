"""What one sensor at its defaults costs over its life, with 30 tags on SQLite and its searches turned off.

python -m benchmarks.life [--results N] [--source FOLDER ...] [--part life|uploads]

Each `--source` is another checkout's `service` folder, such as release 0.1.0's, and gets a column of its own.
"""

import argparse
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.signal import lfilter

from tests.harness import Running, until

HISTORY, EVERY, TAGS = 3000, 5, 30
QUIET = {"strategies": None, "search": {"tune": False}, "auto": {"search": False}}


def plant(rows: int) -> pd.DataFrame:
    """A row a minute, and an analyser's result every five."""
    rng = np.random.default_rng(0)
    x = lfilter([0.44], [1, -0.9], rng.normal(size=(rows, TAGS)), axis=0)
    y = 10 + np.roll(x[:, 0], 3) - 0.6 * x[:, 1] + 0.3 * np.roll(x[:, 2], 8) + rng.normal(0, 0.15, rows)
    frame = (
        pd.DataFrame(50 + 3 * x)
        .add_prefix("T")
        .assign(y=np.where(np.arange(rows) % EVERY == EVERY - 1, y, np.nan))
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

    def sizes(self) -> tuple[int, int]:
        """Bytes of rows, and of all else."""
        with closing(sqlite3.connect(self.service.home / "adaptsense.db")) as database:
            sizes = dict(database.execute("SELECT name LIKE '%rows%', sum(pgsize) FROM dbstat GROUP BY 1"))
        return sizes[1], sizes[0]

    @contextmanager
    def spent(self, title: str):
        before = self.cpu()
        yield
        self.figures[f"{title}, CPU s"] = self.cpu() - before


def life(meter: Meter, results: int) -> None:
    frame, figures = plant(HISTORY + EVERY * (results + 2)), meter.figures
    sensor = meter.service.sensor(**QUIET)

    def settle():
        """By the cheapest call that tells, so that waiting adds little to the CPU."""
        with closing(sqlite3.connect(meter.service.home / "adaptsense.db", timeout=60)) as database:
            until(lambda: database.execute("SELECT compared = batches FROM sensors").fetchone()[0], 900)

    def report(result: int, add: float = 0) -> None:
        sensor.post("labels", (frame[["y"]].iloc[[HISTORY + EVERY * result + EVERY - 1]] + add).to_csv())

    sensor.post("history", frame.iloc[:HISTORY].to_csv())
    sensor.settle(900)
    time.sleep(5)
    before = meter.cpu()
    time.sleep(15)
    figures["Idle, cores"] = (meter.cpu() - before) / 15
    late, first, spent, memory = [results // 5 + 20 * n for n in range(3)], meter.sizes(), [], []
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
    figures["For each result, kB"] = (last[1] - first[1]) / results / 1e3
    figures["Memory at the end, MB"] = memory[-1]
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
    with closing(sqlite3.connect(meter.service.home / "adaptsense.db", timeout=60)) as database:
        database.execute("VACUUM")
    kept = (sum(meter.sizes()) - sum(first)) / results
    figures["A year of such results, GB"] = (335 * kept + 30 * (sum(last) - sum(first)) / results) * 288 / 1e9
    figures["For each result once pruned, kB"] = (min(pruned[1], meter.sizes()[1]) - first[1]) / results / 1e3
    with meter.spent("Three late results, their versions pruned"):
        for result in late:
            report(result)
        settle()
    assert not any(lane["failures"] for lane in sensor.get()["lanes"].values())


def uploads(meter: Meter, results: int) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=400)
    parser.add_argument("--source", action="append", default=[])
    parser.add_argument("--part", choices=("life", "uploads"), action="append")
    options, columns = parser.parse_args(), []
    for source in [None, *options.source]:
        columns.append({})
        for part in options.part or ("life", "uploads"):
            with tempfile.TemporaryDirectory() as folder:
                with Running(Path(folder) / "home", **{"PYTHONPATH": source} if source else {}) as service:
                    {"life": life, "uploads": uploads}[part](meter := Meter(service), options.results)
                columns[-1] |= meter.figures
                print(meter.figures, flush=True)
    for title in columns[0]:
        print(f"| {title} |", " | ".join(f"{column[title]:.3g}" for column in columns), "|")


if __name__ == "__main__":
    main()
