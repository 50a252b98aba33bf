"""Write what a release stores, for the upgrade tests: `python -m tests.upgrade.make_files FOLDER`.

Run it with that release's code on the path. The files in `0001` are from commit 386b299, and never change.
"""

import json
import lzma
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from tests.harness import Postgres, Running

START = datetime(2026, 3, 1, tzinfo=UTC)
SETTINGS = {
    "name": "column",
    "strategies": None,
    "limits": {"y": [4, 6]},
    "missing": [-9999],
    "plausible": {"TI 1": [0, 200]},
    "ignore": ["mode"],
    "running": "FI-2 > 1 and mode = Auto",
    "min_rows": 5,
    "search": {"trials": 2, "only": {"predictor": ["LinearRegression", "M5P"], "meta": ["none"]}},
}


def at(row):
    return (START + timedelta(minutes=10 * row)).isoformat()


def plant(row):
    """A row's readings, and its lab result."""
    noise = np.random.default_rng(row).normal(size=4)
    cells = {
        "TI 1": round(80 + 3 * np.sin(row / 5) + 0.3 * noise[0], 2),
        "FI-2": round(6 + np.cos(row / 7) + 0.1 * noise[1], 2),
        "spare": round(noise[2], 2),
        "grade": "AB"[row // 15 % 2],
        "mode": "Manual" if 40 <= row < 46 else "Auto",
    }
    y = 5 + 0.3 * (cells["TI 1"] - 80) - 0.5 * (cells["FI-2"] - 6) + 0.4 * (cells["grade"] == "B")
    return cells | {"TI 1": {20: -9999, 22: 900}.get(row, cells["TI 1"])}, round(y + 0.05 * noise[3], 3)


def readings(first, end):
    """Long data, in which the grade is sent only every third time."""
    lines = [
        f"{at(row)},{name},{value}"
        for row in range(first, end)
        for name, value in plant(row)[0].items()
        if name != "grade" or row % 3 == 0
    ]
    return "\n".join(["time,tag,value", *lines])


def results(first, end):
    return [{"time": at(row), "y": plant(row)[1]} for row in range(first, end, 2)]


def fill(home, url):
    """Returns what the service showed last. One batch is left in the queue."""
    with Running(home, url) as service:
        sensor = service.sensor(**SETTINGS)
        sensor.post("history", readings(0, 100), more=True)
        sensor.post("history", results(0, 100))
        sensor.settle()
        sensor.predict(readings(100, 112))
        sensor.post("labels", results(100, 112))
        sensor.settle()
        sensor.change(sable={"forgetting": 0.8}, ignore=["mode", "spare"])
        sensor.post("labels", [{"time": at(104), "y": 5.5}])
        sensor.settle()
        sensor.call("PUT", "pin", json={"version": 2})
        states = service.sensor(name="states", strategies=["last-value", "batch"], search={"tune": False})
        ids = ["6.0", "7.0", "x"]
        states.post("history", [{"id": id, "a": i, "y": "ab"[i % 2]} for i, id in enumerate(ids)])
        states.settle()
        key = service.http.post("/v1/keys", json={"name": "historian", "scope": "write", "sensor": "column"})
    with Running(home, url, worker=False) as service:
        sensor.service = service
        sensor.predict(readings(112, 124))
        sensor.post("labels", [*results(112, 124), {"time": at(130), "y": 5.1}])
        assert sensor.get()["pending"]
        shown = {part: sensor.get(part) for part in ("rows", "predictions", "errors", "audit")}
        shown["labels"] = sensor.get("labels", revisions=True)
        shown["pinned"] = sensor.predict(readings(124, 128), dry_run=True)
        if url is None:
            for command in (["backup", home / "backup"], ["export", "column", home / "export"]):
                service.run(*command).check_returncode()
    return shown | {"key": key.json()["key"]}


def main(folder):
    def keep(name, data):
        (folder / f"{name}.xz").write_bytes(lzma.compress(data))

    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        home, url = Path(scratch) / "sqlite", postgres.new_database()
        shown = {"sqlite": fill(home, None), "postgres": fill(Path(scratch) / "postgres", url)}
        with closing(sqlite3.connect(home / "adaptsense.db")) as database:
            database.execute("VACUUM INTO ?", [str(home / "database")])
        for name in ("database", "backup", "export"):
            keep(name, (home / name).read_bytes())
        keep("postgres.sql", subprocess.check_output(["pg_dump", "--no-owner", url]))
        keep("shown.json", json.dumps(shown).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
