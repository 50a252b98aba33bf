"""Conformal intervals that widen on rows where the learners disagree."""

import numpy as np

from adaptsense.domain.data import Floats, Ints

_SHARES = np.array([0, 0.25, 0.5, 0.75])  # of a usual width, that may follow the disagreement
_FROM = 20  # errors
_LEAST = 6  # later errors, that can show the first ones to be of another order
_FAINT = 0.005  # of a large error: less disagreement, as while tags are frozen, tells nothing


def disagreement(outcomes: Floats) -> Floats:
    """By row, the median distance from their median of the learners that read tags."""
    values = np.sort(outcomes[:, min(1, outcomes.shape[1] - 1) :, 0], axis=1)
    middle = values.shape[1] // 2
    return np.sort(np.abs(values - values[:, middle, None]), axis=1)[:, middle]


def half_width(errors: Floats, disagreements: Floats, coverage: float) -> tuple[float, float]:
    """A fixed part, and a part per unit of disagreement, in the mix that makes these errors likeliest."""
    known = _current(errors)
    errors, disagreements = np.abs(errors[known]), disagreements[known]
    if len(errors) < _FROM:
        return conformal(errors, coverage), 0
    large, usual = np.quantile(errors, 0.9), disagreements.mean()
    if not 0 < _FAINT * large < usual:
        return conformal(errors, coverage), 0
    scales = 1 + _SHARES[:, None] * (disagreements / usual - 1)
    tamed = np.minimum(errors / large, 3)
    losses = np.log(scales).mean(axis=1) + np.log((tamed / scales).mean(axis=1)) + _SHARES / len(errors)
    best = losses.argmin()
    width = conformal(errors / scales[best], coverage)
    return width * (1 - _SHARES[best]), width * _SHARES[best] / usual


def growth(errors: Floats, ages: Floats) -> float:
    """The power of the age with which errors grew between the last two horizons."""
    if len(ages) < 2:
        return 0
    nearer, farther = (conformal(np.abs(own[_current(own)]), 0.9) for own in errors[-2:])
    if not farther > nearer > 0:
        return 0
    return float(min((np.log(farther) - np.log(nearer)) / np.log(ages[-1] / ages[-2]), 1))


def _current(errors: Floats) -> Ints:
    """The places of the errors that are known, without the very first ones if those are of another order.

    A lane starts out as the last value, so its first errors say nothing about the blend that it becomes.
    """
    known = np.flatnonzero(~np.isnan(errors))
    sizes = np.abs(errors[known])
    if len(known) < len(errors):
        later = np.maximum.accumulate(sizes[::-1])[::-1]
        for first in np.flatnonzero(sizes[:-1] > 2 * later[1:])[::-1] + 1:
            if (
                len(sizes) - first >= max(_LEAST, first / 2)
                and np.median(sizes[:first]) > 3 * later[first] > 0
            ):
                return known[first:]
    return known


def conformal(errors: Floats, coverage: float) -> float:
    """The split conformal quantile. Where too few errors support it, the largest is scaled up."""
    if not len(errors):
        return np.nan
    rank = int(np.ceil((len(errors) + 1) * coverage - 1e-9))
    if rank <= len(errors):
        return float(np.sort(errors)[rank - 1])
    return float(errors.max() * np.log1p(-coverage) / -np.log(len(errors) + 1.5))
