"""Targets that span decades or come near zero."""

import numpy as np
import pytest

from tests.strategies.auto.plants import lane, noise, tags


def proportional(rows=260):
    x = tags(rows, smooth=0.9)
    return x, np.exp(1.5 * x[:, 0] - 0.5 * x[:, 1] + noise(rows, 0.03))


def relative_errors(made, y):
    return np.abs(made.predicted / y[200:] - 1)


def test_proportional_errors_are_found_and_low_values_are_as_good_as_high_ones():
    x, y = proportional()
    made = lane(x, y, size=20)
    assert made.recipe["scale"] == "log"
    assert relative_errors(made, y)[y[200:] < np.median(y[200:])].mean() < 0.05
    served = made.served(range(200, 260))
    assert np.ptp(served.high / served.y) < 0.1
    assert (served.low > 0).all()


def test_the_setting_overrules_it():
    x, y = proportional()
    made = lane(x, y, size=60, scale={"Y": "linear"})
    assert made.recipe["scale"] == "linear"
    assert relative_errors(made, y).mean() > 0.05


def test_a_wide_target_with_even_errors_stays_linear():
    x = tags(260, smooth=0.9)
    y = 2 * (x[:, 0] - x[:, 0].min()) + 0.5 + noise(260)
    assert lane(x, y, size=60).recipe["scale"] == "linear"


def test_a_tag_that_spans_decades_is_read_by_its_logarithm():
    x = tags(260, smooth=0.9)
    y = x[:, 0] + noise(260, 0.03)
    x[:, 0] = 10 ** (1.5 * x[:, 0])
    made = lane(x, y, size=60)
    assert [column for column, _ in made.recipe["log_floors"]["tags"]] == [0]
    assert made.mae < 0.05


def test_the_scale_changes_when_the_plant_begins_to_span_decades():
    x = tags(300, smooth=0.9)
    x[:120] *= 0.05
    made = lane(x, np.exp(1.5 * x[:, 0] + noise(300, 0.03)), train=120, size=30)
    assert [made.models[at].recipe["scale"] for at in (0, -1)] == ["linear", "log"]


@pytest.mark.parametrize("shift", [0, -0.2])
def test_a_target_that_was_never_negative_is_not_served_below_zero(shift):
    x = tags(260, smooth=0.9)
    y = np.maximum(x[:, 0] + 0.5 + noise(260), 0) + shift
    served = lane(x, y, size=60, limits={"y": (0, 1)}).served(range(260))
    assert (served.low.min() == 0) if shift == 0 else (served.low.min() < shift)
    assert served.probabilities["low"].any() == bool(shift)
