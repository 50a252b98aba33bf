"""The equation as docs/controller.md specifies it, gains that the data supports, and why a value moved."""

import csv
import io
from itertools import islice
from math import exp, log

import numpy as np
import pandas as pd
import pytest

from adaptsense import Client, SoftSensor
from adaptsense.demo.reactor import simulate
from adaptsense.models.explaining.responses import timing
from tests.library.plant import QUICK, TRUTH, column

PLANT = column()
PLANT = PLANT.assign(ppm=np.exp(PLANT["C5"]), steam=np.exp(PLANT["steam"] - 12))
TAGS = PLANT.drop(columns=["C5", "ppm"])


@pytest.fixture(scope="module")
def served(service):
    settings = QUICK | {"targets": ["C5", "ppm"], "scale": {"ppm": "log", "C5": "linear", "steam": "log"}}
    formulas = {"half": "reflux / 2", "ratio": "half / 10"}
    sensor = service.sensor(strategies=["auto"], formulas=formulas, ignore=["reflux", "half"], **settings)
    with Client(service.url, service.key) as client:
        client.add_history(sensor.name, PLANT.iloc[:1300])
        client.wait(sensor.name)
        client.predict(sensor.name, TAGS.iloc[1300:])
        client.add_labels(sensor.name, PLANT[["C5", "ppm"]].iloc[1300:].dropna())
        client.wait(sensor.name)
        yield sensor, client


def run_by_the_manual(lines, rows, results):
    """The bias after the last result, and the errors. `lines` are those of one target's CSV."""
    whole, sums = lines[0], {}
    interval, floor = float(whole["interval"]), whole["target_log_floor"]
    queues, filtered = {}, {}
    for time, row in rows.iterrows():
        sums[time] = float(whole["constant"])
        for term in lines:
            tag, reading = term["tag"], row[term["tag"]]
            reading = log(max(reading, float(term["log_floor"]))) if term["log_floor"] else reading
            queues.setdefault(tag, [reading] * round(float(term["dead_time"]) / interval)).append(reading)
            delayed, lag = queues[tag].pop(0), float(term["time_constant"])
            share = 1 - exp(-interval / lag) if lag else 1
            filtered[tag] = filtered.get(tag, delayed) + share * (delayed - filtered.get(tag, delayed))
            sums[time] += float(term["gain"]) * (filtered[tag] - float(term["centre"]))
    bias, errors = 0, []
    for time, result in results[whole["bias_from"] : whole["bias_through"]].items():
        errors.append(abs(result - (exp(sums[time] + bias) if floor else sums[time] + bias)))
        result = log(max(result, float(floor))) if floor else result
        bias += float(whole["bias_gain"]) * (result - sums[time] - bias)
    return bias, errors


@pytest.mark.parametrize("logs", ["false", "true"])
@pytest.mark.parametrize("target", ["C5", "ppm"])
def test_a_dcs_that_follows_the_manual_gets_the_stated_bias_and_error(served, target, logs):
    table = served[0].service.http.get(f"{served[0].path}/versions/2/equation?format=csv&logs={logs}").text
    lines = [line for line in csv.DictReader(io.StringIO(table)) if line["target"] == target]
    by_tag = {line["tag"]: line for line in lines}
    assert by_tag["ratio"]["formula"] == "ratio = half / 10; half = reflux / 2"
    bias, errors = run_by_the_manual(lines, TAGS.assign(ratio=TAGS["reflux"] / 20), PLANT[target].dropna())
    assert bias == pytest.approx(float(lines[0]["bias"]), abs=1e-6)
    assert bool(by_tag["steam"]["log_floor"]) == (logs == "true")
    if logs == "true":
        assert np.mean(errors[-50:]) == pytest.approx(float(lines[0]["mae_equation"]), rel=0.3)
        assert float(by_tag["steam"]["gain"]) == pytest.approx(TRUTH["steam"][0], rel=0.05)


def test_the_true_gains_lie_within_their_uncertainties(served):
    found = served[0].get("versions/2/response")["C5"]
    for tag, truth in ("ratio", 20 * TRUTH["reflux"][0]), ("steam", TRUTH["steam"][0] / found["steam"]["at"]):
        assert abs(found[tag]["gain"] - truth) < found[tag]["uncertainty"] < abs(truth) / 2
    assert not found["idle"]["supported"]


def test_a_thermocouple_that_drifts_as_the_catalyst_decays_has_no_supported_gain():
    rows = pd.DataFrame(islice(simulate(), 29 * 288))
    rows = rows.set_index(pd.to_datetime(rows.pop("time")))
    lab = rows.pop("conversion").iloc[::24].to_frame()
    with SoftSensor(targets=["conversion"], auto={"search": False}).fit(rows, lab) as sensor:
        found = sensor.responses().loc["conversion"]
    assert found["supported"]["feed_flow"] and found["gain"]["feed_flow"] < 0
    assert found["gain"]["reactor_temp"] > 0 or not found["supported"]["reactor_temp"]


def test_a_dead_time_does_not_hide_an_early_rise():
    lags = np.arange(120)
    assert timing(lags, np.interp(lags, [3, 4, 90, 100], [0, 0.7, 0.7, -3.5])) == (4, None)


def test_why_it_moved_in_the_history_and_in_an_excluded_period(served):
    sensor, client = served

    def ask(first, last):
        moments = {"from": str(PLANT.index[first]), "to": str(PLANT.index[last])}
        return sensor.service.http.get(f"{sensor.path}/difference", params=moments)

    assert "no value was served" in ask(500, 1400).text
    moved = ask(1320, 1400).json()["targets"]["C5"]
    assert abs(moved["other"]) < 0.05 < abs(moved["to"] - moved["from"])
    client.change(sensor.name, exclude=[{"from": str(PLANT.index[1310]), "to": str(PLANT.index[1410])}])
    client.wait(sensor.name)
    assert ask(1320, 1400).json()["targets"]["C5"] == moved
    client.predict(sensor.name, TAGS.tail(1).shift(1, freq="5min"))
    moments = {"from": str(PLANT.index[1320]), "to": "2027-01-01T00:00:00Z"}
    assert "is excluded" in sensor.service.http.get(f"{sensor.path}/difference", params=moments).text
