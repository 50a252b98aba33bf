"""Each event of `benchmarks.trust`, with a short history."""

import numpy as np
import pytest

from benchmarks.trust.column import DAY, EVENTS, Column, outcome


@pytest.mark.parametrize("event", EVENTS)
def test_no_wrong_value_is_good_and_the_sensor_recovers(event):
    column = Column(event, history_days=30, seed=2, days_after=7)
    result = outcome(column, column.replay())
    assert result.wrong < 0.03
    assert result.days_until_good <= 6
    if event == "healthy":
        assert result.good >= 0.97


@pytest.mark.parametrize("strategy", ["auto", "sable-xv-rc", "cumulative", "baseline"])
def test_every_strategy_rides_through_a_dead_flow(strategy, engine):
    column = Column("reflux reads 0 for a day", history_days=30, days_after=2)
    served = column.replay(strategy, engine, search={"tune": False}).served(column.at, column.at + DAY)
    if strategy in ("auto", "sable-xv-rc"):  # with so few labels, a forest hardly reads the reflux
        assert not served.good.any()
        assert "an estimate stands in for each lost reading" in served.reasons[20]
    assert np.abs(served.y - column.truth[column.at :][:DAY]).mean() < 0.3  # read as it is, about 3


def test_an_instrument_that_has_shifted_for_good_is_corrected():
    column = Column("a 999, and later °F", history_days=30, days_after=5)
    served = column.replay().served(column.at + 3 * DAY, column.at + 5 * DAY)
    assert served.good.mean() > 0.9
    assert np.abs(served.y - column.truth[column.at + 3 * DAY :]).mean() < 0.08
