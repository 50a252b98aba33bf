"""Held results, wrong clocks, changed units and the verdict, through the service."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from adaptsense.online.strategies.last_value import LastValue
from adaptsense.server.intake import accepting
from adaptsense.server.queries import errors, overview, stored_data
from adaptsense.storage.database import now
from tests.harness import sqlite_only
from tests.plants import as_rows, drifting, run, settings_for

NOW = datetime.now(UTC).replace(second=0, microsecond=0)
_RNG = np.random.default_rng(0)
X = np.cumsum(_RNG.normal(size=(900, 2)), axis=0)
X = X - np.array([np.convolve(column, np.ones(30) / 30, "same") for column in X.T]).T
Y = 20 + X[:, 0] - 0.5 * X[:, 1] + 0.05 * _RNG.normal(size=900)


def at(row, end=400):
    """Five-minute rows, of which `end` is the present."""
    return (NOW + timedelta(minutes=5 * (row - end))).isoformat()


def rows(first, last, end=400, *, labelled=False):
    return [
        {"time": at(row, end), "a": X[row, 0], "b": X[row, 1], **({"y": Y[row]} if labelled else {})}
        for row in range(first, last)
    ]


def live(site, end=400):
    """A sensor with a proven record, whose rows reach row 399."""
    site.create(strategies=["auto", "last-value"], auto={"search": False})
    site.send("history", rows(20, 200, end, labelled=True))
    for first in range(200, 400, 20):
        site.work()
        site.send("predict", rows(first, first + 20, end))
        site.send("labels", [{"time": at(row, end), "y": Y[row]} for row in range(first, first + 20)])
    site.work()
    return site


def verdict(site):
    found = overview.describe(site.service, site.name)["verdict"]
    return found["level"], [finding["title"] for finding in found["findings"]]


def answer(site, row):
    site.work()
    return site.send("predict", rows(row, row + 1))["predictions"][0]


def statuses(site):
    page = stored_data.labels(
        site.service, "plant", stored_data.Selection(at(400)), revisions=False, waiting=None, target=None
    )
    return [label["status"] for label in page.items]


def test_slips_are_held_scored_and_set_aside(site):
    assert verdict(live(site)) == ("good", ["Beats the last lab value"])
    for row in (400, 401):
        assert answer(site, row)["values"]["y"] == pytest.approx(Y[row], abs=0.3)
        assert site.send("labels", [{"time": at(row), "y": 10 * Y[row]}])["held"] == row - 399
    held = answer(site, 402)
    assert (held["qualities"], held["reasons"]) == ({"y": "uncertain"}, ["a lab result for y is held"])
    assert (statuses(site), "A lab result is held" in verdict(site)[1]) == (["held"] * 2, True)
    assert site.errors()["auto"]["batches"][-1]["mae"]["y"] > 100
    site.send("labels", [{"time": at(402), "y": Y[402]}])
    after = answer(site, 403)
    assert (after["quality"], after["values"]["y"]) == ("good", pytest.approx(Y[403], abs=0.3))
    assert statuses(site) == ["set aside", "set aside", "matched"]


def test_the_served_error_is_also_given_without_results_that_are_not_believed(site):
    def served():
        site.work()
        return errors.document(site.service, site.name, None, unless=())[1]["served"]

    site.create(strategies=["last-value"])
    site.send("history", rows(300, 400, labelled=True))
    for row, value in ((400, Y[400]), (401, 100 * Y[401]), (402, Y[402])):
        answer(site, row)
        site.send("labels", [{"time": at(row), "y": value}])
    error = pytest.approx((abs(Y[400] - Y[399]) + abs(Y[402] - Y[400])) / 2)
    without = {"y": {"left_out": 1, "results": 2, "mae": error, "last_value_mae": error}}
    assert (served()["believed"], served()["mae"]["y"] > 100) == (without, True)
    site.send("labels", [{"time": at(401), "y": 1e20}])  # beside which the others vanish in a sum
    assert (served()["believed"], served()["mae"]["y"] > 1e19) == (without, True)
    accepting.accept(site.service, "test", "plant", None, at(401), None)
    assert served()["believed"] == {}


@sqlite_only
def test_a_corrected_typo_inflates_no_error(site):
    before = live(site).errors()["last-value"]["mae"]["y"]
    for row, value in ((400, 1000 * Y[400]), (401, Y[401]), (400, Y[400])):
        answer(site, row)
        site.send("labels", [{"time": at(row), "y": value}])
    site.work()
    assert site.errors()["last-value"]["mae"]["y"] == pytest.approx(before, rel=0.05)
    assert statuses(site) == ["matched"] * 2


@pytest.mark.parametrize("by", ["a person", "the next result"])
@sqlite_only
def test_a_real_step_is_followed(site, by):
    answer(live(site), 400)
    site.send("labels", [{"time": at(400), "y": 70}])
    if by == "a person":
        assert accepting.accept(site.service, "test", "plant", None, at(400), None)["accepted"] == 1
        site.change(limits={"y": [0, 1]})  # which judges every result afresh
    else:
        answer(site, 401)
        site.send("labels", [{"time": at(401), "y": 70}])
    site.work()
    assert set(statuses(site)) == {"matched"}
    assert site.lane("last-value").version(10**6).fits["y"].model.recipe == {"value": 70}


def test_faults_give_the_same_errors_in_the_service_and_the_backtest(site, engine):
    dataset, names = drifting(), ["auto", "sable-2", "batch", "last-value"]
    x, y = dataset.rows.x.copy(), dataset.results["y"].copy()
    x[130:150, 0], x[170:, 1], x[205:210, 0], y[[50, 159, 199]], y[220:] = (
        40,
        x[170:, 1] + 9,
        np.nan,
        300,
        y[220:] + 30,
    )
    dataset = replace(dataset, rows=replace(dataset.rows, x=x), results={"y": y})
    settings = settings_for(strategies=names)
    site.create(**settings.model_dump()).send("history", as_rows(dataset, 0, 120))
    for start in range(120, 240, 40):
        site.send("batches", as_rows(dataset, start, start + 40))
    site.work()
    assert site.errors() == run(dataset, settings, names, engine).errors()["strategies"]


@pytest.mark.parametrize("form", ["row", "labelled row", "reading"])
@sqlite_only
def test_a_time_years_ahead_is_rejected_by_row(site, form):
    site.create().send("history", rows(390, 400, labelled=True))
    table = [*rows(400, 401), {"time": "2099-01-01T00:00:00Z", "a": 1, "b": 1, "y": 3}]
    if form == "reading":
        table = f"time,tag,value\n{at(400)},a,1\n2099-01-01T00:00:00Z,a,2"
    reply = site.send("batches" if form == "labelled row" else "predict", table)
    assert [(each["row"], "future" in each["reason"]) for each in reply["rejected"]] == [(2, True)]
    sensor = site.lane().sensor
    assert max([sensor.newest, *(last.time for last in sensor.schema.held.values())]) < now() + 10**9


@pytest.mark.parametrize("end", [10**6, -(10**6), 0])
@sqlite_only
def test_past_and_simulated_times_keep_working(site, end):
    site.create().send("history", rows(0, 300, end, labelled=True))
    assert site.send("predict", rows(300, 900, end))["rejected"] == []
    assert site.send("predict", [{"time": at(900 + 14 * 288, end), "a": 1}])["rejected"] == []


@sqlite_only
def test_a_changed_unit_in_the_header_is_doubted_until_it_is_rescaled(site):
    def csv(unit, first, last, offset=0):
        lines = (f"{at(row)},{X[row, 0] + offset},{X[row, 1]},{Y[row]}" for row in range(first, last))
        return "\n".join([f"time,a ({unit}),b,y", *lines])

    site.create(strategies=["auto"], auto={"search": False}).send("history", csv("barg", 20, 400))
    site.work()
    (changed,) = site.send("predict", csv("bara", 400, 401, 1.013))["predictions"]
    assert "a (barg) is in another unit" in changed["reasons"]
    site.change(rescale=[{"tag": "a (barg)", "from": at(400), "offset": -1.013}])
    (mended,) = site.send("predict", csv("bara", 401, 402, 1.013))["predictions"]
    assert (mended["quality"], mended["values"]["y"]) == ("good", pytest.approx(Y[401], abs=0.3))


@sqlite_only
def test_quality_goes_by_target(site):
    site.create(targets=["y", "z"], strategies=["auto"], auto={"search": False})
    site.send("history", [row | {"y": row["a"], "z": row["b"]} for row in rows(20, 400)])
    site.work()
    (lost,) = site.send("predict", [{"time": at(400), "b": X[400, 1]}])["predictions"]
    assert (lost["quality"], lost["qualities"]) == ("bad", {"y": "bad", "z": "good"})


@sqlite_only
def test_recent_misses_outweigh_a_long_good_record(site):
    live(site, end=460)
    site.change(paused=True)
    for first in range(400, 460, 10):
        site.send("predict", rows(first, first + 10, 460))
        site.send(
            "labels",
            [{"time": at(row, 460), "y": Y[399] + 0.01 * (row % 3)} for row in range(first, first + 10)],
        )
    site.change(paused=False)
    site.work()
    assert "The recent error is high" in verdict(site)[1]


@pytest.mark.parametrize(("end", "title"), [(411, "No row for "), (400 + 6 * 288, "No row for 6 d")])
@sqlite_only
def test_an_old_value_stays_old_whatever_is_backfilled(site, end, title):
    live(site, end).send("predict", rows(5, 6, end))
    level, titles = verdict(site)
    assert (level, titles[0].startswith(title)) == ("caution", True)


@sqlite_only
def test_a_silent_lab_ends_the_green(site):
    end = 400 + 40 * 288
    live(site, end).send("predict", [{"time": at(end - 1, end), "a": 0, "b": 0}])
    assert "No lab result for 40 d" in verdict(site)[1]


def test_the_verdict_and_held_results_over_http(service):
    sensor = service.sensor()
    sensor.post("history", rows(300, 400, labelled=True))
    sensor.settle()
    sensor.predict(rows(400, 401))
    sensor.post("labels", [{"time": at(400), "y": 2000}])
    (held,) = sensor.get("labels", held=True)["labels"]
    metrics = service.http.get("/metrics").text
    assert f'adaptsense_sensor_verdict{{level="caution",sensor="{sensor.name}"}} 1.0' in metrics
    assert f'adaptsense_sensor_held{{sensor="{sensor.name}"}} 1.0' in metrics
    assert sensor.call("POST", "labels/accept", json={"id": held["id"]})["accepted"] == 1
    assert (sensor.get()["held"], sensor.get("audit")["entries"][0]["action"]) == (0, "accept label")


@sqlite_only
def test_the_verdict_follows_the_sensors_state(site, monkeypatch):
    def fail(*_):
        raise MemoryError

    assert verdict(site.create()) == ("neutral", ["Waiting for history"])
    site.send("history", rows(390, 400, labelled=True))
    assert verdict(site) == ("bad", ["No worker is running", "Training"])
    with monkeypatch.context() as patched:
        patched.setattr(LastValue, "start", fail)
        site.work()
    assert verdict(site) == ("bad", ["Training failed"])
    site.send("batches", rows(400, 401, labelled=True))
    site.work()
    monkeypatch.setattr(LastValue, "adapt", fail)
    site.send("batches", rows(401, 402, labelled=True))
    site.work()
    assert verdict(site)[1][0] == "The last adaptation failed"
