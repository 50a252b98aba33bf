from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.domain.problems import BadInput
from adaptsense.domain.timing import within_lookback
from adaptsense.online.replay import Dataset, Plan
from benchmarks.datasets import load
from tests.plants import run, settings_for


def counting(rows):
    """Each row's label is its position, so a prediction of `last-value` shows which label it knew."""
    return Dataset.of_arrays(np.zeros((rows, 1)), {"y": np.arange(rows, dtype=float)})


@given(st.integers(0, 30), st.integers(1, 12), st.integers(1, 5))
def test_no_row_is_predicted_with_a_label_that_was_not_yet_known(delay, batches, every):
    dataset = counting(100)
    dataset.results["y"][np.arange(100) % every != 0] = np.nan
    lane = run(dataset, settings_for(label_delay=delay), ["last-value"], train=50, batches=batches).lanes[
        "last-value"
    ]
    keys = np.concatenate([batch.keys for batch in lane.predictions])
    known = np.concatenate([batch.outputs["y"].y for batch in lane.predictions])
    assert keys.tolist() == [key for key in range(50, 100) if key % every == 0]
    assert (known + delay < keys).all()
    assert (keys - known <= 2 * delay + 50 // batches + 1 + every).all()


@given(st.lists(st.integers(0, 39), max_size=8), st.integers(0, 50))
def test_a_window_holds_exactly_the_lookbacks(wanted, lookback):
    expected = [any(at - lookback <= row <= at for at in wanted) for row in range(40)]
    assert within_lookback(40, np.array(wanted, dtype=int), lookback).tolist() == expected


def test_the_split_is_that_of_array_split_and_keeps_an_incomplete_batch():
    dataset = counting(2394)
    batch, _ = Plan(batches=10).split(dataset, dataset.results, settings_for())
    assert np.bincount(batch).tolist() == [1676, *[72] * 8, 71, 71]
    batch, _ = Plan(2000, batch_size=150).split(dataset, dataset.results, settings_for())
    assert np.bincount(batch).tolist() == [2000, 150, 150, 94]


@pytest.mark.parametrize(
    ("plan", "delay", "named"),
    [
        (Plan(100), None, "nothing to score"),
        (Plan(batches=50), None, "cannot make"),
        (Plan(), 90, "no label is known"),
        (Plan(), "3h", "no times"),
    ],
)
def test_an_impossible_plan_names_its_cause(plan, delay, named):
    with pytest.raises(BadInput, match=named):
        plan.split(counting(100), counting(100).results, settings_for(label_delay=delay))


def test_several_targets_join_into_one_state():
    dataset = replace(
        counting(4), results={"y": np.array([-9, 0, 9, np.nan]), "z": np.array(["a", "b", "c", "d"], object)}
    )
    assert dataset.labels(settings_for("classify", targets=["y", "z"]))["state"].tolist() == [
        "low-a",
        "normal-b",
        "high-c",
        None,
    ]


def test_last_value_on_catalyst(data_folder):
    errors = run(*load(data_folder, "catalyst", "classify"), ["last-value"], train=0.7, batches=10).errors()
    assert (errors["rows"], errors["strategies"]["last-value"]["error_rate"]) == (1760, 302 / 1760)
