"""A sensor on a fed-batch fermenter."""

import numpy as np
import pandas as pd
import pytest

import adaptsense
from adaptsense import SoftSensor
from benchmarks.sites.plants import fermenter

SETTINGS = {"targets": ["titre"], "lot": "lot", "strategies": ["auto"], "auto": {"search": False}}
ROWS, LAB, TRUTH = fermenter(20, lots=18)
START = int((ROWS.lot == "B017").argmax())
LOT, NEXT = (ROWS[ROWS.lot == name] for name in ("B017", "B018"))
PARTS = ["titre", "titre low", "titre high"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("lots") / "sensor.zip"
    with SoftSensor(**SETTINGS).fit(ROWS[:START], LAB[: ROWS.index[START - 1]]) as sensor:
        sensor.save(path)
    return path


@pytest.fixture
def sensor(saved):
    with SoftSensor.load(saved) as sensor:
        yield sensor


def test_an_ordinary_lot_is_good_and_a_backtest_and_any_grouping_agree(sensor, saved):
    whole = sensor.predict(LOT, dry_run=True)
    assert (whole.quality == "good").mean() > 0.9
    assert (whole.titre - TRUTH[LOT.index].to_numpy()).abs().mean() < 0.15 * TRUTH[LOT.index].mean()
    parts = [sensor.predict(LOT[first:end]) for first, end in ((0, 1), (1, 2), (2, 30))]
    sensor.save(saved.with_name("later.zip"))
    with SoftSensor.load(saved.with_name("later.zip")) as again:
        parts = pd.concat([*parts, again.predict(LOT[30:31]), again.predict(LOT[31:])])
    np.testing.assert_allclose(parts[PARTS], whole[PARTS], atol=1e-9)
    assert parts.reasons.tolist() == whole.reasons.tolist()
    first = adaptsense.backtest(ROWS[: START + 30], LAB[: LOT.index[29]], train=START, **SETTINGS)
    np.testing.assert_allclose(first.predictions()[PARTS], whole[PARTS][24:25], atol=1e-9)


def test_a_lot_that_runs_high_is_corrected_in_proportion_and_the_next_starts_afresh(sensor):
    plain = sensor.predict(pd.concat([LOT, NEXT]), dry_run=True).titre.set_axis(ROWS.index[START:])
    sensor.predict(LOT[:73])
    sensor.learn(1.2 * plain[LOT.index[[48, 72]]])
    ratios = sensor.predict(pd.concat([LOT[73:], NEXT])).titre / plain[73:].to_numpy()
    assert ratios.iloc[len(LOT) - 74] > 1.1
    assert ratios.iloc[-1] == pytest.approx(1, abs=0.05)


def test_a_wild_reading_leaves_its_total_in_doubt_until_the_lot_ends(sensor):
    rows = pd.concat([LOT, NEXT])
    rows.loc[LOT.index[60:62], "co2"] *= 12
    served = sensor.predict(rows)
    assert served.reasons[70 : len(LOT)].str.contains("co2 so far").all()
    assert (served.quality[len(LOT) :][:40] == "good").all()


def test_results_at_the_end_of_lots_vouch_for_no_early_row():
    ends = LAB[ROWS.index[:START][ROWS.lot[:START] != ROWS.lot.shift(-1)[:START]]]
    with SoftSensor(**SETTINGS).fit(ROWS[:START], ends) as sensor:
        qualities = sensor.predict(LOT).quality
    assert (qualities[:40] == "uncertain").all()
    assert qualities.iloc[-1] == "good"
