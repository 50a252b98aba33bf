import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.domain.data import Rows, Tag, Window
from adaptsense.models.lags import Lags

COUNT = 80


def rows_of(x, times=None, running=None):
    keys = np.arange(len(x))
    return Rows(
        keys, keys * 60 if times is None else times, x, np.ones(len(x), bool) if running is None else running
    )


def fitted(rows, tags=None):
    tags = tags or [Tag(f"x{column}") for column in range(rows.x.shape[1])]
    return Lags.fit(Window(rows, np.arange(len(rows))), tags, 10)


def readings(lags, rows, at):
    """One row's band means of the first tag, in its own units."""
    return lags.features(Window(rows, np.array([at])))[0, 0] * lags.scale[0] + lags.centre[0]


@pytest.fixture
def ramp():
    return np.arange(COUNT, dtype=float)[:, None]


def test_a_band_is_the_mean_of_its_lags(ramp):
    rows = rows_of(ramp)
    assert readings(fitted(rows), rows, 50) == pytest.approx([50, 49, 48, 47, 45.5, 43.5, 41])


def test_lags_count_time_and_not_rows(ramp):
    rows = rows_of(ramp)
    without_49 = rows[np.arange(COUNT) != 49]
    assert readings(fitted(rows), without_49, 49)[:4] == pytest.approx([50, 50, 48, 47])


@pytest.mark.parametrize("cause", ["gap", "shutdown"])
def test_lags_stop_at(cause, ramp):
    keys = np.arange(COUNT)
    times = keys * 60 + 400 * (keys >= 48) * (cause == "gap")
    rows = rows_of(ramp, times, (keys != 47) | (cause == "gap"))
    assert readings(fitted(rows), rows, 50) == pytest.approx([50, 49, 48, 48, 48, 48, 48])


@pytest.mark.parametrize("bad", [np.nan, 1e30, -1.7e308])
def test_a_missing_or_wild_reading_takes_the_one_before(bad, ramp):
    ramp[50] = bad
    rows = rows_of(ramp)
    assert readings(fitted(rows), rows, 50)[:3] == pytest.approx([49, 49, 48])


def test_only_tags_that_vary_get_channels(ramp):
    x = np.column_stack([np.full(COUNT, 7.0), np.full(COUNT, np.nan), ramp % 3, ramp])
    lags = fitted(
        rows_of(x), [Tag("flat"), Tag("empty"), Tag("grade", ("a", "b", "c", "later")), Tag("flow")]
    )
    assert lags.columns.tolist() == [2, 2, 2, 3]
    assert sorted(lags.codes[:3]) == [0, 1, 2]


@given(st.integers(0, 10**6), st.integers(0, COUNT - 1))
def test_a_row_rests_on_its_lookback_alone(seed, at):
    rng = np.random.default_rng(seed)
    x = rng.choice([np.nan, 1e30, *rng.normal(size=18)], size=(COUNT, 2))
    rows = rows_of(x, np.cumsum(rng.choice([0, 10, 60, 60, 60, 61, 900], COUNT)), rng.random(COUNT) > 0.05)
    lags = fitted(rows)
    first = max(at - lags.lookback, 0)
    alone = lags.features(Window(rows[first : at + 1], np.array([at - first])))
    assert np.isfinite(alone).all()
    assert np.array_equal(alone[0], lags.features(Window(rows, np.arange(COUNT)))[at])
