"""One-sided limits, and limits and errors by grade."""

import numpy as np
import pandas as pd
import pytest

import adaptsense
from adaptsense.cli.reading import sensor_settings
from adaptsense.domain.problems import BadInput

QUICK = {"strategies": ["auto", "last-value"], "auto": {"search": False}}
LEVELS = {1: 10.0, 2: 20.0, 30: 15.0, 4: 12.0}
LIMITS = {1: {"y": [None, 12]}, "2.0": {"y": [22, None]}}


def plant():
    """Grades with numbers for names. The last one is first made after the history."""
    rng, grades = np.random.default_rng(0), np.repeat([1, 2, 30] * 4 + [1, 2, 30, 4], 10)
    x, times = (
        rng.normal(size=len(grades)),
        pd.date_range("2026-01-01", periods=len(grades), freq="h", tz="UTC"),
    )
    y = [LEVELS[grade] for grade in grades] + 0.2 * x + rng.normal(0, 0.05, len(x))
    return pd.DataFrame({"product": grades, "x": x}, times), pd.Series(y, times, name="y")


ROWS, LAB = plant()


def fitted(**settings):
    return adaptsense.SoftSensor(targets=["y"], **QUICK | settings).fit(ROWS[:120], LAB[:120])


@pytest.mark.parametrize("later", [False, True], ids=["from the start", "on a live sensor"])
def test_states_probabilities_and_errors_go_by_grade(later):
    graded = {"grade": "Product", "grade_limits": LIMITS}
    with fitted(**{} if later else graded) as sensor:
        if later:
            sensor.change(**graded)
        served = sensor.predict(ROWS[120:][::-1]).sort_index()
        by_grade = served.groupby(ROWS["product"][120:])
        assert by_grade["state"].first().dropna().to_dict() == {1: "normal", 2: "low"}
        chances = by_grade["y off spec"].mean()
        assert chances[1] < 0.2 and chances[2] > 0.8 and chances[[30, 4]].isna().all()

        sensor.learn(LAB[120:])
        errors, misses = sensor.errors, (served["y"] - LAB[120:]).abs()
        for found in (errors["served"]["by_grade"], errors["strategies"]["auto"]["by_grade"]):
            assert list(found) == ["1", "2", "30", "4"]
            for grade, own in found.items():
                rows = ROWS["product"][120:] == int(grade)
                assert own["mae"]["y"] == pytest.approx(misses[rows].mean())
                assert own["relative_error"]["y"] == pytest.approx((misses / LAB[120:])[rows].mean())
        last = errors["served"]["by_grade"]["2"]["last_value"]
        assert last["mae"]["y"] == pytest.approx((LAB[130:140] - LAB.iloc[119]).abs().mean())

        sensor.change(limits={"y": [None, 5]})
        assert set(sensor.predict(ROWS[140:].shift(1, "D"), dry_run=True)["state"]) == {"high"}
        sensor.change(grade=None, grade_limits=None)
        assert set(sensor.predict(ROWS[120:].shift(2, "D"))["state"]) == {"high"}


def test_a_pinned_version_from_before_the_grade_serves_with_the_grades_limits():
    with fitted() as sensor:
        sensor.pin(1)
        sensor.change(grade="product", grade_limits={1: {"y": [None, 0]}, 2: {"y": [0, None]}})
        assert sensor.predict(ROWS[120:140])["state"].tolist() == ["high"] * 10 + ["normal"] * 10
        with pytest.raises(BadInput, match="no stored column"):
            sensor.change(grade="absent")
        with pytest.raises(BadInput, match="a measurement"):
            sensor.change(grade="x")


def test_states_are_learnt_by_each_grades_limits():
    settings = {"task": "classify", "grade": "product", "grade_limits": LIMITS, "limits": {"y": [None, 13]}}
    with fitted(**settings) as sensor:
        served = sensor.predict(ROWS[120:150])
    assert served["y"][5::10].tolist() == ["normal", "low", "high"]
    assert (served["y off spec"][5::10] > 0.5).tolist() == [False, True, True]
    lane = adaptsense.backtest(ROWS, LAB, targets=["y"], train=120, **QUICK | settings).errors["strategies"][
        "auto"
    ]
    assert {state: sum(row.values()) for state, row in lane["confusion"].items()} == {
        "normal": 20,
        "low": 10,
        "high": 10,
    }
    assert [own["rows"] for own in lane["by_grade"].values()] == [10] * 4


def test_the_command_takes_open_ends_and_grades_with_dots():
    assignments = [
        "grade=7",
        "grade_limits.0.3.MI=[0.27,null]",
        'grade_limits.1.5={"mi":[1,2]}',
        "scale.F.PV=log",
    ]
    settings = sensor_settings(targets=["MI"], limits=["MI=,5.8"], assignments=assignments)
    assert (settings.grade, settings.limits, settings.scale) == ("7", {"MI": (None, 5.8)}, {"F.PV": "log"})
    assert settings.grade_limits == {"0.3": {"MI": (0.27, None)}, "1.5": {"MI": (1, 2)}}


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"limits": {"y": [None, None]}}, "a low or a high one"),
        ({"grade_limits": LIMITS}, "need `grade`"),
        ({"grade": "y"}, "named twice"),
        ({"grade": "g", "ignore": ["G"]}, "named twice"),
        ({"grade": "g", "grade_limits": {"A": {"z": [1, 2]}}}, "not a target"),
        ({"grade": "g", "grade_limits": {"A": {"y": [2, 1]}}}, "low first"),
        ({"grade": "g", "grade_limits": {"07": {"y": [1, 2]}, "7": {"y": [1, 3]}}}, "the same grade"),
    ],
)
def test_limits_that_cannot_be_meant_are_refused(settings, complaint):
    with pytest.raises(BadInput, match=complaint):
        sensor_settings(targets=["y"], extra=settings)
