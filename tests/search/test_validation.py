"""Folds, metrics, and the evidence that the forest learns from."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from adaptsense.domain.settings.search import SearchSettings
from adaptsense.domain.strategy import Trial
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.space import Space
from adaptsense.search import evidence
from adaptsense.search.tuning import metrics
from adaptsense.search.tuning.evaluator import Evaluator
from adaptsense.search.tuning.plain import Plain
from tests.models.weka.tables import sample

FOREST = Catalogue().read({"predictor": "RandomForest"})
SPACE = Space(Catalogue(), sample().shape, SearchSettings(space="paper"))


def folds_of(table, seconds=np.inf, **settings):
    return Evaluator(Plain(None, table, SearchSettings(**settings)), seconds, [FOREST]).splits


@given(st.integers(2, 200), st.integers(2, 20))
def test_shuffled_folds_test_each_row_once_and_share_out_the_states(rows, count):
    table = sample(rows=rows)
    folds = folds_of(table, folds=count)
    assert sorted(row for fold in folds for row in fold.test) == list(range(rows))
    assert all(sorted([*fold.train, *fold.test]) == list(range(rows)) for fold in folds)
    assert (
        np.ptp([np.bincount(table.y[fold.test].astype(int), minlength=3) for fold in folds], axis=0).max()
        <= 1
    )


@given(st.integers(2, 200), st.integers(2, 20))
def test_time_ordered_folds_learn_only_from_the_past(rows, count):
    folds = folds_of(sample(rows=rows), folds=count, validation="time-ordered")
    assert all(fold.train.max() < fold.test.min() for fold in folds)
    assert folds[0].test[-1] == rows - 1


def test_a_short_budget_scores_fewer_folds_on_a_sample():
    table = sample(rows=100_000)
    (fold,) = folds_of(table, 5)
    assert len(fold.train) + len(fold.test) < 10_000
    assert not set(fold.train) & set(fold.test)
    assert len(folds_of(table, 5, folds=4)) == 4


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, probabilities = rng.choice(3, 200, p=[0.7, 0.2, 0.1]), rng.dirichlet([3, 2, 1], 200)
    chosen, values = probabilities.argmax(axis=1), probabilities[:, 0]
    expected = {
        "error-rate": 1 - reference.accuracy_score(y, chosen),
        "balanced-error": 1 - reference.balanced_accuracy_score(y, chosen),
        "kappa": 1 - reference.cohen_kappa_score(y, chosen),
        "log-loss": reference.log_loss(y, probabilities),
        "mae": reference.mean_absolute_error(y, values),
        "rmse": reference.root_mean_squared_error(y, values),
    }
    for name, value in expected.items():
        assert metrics.loss(
            name, y * 1.0, values if name in ("mae", "rmse") else probabilities
        ) == pytest.approx(value)
    assert metrics.loss("kappa", np.zeros(3), np.array([[1.0, 0]] * 3)) == 0


def test_regrets_do_not_depend_on_the_level_of_the_errors():
    regrets = evidence.regrets([0.1, 0.2, 0.4, None])
    assert regrets == pytest.approx(evidence.regrets([30, 40, 60, None]))
    assert regrets.tolist() == sorted(regrets)
    assert regrets[0] == evidence.BEST


def test_a_long_history_is_sampled_and_keeps_its_winners():
    history = [
        Trial(
            batch,
            number,
            FOREST.json(),
            "outraced" if number else "complete",
            0,
            0,
            {"estimate": number},
        )
        for batch in range(20)
        for number in range(100)
    ]
    earlier = evidence.recall(history, SPACE)
    assert len(earlier) == evidence.MOST_EARLIER
    assert sum(one.leads for one in earlier) == 20
