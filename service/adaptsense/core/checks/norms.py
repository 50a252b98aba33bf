"""What a plant's own history makes credible for each tag."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from adaptsense.core.data import Bools, Floats, Ints, Rows

Range = tuple[float, float] | None

GAP = 5
"""A step between rows of more than this many usual steps is a gap."""
ENOUGH_ROWS = 30
"""With fewer readings, a tag has only its range."""
_NEIGHBOURS = 8  # other tags from which each one is estimated
_MARGIN = 1.3  # a limit is this many times what the history hardly ever passed
_FLAT = 0.02  # of a tag's large ordinary step; a smaller one is jitter
_SAMPLES = 12


@dataclass(frozen=True, eq=False)
class Norms:
    """By tag. Steps and errors are in units of `scale`, which is NaN for a tag that is not checked."""

    centre: Floats
    scale: Floats
    step: Floats  # the size of a large ordinary step
    step_limit: Floats  # for the part of a step that the other tags' steps do not explain
    level_limit: Floats  # the same for the reading itself
    flat_limit: Floats  # how many flat steps in a row mean that it is frozen
    unexplained: Floats  # the spread of what the other tags do not explain
    persistence: Floats  # of the tag, and of its unexplained part: the correlation one row on, and its decay
    gappy: Bools  # it is often missing, so that is no fault
    neighbours: Ints  # for steps and for levels, the tags that explain each one
    weights: Floats
    samples: Floats  # a few ordinary rows
    spacing: Ints  # the usual step between rows, as a scalar

    @classmethod
    def fit(cls, rows: Rows, categorical: Bools) -> "Norms":
        """The rows' wild readings must be missing already."""
        x, count = np.where(rows.running[:, None], rows.x, np.nan), rows.x.shape[1]
        steps = np.diff(rows.times)
        spacing = np.quantile(steps[steps > 0], 0.5, method="lower") if (steps > 0).any() else 1
        x = np.clip(x, -1e150, 1e150)
        low, centre, high = quantiles(x, [0.05, 0.5, 0.95])
        scale = np.where(high > low, (high - low) / 3.3, np.subtract(*quantiles(x, [1, 0])) / 3.3)
        checked = (
            ~categorical & ((~np.isnan(x)).sum(axis=0) >= ENOUGH_ROWS) & (scale > 1e-12 * np.abs(centre))
        )
        scale = np.where(checked & (scale > 1e-100) & (scale < 1e100), scale, np.nan)
        z = (x - centre) / scale
        changes = np.where(follows(rows, spacing)[1:, None], np.diff(z, axis=0), np.nan)
        (step,) = quantiles(np.abs(changes), [0.75])
        flats = flat_runs(changes, step)
        flat_limit = np.array([_flat_limit(column) for column in flats.T])
        frozen = flats >= flat_limit
        changes[frozen], z[1:][frozen] = np.nan, np.nan
        by_changes, by_levels = _regressions(changes), _regressions(z[1:])
        surprises = np.abs(changes - explained(changes, *by_changes))
        residuals = z - explained(z, *by_levels)
        ordinary = _limit(surprises, 5.5)
        # A tag that follows a set point barely moves, but for rare steps. Those are credible for it.
        rare = np.sort(np.nan_to_num(surprises), axis=0)[-3] if len(surprises) >= 3 else np.zeros(count)
        ordinary = np.where((ordinary < 0.5) & (rare > 5 * ordinary), _MARGIN * rare, ordinary)
        rests = (np.abs(changes) <= _FLAT * step).sum(axis=0) > 0.6 * (~np.isnan(changes)).sum(axis=0)
        step_limit = np.where(rests, np.inf, ordinary)
        running = np.flatnonzero(rows.running)
        samples = x[running[np.linspace(0, len(running) - 1, min(_SAMPLES, len(running))).astype(int)]]
        return cls(
            centre,
            scale,
            step,
            np.nan_to_num(step_limit, nan=np.inf, posinf=np.inf),
            _limit(np.abs(residuals), 4.5),
            flat_limit,
            np.sqrt(_mean(residuals**2)),
            np.array([_persistence(z), _persistence(residuals)]),
            np.isnan(x[running]).sum(axis=0) > 0.3 * len(running),
            np.array([by_changes[0], by_levels[0]]),
            np.array([by_changes[1], by_levels[1]]),
            np.where(np.isnan(samples), np.where(categorical, np.floor(centre), centre), samples),
            np.array(spacing),
        )

    def standard(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((x - self.centre) / self.scale, -1e100, 1e100)

    def expected_changes(self, changes: Floats) -> Floats:
        return np.nan_to_num(changes) @ self._matrices[0]

    def expected_levels(self, z: Floats) -> Floats:
        return np.nan_to_num(z) @ self._matrices[1]

    @cached_property
    def _matrices(self) -> list[Any]:
        return [_matrix(*part) for part in zip(self.neighbours, self.weights, strict=True)]


def follows(rows: Rows, spacing: Any) -> Bools:
    """Which rows follow the one before without a gap or a stop."""
    steady = (np.diff(rows.times) <= GAP * spacing) & rows.running[:-1] & rows.running[1:]
    return np.append(False, steady)[: len(rows)]


def flat_runs(changes: Floats, step: Floats) -> Ints:
    """By step and tag, how many steps in a row, up to that one, were no more than jitter."""
    places = np.arange(1, len(changes) + 1)[:, None]
    flat = np.abs(changes) <= _FLAT * step
    # A straight line, as a historian draws between two readings, is slow but not stuck.
    alike = np.abs(np.diff(changes, axis=0)) < 0.05 * np.abs(changes[1:])
    flat[2:] &= ~(alike[1:] & alike[:-1])
    return places - np.maximum.accumulate(np.where(flat, 0, places), axis=0)


def credible_range(x: Floats, labelled: Floats, *, categorical: bool) -> Range:
    """The bulk of a tag's readings, and those further out that lie close to each other. Wild ones do not."""
    values = np.unique(x[~np.isnan(x)])
    if not len(values):
        return None
    if categorical or np.count_nonzero(~np.isnan(x)) < ENOUGH_ROWS or len(values) < 5:
        return float(values[0]), float(values[-1])
    # Each value counts once, so that a week at 0 weighs no more than one wild reading. Stops have no labels.
    bulk = np.unique(labelled[~np.isnan(labelled)])
    bulk = bulk if len(bulk) >= 50 else values
    trimmed = max(len(bulk) // 40, 1)
    low, high = bulk[trimmed], bulk[-1 - trimmed]
    width = high / 2 - low / 2
    ends = []
    for edge, outward in ((low, values[values <= low][::-1]), (high, values[values >= high])):
        outward = np.append(edge, outward)
        apart = (np.abs(np.diff(outward / 2)) > 0.35 * width) | (
            np.abs(outward[1:] / 2 - edge / 2) > 1.5 * width
        )
        ends.append(float(outward[np.argmax(np.append(apart, True))]))
    # A value far off that keeps coming back, such as the 0 of a pump that is often off, is a way of running.
    for side, beyond in enumerate((labelled < ends[0], labelled > ends[1])):
        if beyond.mean() >= 0.1 and np.count_nonzero(np.diff(beyond, prepend=False) & beyond) >= 3:
            usual = float(np.median(labelled[beyond]))
            ends[side] = usual if abs(usual / 2 - ends[side] / 2) < 200 * width else ends[side]
    return ends[0], ends[1]


def bounds_of(ranges: Sequence[Range]) -> Floats:
    """The lows and the highs; NaN for a tag without a reading."""
    return np.array([span or (np.nan, np.nan) for span in ranges], dtype=float).reshape(-1, 2).T


def quantiles(x: Floats, shares: Sequence[float]) -> Floats:
    """By share and column, without the missing values. One sort is far quicker than numpy's `nanquantile`."""
    if not len(x):
        return np.full((len(shares), x.shape[1]), np.nan)
    places = np.outer(shares, np.maximum((~np.isnan(x)).sum(axis=0) - 1, 0))
    below, above = np.take_along_axis(
        np.sort(x, axis=0)[None], np.array([np.floor(places), np.ceil(places)], int), axis=1
    )
    return below * (1 - places % 1) + above * (places % 1)


def explained(x: Floats, neighbours: Ints, weights: Floats) -> Floats:
    return np.nan_to_num(x) @ _matrix(neighbours, weights)


def _matrix(neighbours: Ints, weights: Floats) -> Floats:
    matrix = np.zeros((len(neighbours), len(neighbours)))
    matrix[neighbours, np.arange(len(neighbours))[:, None]] = weights
    return matrix


def _mean(x: Floats) -> Floats:
    return np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1)


def _limit(sizes: Floats, deviations: float) -> Floats:
    """Beyond nearly all of these sizes, and beyond so many standard deviations of their bulk."""
    bulk, tail = quantiles(sizes, [0.8, 0.995])
    return np.maximum(_MARGIN * tail, deviations * bulk / 1.28)


def _flat_limit(runs: Ints) -> float:
    """Twice the third longest flat stretch, so that a freeze or two in the history disarm nothing."""
    lengths = np.sort(runs[np.append(runs[1:] <= runs[:-1], True)[: len(runs)] & (runs > 0)])
    if np.count_nonzero(runs) > 0.6 * len(runs):
        return np.inf
    ordinary = lengths[-3] if len(lengths) >= 3 else 0
    return max(3, 2 * ordinary + 1) if len(runs) >= 100 else 15


def _regressions(x: Floats) -> tuple[Ints, Floats]:
    """A ridge regression of each column on those that correlate with it best."""
    limit = 1.5 * np.nan_to_num(quantiles(np.abs(x), [0.99])[0])
    x = np.clip(np.nan_to_num(x), -limit, limit)
    products = x.T @ x
    sizes = np.sqrt(np.diag(products)) + 1e-150
    correlations = products / sizes / sizes[:, None]
    count = min(_NEIGHBOURS, x.shape[1] - 1, len(x) // 15)
    strengths = np.abs(correlations).round(9) - 2 * np.eye(x.shape[1])
    neighbours = np.argsort(-strengths, axis=1, kind="stable")[:, : max(count, 0)]
    among = correlations[neighbours[:, :, None], neighbours[:, None, :]]
    moments = np.take_along_axis(correlations, neighbours, axis=1)
    penalty = (0.003 + 3 / max(len(x), 1)) * np.eye(neighbours.shape[1])
    weights = np.linalg.solve(among + penalty, moments[..., None])[..., 0]
    return neighbours, np.where(sizes[neighbours] > 1e-100, weights * sizes[:, None] / sizes[neighbours], 0)


def _persistence(x: Floats) -> Floats:
    """Noise lowers the correlation from one row to the next, so its further decay is measured apart."""
    variance = _mean(x**2) + 1e-150
    near, far = (np.clip(1 - _mean((x[lag:] - x[:-lag]) ** 2) / variance / 2, 0.01, 0.9999) for lag in (1, 9))
    return np.array([near, np.minimum(far / near, 0.999) ** (1 / 8) * (near > 0.1)])
