"""A prediction is judged by everything that it read, and by the effect."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.online.replay import Dataset
from adaptsense.quality.lab import settle
from benchmarks.trust.replay import Replay


def plant(weights, rows=260, seed=0, level=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, len(weights)))
    for row in range(1, rows):
        x[row] = 0.9 * x[row - 1] + 0.44 * x[row]
    return x, level + x @ weights + 0.05 * rng.normal(size=rows)


def trained(x, y, **settings):
    """With all but the last 20 rows as history."""
    y = np.where(np.arange(len(y)) <= len(y) - 20, y, np.nan)
    return Replay(Dataset.of_arrays(x, {"y": y}), len(y) - 20, **settings)


def last(replay, x, **changes):
    """The answer for the last row, with some of its tags changed."""
    rows = x[-19:].copy()
    for tag, value in changes.items():
        rows[-1, int(tag[1:]) - 1] = value
    served = replay.what_if(np.arange(len(x) - 19, len(x)), rows)
    return served.y[-1], served.half_width[-1], served.reasons[-1]


def test_what_is_lost_counts_by_how_much_it_matters():
    x, y = plant([3, -2, 1, *[0] * 14])
    replay = trained(x, y)
    assert last(replay, x, **{f"x{tag}": np.nan for tag in range(4, 18)})[2] == []
    _, width, reasons = last(replay, x, x3=np.nan)
    assert (reasons, width > 2 * last(replay, x)[1]) == (
        ["x3 is missing", "an estimate stands in for each lost reading"],
        True,
    )
    assert last(replay, x, x1=np.nan, x2=np.nan)[2][0] == "too few tags are usable"


def test_a_critical_tag_makes_it_bad_whatever_its_weight():
    x, y = plant([3, 0])
    assert last(trained(x, y, critical=["x2"]), x, x2=np.nan)[2][:2] == [
        "a critical tag is faulty",
        "x2 is missing",
    ]


def test_a_twin_stands_in():
    x, y = plant([3, 1, 0])
    x[:, 2] = x[:, 0] + 0.01 * np.random.default_rng(1).normal(size=len(x))
    value, width, reasons = last(trained(x, y), x, x1=-9999)
    assert abs(value - y[-1]) < width < 0.5
    assert "too few tags are usable" not in reasons


def test_three_wild_tags_among_forty_equal_ones():
    x = np.random.default_rng(0).normal(size=(900, 40))
    y = x.sum(axis=1)
    value, width, reasons = last(trained(x, y), x, x1=50, x2=50, x3=50)
    assert "x2 is far outside the training range" in reasons
    assert abs(value - y[-1]) < 2 * width


def test_a_set_point_that_rests_and_steps_trips_nothing():
    x, y = plant([1, 0], rows=400)
    x[:, 1] = np.repeat([1, 2, 1.5, 3, 2, 1, 2.5], [50, 60, 40, 70, 50, 120, 10])
    replay = trained(x, y + 2 * x[:, 1])
    assert replay.served(380, 400).good.all()


def test_a_value_and_its_interval_stay_plausible():
    x, y = plant([1, 0], level=96)
    x[-19:, 0] = np.linspace(x[-20, 0], 3, 19)
    limit = float(y[:-19].max())
    replay = trained(x, y, plausible={"y": [0, limit]})
    value, _, reasons = last(replay, x)
    assert (value, "the model's value lies outside the plausible range of y" in reasons) == (limit, True)


@pytest.mark.parametrize(("labels", "seed"), [(150, 0), (150, 1), (60, 2)])
def test_intervals_have_the_size_of_the_errors(labels, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(labels + 20, 4))
    replay = Replay(Dataset.of_arrays(x, {"y": x @ [3, -2, 1, 0] + 0.05 * rng.normal(size=len(x))}), labels)
    assert 0.05 < np.median(replay.served(labels, labels + 20).half_width) < 0.15


PAST = 2 + 0.4 * np.random.default_rng(0).normal(size=200)


@pytest.mark.parametrize(
    ("results", "held", "aside"),
    [
        ([2.1, 3.2, 1.1], [], []),
        ([21.0], [0], []),
        ([0.21], [0], []),
        ([21.0, 19.5], [0, 1], []),
        ([21.0, 19.5, 2.0], [], [0, 1]),
        ([21.0, 19.5, 20.2], [], []),
        ([8.0, 8.2], [], []),
        ([2100.0, 8.0, 8.2, 8.1], [], [0]),
    ],
)
def test_later_results_settle_a_held_one(results, held, aside):
    settled = settle(PAST, range(len(results)), np.array(results), 0, ())
    assert (settled.held, settled.set_aside) == (held, aside)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=40))
def test_the_lab_is_never_disbelieved_for_long(results):
    settled = settle(PAST, range(len(results)), np.array(results), 0, ())
    assert len(settled.held) < 4
    assert settled.held == list(range(len(results)))[len(results) - len(settled.held) :]
