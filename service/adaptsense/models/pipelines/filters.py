"""The preprocessing methods that need only numpy. No input has gaps unless it says so."""

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints

SAMPLE = 2000  # rows on which the iterative and quadratic methods are fitted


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
    z = ((x - centre) / scale)[spaced(len(x), SAMPLE)]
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


def haar(columns: int) -> Floats:
    """The Haar wavelet transform of a row that is padded with zeros to a power of two."""
    basis = np.ones((1, 1))
    while len(basis) < columns:
        basis = np.vstack([np.kron(basis, [1, 1]), np.kron(np.eye(len(basis)), [1, -1])]) / np.sqrt(2)
    matrix = basis.T[:columns]
    return matrix[:, matrix.any(axis=0)]
