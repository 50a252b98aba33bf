"""What a view takes from earlier rows."""

import numpy as np
import pytest

from adaptsense.domain.data import SECOND, Rows
from adaptsense.domain.schema import StoredTag
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.view.compatibility import misfits
from adaptsense.tables.view.rows import View

NAN = np.nan
COLUMNS = StoredTag("batch"), StoredTag("feed")


def view_of(**settings):
    return View(SensorSettings(targets=["y"], **settings), COLUMNS)


def rows_of(lots, feed, minutes=30):
    keys = np.arange(len(lots))
    times = (keys + 1) * minutes * 60 * SECOND if minutes else keys
    return Rows(keys, times, np.column_stack([lots, feed]).astype(float), np.ones(len(keys), bool))


def seen(view, rows):
    return dict(zip((tag.name for tag in view.tags), view.rows(rows).x.T, strict=True))


def test_age_and_totals_start_afresh_and_outlast_a_missing_reading_or_name():
    view, rows = view_of(lot="batch"), rows_of([7, 7, 7, NAN, 7, 8, 8], [2, 4, NAN, 2, 2, 6, 6])
    tags = seen(view, rows)
    assert list(tags) == ["lot age", "feed", "feed so far"]
    assert tags["lot age"].tolist() == [0, 0.5, 1, 1.5, 2, 0, 0.5]
    assert tags["feed so far"].tolist() == [0, 2, 4, 5, 6, 0, 3]
    assert view.rows(rows).running.tolist() == [True, True, True, False, True, True, True]
    assert view.rows(rows).starts.tolist() == rows.times[[0, 0, 0, 0, 0, 5, 5]].tolist()


def test_formulas_look_back_but_not_past_the_start_of_a_lot():
    formulas = {"a": "lag(feed, 1)", "b": "moving_mean(feed, 3)", "c": "total(feed, 2)"}
    rows = rows_of([1, 1, 1, 1, 2, 2], [1, 2, NAN, 4, 5, 6], minutes=None)
    plain, by_lot = (seen(view_of(formulas=formulas, lot=lot), rows) for lot in (None, "batch"))
    np.testing.assert_array_equal(plain["a"], [NAN, 1, 2, NAN, 4, 5])
    np.testing.assert_array_equal(plain["b"], [1, 1.5, 1.5, 3, 4.5, 5])
    np.testing.assert_array_equal(plain["c"], [1, 3, NAN, NAN, 9, 11])
    np.testing.assert_array_equal(by_lot["a"], [NAN, 1, 2, NAN, NAN, 5])
    np.testing.assert_array_equal(by_lot["b"], [1, 1.5, 1.5, 3, 5, 5.5])


@pytest.mark.parametrize("lot", [None, "batch"])
@pytest.mark.parametrize("seed", range(5))
def test_any_choice_of_rows_gets_the_same_values_to_the_last_bit(seed, lot):
    rng = np.random.default_rng(seed)
    names = np.where(rng.random(30) < 0.3, NAN, rng.integers(3, size=30))
    lots = np.repeat(names, rng.choice([1, 20, 99, 101, 700], 30))
    rows = rows_of(lots, np.where(rng.random(len(lots)) < 0.05, NAN, rng.normal(size=len(lots))))
    formulas = {"a": "lag(moving_mean(feed, 300), 7)", "b": "total(a)" if lot else "total(a, 11)"}
    view = view_of(lot=lot, formulas=formulas)
    whole = view.rows(rows)
    for count in (1, 1, 1, 5, 300):
        some = np.sort(rng.choice(len(rows), count, replace=False))
        part = view.rows(rows[some], lambda time, key, count: rows.before(time, key)[-count:])
        np.testing.assert_array_equal(part.x, whole.x[some])
        assert lot is None or (part.starts == whole.starts[some]).all()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"lot": "run"}, "no stored column"),
        ({"formulas": {"a": "total(feed)"}}, "needs `lot`"),
        ({"formulas": {"a": "lag(feed, 2)"}, "running": "a > 1"}, "each row alone"),
        ({"lot": "batch", "formulas": {"lot age": "feed"}}, "has that name"),
    ],
)
def test_what_cannot_work_is_named(settings, words):
    ((_, reason),) = misfits(view_of(**settings), timed=True)
    assert words in reason


@pytest.mark.parametrize("text", ["lag(feed, 0)", "lag(feed, -1)", "lag(feed, 1.5)", "total(feed, feed)"])
def test_rows_back_are_a_whole_number(text):
    with pytest.raises(ValueError, match="whole number of rows"):
        view_of(formulas={"a": text})
