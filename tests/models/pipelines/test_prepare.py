"""Preprocessing, against scikit-learn where it has the same method."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale

from adaptsense.domain.data import Rows, Window
from adaptsense.models.pipelines import decompositions
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.prepare import prepare
from adaptsense.models.pipelines.table import HOLD_ROWS, Table, held

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3)) @ RNG.normal(size=(3, 5)) + 0.05 * RNG.normal(size=(200, 5)) + 7
Y = X[:, 0] - X[:, 3] + 0.1 * RNG.normal(size=200)


def prepared(x=X, y=Y, feeds=(), **slots):
    steps = Catalogue().read({"predictor": "ZeroR", **slots}).json()
    return prepare(Table.of(x, y), steps | {"seed": 0, "gaps": True, "feeds": feeds}, None)


def alike(ours, theirs):
    """Column by column, up to sign and scale."""
    assert ours.shape == theirs.shape
    assert np.abs(scale(ours) * scale(theirs)).mean(axis=0) == pytest.approx(1, abs=1e-5)


def test_pca_and_pls_agree_with_scikit_learn():
    alike(prepared(reduction={"method": "pca", "variance": 0.99})[1], PCA(0.99).fit_transform(scale(X)))
    alike(prepared(reduction={"method": "pls", "components": 3})[1], PLSRegression(3).fit(X, Y).transform(X))


def test_outlier_factors_agree_with_scikit_learn():
    theirs = -LocalOutlierFactor(12).fit(scale(X)).negative_outlier_factor_
    assert decompositions.outlier_factors(X, 12) == pytest.approx(theirs, rel=1e-6)
    many = np.random.default_rng(0).normal(size=(3000, 3))
    many[1] = 20  # not in the sample
    assert decompositions.outlier_factors(many, 12).argmax() == 1


@pytest.mark.parametrize("method", ["independent-components", "pca", "pls"])
@pytest.mark.parametrize("states", [False, True])
def test_decompositions_of_degenerate_tables_are_finite(method, states):
    square = np.tile([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], (5, 1))
    cases = [
        (X[:1], Y[:1]),
        (X[:2], Y[:2]),
        (X * 0, Y),
        (X, Y * 0),
        (X * 1e90, Y * 1e-90),
        (np.tile(X[:, :1], 4), Y),
        (square, square[:, 0]),
        (square, square.prod(axis=1)),
        (square, square[:, 0] + square.prod(axis=1)),
    ]
    slot = "transformation" if method == "independent-components" else "reduction"
    for x, y in cases:
        z = prepared(x, (y > 0).astype(str).astype(object) if states else y, **{slot: method})[1]
        assert z.shape[1] >= 1
        assert np.isfinite(z).all()


def test_independent_components_unmix():
    sources = np.random.default_rng(1).uniform(size=(1000, 3))
    z = prepared(sources @ X[:3, :3], sources[:, 0], transformation="independent-components")[1]
    assert (np.abs(np.corrcoef(z.T, sources.T)[:3, 3:]).max(axis=0) > 0.99).all()


def test_the_wavelet_transform_keeps_distances():
    z = prepared(transformation="wavelet")[1]
    assert np.linalg.norm(z[1:] - z[0], axis=1) == pytest.approx(np.linalg.norm(X[1:] - X[0], axis=1))
    assert z[:, 0] == pytest.approx(X.sum(axis=1) / 8**0.5)


@pytest.mark.parametrize(
    ("method", "fill"),
    [
        ("zero", 0),
        ("mean", 4),
        ("median", 2),
        ("minimum", 1),
        ("maximum", 9),
        ("last-known", 2),
        (None, np.nan),
    ],
)
def test_imputes(method, fill):
    fitted = prepared(np.array([[1], [9], [2], [np.nan]]), np.arange(4.0), missing=method)[0]
    assert fitted(np.array([[np.nan], [5]]))[:, 0] == pytest.approx([fill, 5], nan_ok=True)


def test_em_imputes_from_the_other_tags():
    gaps = np.random.default_rng(2).random(X.shape) < 0.1
    em, mean = (prepared(np.where(gaps, np.nan, X), missing=method)[1] for method in ("em", "mean"))
    assert np.abs(em - X)[gaps].mean() < 0.25 * np.abs(mean - X)[gaps].mean()


def test_a_last_reading_is_held_only_so_long():
    x = np.full((HOLD_ROWS + 3, 1), np.nan)
    x[1], keys = 5, np.arange(len(x))
    filled = held(Window(Rows(keys, keys, x, keys >= 0), keys))[:, 0]
    assert np.isnan(filled[[0, -1]]).all()
    assert (filled[1:-1] == 5).all()


@pytest.mark.parametrize("method", ["interquartile-range", "local-outlier-factor"])
def test_outliers_are_dropped_while_training_only(method):
    x = X.copy()
    x[5, 2] = 500
    fitted, z, y = prepared(x, outliers=method)
    assert z.max() < 100
    assert 180 < len(z) == len(y) < 200
    assert fitted(x)[5, 2] == 500


def test_sampling():
    assert prepared(sampling={"method": "periodic", "period": 4})[2].tolist() == Y[3::4].tolist()
    assert len(set(prepared(sampling={"method": "reservoir", "rows": 50})[2])) == 50
    rare = np.array(["a"] * 190 + ["b"] * 10, dtype=object)
    assert prepared(y=rare, sampling={"method": "resample", "balance": 1})[2].mean() == pytest.approx(
        0.5, abs=0.1
    )


def test_slots_compose_and_know_which_tags_matter():
    x = np.column_stack([X, np.full(200, np.nan)])
    fitted, z, _ = prepared(x, feeds=["unit"], transformation="standardise", reduction="random-subset")
    assert len(fitted.matters) == z.shape[1] == 2
    used = X[:, fitted.matters]
    assert z == pytest.approx((used - used.min(axis=0)) / np.ptp(used, axis=0))
    assert prepared(x, reduction="pca")[0].matters == (0, 1, 2, 3, 4)
