"""The mathematics of the preprocessing methods.

They are written in numpy because every WEKA child runs them: importing scikit-learn there would
double its start-up time. Tests compare them with scikit-learn's. No input has gaps unless it says so.
"""

import numpy as np
from numpy.random import Generator

from adaptsense.domain.data import Bools, Floats, Ints

_SAMPLE = 2000  # rows on which the iterative and quadratic methods are fitted
_TINY = 1e-10


def spaced(count: int, most: int) -> Ints:
    """At most `most` evenly spaced indexes below `count`, ending on the last."""
    return np.linspace(count - 1, 0, min(count, most)).round().astype(np.int64)[::-1]


def spread(x: Floats) -> Floats:
    """Each column's standard deviation, or 1 where it varies only by rounding. Gaps are skipped."""
    deviation = np.nanstd(x, axis=0)
    return np.where(deviation > 1e-13 * np.nanmax(np.abs(x), axis=0), deviation, 1.0)


def product(x: Floats, matrix: Floats) -> Floats:
    """`x @ matrix`, but summed in one fixed order: BLAS rounds a row differently by what surrounds it."""
    result = np.zeros((len(x), matrix.shape[1]))
    for column, weights in zip(x.T, matrix, strict=True):
        result += column[:, None] * weights
    return result


def carried_forward(x: Floats) -> Floats:
    """Each gap filled from the row above; leading gaps stay."""
    source = np.where(np.isnan(x), 0, np.arange(len(x))[:, None])
    return np.take_along_axis(x, np.maximum.accumulate(source, axis=0), axis=0)


def _patterns(gaps: Bools) -> list[tuple[Bools, Ints]]:
    """Each way in which rows have gaps, with those rows."""
    rows: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(gaps.any(axis=1)).tolist():
        rows.setdefault(gaps[row].tobytes(), []).append(row)
    return [(gaps[group[0]], np.array(group)) for group in rows.values()]


def expected(x: Floats, mean: Floats, precision: Floats) -> Floats:
    """Gaps filled with their expectation under a normal distribution, given the rest of their row."""
    gaps = np.isnan(x)
    filled = x.copy()
    for gap, rows in _patterns(gaps):
        weights = -np.linalg.solve(precision[gap][:, gap], precision[gap][:, ~gap]).astype(float)
        filled[np.ix_(rows, gap)] = mean[gap] + product(x[rows][:, ~gap] - mean[~gap], weights.T)
    return filled


def fit_normal(x: Floats, ridge: float, rounds: int = 8) -> tuple[Floats, Floats]:
    """Mean and precision of rows with gaps, by expectation maximisation."""
    centre, scale = np.nanmean(x, axis=0), spread(x)
    z = ((x - centre) / scale)[spaced(len(x), _SAMPLE)]
    patterns = _patterns(np.isnan(z))
    mean, precision = np.zeros(z.shape[1]), np.eye(z.shape[1])
    for _ in range(rounds):
        covariance = ridge * len(z) * np.eye(z.shape[1])
        for gap, rows in patterns:
            doubt = np.linalg.inv(precision[gap][:, gap])
            shift = (z[rows][:, ~gap] - mean[~gap]) @ precision[~gap][:, gap] @ doubt
            z[np.ix_(rows, gap)] = mean[gap] - shift
            covariance[np.ix_(gap, gap)] += len(rows) * doubt
        mean = z.mean(axis=0)
        precision = np.linalg.inv((covariance + (z - mean).T @ (z - mean)) / len(z))
    return centre + mean * scale, precision / np.outer(scale, scale)


def within_quartiles(x: Floats, factor: float) -> Bools:
    """Rows with no cell more than `factor` interquartile ranges outside its quartiles."""
    low, high = np.percentile(x, [25, 75], axis=0)
    reach = np.where(high > low, factor * (high - low), np.inf)
    return ((x >= low - reach) & (x <= high + reach)).all(axis=1)


def outlier_factors(x: Floats, neighbours: int) -> Floats:
    """Breunig's local outlier factor of standardised rows, against a sample of them where they are many."""
    z = (x - x.mean(axis=0)) / spread(x)
    sample = spaced(len(z), _SAMPLE // 2)
    count = min(neighbours, len(sample) - 1)
    own = np.full(len(z), -1)
    own[sample] = np.arange(len(sample))
    nearest, distances = np.empty((len(z), count), dtype=int), np.empty((len(z), count))
    for start in range(0, len(z), 500):
        rows = slice(start, start + 500)
        squares = (
            (z[rows] ** 2).sum(axis=1)[:, None] - 2 * z[rows] @ z[sample].T + (z[sample] ** 2).sum(axis=1)
        )
        squares[own[rows] >= 0, own[rows][own[rows] >= 0]] = np.inf
        nearest[rows] = np.argpartition(squares, count - 1, axis=1)[:, :count]
        distances[rows] = np.sqrt(np.take_along_axis(squares, nearest[rows], axis=1).clip(0))
    density = 1 / (np.maximum(distances, distances[sample].max(axis=1)[nearest]).mean(axis=1) + _TINY)
    return density[sample][nearest].mean(axis=1) / density


def haar(columns: int) -> Floats:
    """The Haar wavelet transform of a row that is padded with zeros to a power of two."""
    basis = np.ones((1, 1))
    while len(basis) < columns:
        basis = np.vstack([np.kron(basis, [1, 1]), np.kron(np.eye(len(basis)), [1, -1])]) / np.sqrt(2)
    matrix = basis.T[:columns]
    return matrix[:, matrix.any(axis=0)]


def principal_axes(z: Floats, variance: float) -> tuple[Floats, Floats]:
    """The fewest axes of centred rows that hold this share of their variance, and the variance along each."""
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    variances, axes = variances[::-1], axes[:, ::-1]
    needed = 1 + np.searchsorted(np.cumsum(variances), variance * variances.sum())
    count = max(1, min(int(needed), int((variances > _TINY * variances[0]).sum())))
    return axes[:, :count], variances[:count]


def independent_axes(z: Floats, iterations: int, rng: Generator) -> Floats:
    """Symmetric FastICA (Hyvärinen 1999) of centred rows, with the log cosh contrast."""
    axes, variances = principal_axes(z, 1.0)
    whitening = axes / np.sqrt(np.maximum(variances, _TINY))
    white = z[spaced(len(z), _SAMPLE)] @ whitening
    rotation = np.linalg.qr(rng.normal(size=(len(variances),) * 2))[0]
    for _ in range(iterations):
        g = np.tanh(white @ rotation)
        left, _, right = np.linalg.svd(white.T @ g / len(white) - rotation * (1 - g**2).mean(axis=0))
        rotation = left @ right
    return whitening @ rotation


def latent_axes(z: Floats, y: Floats, count: int) -> Floats:
    """Partial least squares: the map from centred rows to at most `count` scores, for the columns of `y`."""
    gram, cross = z.T @ z, z.T @ (y - y.mean(axis=0))
    floor = _TINY * np.abs(cross).max()
    axes, loadings = np.zeros((len(gram), 0)), np.zeros((len(gram), 0))
    while axes.shape[1] < min(count, len(gram)) and np.abs(cross).max() > floor:
        weight = np.linalg.svd(cross, full_matrices=False)[0][:, 0]
        axis = weight - axes @ (loadings.T @ weight)
        energy = axis @ gram @ axis
        if energy <= _TINY * len(z):
            break
        loading = gram @ axis / energy
        cross = cross - np.outer(loading, axis @ cross)
        axes, loadings = np.column_stack([axes, axis]), np.column_stack([loadings, loading])
    return axes if axes.size else np.eye(len(gram))[:, :1]
