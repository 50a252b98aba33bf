"""Samples that are drawn at other times than logged."""

import numpy as np
import pytest

from adaptsense import SoftSensor
from benchmarks.sites.plants import DAY, column


def test_the_window_is_suggested_and_then_lowers_the_error():
    rows, lab, truth = column(2, days=56, drawn=(-6, 6), spare=1)
    start = 55 * DAY
    with SoftSensor("impurity", auto={"search": False}) as sensor:
        sensor.fit(rows[:start], lab[: rows.index[start]].to_frame())
        assert "`sample_window`" in str(sensor.details["verdict"]["findings"])
        before = sensor.predict(rows[start:], dry_run=True)
        sensor.change(sample_window={"early": "90min", "late": "90min"})
        assert "sample_window" not in str(sensor.details["verdict"]["findings"])
        after = sensor.predict(rows[start:], dry_run=True)
    assert np.std(after.impurity - truth[start:]) < 0.8 * np.std(before.impurity - truth[start:])
    # The interval is for results as they are reported, so it holds the truth of the whole window.
    inside = [
        truth.shift(away)[start:].between(after["impurity low"], after["impurity high"]) for away in range(7)
    ]
    assert np.mean(inside) == pytest.approx(0.9, abs=0.1)
