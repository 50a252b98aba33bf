"""An index 0, 1, 2… starts again with each file, and must not reach the labels of an earlier one."""

import pandas as pd
import pytest

from adaptsense import BadInput, SoftSensor
from tests.library.plant import column, tags_of

PLANT = column(200, every=1)
HISTORY, TODAY, TOMORROW = (
    PLANT.iloc[first:end].reset_index(drop=True) for first, end in ((0, 100), (100, 120), (120, 140))
)


@pytest.fixture
def sensor():
    with SoftSensor(targets="C5", strategies=["last-value"]).fit(HISTORY) as sensor:
        yield sensor


def values(sensor):
    return sensor.labels()["value"].tolist()


def first(count):
    return PLANT["C5"].iloc[:count].tolist()


@pytest.mark.parametrize("named_by", [None, "id", "time"])
@pytest.mark.parametrize("columns", [["C5"], list(PLANT)], ids=["results", "whole rows"])
def test_results_find_their_rows_after_save_and_load(named_by, columns, tmp_path):
    names = {None: {}, "id": {"id": range(120)}, "time": {"time": PLANT.index[:120]}}[named_by]
    plant = PLANT.iloc[:120].assign(**names)
    history, today = plant.iloc[:100].reset_index(drop=True), plant.iloc[100:].reset_index(drop=True)
    with SoftSensor(targets="C5", strategies=["last-value"]).fit(history) as sensor:
        sensor.predict(tags_of(today))
        sensor.save(tmp_path / "saved")
    with SoftSensor.load(tmp_path / "saved") as loaded:
        loaded.learn(today[columns])
        assert (values(loaded), loaded.errors["served"]["rows"]) == (first(120), 20)


def test_an_export_does_not_know_the_index_and_refuses(sensor, service, tmp_path):
    sensor.predict(tags_of(TODAY))
    sensor.save(tmp_path / "saved")
    assert service.run("import", tmp_path / "saved", "--name", "counted").returncode == 0
    assert service.run("export", "counted", tmp_path / "export").returncode == 0
    with SoftSensor.load(tmp_path / "export") as loaded:
        with pytest.raises(BadInput, match="predicted under the index 3"):
            loaded.learn(TODAY["C5"].iloc[3:9])
        assert values(loaded) == first(100)


def test_one_index_too_many_is_refused(sensor):
    sensor.predict(tags_of(TODAY))
    sensor.learn(TODAY["C5"])
    sensor.predict(tags_of(TOMORROW.iloc[:10]))
    for lab in (TOMORROW["C5"].iloc[:11], TOMORROW["C5"].iloc[[10]], pd.Series([1.0], [50], name="C5")):
        with pytest.raises(BadInput, match="predicted under the index"):
            sensor.learn(lab)
    assert values(sensor) == first(120)


def test_results_that_only_count_need_a_prediction(sensor):
    with pytest.raises(BadInput, match="predicted under the index 0"):
        sensor.learn(TODAY["C5"])
    assert values(sensor) == first(100)


def test_rows_that_were_never_predicted_come_along(sensor):
    sensor.predict(tags_of(TODAY.iloc[:19]))
    sensor.learn(TODAY)
    assert (values(sensor), sensor.errors["served"]["rows"]) == (first(120), 19)
    sensor.learn(TOMORROW.iloc[:19])  # on the same index, but with other readings
    assert values(sensor) == first(139)


def test_a_row_that_predict_rejected_takes_no_result(sensor):
    with pytest.warns(UserWarning, match="already stored"):
        sensor.predict(tags_of(TODAY.iloc[4:8]))
    with pytest.raises(BadInput, match="predicted under the index 4"):
        sensor.learn(TODAY["C5"].iloc[4:8])
    assert values(sensor) == first(100)


def test_the_history_can_still_be_corrected(sensor):
    sensor.learn(pd.Series([3.1], [7], name="C5"))
    sensor.predict(tags_of(TODAY))
    sensor.learn(pd.Series([3.2], [8], name="C5").rename_axis("id"))
    assert values(sensor)[7:9] == [3.1, 3.2]
