"""Searched pipelines among the candidates, on the real WEKA and SMAC."""

import pytest

from adaptsense.models.pipelines.recipes import has_pipeline
from tests.strategies.auto.plants import TREES, delayed, lane, noise, stepped


@pytest.fixture(scope="module")
def searching(engine):
    return lane(*stepped(), train=400, size=50, engine=engine, search=TREES)


def test_a_pipeline_joins_one_batch_after_its_search_and_helps(searching):
    assert [has_pipeline(model.recipe) for model in searching.models[:2]] == [False, True]
    assert searching.recipe["candidates"][0]["name"].startswith("searched pipeline")
    assert searching.recipe["pipeline"]["lags"]
    assert searching.mae < 0.9 * lane(*stepped(), train=400, size=50).mae


def test_searches_again_when_the_data_has_grown_by_a_quarter_and_keeps_its_history(searching):
    logs = searching.result.lanes["auto"].searches["auto", "y"]
    assert list(logs) == [0, 2, 5]  # 400, 500 and 650 labels
    assert logs[2].earlier == logs[0].trials


def test_a_row_gets_the_same_answer_alone(searching):
    assert searching.predict([690]).y == pytest.approx(searching.predict(range(650, 700)).y[40], rel=1e-9)


def searched_weight(model):
    return sum(each["weight"] for each in model.recipe["candidates"] if each["name"].startswith("searched"))


def test_a_winner_has_no_weight_until_later_labels_have_scored_it(searching):
    joined, scored = searching.models[1:3]
    assert (searched_weight(joined), has_pipeline(joined.recipe)) == (0, True)
    assert searched_weight(scored) > 0.1


def test_a_poor_winner_does_no_harm_and_leaves(engine):
    stump = {"trials": 1, "start": {"predictor": "DecisionStump"}}
    tried = lane(*delayed(300), engine=engine, search=stump)
    assert [has_pipeline(model.recipe) for model in tried.models[:4]] == [False, True, True, False]
    assert tried.mae < 1.02 * lane(*delayed(300)).mae


def test_a_rise_in_error_asks_for_a_search(engine):
    x, y = delayed(900, count=2)
    y[800:] += noise(100, 1, seed=5)
    result = lane(x, y, train=780, size=20, engine=engine, search={"trials": 1}).result
    first, second = result.lanes["auto"].searches["auto", "y"]
    assert first == 0 < 2 < second
