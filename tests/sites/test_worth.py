"""What a sensor is worth, through the library."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import adaptsense
from adaptsense import SoftSensor
from benchmarks.sites import plants

QUICK = {"auto": {"search": False}}


@pytest.fixture(scope="module")
def column():
    rows, lab, _ = plants.column(1, days=20, spare=0)
    lab.iloc[-5] *= 10  # a slip of the decimal point, which is set aside
    results = pd.concat([lab, lab[:30].rename("rare")], axis=1)
    return SoftSensor(["impurity", "rare"], limits={"impurity": [None, 5.8]}, **QUICK).fit(rows, results), lab


def test_the_lab_alone_is_the_last_kept_result_and_a_held_one_is_scored(column):
    sensor, lab = column
    worth, believed = sensor.worth(), lab.drop(lab.index[-5])
    assert worth.index.tolist() == [("impurity", every) for every in (1, 2, 3, 6)]
    first = len(believed) - len(believed) // 2
    scored = lab[believed.index[first] :]
    for every in (1, 3):
        kept = believed[first - 1 :: every]
        misses = scored - kept.shift(1, freq="1s").reindex(scored.index, method="ffill")
        own = worth.loc["impurity", every]
        assert (own.results, own.lab_mae) == (len(scored), pytest.approx(misses.abs().mean()))
        assert own.lab_margin == pytest.approx(np.quantile(misses, 0.95))


def test_the_sensor_needs_a_far_smaller_margin(column):
    worth = column[0].worth().loc["impurity"]
    assert (worth.margin < worth.lab_margin / 2).all()
    assert all(
        low <= margin <= high for margin, (low, high) in zip(worth.margin, worth.margin_range, strict=True)
    )


def carried(page):
    return json.loads(re.search('id="data">(.*?)</script>', page)[1])


def test_both_reports_carry_it(column):
    assert (
        carried(column[0].report())["worth"]["impurity"]["6"]["margin"] == column[0].worth().margin.iloc[-1]
    )
    rows, lab, _ = plants.column(1, days=20, spare=0)
    result = adaptsense.backtest(rows, lab.to_frame(), targets=["impurity"], strategies=["last-value"])
    worth = carried(result.report())["outputs"]["impurity"]["worth"]["1"]
    assert worth["mae"] < worth["lab_mae"] / 2
