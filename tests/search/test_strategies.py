"""What sets the five pipeline strategies apart. The conformance suite covers what they share."""

import numpy as np

from adaptsense.backtest import Dataset
from adaptsense.strategies import PIPELINES, make_strategy
from tests.plants import drifting, run, settings_for


def recipes(result, name):
    return [fit.model.recipe for version in result.lanes[name].versions for fit in version.fits.values()]


def test_each_learns_from_its_own_rows_and_only_two_search_again(engine):
    result = run(drifting(), settings_for("classify"), PIPELINES, engine)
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


def test_a_stand_in_serves_while_the_pipeline_does_not_suit_the_rows(engine):
    y = np.tile([0.0, 2.0], 120)
    y[130:140] = -2
    settings = settings_for("classify", search={"start": {"predictor": "VotedPerceptron"}, "tune": False})
    found = recipes(run(Dataset.of_arrays(drifting().rows.x, {"y": y}), settings, ["batch"], engine), "batch")
    assert [one["summary"] for one in found] == ["VotedPerceptron", "RandomForest", *["VotedPerceptron"] * 2]
    assert "more than two states" in found[1]["note"]


def test_last_known_fills_a_gap_from_the_rows_before(engine):
    x = np.arange(240.0)[:, None]
    y = x[:, 0].copy()
    x[200] = np.nan
    start = {"missing": "last-known", "predictor": "SimpleLinearRegression"}
    settings = settings_for(search={"start": start, "tune": False})
    result = run(Dataset.of_arrays(x, {"y": y}), settings, ["baseline"], engine)
    model = result.lanes["baseline"].versions[0].fits["y"].model
    window = result.record.window(np.array([200, 201]), model.lookback)
    assert make_strategy("baseline", engine).predict(model, window).y.round(6).tolist() == [199, 201]
