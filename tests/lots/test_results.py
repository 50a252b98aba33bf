"""Which row a lot's result belongs to, in the service and in a backtest."""

import numpy as np
import pandas as pd
import pytest

import adaptsense
from adaptsense import SoftSensor

pytestmark = pytest.mark.filterwarnings("ignore:Lab results that match no row")
SETTINGS = {"targets": ["purity"], "lot": "batch", "strategies": ["last-value"]}
LENGTH = 8


def plant(names=("A1", "A2", "A3", "A4", "A5", "A6")):
    """Hourly rows, with four hours between lots; and each lot's results."""
    hours = (np.arange(len(names))[:, None] * (LENGTH + 4) + np.arange(LENGTH)).ravel()
    times = pd.DatetimeIndex(pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(hours, "h"), name="time")
    rows = pd.DataFrame({"batch": np.repeat(names, LENGTH), "heat": np.sin(hours)}, times)
    number = np.arange(len(names))
    return rows, pd.DataFrame({"batch": names, "purity": 90.5 + number / 8, "water": 0.3 + number / 64})


def labelled(sensor):
    return sensor.labels().set_index("time").value.sort_index()


def assert_on_last_rows(sensor, rows, lab):
    found = labelled(sensor)
    assert found.index.tolist() == rows.index[LENGTH - 1 :: LENGTH].tolist()
    assert found.tolist() == lab.purity.tolist()


def repeated(rows, lab):
    return rows.join(lab.set_index("batch"), on="batch")


@pytest.mark.parametrize("names", [("A1", "A2", "A3", "A4", "A5", "A6"), (7, 8, 9, 10, 11, 12)])
def test_a_result_names_its_lot_before_during_or_after_its_rows(names):
    rows, lab = plant(names)
    with SoftSensor(**SETTINGS).fit(rows[:24], lab[:3]) as sensor:
        sensor.learn(lab[3:4])
        sensor.predict(rows[24:36])
        sensor.learn(lab[4:5].set_index("batch").purity)
        sensor.predict(rows[36:])
        sensor.learn(lab[5:]).learn(lab)
        assert_on_last_rows(sensor, rows, lab)
        assert sensor.details["tags"] == ["heat"]


def test_a_lab_file_with_a_row_for_each_analyte_may_go_by_lots(tmp_path):
    rows, lab = plant()
    lab.melt("batch", var_name="analyte", value_name="result").to_csv(tmp_path / "lab.csv", index=False)
    with SoftSensor(**SETTINGS).fit(rows, tmp_path / "lab.csv") as sensor:
        assert_on_last_rows(sensor, rows, lab)


def test_a_result_dated_after_its_lot_is_not_given_to_the_next():
    rows, lab = plant()
    dated = lab.set_axis(rows.index[LENGTH - 1 :: LENGTH] + pd.Timedelta("7h"))[:5]
    with SoftSensor(**SETTINGS).fit(rows[:24], dated[:3]) as sensor:
        sensor.predict(rows[24:])
        sensor.learn(dated[3:])
        assert sensor.labels()["id"].tolist() == [f"_{LENGTH * lot}" for lot in range(1, 6)]
    scored = adaptsense.backtest(rows, dated, train=0.5, **SETTINGS).predictions()
    assert scored.index.tolist() == rows.index[[31, 39]].tolist()


@pytest.mark.parametrize("cuts", [[], [27, 28, 29, 32, 33, 44]])
def test_a_repeated_result_is_of_the_last_row_however_the_rows_are_sent(cuts):
    rows, lab = plant()
    table = repeated(rows, lab).assign(recipe=np.repeat([1, 2, 1, 2, 1, 2], LENGTH))
    parts = [table[first:end] for first, end in zip([0, *cuts], [*cuts, None], strict=True)]
    with SoftSensor(**SETTINGS).fit(parts[0]) as sensor:
        for part in [*parts[1:], table[:28]]:
            sensor.learn(part)
        assert_on_last_rows(sensor, rows, lab)
        assert sensor.details["tags"] == ["heat", "recipe"]


def test_setting_lot_later_moves_repeated_results_to_the_last_rows():
    rows, lab = plant()
    table = repeated(rows, lab).drop(columns="water")
    with SoftSensor(**SETTINGS | {"lot": None}).fit(table[:40]) as sensor:
        assert labelled(sensor).index[0] == rows.index[0]
        sensor.change(lot="batch").learn(table[40:])
        assert_on_last_rows(sensor, rows, lab)


def test_a_name_that_is_used_again_means_its_latest_lot():
    rows, lab = plant(("A", "B", "C", "A"))
    with SoftSensor(**SETTINGS).fit(rows[:24], lab[:3]) as sensor:
        sensor.predict(rows[24:])
        assert_on_last_rows(sensor.learn(lab[3:]), rows, lab)


def test_a_backtest_splits_between_lots_of_which_there_may_be_thousands():
    rows, lab = plant([f"L{number}" for number in range(1500)])
    found = adaptsense.backtest(rows, lab, train=len(rows) - 29, batches=3, **SETTINGS)
    assert found.predictions()["purity lab"].tolist() == lab.purity[-4:].tolist()
    rows = rows[:80].assign(purity=np.cos(np.arange(80)))
    batches = adaptsense.backtest(rows, train=0.43, batches=4, **SETTINGS).result.record.batches
    assert (np.ptp(batches.reshape(-1, LENGTH), axis=1) == 0).all()
    assert len(set(batches)) == 5
