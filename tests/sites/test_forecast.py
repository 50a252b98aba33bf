"""Forecasts and what-ifs, through the library."""

import numpy as np
import pandas as pd
import pytest

from adaptsense import BadInput, SoftSensor
from benchmarks.sites import plants

QUICK = {"auto": {"search": False}}


@pytest.fixture(scope="module")
def column():
    """With a second target, a calculated tag, and times that cross the end of summer time."""
    rows, lab, _ = plants.column(0, days=40, every=16, spare=1)
    shift = pd.Timestamp("2025-10-26 00:30", tz="UTC") - rows.index[-1].tz_localize("UTC")
    rows, lab = (each.shift(1, freq=shift).tz_localize("UTC") for each in (rows, lab))
    ratio = (rows.feed / rows.other0)[lab.index].rename("ratio")
    sensor = SoftSensor(
        ["impurity", "ratio"],
        limits={"impurity": [None, 5.8]},
        formulas={"load": "feed / other0"},
        zone="Europe/Berlin",
        **QUICK,
    )
    sensor.fit(rows[:-1], pd.concat([lab, ratio], axis=1))
    sensor.predict(rows[-1:])
    return sensor, rows


def effect(sensor, target, **moves):
    moved = sensor.forecast("4h", moves)
    return moved[target] - sensor.forecast("4h")[target], moved


def test_there_is_a_prediction_for_each_coming_step_and_nothing_is_stored(column):
    sensor, rows = column
    before, coming = sensor.predictions(), sensor.forecast("4h")
    assert list(coming.index) == list(pd.date_range(rows.index[-1], periods=17, freq="15min")[1:])
    assert list(coming.columns) == list(before.columns)
    assert set(coming.quality) == {"good"}
    assert sensor.predictions().equals(before)
    assert sensor.forecast(16).equals(coming)


def test_intervals_widen_with_the_horizon(column):
    coming = column[0].forecast("4h")
    widths = coming["impurity high"] - coming["impurity low"]
    assert widths.iloc[0] < widths.iloc[3] < widths.iloc[-1] > 2 * widths.iloc[0]


def test_a_move_acts_after_its_dead_time_with_its_true_gain(column):
    change, moved = effect(column[0], "impurity", Reflux=2)
    assert abs(change.iloc[0]) < 0.1
    assert change.iloc[-1] == pytest.approx(-0.6, rel=0.1)
    assert moved["impurity quality"].iloc[-1] == "good"
    assert moved["impurity off spec"].iloc[-1] < column[0].forecast("4h")["impurity off spec"].iloc[-1]


def test_a_move_reaches_the_tags_that_are_calculated_from_it(column):
    sensor, rows = column
    assert effect(sensor, "ratio", feed=2)[0].iloc[-1] == pytest.approx(2 / rows.other0.iloc[-1], rel=0.1)


@pytest.mark.parametrize(
    ("moves", "reason"),
    [
        ({"reflux": 30}, "takes reflux outside what the model has seen"),
        ({"tray": 0.5}, "gain of tray cannot be"),
    ],
)
def test_a_move_that_the_history_does_not_support_is_flagged(column, moves, reason):
    last = column[0].forecast("1h", moves).iloc[-1]
    assert last.quality == "uncertain"
    assert reason in last.reasons


@pytest.mark.parametrize(
    ("horizon", "moves", "cause"),
    [
        ("4h", {"reflx": 1}, "no measured tag"),
        ("4h", {"load": 1}, "no measured tag"),
        ("4h", {"reflux": np.nan}, "moves"),
        ("30d", {}, "1 to 1,000 usual steps"),
        ("0h", {}, "1 to 1,000 usual steps"),
        ("soon", {}, "horizon"),
    ],
)
def test_a_bad_question_is_refused(column, horizon, moves, cause):
    with pytest.raises(BadInput, match=cause):
        column[0].forecast(horizon, moves)


def test_another_process_gives_the_same_forecast(column, tmp_path):
    column[0].save(tmp_path / "sensor")
    pd.testing.assert_frame_equal(
        SoftSensor.load(tmp_path / "sensor").forecast("2h"), column[0].forecast("2h")
    )


def test_a_lot_is_forecast_to_its_end():
    rows, lab, truth = plants.fermenter(0, lots=16, lengths=(118, 122))
    last = rows.index[rows.lot == "B016"]
    sensor = SoftSensor("titre", lot="lot", **QUICK).fit(rows[: last[0]][:-1], lab[: last[0]].to_frame())
    present = sensor.predict(rows.loc[last[:80]]).titre.iloc[-1]
    end = sensor.forecast("4h").attrs["lot_end"]
    low, high = end["intervals"]["titre"]
    assert abs(pd.Timestamp(end["time"]).tz_localize(None) - last[-1]) < pd.Timedelta("4h")
    assert abs(end["values"]["titre"] - truth.iloc[-1]) < 0.3 * (truth.iloc[-1] - present)
    assert low < truth.iloc[-1] < high


def test_the_verdict_warns_of_a_limit_before_the_value_crosses_it():
    rows, lab, _ = plants.column(0, days=20, every=16, spare=0)
    sensor = SoftSensor("impurity", warn_ahead="2h", **QUICK).fit(rows[:-1], lab.to_frame())
    sensor.predict(rows[-1:])
    coming = sensor.forecast("2h").impurity
    sensor.change(limits={"impurity": [None, coming.max() + 0.3]})

    def warnings():
        return [each["title"] for each in sensor.details["verdict"]["findings"] if each["topic"] == "limit"]

    assert warnings() == []
    cut = rows[-1:].shift(1, freq="15min")
    assert sensor.predict(cut.assign(reflux=cut.reflux - 2, feed=cut.feed + 3)).state.item() == "normal"
    assert warnings() == ["impurity is heading past its high limit"]
