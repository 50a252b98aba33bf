"""Changing what serves, pausing, adding strategies, and reading how a sensor got where it is."""

import csv
import io
from xml.etree import ElementTree

import pytest

from tests.plants import as_rows, drifting

PLANT = drifting()
ROW = [{"x1": 1, "x2": 0, "x3": 0, "x4": 1}]


@pytest.fixture
def sensor(each_service):
    sensor = each_service.sensor(strategies=["sable-2", "last-value"])
    sensor.post("history", as_rows(PLANT, 0, 120))
    sensor.post("batches", as_rows(PLANT, 120, 160))
    sensor.settle()
    return sensor


def serving(sensor):
    sensor.settle()
    (prediction,) = sensor.predict(ROW, dry_run=True)
    return prediction["strategy"], prediction["version"]


def actions(sensor):
    return [entry["action"] for entry in sensor.get("audit")["entries"]][::-1]


def test_a_rollback_pins_what_serves_while_lanes_carry_on(sensor):
    sensor.call("PUT", "pin", json={"version": 1})
    sensor.post("batches", as_rows(PLANT, 160, 200))
    assert serving(sensor) == ("sable-2", 1)
    assert [(v["version"], v["serving"]) for v in sensor.get("versions")["versions"]] == [
        (3, False),
        (2, False),
        (1, True),
    ]
    sensor.call("DELETE", "pin")
    assert serving(sensor) == ("sable-2", 3)
    sensor.change(serve="last-value")
    assert serving(sensor) == ("last-value", 3)
    assert actions(sensor) == [
        "create sensor",
        "complete history",
        "pin version",
        "unpin version",
        "change settings",
    ]
    assert sensor.get("audit")["entries"][0]["detail"] == {"serve": {"from": "sable-2", "to": "last-value"}}


def test_a_paused_sensor_scores_but_does_not_learn(sensor):
    sensor.change(paused=True)
    sensor.post("batches", as_rows(PLANT, 160, 200))
    assert serving(sensor) == ("sable-2", 2)
    assert sensor.settle()["rows"] == 80
    sensor.change(paused=False)
    sensor.post("batches", as_rows(PLANT, 200, 201))
    assert serving(sensor) == ("sable-2", 3)
    assert sensor.get("versions/3")["outputs"]["y"]["first_new_batch"] == 2


def test_a_strategy_added_later_catches_up_to_the_same_errors(sensor):
    sensor.post("batches", as_rows(PLANT, 160, 200))
    before = sensor.settle()["strategies"]
    sensor.change(strategies=["last-value"])
    assert list(sensor.settle()["strategies"]) == ["last-value"]
    assert serving(sensor)[0] == "last-value"
    sensor.change(strategies=["last-value", "sable-2"])
    assert sensor.settle()["strategies"] == before


@pytest.mark.parametrize(
    ("changes", "status", "named"),
    [
        ({"task": "classify"}, 409, "task"),
        ({"targets": ["z"]}, 422, "no usable label for z"),
        ({"serve": "batch"}, 422, "not among"),
        ({"strategies": ["sable-2", "batch"], "serve": "batch"}, 409, "no version"),
        ({"strategies": ["sable-2", "magic"]}, 422, "magic"),
        ({"min_rows": 0}, 422, "min_rows"),
        ({"colour": "red"}, 422, "colour"),
    ],
)
def test_a_refused_change_changes_nothing(sensor, changes, status, named):
    before = sensor.get() | {"verdict": None}  # whose ages go on
    reply = sensor.service.http.patch(sensor.path, json=changes)
    assert (reply.status_code, named in reply.json()["detail"]) == (status, True)
    assert sensor.get() | {"verdict": None} == before


def test_polling_costs_nothing_until_something_changes(sensor):
    http = sensor.service.http
    first = http.get(f"{sensor.path}/errors")
    again = {"headers": {"If-None-Match": first.headers["ETag"]}, "params": {"since": first.json()["cursor"]}}
    assert http.get(f"{sensor.path}/errors", **again).status_code == 304
    sensor.post("batches", as_rows(PLANT, 160, 200))
    sensor.settle()
    lane = http.get(f"{sensor.path}/errors", **again).json()["strategies"]["sable-2"]
    assert (lane["rows"], [batch["batch"] for batch in lane["batches"]]) == (80, [2])


def test_deleting_frees_the_name(sensor):
    assert sensor.service.http.delete(sensor.path).status_code == 204
    assert sensor.service.http.get(sensor.path).status_code == 404
    assert sensor.service.sensor(name=sensor.name).get()["rows"] == 0


def test_pages_follow_on_and_cover_a_range(sensor):
    url, ids = f"{sensor.path}/rows?from=11&to=36&limit=10&format=csv", []
    while url:
        page = sensor.service.http.get(url)
        ids += [row["id"] for row in csv.DictReader(io.StringIO(page.text))]
        url = page.links.get("next", {}).get("url")
    assert ids == [f"r{key}" for key in range(10, 35)]


def test_a_formula_stays_text_in_every_csv(each_service):
    sensor = each_service.sensor()
    sensor.post("history", [{"id": "=1+1", "@tag": -5, "y": "+SUM(A1)"}])
    sensor.settle()
    sensor.predict([{"id": "-2+3", "@tag": None}])
    cells = set()
    for part in ("rows", "labels", "predictions"):
        text = sensor.service.http.get(f"{sensor.path}/{part}", headers={"Accept": "text/csv"}).text
        cells |= {cell for row in csv.reader(io.StringIO(text)) for cell in row}
    assert {"'=1+1", "'@tag", "'+SUM(A1)", "'-2+3"} <= cells
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == ["-5.0"]


def test_a_chart_keeps_a_single_spike(each_service):
    sensor = each_service.sensor(strategies=["sable-0"])
    sensor.post("history", as_rows(PLANT, 0, 120))
    sensor.settle()
    answers = sensor.predict([ROW[0] | {"x1": 3 if row == 1234 else 0} for row in range(3000)])
    chart = sensor.get("series", points=20)["outputs"]["y"]
    assert len(chart["predictions"]["time"]) <= 20
    assert max(chart["predictions"]["max"]) == answers[1234]["values"]["y"] > answers[0]["values"]["y"]
    assert max(chart["labels"]["max"]) == PLANT.results["y"][:120].max()


def test_pipelines_trials_and_similarity_can_be_read(each_service):
    sensor = each_service.sensor(strategies=["batch-smac", "batch"], search={"trials": 3, "space": "paper"})
    sensor.post("history", as_rows(PLANT, 0, 120))
    sensor.post("batches", as_rows(PLANT, 120, 160))
    sensor.settle()
    assert {trial["batch"] for trial in sensor.get("trials")["trials"]} == {0, 1}
    assert {trial["batch"] for trial in sensor.get("trials", strategy="batch")["trials"]} == {0}
    assert sensor.get("similarity", strategy="batch")["matrix"] == [[1, 1], [1, 1]]
    assert sensor.get("versions/2/pipeline")["net"]["transitions"]
    for form in ("pnml", "svg"):
        document = sensor.service.http.get(f"{sensor.path}/versions/2/pipeline", params={"format": form}).text
        assert ElementTree.fromstring(document).tag.endswith(form)
    assert sensor.get("scored")["labels"] == PLANT.results["y"][120:160].tolist()
