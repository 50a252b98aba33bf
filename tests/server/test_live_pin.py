"""An approved version's gains, with a bias that follows the lab."""

import numpy as np
import pytest

from adaptsense import BadInput, Client, SoftSensor
from tests.library.plant import QUICK, column, tags_of

PLANT = column(1500)
TAGS, LAB = tags_of(PLANT), PLANT[["C5"]].dropna()  # lab results lie on rows 3, 7, 11 and so on


def test_the_bias_follows_the_lab_and_the_gains_stay(service):
    name = (served := service.sensor(strategies=["auto", "last-value"], **QUICK)).name
    with Client(service.url, service.key) as client:

        def values(**moves):
            rows = TAGS.iloc[840:880]
            moved = rows.assign(**{tag: rows[tag] + size for tag, size in moves.items()})
            return client.predict(name, moved, dry_run=True)["C5"].to_numpy()

        def learn(results):
            client.add_labels(name, results)
            client.wait(name)
            return values() - frozen

        client.add_history(name, PLANT.iloc[:800])
        client.wait(name)
        details = client.pin(name, 1, bias="live")
        assert details["pinned_bias"] == "live" and "live bias" in str(details["verdict"])
        client.predict(name, TAGS.iloc[800:840])
        frozen, response = values(), values(steam=0.2) - values()

        assert learn(LAB.iloc[200:203]) == pytest.approx(0, abs=0.03)
        assert learn(LAB.iloc[203:204] + 1.5) == pytest.approx(0, abs=0.08)  # one wild result
        assert learn(LAB.iloc[203:204]) == pytest.approx(0, abs=0.03)  # and its correction
        shift = learn(LAB.iloc[204:210] + 0.5)
        assert shift == pytest.approx(0.5, abs=0.08) and np.ptp(shift) < 1e-9
        assert values(steam=0.2) - values() == pytest.approx(response, abs=1e-9)
        ahead = client.forecast(name, 1).forecast[0].values["C5"]

        errors = served.get("versions/1/comparison")["C5"]
        assert errors["results"] == 10 and errors["mae"]["live"] <= errors["mae"]["frozen"] + 0.01

        assert client.pin(name, 1)["pinned_bias"] == "frozen"
        assert values() == pytest.approx(frozen)
        assert ahead - client.forecast(name, 1).forecast[0].values["C5"] == pytest.approx(shift[0])
        client.pin(name, 1, bias="live")
        period = {"from": str(LAB.index[204]), "to": str(PLANT.index[840]), "tags": ["C5"]}
        client.change(name, exclude=[period])
        assert values() - frozen == pytest.approx(0, abs=0.03)


def test_two_targets_a_logarithmic_scale_honest_intervals_the_ramp_and_a_restart(tmp_path):
    plant = PLANT.assign(ppm=np.exp(PLANT["C5"]))
    lab = plant[["C5", "ppm"]].dropna()
    drift = np.cumsum(np.random.default_rng(1).normal(0.01, 0.02, len(lab)) * (np.arange(len(lab)) >= 200))
    lab = lab.assign(C5=lab["C5"] - drift, ppm=lab["ppm"] * np.exp(drift))
    settings = QUICK | {"targets": ["C5", "ppm"], "scale": {"ppm": "log"}, "strategies": ["auto"]}
    with SoftSensor(**settings).fit(plant.iloc[:800]).pin(1, bias="live") as sensor:
        inside = []
        for first in range(800, 1120, 16):
            result = lab.iloc[first // 4 : first // 4 + 4]
            made = sensor.predict(TAGS.iloc[first : first + 16]).loc[result.index]
            inside.append([result[y].between(made[f"{y} low"], made[f"{y} high"]).mean() for y in lab])
            sensor.learn(result)
        assert all(0.8 <= share <= 0.98 for share in np.mean(inside, axis=0))

        rows = TAGS.iloc[1120:1132]
        live = sensor.predict(rows, dry_run=True)
        sensor.save(tmp_path / "saved")
        with SoftSensor.load(tmp_path / "saved") as loaded:
            assert loaded.predict(rows, dry_run=True).equals(live)
        frozen = sensor.pin(1).predict(rows, dry_run=True)
        assert (live["C5"] - frozen["C5"]).to_numpy() == pytest.approx(-drift[279], abs=0.1)
        factors = np.log(live["ppm"] / frozen["ppm"]).to_numpy()
        assert factors == pytest.approx(drift[279], abs=0.1) and np.ptp(factors) < 1e-9

        sensor.pin(1, bias="live").change(ramp="50min").predict(rows.iloc[:8])
        before = sensor.predict(rows.iloc[8:], dry_run=True)["C5"]
        sensor.learn(lab.iloc[280:282].add([0.3, 0]))
        ramped = sensor.predict(rows.iloc[8:], dry_run=True)["C5"] - before
        assert ramped.iloc[0] > 0.01
        assert np.diff(ramped) == pytest.approx(ramped.iloc[0], rel=0.25)
        with pytest.raises(BadInput, match="bias"):
            sensor.pin(1, bias="lively")
