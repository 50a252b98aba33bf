"""Responses, explanations, signs, the ramp and composite samples, on plants whose truth is known."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from adaptsense import Client, SoftSensor, backtest
from tests.library.plant import QUICK, TRUTH, column, tags_of

PLANT = column()


@pytest.fixture(scope="module")
def served(service):
    sensor = service.sensor(strategies=["auto", "cumulative", "last-value"], search={"tune": False}, **QUICK)
    with Client(service.url, service.key) as client:
        client.add_history(sensor.name, PLANT.iloc[:1300])
        client.wait(sensor.name)
        client.predict(sensor.name, tags_of(PLANT.iloc[1300:1480]))
        client.add_labels(sensor.name, PLANT[["C5"]].iloc[1300:1480].dropna())
        client.wait(sensor.name)
        yield sensor, client


@pytest.mark.parametrize("strategy", ["auto", "cumulative"])
def test_responses_are_the_true_ones(served, strategy):
    found = served[0].get("versions/2/response", strategy=strategy)["C5"]
    for tag, (gain, dead, lag) in TRUTH.items():
        assert found[tag]["gain"] == pytest.approx(gain, rel=0.15)
        assert (found[tag]["dead_time"] + found[tag]["time_constant"]) / 300 == pytest.approx(
            dead + lag, abs=3
        )
    assert found.get("idle", {"effect": 0})["effect"] < found["reflux"]["effect"] / 10


def test_tags_that_move_together_are_named():
    twins = PLANT.assign(twin=2 * PLANT["steam"] + np.random.default_rng(0).normal(0, 0.05, len(PLANT)))
    with SoftSensor(**QUICK).fit(twins.iloc[:600]) as sensor:
        assert "moves_with" in sensor.report() and '"moves_with":{"steam":' in sensor.report()


def test_parts_sum_to_the_value(served):
    sensor, client = served
    made = client.predict(sensor.name, tags_of(PLANT.iloc[1480:]), explain=True, dry_run=True)
    parts = made.filter(regex="^C5 (base|bias|from )")
    assert parts.sum(axis=1).to_numpy() == pytest.approx(made["C5"].to_numpy())
    assert parts["C5 from steam"].std() > 5 * parts.get("C5 from idle", pd.Series([0, 0])).std()
    moved = sensor.get("difference", **{"from": str(PLANT.index[1320]), "to": str(PLANT.index[1400])})[
        "targets"
    ]["C5"]
    assert sum(moved["tags"].values()) == pytest.approx(moved["to"] - moved["from"], abs=0.05)


def test_the_equation_is_nearly_as_good_as_the_model(served):
    sensor, _ = served
    equation = sensor.get("versions/2/equation")["C5"]
    gains = {term["tag"]: term["gain"] for term in equation["terms"]}
    assert gains == pytest.approx({tag: truth[0] for tag, truth in TRUTH.items()}, rel=0.15)
    assert equation["mae"]["equation"] < min(2 * equation["mae"]["model"], equation["mae"]["last_value"] / 2)
    table = sensor.service.http.get(f"{sensor.path}/versions/2/equation?format=csv").text
    assert {line["tag"]: float(line["gain"]) for line in csv.DictReader(io.StringIO(table))} == gains


@pytest.mark.parametrize("strategy", ["auto", "cumulative", "sable-xv-rc"])
def test_a_sign_holds_where_operators_hide_the_true_one(strategy):
    """They raise the reflux when an unmeasured disturbance raises C5."""
    rng = np.random.default_rng(0)
    disturbance = lfilter([0.3], [1, -0.9], rng.normal(size=800))
    frame = column(800).assign(reflux=80 + 8 * disturbance + rng.normal(0, 0.5, 800))
    frame["C5"] += disturbance * 1.5 - 0.06 * (frame["reflux"] - 80)
    settings = QUICK | {"strategies": [strategy], "search": {"tune": False}}

    def gain(sensor):
        rows = tags_of(frame.iloc[-60:]).shift(60, freq="5min")
        low, high = (
            sensor.predict(rows.assign(reflux=rows["reflux"] + step), dry_run=True)["C5"].iloc[-1]
            for step in (-1, 1)
        )
        return (high - low) / 2

    with SoftSensor(**settings).fit(frame) as sensor:
        assert gain(sensor) > 0.01
        assert gain(sensor.change(signs={"C5": {"reflux": "-"}})) <= 1e-9


def test_a_ramp_spreads_a_new_bias_passes_the_process_and_survives_a_restart(tmp_path):
    def run(ramp):
        sensor, values = SoftSensor(ramp=ramp, **QUICK).fit(PLANT.iloc[:800]), []
        for row in range(800, 830):
            values.append(sensor.predict(tags_of(PLANT.iloc[[row]]))["C5"].item())
            if row == 807:
                sensor.learn(PLANT[["C5"]].iloc[[803, 807]] + 0.4)
            if row == 810:
                sensor.save(tmp_path / "saved")
                sensor = SoftSensor.load(tmp_path / "saved")
        return np.array(values)

    behind = run(None) - run("50min")
    assert not behind[:8].any() and behind[8] > 0.02
    assert np.diff(behind[8:18]) == pytest.approx(-behind[8] / 9, rel=0.35)
    assert behind[19:] == pytest.approx(0, abs=1e-9)


def test_a_composite_sample_is_compared_with_the_mean_over_its_time(service):
    dense = column(1000, every=1)
    ends = dense.index[11::12]
    lab = pd.DataFrame(
        {
            "start": dense.index[::12][: len(ends)],
            "end": ends,
            "C5": dense["C5"].rolling(12).mean()[ends].to_numpy(),
        }
    )
    with SoftSensor(**QUICK).fit(tags_of(dense.iloc[:840]), lab.iloc[:70]) as sensor:
        made = sensor.predict(tags_of(dense.iloc[840:]))["C5"]
        sensor.learn(lab.iloc[70:])
        expected = np.abs(made.rolling(12).mean()[ends[70:]].to_numpy() - lab["C5"].iloc[70:]).mean()
        assert sensor.errors["served"]["mae"]["C5"] == pytest.approx(expected)
        assert sensor.table.loc["auto", "mae"] == pytest.approx(expected)
        assert expected < sensor.table.loc["last-value", "mae"] / 2
        assert sensor.labels()["start"].tolist() == lab["start"].tolist()
    assert backtest(tags_of(dense), lab, strategies=["auto"], train=840, batches=1, **QUICK).table.loc[
        "auto", "mae"
    ] == pytest.approx(expected)


def test_the_backtest_learns_a_composite_sample_of_a_state_as_the_service_does():
    dense = column(1000, every=1)
    ends = dense.index[11::12]
    means = dense["C5"].rolling(12).mean()[ends].to_numpy()
    lab = pd.DataFrame({"start": dense.index[::12][: len(ends)], "end": ends, "C5": means})
    settings = QUICK | {"task": "classify", "limits": {"C5": np.quantile(means, [0.3, 0.7]).tolist()}}
    with SoftSensor(**settings).fit(tags_of(dense.iloc[:600]), lab.iloc[:50]) as sensor:
        sensor.predict(tags_of(dense.iloc[600:]))
        live = sensor.learn(lab.iloc[50:]).errors["strategies"]["auto"]
    replayed = backtest(
        tags_of(dense), lab, strategies=["auto", "last-value"], train=600, batches=1, **settings
    )
    assert replayed.errors["strategies"]["auto"] == live
