"""A historian's files and the lab's, through REST, the command and the library."""

import json
import re
from itertools import count

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import adaptsense
from adaptsense.cli import app
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.library import inputs
from adaptsense.online.replay import Dataset
from adaptsense.online.replay.alignment import misalignments
from tests.harness import Sensor

TIMES = pd.date_range("2026-01-05", periods=480, freq="10min", name="time")
ROWS = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (480, 2)).round(2), TIMES, ["flow", "temp"])
LAB = (ROWS.flow + ROWS.temp).round(2).rename("y").to_frame().iloc[20:460:10]
BERLIN = ROWS.tz_localize("UTC").tz_convert("Europe/Berlin")
LOCAL_LAB = LAB.shift(freq="1h")
QUICK = {"targets": ["y"], "strategies": ["last-value"]}
NAMES = (f"pairing{n}" for n in count())


def counted(frame):
    return frame.assign(ID=range(1, len(frame) + 1))


def onboard(service, tables, options=(), settings=QUICK, **query):
    name = next(NAMES)
    files = [("files", ("f", t if isinstance(t, bytes) else t.to_csv())) for t in tables]
    data = {"sensor": json.dumps({"name": name, **settings}), "options": json.dumps(options)}
    return Sensor(service, name), service.http.post("/v1/onboard", data=data, files=files, params=query)


def paired(sensor):
    """By result, the sum of its row's readings."""
    rows = {row["id"]: row["tags"] for row in sensor.get("rows", limit=1000)["rows"]}
    assert len(rows) == len(ROWS)
    return [rows[label["id"]]["flow"] + rows[label["id"]]["temp"] for label in sensor.get("labels")["labels"]]


CASES = {
    "own counters": [counted(ROWS), counted(LAB)],
    "a counter in the lab's alone": [ROWS, counted(LAB)],
    "a counter in each export": [counted(ROWS[:240]), counted(ROWS[240:]), LAB],
    "true ids": [counted(ROWS), LAB.assign(ID=counted(ROWS).ID)],
    "the lab has a temp": [ROWS, LAB.assign(temp=20.5).shift(freq="3min")],
    "the lab has a temp and a counter": [counted(ROWS), counted(LAB.assign(temp=20.5))],
    "a LIMS has a temp": [ROWS, LAB.assign(temp=20.5).melt(var_name="analyte", ignore_index=False)],
    "one of the lab's times is empty": [
        ROWS,
        counted(LAB).reset_index().reindex(range(len(LAB) + 1)).fillna({"ID": 99}),
    ],
    "two long exports": [
        ROWS[["flow"]].melt(ignore_index=False),
        ROWS[["temp"]].shift(freq="-7s").melt(ignore_index=False),
        LAB,
    ],
    "two exports": [ROWS[["flow"]], ROWS[["temp"]], LAB],
    "two exports on other clocks": [counted(ROWS[["flow"]]), counted(ROWS[["temp"]].shift(freq="-7s")), LAB],
    "the second export has the results": [ROWS[["flow"]], ROWS[["temp"]].join(LAB)],
}


@pytest.mark.parametrize("tables", CASES.values(), ids=CASES)
def test_each_result_finds_its_row(service, tables):
    sensor, reply = onboard(service, tables)
    assert (reply.status_code, reply.json().get("notes")) == (201, [])
    assert paired(sensor) == pytest.approx(LAB.y.tolist())
    dataset = dataset_of(tables)
    at = ~np.isnan(dataset.results["y"])
    assert (len(dataset), dataset.rows.x[at].sum(axis=1)) == (len(ROWS), pytest.approx(LAB.y.tolist()))


def dataset_of(frames):
    settings, uploads = SensorSettings(**QUICK), []
    for frame in frames:
        uploads.append(inputs.read(frame, settings, list(uploads))[0])
    return Dataset.of_uploads(settings, *uploads)


def test_the_same_holds_for_later_requests(each_service):
    sensor = Sensor(each_service, next(NAMES))
    each_service.http.post("/v1/sensors", json={"name": sensor.name, **QUICK})
    sensor.post("history", counted(ROWS[["flow"]]).to_csv(), more=True)
    sensor.post("history", ROWS[["temp"]].shift(freq="-7s").to_csv(), more=True)
    sensor.post("history", LAB[:20].assign(temp=20.5).to_csv())
    assert "paired by time" in sensor.post("labels", counted(LAB[20:30]).to_csv())["notes"][0]
    assert "the lab's" in sensor.post("batches", LAB[30:].assign(temp=20.5).to_csv())["notes"][0]
    assert paired(sensor) == pytest.approx(LAB.y.tolist())
    later = pd.DataFrame({"flow": 1.5, "y": 100}, TIMES[-1:] + pd.Timedelta("10min"))
    assert sensor.post("batches", later.to_csv())["rows"] == 1


def test_a_lab_without_a_zone_gets_the_rows_or_a_refusal(service):
    assert "Set `zone`" in onboard(service, [BERLIN, LOCAL_LAB])[1].json()["detail"]
    assert "Set `zone`" in onboard(service, [ROWS, LAB.tz_localize("+01:00")])[1].json()["detail"]
    for made in (
        onboard(service, [BERLIN.tz_localize(None), LOCAL_LAB], [{"zone": "Europe/Berlin"}, {}]),
        onboard(service, [BERLIN, LAB], settings=QUICK | {"zone": "UTC"}),
    ):
        assert paired(made[0]) == pytest.approx(LAB.y.tolist())
    dataset = dataset_of([BERLIN, LOCAL_LAB])
    assert dataset.rows.x[~np.isnan(dataset.results["y"])].sum(axis=1) == pytest.approx(LAB.y.tolist())


def test_a_first_files_options_hold_for_the_next_such_file(each_service):
    def written(frame):
        frame = frame.rename(columns={"temp": "темп"})
        return frame.to_csv(date_format="%d/%m/%Y %H:%M").encode("cp1251")

    options = {"day_order": "dmy", "encoding": "cp1251", "zone": "+01:00"}
    lab = LAB.to_csv(date_format="%m/%d/%Y %H:%M").encode()
    tables = [written(ROWS[:-1].shift(freq="1h")), lab]
    sensor, _ = onboard(each_service, tables, [options, {"day_order": "mdy", "zone": "UTC"}])
    reply = sensor.post("predict", written(ROWS[-1:].shift(freq="1h")))
    assert reply["predictions"][0]["time"][:16] == "2026-01-08T07:50"
    assert sensor.get("rows", limit=1000)["rows"][-1]["tags"] == {
        "flow": ROWS.flow.iloc[-1],
        "темп": ROWS.temp.iloc[-1],
    }
    assert sensor.post("labels", "time,y\n01/08/2026 07:50,100")["labels"]["new"] == 1


@pytest.mark.parametrize(("hours", "words"), [(1, "1 h before.*dead time"), (-5.5, "5.5 h after.*`zone`")])
def test_results_that_fit_at_another_time_are_told(service, tmp_path, hours, words):
    lab = LAB.shift(freq=f"{hours}h")
    for query in ({}, {"dry_run": True}):
        assert re.search(words, onboard(service, [ROWS, lab], **query)[1].json()["notes"][0])
    with pytest.warns(UserWarning, match=words):
        adaptsense.backtest(ROWS, lab, label_delay=0, **QUICK)
    for name, frame in {"a": ROWS[["flow"]], "b": ROWS[["temp"]], "lab": lab}.items():
        frame.to_csv(tmp_path / name)
    command = f"backtest {tmp_path}/a {tmp_path}/b --labels {tmp_path}/lab --target y --strategy last-value"
    assert re.search(words, CliRunner().invoke(app, command).stderr)


@pytest.mark.parametrize("seed", range(5))
def test_results_that_fit_nowhere_raise_no_doubt(seed):
    walks = np.random.default_rng(seed).normal(size=(len(ROWS), 6)).cumsum(axis=0)
    frame = pd.DataFrame(walks, TIMES, [*"abcde", "y"])
    assert not list(misalignments(dataset_of([frame.drop(columns="y"), frame[["y"]][:: 10 + 4 * seed]])))


@pytest.mark.parametrize("status", ["Z9", "unverified"])
def test_an_unknown_status_among_known_ones_is_held(each_service, status):
    lab = LAB.assign(status=["approved"] * (len(LAB) - 2) + [status] * 2)
    outlook = onboard(each_service, [ROWS, lab], dry_run=True)[1].json()
    assert outlook["targets"]["y"]["unused"] == {"held for an unknown status": 2}
    sensor, reply = onboard(each_service, [ROWS, lab])
    held = sensor.get("labels", held=True)["labels"]
    assert (reply.json()["files"][1]["held"], [label["status"] for label in held]) == (2, ["held"] * 2)
    accepted = each_service.http.post(f"/v1/sensors/{sensor.name}/labels/accept", json={"id": held[0]["id"]})
    assert accepted.json() == {"accepted": 1, "batch": 1}
    assert sensor.post("labels", lab[-1:].assign(status="approved").to_csv())["batch"] == 2
    assert sensor.get("labels", held=True)["labels"] == []


def test_the_library_warns_of_what_the_service_notes():
    with adaptsense.SoftSensor(tags=["flow", "tmep"], serve="last-value", **QUICK) as sensor:
        with pytest.warns(UserWarning, match="tmep"):
            sensor.fit([ROWS[:240], ROWS[240:]], LAB[:-1].assign(flow=1.5))
        assert len(sensor.labels()) == len(LAB) - 1
        with pytest.warns(UserWarning, match=r"labels\(held=True\)"):
            sensor.learn((LAB[-1:] * 100).assign(flow=1.5), rows=False)
