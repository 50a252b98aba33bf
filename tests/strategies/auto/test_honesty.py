"""No label counts before it is known, and what a version says about itself is true."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.domain.settings.auto import AutoSettings
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Step
from adaptsense.models.bias import TREND, biases
from adaptsense.models.weights import Evidence
from adaptsense.online.replay import Dataset, Plan
from adaptsense.online.replay.run import record_of
from adaptsense.online.strategies import make_strategy
from tests.strategies.auto.plants import TREES, delayed, lane, noise, stepped, tags


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_no_candidate_uses_a_label_before_it_is_known(task, engine):
    """Equal weights put every candidate into the prediction, a searched pipeline too."""
    x, y = stepped(480)
    settings = {"task": task, "limits": {"y": (-0.5, 0.5)}, "label_delay": 15, "search": TREES}
    settings |= {"train": 400, "size": 20, "auto": {"weighting": "equal"}, "engine": engine}
    first = lane(x, y, **settings)
    y[420:] = 1 - y[420:]  # the batch of rows 420 to 439 is known once row 454 has passed
    second = lane(x, y, **settings)
    assert "pipeline" in first.models[1].recipe
    assert first.predicted[:55].tolist() == second.predicted[:55].tolist()
    assert first.predicted[55:].tolist() != second.predicted[55:].tolist()


@given(st.integers(0, 10**6), st.integers(0, 98))
def test_a_bias_rests_on_nothing_after_its_origin(seed, origin):
    residuals = np.random.default_rng(seed).normal(size=(100, 2, 1))
    arguments = np.array([origin]), np.array([5.0]), (TREND, 0, 1, 6, 48)
    cut = biases(residuals[: origin + 1], np.arange(origin + 1), *arguments)
    assert np.array_equal(biases(residuals, np.arange(100), *arguments), cut)


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(-30, 30))
def test_weights_are_a_mix_whatever_the_errors(seed, count, exponent):
    rng = np.random.default_rng(seed)
    evidence = Evidence.empty(12)
    made = rng.standard_cauchy((count, evidence.weights.shape[1], 1)) * 10.0**exponent
    made[:, rng.integers(2, 8)], made[:, 9] = 0, made[:, 8]
    evidence.learn(0, made, np.zeros((count, 1)), np.ones(count), np.ones(count), AutoSettings())
    assert (evidence.weights >= 0).all()
    assert evidence.weights.sum(axis=1) == pytest.approx(1)


def test_a_late_label_is_not_taken_for_the_latest():
    y = np.repeat([0.0, 1, 2, 3, 4, 5], 20)
    settings = SensorSettings(targets=["y"], task="regress", auto={"search": False})
    record = record_of(Dataset.of_arrays(tags(120), {"y": y}), settings, Plan(110, 1))
    batches = np.zeros(120, dtype=np.int64)
    batches[[3, 90]] = 1
    record, auto = replace(record, batches=batches), make_strategy("auto", None)
    model = auto.start(Step(settings, settings.outputs[0], record, -1, 0))
    model = auto.adapt(model, Step(settings, settings.outputs[0], record, 0, 1))
    assert auto.predict(model, record.window(np.array([119]), model.lookback)).y == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("coverage", [0.7, 0.9])
def test_intervals_cover_what_they_promise(coverage):
    covering = lane(*delayed(900), size=50, auto={"coverage": coverage})
    assert covering.errors["coverage"]["y"] == pytest.approx(coverage, abs=0.05)


def test_intervals_widen_as_the_latest_label_ages():
    y = np.cumsum(noise(700))
    y[600:] = np.nan
    made = lane(tags(700), y, train=550, size=50).predict([600, 680])
    near, far = made.high - made.low
    assert far > 3 * near


def test_gives_the_probability_of_each_state_of_a_number():
    x, y = delayed()
    made = lane(x, y, limits={"y": (1, 2.5)}, size=100).served(range(350, 400))
    chances = made.probabilities
    assert sum(chances.values()) == pytest.approx(np.ones(50))
    assert ((chances["high"] > 0.5) == (made.y > 2.5)).all()
    assert chances["low"][made.high < 1].min() > 0.95


def test_gives_no_interval_from_one_label():
    y = np.array([3.0, 4.0])
    assert lane(tags(2), y, train=1, size=1).errors["coverage"] is None


@pytest.mark.parametrize(
    ("y", "reference"), [(noise(400), "the mean"), (np.repeat(np.arange(8.0) % 3, 50), "the last lab value")]
)
def test_says_when_nothing_beats_a_reference(y, reference):
    recipe = lane(tags(400), y, train=300, size=5).recipe
    assert any("Nothing" in warning and reference in warning for warning in recipe["warnings"])
    assert "last-value" in [candidate["name"] for candidate in recipe["candidates"]]


def test_flags_a_sustained_rise_in_error_but_not_one_bad_label():
    x, y = delayed(500)
    y[310] += 30
    y[420:] += noise(80, 1, seed=5)
    flagged = [
        any("risen" in warning for warning in model.recipe["warnings"])
        for model in lane(x, y, size=20).models
    ]
    assert not any(flagged[:12])
    assert flagged[-1]


def test_a_version_stays_small_as_labels_gather():
    x, y = delayed(12_000, count=2)
    model = lane(x, y, train=11_990, size=5, auto={"max_lag": 10}).models[-1]
    assert sum(array.nbytes for array in model.arrays.values()) < 120_000
