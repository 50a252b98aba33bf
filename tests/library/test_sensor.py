"""`SoftSensor` and `backtest`, beside the command line and the service."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

from adaptsense import BadInput, Client, SoftSensor, backtest
from tests.harness import Sensor, until
from tests.library.plant import QUICK, column, tags_of

PLANT = column(480)
HISTORY, LANES = 400, ["auto", "last-value"]


def live(predict, learn, frame=PLANT):
    for start in range(HISTORY, len(frame), 4):
        predict(tags_of(frame.iloc[start : start + 4]))
        learn(frame[["C5"]].iloc[start : start + 4].dropna())


@pytest.fixture(scope="module")
def lived():
    with SoftSensor(**QUICK).fit(PLANT.iloc[:HISTORY]) as sensor:
        live(sensor.predict, sensor.learn)
        yield sensor


def test_the_library_the_command_and_the_service_give_identical_errors(lived, service, tmp_path):
    run = backtest(PLANT, strategies=LANES, train=HISTORY, batch_size=1, **QUICK)
    PLANT.rename_axis("time").to_csv(tmp_path / "plant.csv")
    options = f"--target C5 --train {HISTORY} --batch-size 1 --strategy auto --strategy last-value --json"
    printed = service.run("backtest", tmp_path / "plant.csv", *options.split(), "--set", "auto.search=false")
    remote = service.sensor(strategies=LANES, **QUICK)
    with Client(service.url, service.key) as client:
        client.add_history(remote.name, PLANT.iloc[:HISTORY])
        live(
            lambda rows: (client.wait(remote.name), client.predict(remote.name, rows)),
            lambda lab: client.add_labels(remote.name, lab),
        )
        served = client.frame(remote.name, "predictions")
    expected = run.errors["strategies"]
    assert expected["auto"]["rows"] == 20
    assert json.loads(printed.stdout)["strategies"] == expected
    assert lived.errors["strategies"] == expected
    assert remote.settle()["strategies"] == expected
    pd.testing.assert_frame_equal(served, lived.predictions())
    assert run.predictions()["C5"].to_numpy() == pytest.approx(
        served["C5"][run.predictions().index].to_numpy()
    )
    assert run.table.loc["auto", "mae"] < run.table.loc["last-value", "mae"] / 2
    assert "<iframe" in run._repr_html_() and "<iframe" in lived._repr_html_()


def test_it_starts_no_jvm_and_imports_little():
    before = set(psutil.Process().children(recursive=True))
    with SoftSensor(targets=["C5"]).fit(PLANT.iloc[:200]) as sensor:
        assert sensor.predict(tags_of(PLANT.iloc[200:204]))["C5"].notna().all()
        assert set(psutil.Process().children(recursive=True)) <= before
    code = "import adaptsense, sys; assert not {'numpy', 'pandas', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_saves_and_moves_into_the_service_and_back(lived, service, tmp_path):
    later = tags_of(column(490).iloc[480:])
    expected = lived.predict(later, dry_run=True)
    for _ in range(2):
        lived.save(tmp_path / "saved")
    with SoftSensor.load(tmp_path / "saved") as loaded:
        pd.testing.assert_frame_equal(loaded.predict(later), expected)
    assert service.run("import", tmp_path / "saved", "--name", "moved").returncode == 0
    with Client(service.url, service.key) as client:
        until(lambda: client.predict("moved", later, dry_run=True)["C5"].notna().all())
        pd.testing.assert_frame_equal(client.predict("moved", later, dry_run=True), expected)
    assert Sensor(service, "moved").settle()["strategies"] == lived.errors["strategies"]
    assert service.run("export", "moved", tmp_path / "exported").returncode == 0
    with SoftSensor.load(tmp_path / "exported") as back:
        pd.testing.assert_frame_equal(back.predict(later), expected)


@pytest.mark.parametrize(
    "shaped",
    [
        lambda frame: frame.reset_index(drop=True),
        lambda frame: frame.reset_index(names="time"),
        lambda frame: frame.tz_localize(None),
        lambda frame: frame.tz_convert("Asia/Kolkata"),
        lambda frame: frame.set_axis([f"batch {n}" for n in range(len(frame))]),
    ],
    ids=["numbers", "time column", "naive", "zone", "ids"],
)
def test_any_index_names_the_rows(shaped):
    frame = shaped(PLANT.iloc[:408])
    with SoftSensor(targets="C5", strategies=["last-value"]).fit(frame.iloc[:HISTORY]) as sensor:
        made = sensor.predict(tags_of(frame.iloc[HISTORY:]))
        assert made.index.equals(frame.index[HISTORY:])
        sensor.learn(frame["C5"].iloc[HISTORY:].dropna())
        assert sensor.errors["served"]["mae"]["C5"] == pytest.approx((made["C5"] - frame["C5"]).abs().mean())


def test_a_fresh_file_that_counts_from_zero_again_corrects_nothing():
    history, today = (part.reset_index(drop=True) for part in (PLANT.iloc[:HISTORY], PLANT.iloc[HISTORY:]))
    with SoftSensor(targets="C5", strategies=["last-value"]).fit(history) as sensor:
        assert (sensor.predict(tags_of(today))["quality"] != "bad").all()
        sensor.learn(today)
        assert (sensor.errors["served"]["rows"], len(sensor.labels())) == (20, 120)


def test_states_and_a_separate_lab_table():
    lab = PLANT[["C5"]].dropna().shift(freq="40s")
    settings = QUICK | {"task": "classify", "limits": {"C5": [2.8, 3.2]}}
    with SoftSensor(**settings).fit(tags_of(PLANT.iloc[:HISTORY]), lab.iloc[:99]) as sensor:
        assert set(sensor.predict(tags_of(PLANT.iloc[HISTORY:]))["C5"]) <= {"low", "normal", "high"}
    assert backtest(tags_of(PLANT), lab, strategies=["last-value"], **QUICK).errors["rows"] == 36


def test_mistakes_get_clear_errors():
    with pytest.raises(BadInput, match="lags: there is no such setting"):
        SoftSensor(targets=["C5"], lags=3)
    with pytest.raises(BadInput, match="call fit"):
        SoftSensor(**QUICK).predict(PLANT)
    with pytest.raises(BadInput, match="C6"):
        SoftSensor(targets=["C6"]).fit(PLANT)
    with pytest.raises(BadInput, match="not ndarray"):
        backtest(np.zeros((3, 3)), **QUICK)


def test_the_client_covers_settings_versions_pins_and_held_results(service):
    name = service.sensor(strategies=LANES, **QUICK).name
    with Client(service.url, service.key) as client:
        client.add_history(name, PLANT.iloc[:HISTORY])
        client.add_batch(name, PLANT.iloc[HISTORY:440])
        client.add_batch(name, PLANT.iloc[440:444].assign(C5=PLANT["C5"] * 100))
        (held,) = client.held(name)
        assert client.frame(name, "held")["time"].tolist() == [PLANT.index[443]]
        client.accept(name, time=held.time)
        assert client.change(name, limits={"C5": [2, 4]})["limits"] == {"C5": [2, 4]}
        client.wait(name)
        assert client.held(name) == [] and len(client.revisions(name)) == 2
        assert client.pin(name, client.versions(name)[-1]["version"])["version"] == 1
        assert client.unpin(name)["version"] == client.frame(name, "versions")["version"].max() > 1
        assert client.frame(name, "rows")["steam"].tolist() == PLANT["steam"].iloc[:444].tolist()
        assert client.frame(name, "errors").index.tolist() == LANES
