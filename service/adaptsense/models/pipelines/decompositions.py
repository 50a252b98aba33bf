"""The preprocessing methods that scikit-learn fits. Importing this takes a second, so only a fit does.

No input has gaps. Axes are maps from centred rows to scores, which is all that a model stores.
"""

import warnings

import numpy as np
from numpy.random import Generator
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA, FastICA
from sklearn.neighbors import LocalOutlierFactor

from adaptsense.domain.data import Floats
from adaptsense.models.pipelines.filters import SAMPLE, spaced, spread

_TINY = 1e-10


def outlier_factors(x: Floats, neighbours: int) -> Floats:
    """Breunig's local outlier factor of standardised rows, against a sample of them where they are many."""
    z, sample = (x - x.mean(axis=0)) / spread(x), spaced(len(x), SAMPLE // 2)
    others, factors = np.setdiff1d(np.arange(len(z)), sample), np.empty(len(z))
    model = LocalOutlierFactor(min(neighbours, len(sample) - 1), algorithm="brute", novelty=True)
    factors[sample] = -model.fit(z[sample]).negative_outlier_factor_
    if len(others):
        factors[others] = -model.score_samples(z[others])
    return factors


def principal_axes(z: Floats, variance: float) -> tuple[Floats, Floats]:
    """The fewest axes that hold this share of the variance, and the variance along each."""
    if not np.ptp(z, axis=0).any():
        return np.eye(z.shape[1], 1), np.ones(1)
    model = PCA(svd_solver="covariance_eigh").fit(z)
    variances = model.explained_variance_
    needed = 1 + np.searchsorted(np.cumsum(variances), variance * variances.sum())
    count = max(1, min(int(needed), int((variances > _TINY * variances[0]).sum())))
    return model.components_[:count].T, variances[:count]


def independent_axes(z: Floats, iterations: int, rng: Generator) -> Floats:
    """FastICA's own whitening would blow up the rounding noise of tags that copy each other."""
    axes, variances = principal_axes(z, 1.0)
    whitening = axes / np.sqrt(np.maximum(variances, _TINY))
    if len(variances) == 1:  # there is nothing to unmix
        return whitening
    model = FastICA(whiten=False, max_iter=iterations, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings(action="ignore"):  # a search may well choose too few iterations to converge
        return whitening @ model.fit(z[spaced(len(z), SAMPLE)] @ whitening).components_.T


def latent_axes(z: Floats, y: Floats, count: int) -> Floats:
    """At most `count` axes of partial least squares, for the columns of `y`; failing that, the first tag."""
    y = y - y.mean(axis=0)
    y = y / (np.abs(y).max() or 1)  # scikit-learn's tolerances are absolute
    if not (z.T @ y).any():
        return np.eye(z.shape[1], 1)
    rank = principal_axes(z, 1.0)[0].shape[1]
    with warnings.catch_warnings(action="ignore"):  # fewer axes may explain all of `y`
        try:
            axes = PLSRegression(min(count, rank), scale=False).fit(z, y).x_rotations_
        except ValueError:  # what is left of `y` has no covariance with any tag
            return latent_axes(z, y, min(count, rank) - 1) if count > 1 else np.eye(z.shape[1], 1)
    return axes[:, axes.any(axis=0)]
