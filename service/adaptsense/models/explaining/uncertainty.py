"""How well lab results pin down a gain, whichever model states it.

They are regressed on the tags' filtered readings, beside a bias that drifts. So a gain is in doubt where its
tag moves little, moves with others, or only follows a slow drift such as a catalyst's decay.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.stats import t as student

from adaptsense.domain.data import Floats, Window

_BIAS_GAINS = (0.02, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_SPARE = 5  # lab results beyond one for each coefficient, without which nothing can be said
_LEVEL = 0.95


class Estimate(NamedTuple):
    gain: float
    margin: float  # half its confidence interval

    def distance_from(self, stated: float) -> float:
        """How far the true gain may lie from a stated one."""
        return abs(stated - self.gain) + self.margin


def held(readings: Floats) -> Floats:
    """A missing reading is the last one that was given, as in a DCS."""
    given = ~np.isnan(readings)
    latest = np.maximum.accumulate(np.where(given, np.arange(len(given)), given.argmax()))
    return np.nan_to_num(np.clip(readings[latest], -1e100, 1e100))


def weighted(window: Window, column: int, weights: Floats) -> Floats:
    """By wanted row and shape, the sum over a tag's lags. `weights` go by shape and lag."""
    single, mean = window.spread()
    lagged = np.maximum(single.at[:, None] - np.arange(weights.shape[1]), 0)
    return mean(held(single.rows.x[:, column])[lagged] @ weights.T)


def estimates(by_tag: Mapping[int, Floats], y: Floats, others: Floats | None = None) -> dict[int, Estimate]:
    """A tag's regressors each have a gain of 1, so its gain is the sum of their coefficients.

    `others` are further regressors. The result is empty where there are too few lab results.
    """
    x = np.column_stack([*by_tag.values(), np.zeros((len(y), 0)) if others is None else others])
    spare = len(y) - x.shape[1] - 2
    if not by_tag or spare < _SPARE:
        return {}
    both = np.clip(np.column_stack([x, y]), -1e100, 1e100)
    both -= both.mean(axis=0)
    sizes = np.where((spreads := both.std(axis=0)) > 0, spreads, 1)
    fits = (_fit(both / sizes, gain) for gain in _BIAS_GAINS)
    _, coefficients, covariance = min(fits, key=lambda fit: fit[0])
    owners = np.concatenate([np.full(own.shape[1], tag) for tag, own in by_tag.items()])
    reach = float(student.ppf((1 + _LEVEL) / 2, spare)) * np.sqrt(len(y) / spare)
    found = {}
    for tag in by_tag:
        sums = np.zeros(x.shape[1])
        sums[: len(owners)] = (owners == tag) * sizes[-1] / sizes[: len(owners)]
        margin = reach * np.sqrt(max(float(sums @ covariance @ sums), 0))
        found[tag] = Estimate(float(sums @ coefficients), float(margin))
    return found


def _fit(both: Floats, bias_gain: float) -> tuple[float, Floats, Floats]:
    """Least squares on what a bias with that gain would miss: the loss, coefficients and their covariance."""
    misses = lfilter([1, -1], [1, bias_gain - 1], both, axis=0)
    # Where the bias starts is unknown, so what is left of that start is fitted too.
    x, y = np.column_stack([misses[:, :-1], (1 - bias_gain) ** np.arange(len(both))]), misses[:, -1]
    inverse = np.linalg.inv(x.T @ x + 1e-8 * np.eye(x.shape[1]))
    coefficients = inverse @ (x.T @ y)
    left = y - x @ coefficients
    return float(left @ left), coefficients[:-1], inverse[:-1, :-1] * np.mean(left**2)
