"""What release 0.1.0 stored opens whole, on both databases, and carries on."""

from pathlib import Path

import pytest

from tests.harness import Sensor, until
from tests.upgrade.make_files import at, readings, results
from tests.upgrade.opening import each_kind, holds, upgraded

FILES = Path(__file__).parent / "0001"


@each_kind
def test_it_opens_whole_and_carries_on(kind, database_url, tmp_path):
    service, shown = upgraded(FILES, kind, database_url, tmp_path)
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
