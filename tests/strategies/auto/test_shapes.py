"""Responses that no fixed linear filter of a few tags can follow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.models.warp import Warp
from tests.strategies.auto.plants import lane, noise, tags


def test_finds_an_optimum_behind_a_dead_time_among_many_tags():
    x = tags(700, 30)
    made = lane(x, np.roll(x[:, 20], 3) ** 2 + noise(700), train=600, size=100)
    assert made.mae < 0.15
    assert [(tag["tag"], tag["lag"]) for tag in made.recipe["tags"]] == [("x21", 3)]


def test_uses_many_tags_where_many_act():
    x = tags(700, 30)
    assert lane(x, x[:, :25].sum(axis=1) / 5 + noise(700), train=600, size=100).mae < 0.12


def test_follows_a_gain_that_changes_its_sign():
    x = tags(700)
    y = np.roll(x[:, 0], 3) * np.where(np.arange(700) < 600, 1, -1) + x[:, 1] + noise(700)
    batches = lane(x, y, train=600, size=20).errors["batches"]
    assert batches[-1]["mae"]["y"] < batches[0]["mae"]["y"] / 2.5


def test_learns_an_exponential_response_from_few_labels():
    x = tags(200)
    y = np.exp(x[:, 0] - 0.5 * x[:, 1] + noise(200, 0.02))
    made = lane(x, y, train=80, size=120)
    assert np.median(np.abs(made.predicted / y[80:] - 1)) < 0.08


def test_intervals_are_wider_where_the_errors_are_larger():
    x = tags(900)
    y = np.exp(x[:, 0] + noise(900))
    made = lane(x, y, train=800, size=50).predict(range(700, 800))
    widths, level = made.high - made.low, x[700:800, 0]
    assert widths[level > 1].mean() > 1.3 * widths[np.abs(level) < 0.5].mean()


@given(st.integers(0, 10**6), st.floats(0, 3), st.sampled_from([-1, 1]))
def test_a_warp_keeps_the_order_and_can_be_undone(seed, skew, sign):
    x = np.random.default_rng(seed).normal(size=(60, 1))
    y = sign * np.exp(skew * x)
    warp = Warp.fit(x, y)
    assert warp.undone(warp(y)) == pytest.approx(y, abs=1e-9)
    far = warp.undone(np.linspace(-1e6, 1e6, 21))
    assert np.isfinite(far).all()
    assert (np.diff(far) > 0).all()


@pytest.mark.parametrize("seed", range(6))
def test_intervals_stay_sane_when_frozen_tags_move_again(seed):
    x = tags(300, 2, seed)
    x[75:210] = x[75]
    y = np.cumsum(noise(300, seed=seed + 8))
    made = [
        batch.outputs["y"] for batch in lane(x, y, train=210, size=15).result.lanes["auto"].predictions[1:]
    ]
    assert max((own.high - own.low).max() for own in made) < 10 * np.ptp(y)
