"""Wrong rows are corrected or deleted, and nothing of them lingers."""

import logging

import pytest

from adaptsense.domain.problems import BadInput
from adaptsense.online.strategies.last_value import LastValue
from adaptsense.server.admin import lifecycle
from adaptsense.server.intake import receiving
from adaptsense.server.queries import model_history, overview, tag_health
from adaptsense.storage.windows import RowReader
from tests.harness import sqlite_only
from tests.plants import as_rows
from tests.server.site import PLANT
from tests.server.test_revisions import at

FUTURE = "2099-01-01T00:00:00Z"


@pytest.fixture(autouse=True)
def _any_time_is_accepted(monkeypatch):
    """As by release 0.1.0, which may have left such rows behind."""
    monkeypatch.setattr(receiving, "clock_of", lambda sensor: None)


def seen(site, call, table):
    site.send(call, table)
    lane = site.lane()
    with site.service.database.read() as connection:
        rows = lane.sensor.view.rows(RowReader(connection, lane.sensor.id, lane.sensor.width).latest(100))
    return [[None if cell != cell else cell for cell in row] for row in rows.x.tolist()]


@pytest.mark.parametrize("name", ["auto", "sable-2", "baseline", "cumulative"])
@sqlite_only
def test_corrected_readings_leave_no_trace_in_a_model_or_its_range(site, name):
    settings, table = {"strategies": [name], "search": {"tune": False}}, as_rows(PLANT, 0, 200)
    wrong = [row | {"x1": 999} if key in (50, 130) else row for key, row in enumerate(table)]
    sensors = site.create(**settings), site.named("clean").create(**settings)
    for each, rows in zip(sensors, (wrong, table), strict=True):
        each.send("history", rows[:120])
        each.send("batches", rows[120:160])
        each.send("batches", rows[160:])
    site.work()
    assert site.correct([{"id": f"r{key}", "x1": table[key]["x1"]} for key in (50, 130)])["rows"] == 2
    site.work()
    mended, clean = ([p["values"] for p in each.answers()] for each in sensors)
    assert mended == clean
    assert tag_health.tag_health(site.service, "plant")["tags"][0]["training_range"][1] < 5
    assert "already stored" in site.send("batches", wrong[130:131])["rejected"][0]["reason"]


def test_a_deleted_row_from_the_future_leaves_the_latest_time_and_the_horizon(site):
    site.create().send("history", [{"time": at(minute), "a": minute, "y": 1} for minute in range(5)])
    site.send("batches", [{"time": FUTURE, "a": 1, "y": 50}])
    site.work()
    assert site.delete_rows(start="2098-01-01T00:00:00Z") == {
        "rows": 1,
        "withdrawn": 1,
        "batch": 2,
        "rejected": [],
        "notes": [],
    }
    site.send("batches", [{"time": at(10), "a": 3, "y": 2}])
    site.send("batches", [{"time": at(11), "a": 3, "y": 5}])
    site.work()
    described = overview.describe(site.service, "plant")
    assert (described["rows"], described["span"][1]) == (7, "2026-03-01T00:11:00Z")
    assert (site.errors()["last-value"]["rows"], site.errors()["last-value"]["mae"]) == (
        2,
        {"y": (1 + 3) / 2},
    )
    assert not site.send("predict", [{"a": 1}])["predictions"][0]["time"].startswith("2099")
    entry = model_history.audit_log(site.service, "plant", None, 1)[0]
    assert (entry["action"], entry["detail"]["first"]) == ("delete rows", FUTURE)


def test_held_copies_of_a_wrong_reading_are_mended(site):
    def events(*lines):
        return "\n".join(["time,tag,value", *(f"{at(minute)},{tag},{value}" for minute, tag, value in lines)])

    site.create().send("history", events((0, "a", 1), (0, "b", 1), (0, "y", 1), (1, "a", 999), (2, "b", 2)))
    site.correct([{"time": at(1), "a": 5}])
    assert seen(site, "predict", events((3, "b", 3))) == [[1, 1], [5, 1], [5, 2], [5, 3]]
    site.delete_rows("_2")
    assert seen(site, "predict", events((4, "b", 4))) == [[1, 1], [1, 2], [1, 3], [1, 4]]
    site.send("predict", f"time,tag,value\n{FUTURE},a,7")
    site.delete_rows(start="2098-01-01")
    assert seen(site, "predict", events((5, "b", 5)))[-1] == [1, 5]


def test_a_result_with_a_sample_time_finds_another_row(site):
    site.create().send(
        "history", [{"id": f"r{m}", "time": at(m), "a": m, "y": None if m else 1} for m in range(5)]
    )
    site.send("labels", [{"time": at(3.5), "y": 9}])
    site.delete_rows("r3")
    labels, times, *_ = site.training()["y"]
    assert (labels, len(times)) == ([1, 9], 3)


def test_a_row_can_move_and_lose_a_reading(site):
    site.create().send(
        "history",
        [
            {"id": "a", "time": at(0), "x": 1, "w": 1, "y": 1},
            {"id": "b", "time": FUTURE, "x": 2, "w": 2, "y": 2},
        ],
    )
    reply = site.correct([{"id": "b", "time": at(-5), "x": "Bad"}, {"id": "c", "time": at(1), "x": 1}])
    assert (reply["rows"], reply["rejected"][0]["reason"]) == (1, "no stored row has the id 'c'")
    labels, _, _, cells = site.training()["y"]
    assert (labels, cells) == ([2, 1], {"w": [2, 1], "x": [None, 1]})


@pytest.mark.parametrize("which", [{}, {"ids": ["r1"], "start": "1"}, {"ids": ["r1", "nosuch"]}])
def test_a_doubtful_deletion_deletes_nothing(site, which):
    site.fill(["last-value"])
    with pytest.raises(BadInput):
        site.delete_rows(*which.get("ids", ()), start=which.get("start"))
    assert overview.describe(site.service, "plant")["rows"] == 200


def test_rows_are_mended_over_http_by_an_admin(each_service):
    sensor = each_service.sensor()
    sensor.post("history", as_rows(PLANT, 0, 10))
    key = each_service.http.post("/v1/keys", json={"name": "feed", "scope": "write"}).json()["key"]
    assert each_service.client(key).delete(f"{sensor.path}/rows?id=r1").status_code == 403
    assert sensor.call("DELETE", "rows", params={"from": 3, "to": 6, "dry_run": True})["rows"] == 3
    assert sensor.call("DELETE", "rows", params={"id": ["r1", "r2"], "reason": "a test"})["rows"] == 2
    assert sensor.call("PATCH", "rows", content="id,x1\nr0,7")["rows"] == 1
    rows = sensor.get("rows")["rows"]
    assert (len(rows), rows[0]["tags"]["x1"], rows[0]["tags"]["x2"]) == (8, 7, PLANT.rows.x[0, 1])
    assert [entry["action"] for entry in sensor.get("audit")["entries"][:2]] == [
        "correct rows",
        "delete rows",
    ]


def test_lanes_learn_of_a_gap_that_is_filled(site):
    site.create(running="feed > 5").send(
        "history", [{"id": "a", "feed": 9, "x": 1, "y": 1}, {"id": "b", "x": 1, "y": 2}]
    )
    site.work()
    assert site.send("batches", [{"id": "b", "feed": 0}])["batch"] == 1
    site.work()
    assert site.send("predict", [{"feed": 9, "x": 1}])["predictions"][0]["values"] == {"y": 1}


def test_an_id_is_the_same_however_its_neighbours_are_written(site):
    site.create().send("history", "id,x,y\n7.0,1,1\nabc,2,2\n7,1,1")
    assert site.send("batches", "id,x\n7.0,1\n8.0,2")["rows"] == 1
    assert site.send("labels", [{"id": 8, "y": 3}, {"id": "7.00", "y": 1}])["labels"]["waiting"] == 0
    assert overview.describe(site.service, "plant")["rows"] == 3


@pytest.mark.parametrize("name", ["auto", "cumulative-smac"])
def test_deleting_a_sensor_while_its_lanes_work_is_quiet(site, monkeypatch, caplog, name):
    strategy = type(site.service.strategy(name))
    method = "start" if name == "auto" else "search"
    original = getattr(strategy, method)

    def deleting(*arguments):
        lifecycle.delete(site.service, "test", "plant")
        return original(*arguments)

    monkeypatch.setattr(strategy, method, deleting)
    site.fill([name])
    assert [record.message for record in caplog.records if record.levelno >= logging.WARNING] == []


def test_a_failure_without_a_message_has_a_reason(site, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(LastValue, "adapt", fail)
    assert (
        site.fill(["last-value"]).errors()["last-value"]["failures"][0]["reason"]
        == "adaptation failed for y: MemoryError"
    )
