"""What release 0.1.0 stored opens whole, on both databases, and carries on."""

import json
import lzma
import subprocess
from pathlib import Path

import pytest

from tests.harness import Running, Sensor, until
from tests.upgrade.make_files import at, readings, results

FILES = Path(__file__).parent / "0001"


def unpacked(name, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(lzma.decompress((FILES / f"{name}.xz").read_bytes()))
    return path


def holds(new, old):
    """Whether everything in an old reply is in the new one, which may have further fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return new == old


# A backup and an export are both migrated as SQLite files, and then copied into either database by the same
# code.
@pytest.mark.parametrize(
    ("kind", "database_url"),
    [("database", "sqlite"), ("database", "postgres"), ("backup", "postgres"), ("export", "sqlite")],
    indirect=["database_url"],
)
def test_it_opens_whole_and_carries_on(kind, database_url, tmp_path):
    service = Running(tmp_path / "home", database_url, worker=False)
    shown = json.loads(unpacked("shown.json", tmp_path / "shown").read_text())
    shown = shown["postgres" if kind == "database" and database_url else "sqlite"]
    if kind != "database":
        command = ["restore" if kind == "backup" else "import", unpacked(kind, tmp_path / kind)]
    else:
        command = ["migrate"]
        if database_url:
            dump = unpacked("postgres.sql", tmp_path / "dump").read_text()
            script = "".join(line for line in dump.splitlines(True) if "restrict " not in line[:12])
            subprocess.run(
                ["psql", "-qv", "ON_ERROR_STOP=1", database_url],
                input=script,
                text=True,
                check=True,
                stdout=subprocess.DEVNULL,
            )
        else:
            unpacked("database", service.home / "adaptsense.db")
    done = service.run(*command)
    assert done.returncode == 0, done.stderr

    with service:
        sensor = Sensor(service, "column")
        for row in shown["rows"]["rows"]:
            del row["tags"]["spare"]  # it was ignored, and yet stayed a tag
        assert holds(sensor.get("rows"), shown["rows"])
        assert sensor.get("rows", raw=True)["rows"][0]["tags"]["spare"] is not None
        assert holds(sensor.get("predictions"), shown["predictions"])
        assert holds(sensor.get("labels", revisions=True), shown["labels"])
        assert holds(sensor.get("errors")["strategies"], shown["errors"]["strategies"])
        assert holds(sensor.get("errors")["served"], shown["errors"]["served"])
        assert [each["changes"].keys() for each in sensor.get("revisions")["revisions"][1:]] == [
            {"ignore", "sable"},
            set(),
        ]

        service.spawn("worker")
        lanes = sensor.settle()["strategies"]
        assert {name: (lane["rows"], lane["failures"]) for name, lane in lanes.items()} == dict.fromkeys(
            shown["errors"]["strategies"], (12, [])
        )

        def pinned():
            # The release dropped the ignored tag on the way in.
            lines = [line for line in readings(124, 128).splitlines() if "spare" not in line]
            return sensor.predict("\n".join(lines), dry_run=True)

        until(lambda: pinned()[0]["values"])
        for new, old in zip(pinned(), shown["pinned"], strict=True):
            # An export holds no models, so today's learners are fitted to that version's labels.
            low, high = old["intervals"]["y"]
            same = pytest.approx(old["values"], rel=1e-6, abs=(high - low) / 2 if kind == "export" else 0)
            assert (new["version"], new["values"]) == (2, same)
        assert "spare" not in sensor.get()["tags"]

        if kind != "export":
            feed = service.client(shown["key"])
            assert feed.post(f"{sensor.path}/predict", content=readings(124, 132)).status_code == 200
            assert feed.get("/v1/sensors/states").status_code == 403
            assert (sensor.get()["waiting"], sensor.post("labels", results(0, 100))["batch"]) == (0, None)
            assert sensor.post("history", readings(0, 100), more=True)["batch"] is None
            receipt = Sensor(service, "states").post("labels", [{"id": 7, "y": "a"}])
            assert receipt["labels"]["corrected"] == 1
        sensor.change(ignore=["mode"], running="FI-2 > 0 and mode != Manual")
        stopped = [row["time"] for row in sensor.get("rows")["rows"] if not row["running"]]
        assert stopped == [at(row).replace("+00:00", "Z") for row in range(40, 46)]
        assert [lane["failures"] for lane in sensor.settle()["strategies"].values()] == [[]] * 8
