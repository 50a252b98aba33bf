"""What `auto` learns on plants whose truth is known."""

import numpy as np
import pytest

from adaptsense.domain.data import SECOND, Tag
from adaptsense.online.replay import Dataset
from tests.strategies.auto.plants import delayed, lane, noise, tags, timed


@pytest.fixture(scope="module")
def plain():
    return lane(*delayed())


def test_finds_the_tags_and_their_dead_times(plain):
    assert [(tag["tag"], tag["lag"]) for tag in plain.recipe["tags"]] == [("x1", 3), ("x2", 0)]
    assert {0, 1} <= set(plain.models[-1].matters)
    assert 3 <= plain.models[-1].lookback <= 10
    assert plain.mae < 0.13  # the noise alone gives 0.08


def test_lags_and_bias_update_each_help(plain):
    assert lane(*delayed(), auto={"max_lag": 0}).mae > 3 * plain.mae
    assert lane(*delayed(), auto={"bias_update": False}).mae > 1.3 * plain.mae


def test_does_not_depend_on_units_or_on_the_clock(plain):
    x, y = delayed()
    dataset = Dataset.of_arrays(x * [1e6, 1e-6, 3] + [5e6, 0, 273], {"y": y * 1e-7 + 1e-6})
    other = lane(timed(dataset, (1_800_000_000 + 60 * np.arange(len(x))) * SECOND))
    assert (other.predicted - 1e-6) * 1e7 == pytest.approx(plain.predicted, abs=1e-4)


def test_learns_a_curved_response():
    x = tags(500)
    curved = lane(x, x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + noise(500), train=400, size=50)
    assert curved.mae < 0.3 * curved.last_value["mae"]["y"]


def test_picks_two_tags_of_120_from_sparse_labels():
    x = tags(3000, 120, smooth=0.9)
    y = np.roll(x[:, 70], 12) + x[:, 5] + noise(3000)
    y[np.arange(3000) % 40 != 39] = np.nan
    sparse = lane(x, y, train=2600, size=200)
    assert {tag["tag"] for tag in sparse.recipe["tags"][:2]} == {"x71", "x6"}
    assert sparse.mae < 0.4


def test_uses_a_categorical_tag():
    x = np.column_stack([tags(300, 1), np.random.default_rng(2).integers(0, 3, 300)])
    y = x[:, 0] + np.array([0, 4, 1])[x[:, 1].astype(int)] + noise(300)
    dataset = Dataset.of_arrays(x, {"y": y}, [Tag("flow"), Tag("grade", ("a", "b", "c"))])
    assert lane(dataset, size=50).mae < 0.15


def test_takes_up_a_tag_that_appears_later():
    x = tags(500, 2)
    y = x[:, 0] + 2 * x[:, 1] + noise(500)
    x[:150, 1] = np.nan
    batches = lane(x, y, train=100, size=50).errors["batches"]
    assert batches[-1]["mae"]["y"] < 0.3 * batches[0]["mae"]["y"]


@pytest.mark.parametrize("size", [5, 50])
def test_stays_with_the_last_value_on_a_random_walk(size):
    walk = lane(tags(400), np.cumsum(noise(400)), train=400 - 30 * min(size, 7), size=size)
    assert walk.mae <= 1.05 * walk.last_value["mae"]["y"]


@pytest.mark.parametrize("wild", [50, -1e30])
def test_one_wild_label_does_little_harm(wild, plain):
    x, y = delayed()
    spoilt = y.copy()
    spoilt[[150, 249]] = wild  # in the history, and last in a batch
    errors = np.abs(lane(x, spoilt).predicted - y[200:])
    assert errors[50:75].mean() < 0.3
    assert errors.mean() < 1.3 * plain.mae


def test_one_label_counts_at_once_and_a_second_confirms_a_step():
    x, y = delayed(204)
    before = lane(x, y, size=1).predicted
    y[200:] += 1
    moved = lane(x, y, size=1).predicted - before
    assert moved[0] == 0
    assert 0.02 < moved[1] < moved[3]


def test_learns_from_two_labels_upward():
    x = tags(40, 2)
    few = lane(x, 3 * x[:, 0] + noise(40), train=2, size=1)
    assert np.mean([batch["mae"]["y"] for batch in few.errors["batches"][-10:]]) < 0.4


@pytest.mark.parametrize("value", [0.0, 7.5])
def test_repeats_a_constant_target(value):
    assert lane(tags(80), np.full(80, value), train=40, size=20).mae == pytest.approx(0, abs=1e-12)


def test_works_without_a_usable_tag():
    assert lane(np.ones((120, 2)), 5 + noise(120), train=80, size=20).mae < 0.12


@pytest.mark.parametrize("ordinal", [True, False])
def test_predicts_states(ordinal):
    x = tags(400)
    y = np.roll(x[:, 0], 2) + noise(400)
    if ordinal:
        states = lane(x, y, task="classify", limits={"y": (-0.5, 0.5)}, size=50)
    else:
        words = np.array(["off spec", "ok", "=à revoir"], dtype=object)[np.digitize(y, [-0.5, 0.5])]
        states = lane(x, words, task="classify", size=50)
    assert states.errors["error_rate"] < 0.15 < 0.5 < states.last_value["error_rate"]
    made = states.predict(range(380, 400))
    chances = np.array(list(made.probabilities.values()))
    assert chances.sum(axis=0) == pytest.approx(1)
    assert np.array(list(made.probabilities))[chances.argmax(axis=0)].tolist() == made.y.tolist()


def test_follows_a_state_that_it_has_never_seen():
    words = np.array(["a"] * 50 + ["b"] * 52 + ["a longer name"] * 4, dtype=object)
    assert (
        lane(tags(106), words, task="classify", train=100, size=1).predicted[3:].tolist() == [words[-1]] * 3
    )
