"""The reference model of a plant's tags: what each should read, given the others and the row before."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Rows
from adaptsense.domain.lots import first_rows
from adaptsense.quality import detectors
from adaptsense.quality.calibration import (
    ENOUGH_ROWS,
    FALSE_ALARMS,
    limit,
    means,
    quantiles,
    rest_limits,
    spans_decades,
)

LEVEL_KEPT = 0.75
"""The smoothing of a tag's residual that finds a few rows in a row off to one side."""
DRIFT_MARGIN = 3
"""A drift's limit is this many times the furthest that a relation has wandered in the history."""
_NEIGHBOURS = 8  # other tags from which each one is estimated
_SHARING_TAGS = 20  # more tags share the false alarms of so many, or a wide plant would always have some
_FARTHEST = 1e6  # spreads, so that no square overflows
_FLAT = 0.02  # of a tag's large ordinary step; a smaller one is jitter
_SAMPLES = 12
_FOLDS = 5
_DRIFT_SIZES = 0.3, 2.5  # in spreads: a smaller drift is of no concern, and a wider limit tells nothing


@dataclass(frozen=True, eq=False)
class Reference:
    """By tag. All but `centre` and `samples` is in units of `scale`, which is NaN for an unchecked tag.

    A tag's *residual* is what its neighbours' readings do not explain of it. Its *surprise* is what neither
    those nor the row before explain.
    """

    centre: Floats
    scale: Floats
    spacing: Ints  # the usual step between rows, as a scalar
    samples: Floats  # a few ordinary rows
    gappy: Bools  # it is often missing, so that is no fault
    step: Floats  # the size of a large ordinary step
    rest_limits: Floats  # flat steps in a row that put it in doubt, and that mean it is frozen

    neighbours: Ints
    weights: Floats
    unexplained: Floats  # the spread of its residual
    persistence: Floats  # of the tag, and of its residual: the correlation one row on, and its decay
    residual_limit: Floats
    level_limit: Floats  # for its residual, smoothed by LEVEL_KEPT
    drift_kept: Floats  # a scalar: the far longer smoothing that finds a drift
    drift_limit: Floats

    predictors: Ints  # of its surprise, among this row's moves and the readings of the row before
    slopes: Floats
    surprise_spread: Floats
    lasting_spread: Floats  # the same, as it adds up over many rows
    jump_limit: Floats

    # The tags that span decades. Their standard units are logarithmic, and `scale` holds at their centre.
    by_ratio: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def fit(cls, rows: Rows, categorical: Bools, between: int) -> "Reference":
        """Suspect readings must be missing already. The lab reports about every `between` rows."""
        rate = FALSE_ALARMS / between * min(_SHARING_TAGS / max(len(categorical), 1), 1)
        gaps = np.diff(rows.times)
        spacing = np.quantile(gaps[gaps > 0], 0.5, method="lower") if (gaps > 0).any() else 1
        x = np.clip(np.where(rows.running[:, None], rows.x, np.nan), -1e150, 1e150)
        low, centre, high = quantiles(x, [0.025, 0.5, 0.975])
        by_ratio = np.flatnonzero(spans_decades(low, centre, high) & ~categorical)
        even = _evened(x, by_ratio, centre)
        centre, scale = _units(even, categorical)
        z, running = np.clip((even - centre) / scale, -_FARTHEST, _FARTHEST), np.flatnonzero(rows.running)
        samples = x[running[np.linspace(0, len(running) - 1, min(_SAMPLES, len(running))).astype(int)]]
        follows = ((gaps <= detectors.GAP * spacing) & ~first_rows(rows)[1:])[:, None]
        (step,) = quantiles(np.where(follows, np.abs(np.diff(z, axis=0)), np.nan), [0.75])
        rests = rests_in(z, _FLAT * step)
        limits = np.array([rest_limits(column[running], rate) for column in rests.T]).reshape(-1, 2).T
        z[rests >= limits[1]] = np.nan
        own, gappy = _persistence(z), np.isnan(x[running]).sum(axis=0) > 0.3 * len(running)
        # A lost reading would count as its tag's centre, so its row is left out where enough others remain.
        whole = ~np.isnan(z[:, ~(gappy | np.isnan(scale))]).any(axis=1)
        whole |= whole.sum() < len(running) / 2
        both = whole[1:] & whole[:-1] & follows[:, 0]
        return cls(
            centre,
            scale,
            np.array(spacing),
            np.where(np.isnan(samples), np.where(categorical, np.floor(centre), centre), samples),
            gappy,
            step,
            limits,
            **_fit_levels(z, whole, own, rate),
            **_fit_surprises(z[1:][both], z[:-1][both], own[0], np.isinf(limits[0]), rate),
            by_ratio=by_ratio,
        )

    @cached_property
    def checked(self) -> Bools:
        return ~np.isnan(self.scale)

    @cached_property
    def flat(self) -> Floats:
        return _FLAT * self.step

    def standard(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            z = (_evened(x, self.by_ratio, self.centre) - self.centre) / self.scale
        return np.minimum(np.maximum(z, -1e100), 1e100)

    def readings(self, z: Floats) -> Floats:
        """The reverse of `standard`."""
        x, tags = self.centre + z * self.scale, self.by_ratio
        if len(tags):
            x[..., tags] = self.centre[tags] * np.exp(np.minimum(x[..., tags] / self.centre[tags] - 1, 100))
        return x

    def change(self, x: Floats, z: Floats) -> Floats:
        """How far these readings move when they move by `z` in standard units."""
        if not len(self.by_ratio):
            return z * self.scale
        start = np.nan_to_num(self.standard(x))
        return self.readings(start + z) - self.readings(start)

    @cached_property
    def to_residuals(self) -> Floats:
        """A row times this matrix gives its residuals."""
        return np.eye(len(self.scale)) - _matrix(self.neighbours, self.weights, len(self.scale))

    @cached_property
    def to_surprises(self) -> tuple[Floats, Floats]:
        """A row times the first matrix, plus the row before times the second, gives its surprises."""
        now, before = np.split(_matrix(self.predictors, self.slopes, 2 * len(self.scale)), 2)
        now = np.eye(len(now)) - now
        return now, -(self.persistence[0, 0][:, None] * now + before)


def rests_in(z: Floats, flat: Floats) -> Ints:
    return detectors.rests(np.zeros(len(flat), np.int64), np.full((2, len(flat)), np.nan), z, flat)[0]


def _evened(x: Floats, by_ratio: Ints, centre: Floats) -> Floats:
    """With logarithms for these tags, stretched so that nothing changes near their centre."""
    if not len(by_ratio):
        return x
    x, centre = x.copy(), centre[by_ratio]
    x[..., by_ratio] = centre * (1 + np.log(np.maximum(x[..., by_ratio] / centre, 1e-12)))
    return x


def _units(x: Floats, categorical: Bools) -> tuple[Floats, Floats]:
    least, low, centre, high, most = quantiles(x, [0, 0.05, 0.5, 0.95, 1])
    scale = np.where(high > low, high - low, most - least) / 3.3
    checked = ~categorical & ((~np.isnan(x)).sum(axis=0) >= ENOUGH_ROWS) & (scale > 1e-12 * np.abs(centre))
    return centre, np.where(checked & (scale > 1e-100) & (scale < 1e100), scale, np.nan)


def _fit_levels(z: Floats, whole: Bools, own: Floats, rate: float) -> dict[str, Any]:
    """Limits come from stretches that the regression has not seen, since real tags' relations wander."""
    tags, given = z.shape[1], np.nan_to_num(z)
    folds = np.array_split(_tamed(z) * whole[:, None], _FOLDS)
    products = [fold.T @ fold for fold in folds]
    total = np.sum(products, axis=0)
    neighbours = _closest(total, min(_NEIGHBOURS, len(z) // 15))
    weights = _ridge(total, neighbours, len(z))
    z = np.where(whole[:, None], z, np.nan)
    residuals = z - given @ _matrix(neighbours, weights, tags)
    held_out = z - np.concatenate(
        [
            part @ _matrix(neighbours, _ridge(total - fold, neighbours, len(z)), tags)
            for part, fold in zip(np.array_split(given, _FOLDS), products, strict=True)
        ]
    )
    kept, start = 1 - 1 / np.clip(len(z) / 50, 20, 400), np.zeros(tags)
    level, drift = (detectors.smoothed(start, np.nan_to_num(held_out), each) for each in (LEVEL_KEPT, kept))
    drift_limit = np.maximum(DRIFT_MARGIN * np.abs(drift).max(axis=0, initial=0), _DRIFT_SIZES[0])
    return {
        "neighbours": neighbours,
        "weights": weights,
        "unexplained": np.sqrt(means(residuals**2)) + 1e-9,
        "persistence": np.array([own, _persistence(residuals)]),
        "residual_limit": limit(np.abs(held_out), rate),
        # This doubt ends by itself, so the rate holds for each row.
        "level_limit": limit(np.where(np.isnan(z), np.nan, np.abs(level)), FALSE_ALARMS),
        "drift_kept": np.array(kept),
        "drift_limit": np.where(drift_limit < _DRIFT_SIZES[1], drift_limit, np.inf),
    }


def _fit_surprises(z: Floats, before: Floats, memory: Floats, resting: Bools, rate: float) -> dict[str, Any]:
    """A tag's move is what its own last reading does not explain: its step on a plant whose rows are close,
    and its level on one whose rows are far apart."""
    tags, moves = z.shape[1], z - memory * before
    both = np.hstack([moves, before])
    tamed = _tamed(both)
    products = tamed.T @ tamed
    neighbours = _closest(products[:tags, :tags], min(_NEIGHBOURS, len(z) // 30))
    predictors = np.hstack([neighbours, tags + neighbours, tags + np.arange(tags)[:, None]])
    slopes = _ridge(products, predictors, len(z))
    # A regression looks better on its own rows than it will on others.
    optimism = 1 + 2 * predictors.shape[1] / max(len(z), 1)
    surprises = optimism * (moves - np.nan_to_num(both) @ _matrix(predictors, slopes, 2 * tags))
    sums = np.cumsum(np.nan_to_num(surprises), axis=0)
    spread = np.sqrt(means(surprises**2)) + 1e-9
    lasting = [np.sqrt(means((sums[rows:] - sums[:-rows]) ** 2) / rows) for rows in (10, 100)]
    # A set point may jump anywhere within its range.
    width = np.nan_to_num(np.subtract(*quantiles(z, [1, 0])), nan=np.inf)
    return {
        "predictors": predictors,
        "slopes": slopes,
        "surprise_spread": spread,
        "lasting_spread": np.max([spread, *lasting], axis=0),
        "jump_limit": np.where(resting, width, np.minimum(limit(np.abs(surprises), rate), width)),
    }


def _tamed(x: Floats) -> Floats:
    """So that a few wild values decide no regression."""
    most = 1.5 * np.nan_to_num(quantiles(np.abs(x), [0.99])[0])
    return np.clip(np.nan_to_num(x), -most, most)


def _correlations(products: Floats) -> tuple[Floats, Floats]:
    sizes = np.sqrt(np.maximum(np.diag(products), 0)) + 1e-9
    return products / sizes / sizes[:, None], sizes


def _closest(products: Floats, count: int) -> Ints:
    strengths = np.abs(_correlations(products)[0]).round(9) - 2 * np.eye(len(products))
    return np.argsort(-strengths, axis=1, kind="stable")[:, : max(min(count, len(products) - 1), 0)]


def _ridge(products: Floats, predictors: Ints, rows: int) -> Floats:
    """The slopes of each of the first columns on its own predictors."""
    correlations, sizes = _correlations(products)
    among = correlations[predictors[:, :, None], predictors[:, None, :]]
    moments = np.take_along_axis(correlations[: len(predictors)], predictors, axis=1)
    penalty = (0.003 + 3 / max(rows, 1)) * np.eye(predictors.shape[1])
    slopes = np.linalg.solve(among + penalty, moments[..., None])[..., 0]
    return np.where(sizes[predictors] > 1e-6, slopes * sizes[: len(slopes), None] / sizes[predictors], 0)


def _matrix(predictors: Ints, slopes: Floats, inputs: int) -> Floats:
    matrix = np.zeros((inputs, len(predictors)))
    matrix[predictors, np.arange(len(predictors))[:, None]] = slopes
    return matrix


def _persistence(x: Floats) -> Floats:
    """Noise lowers the correlation from one row to the next, so its further decay is measured apart."""
    variance = means(x**2) + 1e-150
    near, far = (np.clip(1 - means((x[lag:] - x[:-lag]) ** 2) / variance / 2, 0.01, 0.9999) for lag in (1, 9))
    return np.array([near, np.minimum(far / near, 0.999) ** (1 / 8) * (near > 0.1)])
