"""What release 0.2.0 stored opens whole, predicts as it did and goes on learning, by the public interface."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from adaptsense import SoftSensor
from adaptsense.storage import schema
from adaptsense.storage.database import Database
from tests.connect.parts import Connector
from tests.harness import Sensor, until
from tests.upgrade.make_files_0003 import (
    ENDS,
    HISTORY,
    SAMPLE,
    SOURCES,
    frame,
    further,
    plant,
    readings,
    results,
    write_plant,
)
from tests.upgrade.opening import each_kind, holds, shown_by, unpacked, upgraded

FILES = Path(__file__).parent / "0003"
CLOSE = 0.3  # to the truth. The shifted instrument, taken as it reads, puts a value 1.5 off


def assert_whole(sensor, shown):
    for part in ("rows", "predictions", "revisions"):
        assert holds(sensor.get(part), shown[part]), (sensor.name, part)
    assert holds(sensor.get("labels", revisions=True), shown["labels"]), sensor.name
    assert holds(sensor.get("labels", held=True), shown["held"]), sensor.name
    for part in ("strategies", "served"):
        assert holds(sensor.get("errors")[part], shown["errors"][part]), (sensor.name, part)
    served = sensor.get("errors")["served"]
    assert served["last_value"]["rows"] == served["rows"], sensor.name
    new, old = (
        [each["version"] for each in page["versions"]] for page in (sensor.get("versions"), shown["versions"])
    )
    assert new == old


def assert_predicts_as_before(sensor, shown, within):
    def predicted():
        return sensor.predict(further(sensor.name), dry_run=True)

    until(lambda: predicted()[0]["version"])  # an export's models are fitted again
    for new, old in zip(predicted(), shown["further"], strict=True):
        assert (new["version"], new["state"]) == (old["version"], old["state"]), sensor.name
        assert (new["values"] or {}) == pytest.approx(old["values"] or {}, rel=within), sensor.name
        for target, interval in (old["intervals"] or {}).items():
            assert new["intervals"][target] == pytest.approx(interval, rel=within), sensor.name
        if sensor.name != "stuck":  # whose values the release called good
            assert new["qualities"] == old["qualities"], sensor.name


def assert_learns(sensor, shown):
    name, end = sensor.name, ENDS[sensor.name]
    sensor.settle(60)  # the stuck lanes need no new data to carry on
    sensor.predict(readings(name, end, end + SAMPLE))
    sensor.post("labels", results(name, end, end + SAMPLE))
    for lane in sensor.settle(60)["strategies"].values():
        assert (lane["rows"], lane["failures"]) == (len(results(name, HISTORY, end + SAMPLE)), []), name
    (new,) = sensor.predict(readings(name, end + SAMPLE, end + SAMPLE + 1))
    truth, before = plant(end + SAMPLE)[1], shown["further"][0]["version"]
    assert new["version"] == before if name == "pinned" else new["version"] > before, name
    if name == "states":
        assert new["state"] == truth["state"]
    else:
        assert new["values"]["y"] == pytest.approx(truth["y"], abs=CLOSE), name
        assert new["qualities"]["y"] == "good", (name, new["reasons"])


@each_kind
def test_it_opens_whole_and_carries_on(kind, database_url, tmp_path):
    service, shown = upgraded(FILES, kind, database_url, tmp_path)
    sensors = [Sensor(service, name) for name in (["column"] if kind == "export" else shown)]
    with service:
        for sensor in sensors:
            assert_whole(sensor, shown[sensor.name])
        if kind == "export":
            service.spawn("worker")
        for sensor in sensors:
            # An export holds no models, so today's methods are fitted to each version's labels.
            assert_predicts_as_before(sensor, shown[sensor.name], 1e-3 if kind == "export" else 1e-6)
        if kind != "export":
            assert Sensor(service, "stuck").get()["pending"]
            service.spawn("worker")
        for sensor in sensors:
            assert_learns(sensor, shown[sensor.name])


def test_the_arrays_of_its_checks_are_dropped(tmp_path):
    path = unpacked(FILES, "database", tmp_path / "database")

    def parts_with_norms():
        with closing(sqlite3.connect(path)) as stored:
            return sum(
                b'"norms.' in zlib.decompress(data) for (data,) in stored.execute("SELECT data FROM parts")
            )

    assert parts_with_norms()
    with closing(Database(f"sqlite:///{path}")) as database, database.write() as connection:
        schema.upgrade(connection)
    assert not parts_with_norms()


def test_a_saved_sensor(tmp_path):
    shown, end = shown_by(FILES)["saved"], ENDS["shifted"]
    with SoftSensor.load(unpacked(FILES, "saved", tmp_path / "saved")) as sensor:
        assert holds(sensor.errors["strategies"], shown["errors"]["strategies"])
        assert sensor.predictions()["y"].tolist() == shown["served"]
        predicted = sensor.predict(frame(further("shifted")), dry_run=True)
        assert predicted["quality"].tolist() == shown["further"]["quality"]
        for column in ("y", "y low", "y high", "version"):
            assert predicted[column].tolist() == pytest.approx(shown["further"][column], rel=1e-6)

        sensor.predict(frame(readings("shifted", end, end + SAMPLE)))
        sensor.learn(frame(results("shifted", end, end + SAMPLE)))
        new = sensor.predict(frame(readings("shifted", end + SAMPLE, end + SAMPLE + 1))).iloc[0]
        assert (new["version"], new["quality"]) == (predicted["version"].max() + 1, "good")
        assert new["y"] == pytest.approx(plant(end + SAMPLE)[1]["y"], abs=CLOSE)


def test_the_connector_sends_its_spool_and_reads_on(service, tmp_path):
    sensor = service.sensor(name="fed")
    sensor.post("history", readings("fed", 0, 100), more=True)
    sensor.post("history", results("fed", 0, 100))
    sensor.settle()
    # The plant's database no longer has the spooled rows. A source's mark goes by its file's whole path, so
    # the stored marks do not apply in this folder.
    spooled, end = HISTORY + 2 * SAMPLE, HISTORY + 3 * SAMPLE
    write_plant(tmp_path, readings("fed", spooled, end), results("fed", spooled, end))
    connector = Connector(tmp_path, service, SOURCES)
    unpacked(FILES, "spool", connector.state / "spool.db")
    rows, labels = (part("fed", 0, 100) + part("fed", HISTORY, end) for part in (readings, results))
    with connector:
        until(lambda: len(sensor.get("rows")["rows"]) >= len(rows), 40)
        until(lambda: len(sensor.get("labels")["labels"]) >= len(labels), 40)
    assert [row["tags"]["TI1"] for row in sensor.get("rows")["rows"]] == [row["TI1"] for row in rows]
    assert [label["value"] for label in sensor.get("labels")["labels"]] == [label["y"] for label in labels]
