"""An analyser beside the lab, on a column whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from adaptsense import SoftSensor, backtest
from adaptsense.cli.reading import _assign, _value
from adaptsense.domain.problems import BadInput
from adaptsense.models.analyser.correction import Comparison
from benchmarks.sites.plants import COLUMN, DAY, analyser

NAMED = {"analysers": {"impurity": {"tag": "AI101"}}}
START = 22 * DAY
ROWS, LAB, TRUTH = analyser(3, days=26, dead=4, drift=0.04)
LATER = ROWS[START : START + DAY]


def fitted(**settings):
    sensor = SoftSensor("impurity", auto={"search": False}, **settings)
    return sensor.fit(ROWS[:START], LAB[: ROWS.index[START]].to_frame())


def findings(sensor):
    return " ".join(each["text"] for each in sensor.details["verdict"]["findings"])


def misses(served):
    return (served.impurity - TRUTH[served.index]).abs()


@pytest.fixture(scope="module")
def sensor():
    """It is given the setting while it is live."""
    with fitted() as sensor:
        assert "AI101 looks like an analyser" in findings(sensor)
        yield sensor.change(**NAMED)


def test_the_delay_the_drift_and_the_true_gains_are_found(sensor):
    assert sensor.versions().iloc[0].outputs["impurity"]["recipe"]["analyser"]["delay"] == 3600
    assert "AI101 has drifted" in findings(sensor)
    assert "looks like" not in findings(sensor)
    gains = sensor.responses().gain["impurity"]
    assert [gains[tag] for tag in COLUMN] == pytest.approx([each[2] for each in COLUMN.values()], rel=0.15)
    assert gains["AI101"] == 0


def test_predictions_follow_it_but_not_its_calibration_gas(sensor):
    served = sensor.predict(LATER, dry_run=True)
    assert (LATER.AI101 > 9).sum() == 2
    assert misses(served).mean() < 0.11
    assert misses(served).max() < 0.4
    assert (served.quality == "good").mean() > 0.9


@pytest.mark.parametrize("shown", [np.nan, 6.0])
def test_an_outage_or_a_hold_only_widens_the_interval(sensor, shown):
    usual, served = (sensor.predict(rows, dry_run=True) for rows in (LATER, LATER.assign(AI101=shown)))
    assert (served.quality == "good").mean() > 0.9
    assert misses(served).mean() < 0.4
    widths = [(each["impurity high"] - each["impurity low"]).iloc[-1] for each in (usual, served)]
    assert widths[1] > 1.3 * widths[0]


def test_a_lasting_contradiction_is_not_believed_and_is_named(sensor):
    served = sensor.predict(LATER.assign(AI101=LATER.AI101 + 3), dry_run=True)[8:]
    assert misses(served).mean() < 0.4
    assert all("analyser" in str(reasons) for reasons in served.reasons)


def test_answers_do_not_depend_on_grouping_or_a_restart(sensor, tmp_path):
    whole = sensor.predict(LATER[:50], dry_run=True)
    sensor.save(tmp_path / "saved")
    with SoftSensor.load(tmp_path / "saved") as again:
        parts = [again.predict(LATER[first:end]) for first, end in ((0, 1), (1, 41), (41, 42), (42, 50))]
    pd.testing.assert_frame_equal(pd.concat(parts), whole)


def test_a_backtest_has_the_errors_of_a_live_sensor():
    rows, lab = ROWS[: 13 * DAY], LAB[:13]
    table, first = rows.join(lab), 10 * DAY + 25
    settings = {"strategies": ["auto"], "auto": {"search": False}, **NAMED}
    tested = backtest(table, targets=["impurity"], train=first, workers=1, **settings)
    with SoftSensor("impurity", **settings).fit(table[:first]) as live:
        for start in (first, first + DAY):
            live.predict(rows[start : start + DAY])
            live.learn(lab[rows.index[start] : rows.index[start + DAY - 1]].to_frame())
        errors = [each.errors["strategies"]["auto"] for each in (tested, live)]
    assert errors[0]["failures"] == []
    assert errors[0]["mae"] == pytest.approx(errors[1]["mae"], rel=1e-9)


def test_one_wild_pair_is_set_aside_and_two_alike_are_a_step():
    lab = np.random.default_rng(0).normal(5, 1, 30)
    apart = np.random.default_rng(1).normal(0, 0.05, 30) + 2 * (np.arange(30) == 12) + (np.arange(30) >= 25)
    found = Comparison.of(np.arange(30), lab + apart, lab)
    assert np.flatnonzero(found.wild).tolist() == [12, 25]
    assert found.correction.offsets[[12, 26]] == pytest.approx([0, 1], abs=0.15)


@pytest.mark.parametrize(
    ("analysers", "reason"),
    [
        ({"impurity": {"tag": "AI102"}}, "no tag of numbers"),
        ({"purity": {"tag": "AI101"}}, "not a target"),
        ({"impurity": {"tag": "AI101", "delay": "2d"}}, "at most a day"),
    ],
)
def test_a_wrong_setting_is_refused(sensor, analysers, reason):
    with pytest.raises(BadInput, match=reason):
        sensor.change(analysers=analysers)


def test_set_takes_a_target_with_dots_and_a_tag_of_digits():
    fields, key = {}, "analysers.lab.C5.tag"
    _assign(fields, key, _value(key, "101"))
    assert fields == {"analysers": {"lab.C5": {"tag": "101"}}}
