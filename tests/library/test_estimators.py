"""The search as scikit-learn estimators, on the real WEKA."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from adaptsense import SearchClassifier, SearchRegressor


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [SearchRegressor, SearchClassifier])
def test_passes_the_estimator_checks(kind):
    results = check_estimator(kind(trials=2, folds=2), on_fail=None)
    assert len(results) > 40
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


TIMES = pd.date_range("2024-10-26", periods=200, freq="h", tz="Europe/Berlin")


def validation_error(kind, index, order=slice(None), **options):
    """Of the nearest neighbour, where the target drifts and the one tag only tells the time."""
    x = pd.DataFrame({"hours": np.arange(200.0)}, index=index).iloc[order]
    y = x["hours"] if kind is SearchRegressor else x["hours"] // 10
    return kind(trials=1, start={"predictor": "IBk"}, **options).fit(x, y).validation_error_


@pytest.mark.parametrize("kind", [SearchRegressor, SearchClassifier])
@pytest.mark.parametrize(
    "index",
    [
        TIMES,
        TIMES.astype(str),
        pd.period_range("2024-01-01", periods=200),
        pd.MultiIndex.from_arrays([["a", "b"] * 100, TIMES]),
    ],
    ids=["times", "text", "periods", "levels"],
)
def test_rows_with_times_are_validated_in_time_order_however_they_come(kind, index):
    in_order = validation_error(kind, None, validation="time-ordered")
    assert validation_error(kind, index, np.random.default_rng(0).permutation(200)) == in_order


def test_folds_are_shuffled_without_times_or_on_request():
    shuffled = validation_error(SearchRegressor, TIMES, validation="shuffled")
    assert shuffled < validation_error(SearchRegressor, TIMES) / 3
    assert validation_error(SearchRegressor, [str(year) for year in range(1900, 2100)]) == shuffled


def test_finds_a_good_pipeline():
    assert cross_val_score(SearchClassifier(trials=4), *load_iris(return_X_y=True), cv=2).mean() > 0.9
