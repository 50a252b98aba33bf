"""The search as scikit-learn estimators, on the real WEKA."""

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


def test_finds_a_good_pipeline():
    assert cross_val_score(SearchClassifier(trials=4), *load_iris(return_X_y=True), cv=2).mean() > 0.9
