"""A ramp starts only from a value that a controller was allowed to use."""

import numpy as np
import pytest

from adaptsense import SoftSensor
from tests.library.plant import QUICK, column, tags_of

PLANT = column(640)
PLANT["C6"] = PLANT["idle"].where(PLANT["C5"].notna()) / 10 + np.random.default_rng(0).normal(0, 0.02, 640)
TAGS = tags_of(PLANT).drop(columns="C6")


@pytest.mark.parametrize(("quality", "critical"), [("bad", ["reflux"]), ("uncertain", [])])
def test_a_cured_tag_gives_the_right_value_at_once(quality, critical):
    shifted = TAGS.iloc[600:].assign(reflux=lambda frame: frame["reflux"] + 90)
    cure = [{"tag": "reflux", "from": PLANT.index[600].isoformat(), "offset": -90}]

    def run(ramp):
        with SoftSensor(ramp=ramp, critical=critical, **QUICK).fit(
            PLANT.iloc[:600].drop(columns="C6")
        ) as sensor:
            assert sensor.predict(shifted.iloc[:20])["quality"].iloc[-1] in (quality, "bad")
            sensor.change(rescale=cure).learn(PLANT[["C5"]].iloc[600:620].dropna())
            return sensor.predict(shifted.iloc[20:])

    plain, ramped = run(None), run("80min")
    assert (ramped["quality"] == "good").any()
    assert ramped["C5"].tolist() == plain["C5"].tolist()


def test_each_target_goes_by_its_own_quality():
    def run(ramp):
        settings = QUICK | {"targets": ["C5", "C6"], "ramp": ramp}
        with SoftSensor(**settings).fit(PLANT.iloc[:600]) as sensor:
            last = sensor.predict(TAGS.iloc[600:620].assign(idle=np.nan)).iloc[-1]
            assert last["C5 quality"] == "good" != last["C6 quality"]
            sensor.learn(PLANT[["C5", "C6"]].iloc[600:620].dropna() + 0.02)
            return sensor.predict(TAGS.iloc[620:])

    plain, ramped = run(None), run("80min")
    assert ramped["C5"].iloc[0] != plain["C5"].iloc[0]
    assert ramped["C6"].tolist() == plain["C6"].tolist()
