"""Limits that a plant's own history would pass at one false-alarm rate, and the range of a tag's readings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints

Range = tuple[float, float] | None

FALSE_ALARMS = 0.005
"""The chance that a detector suspects a sound tag, between one lab result and the next.

A doubt lasts until the next result at most, so this also bounds the share of rows in doubt.
"""
ENOUGH_ROWS = 30
"""With fewer readings, a tag has only its range."""
OLD_FAULTS = 2
"""So many of a history's largest events are taken for faults, so that an old one disarms no check."""
_TAIL = 0.1  # of the history, from which the tail's shape is judged


def limit(sizes: Floats, rate: float) -> Floats:
    """By column, what this share of sizes would pass. Infinite for a column without any.

    A history is too short to show so rare a size, so its tail is continued as an exponential one (peaks over
    threshold; Pickands 1975).
    """
    highest = 1 - max((OLD_FAULTS + 1) / max(len(sizes), 10), FALSE_ALARMS)
    start, end = quantiles(sizes, [min(1 - _TAIL, highest), highest])
    excess = means(np.maximum(np.minimum(sizes, end) - start, 0)) / _TAIL
    found = np.maximum(start + excess * np.log(_TAIL / rate), end)
    return np.nan_to_num(found + 1e-9, nan=np.inf)


def rest_limits(rests: Ints, rate: float) -> Floats:
    """After how many flat steps in a row a tag is in doubt, and after how many it is frozen.

    `rests` has that count for each row. A tag that mostly rests, as a set point does, has no limit.
    """
    if np.count_nonzero(rests) > 0.6 * len(rests):
        return np.full(2, np.inf)
    if len(rests) < 100:
        return np.full(2, 15.0)
    longest = np.append(np.sort(rests[np.diff(rests, append=0) < 0])[::-1], 0)
    rare = longest[min(max(int(rate * len(rests)), 2 * OLD_FAULTS), len(longest) - 1)]
    usual = longest[min(OLD_FAULTS, len(longest) - 1)]
    return np.array([max(2, 1.5 * rare + 0.5), max(3, 2 * usual + 1)])


def credible_range(x: Floats, labelled: Floats, *, categorical: bool, by_ratios: bool = True) -> Range:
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
    if by_ratios and spans_decades(low, np.median(bulk), high):
        logs = (np.log(np.where(each > 0, each, np.nan)) for each in (x, labelled))
        least, most = credible_range(*logs, categorical=False, by_ratios=False) or (0, 0)
        return float(np.exp(least - 1e-12)), float(np.exp(most + 1e-12))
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


def spans_decades(low: Any, middle: Any, high: Any) -> Bools:
    """Whether readings with this range and median go by ratios, as a trace gas does. A flow that
    sometimes falls near zero does not."""
    return np.logical_and.reduce(
        [low > 0, high / 10 > low, middle / 2 < low / 2 + high / 10, middle / 2 > low]
    )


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


def means(x: Floats) -> Floats:
    """By column, without the missing values; 0 where there is none."""
    return np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1)


def union(one: Range, other: Range) -> Range:
    return (min(one[0], other[0]), max(one[1], other[1])) if one and other else one or other
