"""Write what release 0.2.0 stores: `python -m tests.upgrade.make_files_0003 FOLDER`.

Run it with that release's code on the path. The files in `0003` are from commit b165e68, and never change.
"""

import json
import lzma
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from adaptsense import SoftSensor
from tests.connect.parts import Connector
from tests.harness import Postgres, Running, until

START = datetime(2026, 3, 1, tzinfo=UTC)
HISTORY = 320  # rows, which are half an hour apart
SAMPLE = 16  # rows from one lab result to the next
SHIFT, CLOSURE = 340, range(352, 496)
QUICK = {"targets": ["y"], "strategies": ["auto", "last-value"], "auto": {"search": False}}
SENSORS = {
    "column": QUICK | {"targets": ["y", "z"], "limits": {"y": [4, 6]}, "ramp": "12h"},
    "pinned": QUICK,
    "shifted": QUICK,
    "states": QUICK | {"targets": ["state"]},
    "stuck": QUICK,
}
# Where each sensor's rows end. Lives are short, since every version makes the files larger.
ENDS = {"column": 368, "pinned": 352, "shifted": 416, "states": 336, "stuck": 544}
SOURCES = """
[[source]]
kind = "sql"
sensors = ["fed"]
every = "0.2s"
url = "sqlite:///plant.db"
query = "select * from readings where :since is null or time >= :since"
cursor = "time"

[[source]]
kind = "sql"
sensors = ["fed"]
send = "labels"
every = "0.2s"
url = "sqlite:///plant.db"
query = "select * from results where :since is null or time >= :since"
cursor = "time"
"""


def at(row):
    return (START + timedelta(minutes=30 * row)).isoformat()


def plant(row):
    """A row's true readings, and its lab results."""
    noise = np.random.default_rng(row).normal(size=6)
    load, flow = np.sin(row / 9), np.cos(row / 5.3)
    tags = {"TI1": 80 + 3 * load + 0.1 * noise[0], "TI2": 60 + 2 * load + 0.1 * noise[1], "FI3": 6 + flow}
    tags = {name: round(float(value), 2) for name, value in tags.items()}
    y = 5 + 0.3 * (tags["TI1"] - 80) - 0.5 * flow + 0.04 * noise[2]
    z = 20 + 2 * flow + 0.1 * noise[3]
    return tags, {"y": round(float(y), 3), "z": round(float(z), 2), "state": "on" if y > 5 else "off"}


def readings(name, first, end):
    rows = [{"time": at(row), **plant(row)[0]} for row in range(first, end)]
    for row in rows[max(SHIFT - first, 0) :] if name == "shifted" else []:
        row["TI1"] = round(row["TI1"] + 5, 2)
    return rows


def results(name, first, end):
    """The lab samples every eight hours."""
    targets = SENSORS.get(name, QUICK)["targets"]
    return [
        {"time": at(row)} | {target: plant(row)[1][target] for target in targets}
        for row in range(first, end)
        if row % SAMPLE == SAMPLE - 1 and not (name == "stuck" and row in CLOSURE)
    ]


def further(name):
    """Rows that the release predicted without storing them."""
    return readings(name, ENDS[name] + 1, ENDS[name] + 6)


def frame(records):
    table = pd.DataFrame(records)
    return table.set_index(pd.to_datetime(table.pop("time")))


def live(sensor, name):
    """The stuck lanes never settle after the closure."""
    for row in range(HISTORY, ENDS[name], SAMPLE):
        sensor.predict(readings(name, row, row + SAMPLE))
        if lab := results(name, row, row + SAMPLE):
            if name == "column" and row == ENDS[name] - SAMPLE:
                lab[0]["z"] *= 10  # a slip of the decimal point
            sensor.post("labels", lab)
        if name == "column" and row == HISTORY:
            sensor.settle()
            sensor.change(exclude=[{"from": at(100), "to": at(120)}], plausible={"TI1": [0, 200]})
        if name != "stuck" or row < CLOSURE.stop:
            sensor.settle()


def fill(home, url):
    """Returns what the service showed last, by sensor."""
    shown = {}
    with Running(home, url) as service:
        sensors = {name: service.sensor(name=name, **settings) for name, settings in SENSORS.items()}
        for name, sensor in sensors.items():
            sensor.post("history", readings(name, 0, HISTORY), more=True)
            sensor.post("history", results(name, 0, HISTORY))
            sensor.settle()
            live(sensor, name)
        sensors["pinned"].call("PUT", "pin", json={"version": 2})
        until(lambda: "Unable to serialize" in service.log.read_text(), 30)
        time.sleep(2)
        for name, sensor in sensors.items():
            parts = ("rows", "predictions", "errors", "revisions", "versions")
            shown[name] = {part: sensor.get(part) for part in parts} | {
                "sensor": sensor.get(),
                "labels": sensor.get("labels", revisions=True),
                "held": sensor.get("labels", held=True),
                "further": sensor.predict(further(name), dry_run=True),
            }
        if url is None:
            for command in (["backup", home / "backup"], ["export", "column", home / "export"]):
                service.run(*command).check_returncode()
    assert shown["stuck"]["sensor"]["pending"] and shown["column"]["held"]["labels"]
    assert {each["quality"] for each in shown["shifted"]["further"]} == {"good"}, shown["shifted"]["further"]
    return shown


def save(name, path):
    """The same life in the library."""
    with SoftSensor(name=name, **SENSORS[name]) as sensor:
        sensor.fit(frame(readings(name, 0, HISTORY)), frame(results(name, 0, HISTORY)))
        for row in range(HISTORY, ENDS[name], SAMPLE):
            sensor.predict(frame(readings(name, row, row + SAMPLE)))
            if lab := results(name, row, row + SAMPLE):
                sensor.learn(frame(lab))
        sensor.save(path)
        predicted = sensor.predict(frame(further(name)), dry_run=True)
        return {
            "errors": sensor.errors,
            "served": sensor.predictions()["y"].tolist(),
            "further": predicted.to_dict("list"),
        }


def write_plant(folder, rows, labels):
    with closing(sqlite3.connect(folder / "plant.db")) as database:
        for table, records in (("readings", rows), ("results", labels)):
            pd.DataFrame(records).to_sql(table, database, index=False, if_exists="replace")


def spool(folder):
    """The connector reads 32 rows and two results while its service is down."""
    folder.mkdir()
    write_plant(folder, readings("fed", HISTORY, HISTORY + 32), results("fed", HISTORY, HISTORY + 32))
    with Connector(folder, Running(folder / "down"), SOURCES) as connector:
        until((connector.state / "spool.db").exists, 30)
        time.sleep(3)
    with closing(sqlite3.connect(connector.state / "spool.db")) as database:
        assert database.execute("SELECT count(*) FROM marks").fetchone() == (2,)
    return (connector.state / "spool.db").read_bytes()


def main(folder):
    def keep(name, data):
        (folder / f"{name}.xz").write_bytes(lzma.compress(data))

    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        home, url = Path(scratch) / "sqlite", postgres.new_database()
        shown = {"sqlite": fill(home, None), "postgres": fill(Path(scratch) / "postgres", url)}
        shown["saved"] = save("shifted", home / "saved")
        with closing(sqlite3.connect(home / "adaptsense.db")) as database:
            database.execute("VACUUM INTO ?", [str(home / "database")])
        for name in ("database", "backup", "export", "saved"):
            keep(name, (home / name).read_bytes())
        keep("postgres.sql", subprocess.check_output(["pg_dump", "--no-owner", url]))
        keep("shown.json", json.dumps(shown).encode())
        keep("spool", spool(Path(scratch) / "connector"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
