"""What sets the five pipeline strategies apart. The conformance suite covers what they share."""

import numpy as np
import pytest

from adaptsense.online.replay import Dataset
from adaptsense.online.strategies import PIPELINES, make_strategy
from tests.plants import drifting, run, settings_for
from tests.strategies.auto.plants import delayed

PAPER = {"space": "paper"}


def recipes(result, name):
    return [fit.model.recipe for version in result.lanes[name].versions for fit in version.fits.values()]


def test_each_learns_from_its_own_rows_and_only_two_search_again(engine):
    result = run(drifting(), settings_for("classify", search=PAPER | {"trials": 2}), PIPELINES, engine)
    rows = {name: [recipe["rows"] for recipe in recipes(result, name)] for name in PIPELINES}
    assert rows["baseline"] == [120]
    assert rows["batch"] == rows["batch-smac"] == [120, 40, 40, 40]
    assert rows["cumulative"] == rows["cumulative-smac"] == [120, 160, 200, 240]
    initial = recipes(result, "baseline")[0]
    assert all(
        one["pipeline"] == initial["pipeline"]
        for one in recipes(result, "batch") + recipes(result, "cumulative")
    )
    searched = {owner: len(logs) for (owner, _), logs in result.lanes["batch"].searches.items()}
    assert sorted(searched.values()) == [1, 3, 3]
    assert {"pipeline", "net", "command", "summary"} <= initial.keys()


@pytest.mark.parametrize("space", ["paper", "plant"])
def test_a_pipeline_that_does_not_suit_the_rows_is_a_failure(engine, space):
    y = np.tile([0.0, 2.0], 120)
    y[130:140] = -2
    search = {"start": {"predictor": "VotedPerceptron"}, "tune": False, "space": space}
    dataset = Dataset.of_arrays(drifting().rows.x, {"y": y})
    result = run(dataset, settings_for("classify", search=search), ["batch"], engine)
    assert {one["pipeline"]["predictor"]["method"] for one in recipes(result, "batch")} == {"VotedPerceptron"}
    assert "more than two states" in result.errors()["strategies"]["batch"]["failures"][0]["reason"]


def test_in_the_plants_space_a_lane_finds_the_lag_and_follows_a_drift(engine):
    x, y = delayed(300)
    names = ["baseline", "cumulative", "cumulative-smac", "last-value"]
    result = run(Dataset.of_arrays(x, {"y": y}), settings_for(), names, engine, train=200, batches=50)
    errors = result.errors()["strategies"]
    assert len(result.lanes["baseline"].versions) == 1
    for name in ("cumulative", "cumulative-smac"):
        assert errors[name]["mae"]["y"] < min(0.2, errors["baseline"]["mae"]["y"])
        assert 0.75 < errors[name]["coverage"]["y"] <= 1
        assert {"lags", "bias"} <= {part["slot"] for part in recipes(result, name)[-1]["net"]["transitions"]}


def test_last_known_fills_a_gap_from_the_rows_before(engine):
    x = np.arange(240.0)[:, None]
    y = x[:, 0].copy()
    x[200] = np.nan
    start = {"missing": "last-known", "predictor": "SimpleLinearRegression"}
    settings = settings_for(search=PAPER | {"start": start, "tune": False})
    result = run(Dataset.of_arrays(x, {"y": y}), settings, ["baseline"], engine)
    model = result.lanes["baseline"].versions[0].fits["y"].model
    window = result.record.window(np.array([200, 201]), model.lookback)
    assert make_strategy("baseline", engine).predict(model, window).y.round(6).tolist() == [199, 201]
