"""Bias updates: what a learner's latest residuals say about its next ones.

An update is a number: 0 for none, n for the mean of the last n residuals, or one of the two below.
"""

from collections.abc import Sequence

import numpy as np

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.regression import trailing_mean

TREND = -1
RELEARNT = -2
"""The learner takes in each label itself, as a Gaussian process can."""
LONGEST_SPAN = 48
NEEDED = LONGEST_SPAN + 2
"""A bias rests on this many labels."""

_TREND_SPAN = LONGEST_SPAN // 3
_TREND_REACH = 4  # spans ahead, past which a trend is not followed
_AGREEMENT = 1.5  # a slope counts for at most this many times the one before it, and not at all against it


def name_of(update: int) -> str:
    words = {0: "", 1: "last residual", TREND: "trend of residuals", RELEARNT: "every new label"}
    return words.get(update, f"mean of {update} residuals")


def median_of_three(values: Floats) -> Floats:
    if len(values) < 3:
        return values
    middle = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    return np.concatenate([middle[:1], middle, middle[-1:]])


def jump_limit(values: Floats) -> float:
    """The largest step in this series that one label is believed about.

    That is thrice a large ordinary step or, if more, the second largest recent step that lasted.
    A series that has hardly ever moved has only its size to go by.
    """
    steps = np.abs(np.diff(values[-500:]))
    steps = steps[steps > 1e-9 * np.median(np.abs(values))]
    if len(steps) < 2:
        return float(10 * np.median(np.abs(values))) or np.inf
    lasting = np.sort(np.abs(np.diff(median_of_three(values[-500:]))))
    large = np.sort(steps)[max(min(int(0.9 * len(steps)), len(steps) - 3), 0)]
    return float(max(3 * large * (1 + 10 / len(steps)), lasting[-2]))


def guarded(residuals: Floats, limits: Floats) -> Floats:
    """Residuals by label, learner and outcome, each held to within its learner's limit of the two before.

    So one wild label moves a bias by a bounded amount, and a real step counts fully from its second label.
    """
    if len(residuals) < 3:
        return residuals
    smooth = median_of_three(residuals[:3])[:2]
    newer = np.concatenate([smooth, residuals[1:-1]])
    older = np.concatenate([smooth, residuals[:-2]])
    return np.clip(
        residuals, np.minimum(newer, older) - limits[:, None], np.maximum(newer, older) + limits[:, None]
    )


def biases(residuals: Floats, times: Ints, origins: Ints, ages: Floats, updates: Sequence[int]) -> Floats:
    """By origin, learner, update and outcome: the residual expected `ages` after each origin.

    An origin is the position of the latest label that may be used.
    """
    expected = np.zeros((len(origins), residuals.shape[1], len(updates), residuals.shape[2]))
    for place, update in enumerate(updates):
        if update > 0:
            expected[:, :, place] = trailing_mean(residuals, update)[origins]
        elif update == TREND:
            expected[:, :, place] = _trend(residuals, (times - times[0]).astype(float), origins, ages)
    return expected


def _trend(residuals: Floats, times: Floats, origins: Ints, ages: Floats) -> Floats:
    past = np.maximum(origins - _TREND_SPAN * np.arange(3)[:, None], 0)
    levels, moments = trailing_mean(residuals, _TREND_SPAN)[past], trailing_mean(times, _TREND_SPAN)[past]
    runs = moments[:-1] - moments[1:]
    newer, older = (levels[:-1] - levels[1:]) / np.where(runs > 0, runs, np.inf)[..., None, None]
    slope = np.clip(newer, np.minimum(_AGREEMENT * older, 0), np.maximum(_AGREEMENT * older, 0))
    ahead = np.minimum(times[origins] + ages - moments[0], _TREND_REACH * runs[0])
    return levels[0] + slope * ahead[:, None, None]
