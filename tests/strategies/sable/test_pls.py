import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression

from adaptsense.domain.settings.sable import SableSettings
from adaptsense.models.pls import STORED_ROWS, Summary, pls
from adaptsense.models.sable.experts import Trainer
from adaptsense.models.sable.mechanisms import candidates, first_pool

seeds = st.integers(0, 10_000)


def table_of(seed, rows=60, tags=6):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, tags)) @ rng.normal(size=(tags, tags)) + rng.normal(0, 5, tags)
    return np.column_stack([x, x @ rng.normal(size=tags) + rng.normal(size=rows)])


def slopes_of(summary, latent, ridge=0.0):
    axes, loadings = pls(summary.root[None, :, :-1], summary.root[None, :, -1], latent, ridge)
    return loadings[0] @ axes[0]


def trainer_for(table, **settings):
    return Trainer.of(SableSettings(**settings), table[:0], table)


@given(seeds, st.integers(1, 6))
def test_scaled_pls_agrees_with_scikit_learn(seed, latent):
    table, x = table_of(seed), table_of(seed)[:10, :-1] + 0.5
    theirs = PLSRegression(latent).fit(table[:, :-1], table[:, -1])
    ours = first_pool(table, trainer_for(table, latent=latent))
    assert ours.predict(x) == pytest.approx(theirs.predict(x), abs=1e-8)


def test_scores_are_those_of_nipals_at_unit_length():
    table = table_of(0)
    table -= table.mean(axis=0)
    axes, _ = pls(table[None, :, :-1], table[None, :, -1], 4)
    theirs = PLSRegression(4, scale=False).fit(table[:, :-1], table[:, -1]).x_scores_
    assert np.abs(table[:, :-1] @ axes[0].T) == pytest.approx(np.abs(theirs) / np.linalg.norm(theirs, axis=0))


@given(seeds, st.integers(1, 7), st.booleans())
def test_recursive_pls_equals_pls_on_the_joined_data(seed, latent, scale):
    table = table_of(seed)
    trainer = trainer_for(table, latent=latent, scale=scale)
    first, *later = np.split(table, [4, 20, 45])
    pool = first_pool(first, trainer)
    for batch in later:
        pool = candidates(pool, batch, trainer, ["AM1"])["AM1"]
    x = table[:, :-1]
    assert pool.predict(x) == pytest.approx(first_pool(table, trainer).predict(x), abs=1e-7)


@pytest.mark.parametrize("forgetting", [0, 0.25, 1])
def test_forgetting_multiplies_the_earlier_rows(forgetting):
    old, new = table_of(1), table_of(2)
    trainer = trainer_for(new, scale=False, forgetting=forgetting)
    pool = candidates(first_pool(old, trainer), new, trainer, ["AM2"])["AM2"]
    old, ones = forgetting * np.insert(old, 0, 1, axis=1), np.insert(new, 0, 1, axis=1)
    joined = np.vstack([old, ones])
    slopes = np.linalg.lstsq(joined[:, :-1], joined[:, -1])[0]
    assert pool.predict(new[:, :-1]) == pytest.approx(ones[:, :-1] @ slopes)


def test_full_rank_with_a_ridge_is_ridge_regression():
    summary = Summary.of(table_of(3))
    x, y = summary.root[:, :-1], summary.root[:, -1]
    assert slopes_of(summary, 6, 7.0) == pytest.approx(np.linalg.solve(x.T @ x + 7 * np.eye(6), x.T @ y))


@given(seeds, st.integers(1, 30))
def test_collinear_tags_and_few_rows_give_the_shortest_solution(seed, rows):
    table = table_of(seed, rows, tags=4)
    summary = Summary.of(np.column_stack([2 * table[:, 0], table[:, 1] - table[:, 2], table]))
    shortest = np.linalg.lstsq(summary.root[:, :-1], summary.root[:, -1], rcond=1e-10)[0]
    assert slopes_of(summary, 12) == pytest.approx(shortest, abs=1e-5)


def test_a_wide_summary_is_bounded_and_keeps_an_exact_relation():
    rng = np.random.default_rng(0)
    x, slopes = rng.normal(size=(300, 150)), rng.normal(size=150)
    root = Summary.of(np.column_stack([x, x @ slopes])).compact().root
    assert len(root) == STORED_ROWS
    assert root[:, :-1] @ slopes == pytest.approx(root[:, -1])
