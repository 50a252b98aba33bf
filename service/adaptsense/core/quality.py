"""The quality of a prediction, judged from its row and from what the version was trained on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from adaptsense.core.data import Bools, Tag, Window

Quality = Literal["good", "uncertain", "bad"]

FROZEN_ROWS = 15
"""A tag is frozen when it equals this many earlier readings, unless it often did so in the history."""
PROFILE_ROWS = 20_000
MISSING = "missing"
_OFTEN = 0.02


@dataclass(frozen=True)
class Profile:
    """By tag: the range of the training rows (None without a reading), and whether the tag often rests."""

    ranges: tuple[tuple[float, float] | None, ...] = ()
    rests: tuple[bool, ...] = ()

    def widened(self, window: Window, *, first: bool) -> "Profile":
        """With more training rows. The first ones need a lookback of FROZEN_ROWS."""
        if not len(window):
            return self
        x = window.x
        added = x.shape[1] - len(self.ranges)
        ranges = [*self.ranges, *[None] * added]
        for column, old in enumerate(ranges):
            readings = np.sort(x[~np.isnan(x[:, column]), column])
            if len(readings):
                spikes = len(readings) // 200
                low, high = float(readings[spikes]), float(readings[-1 - spikes])
                ranges[column] = (min(low, old[0]), max(high, old[1])) if old else (low, high)
        rests = (frozen(window).mean(axis=0) > _OFTEN).tolist() if first else [*self.rests, *[True] * added]
        return Profile(tuple(ranges), tuple(rests))


def frozen(window: Window) -> Bools:
    """By wanted row and tag: whether the reading equals the FROZEN_ROWS before it."""
    x = window.rows.x
    changes = np.zeros(x.shape, dtype=np.int32)
    np.cumsum(x[1:] != x[:-1], axis=0, out=changes[1:])
    start = window.at - FROZEN_ROWS
    result: Bools = (changes[window.at] == changes[np.maximum(start, 0)]) & (start >= 0)[:, None]
    return result


def tag_faults(window: Window, tags: Sequence[Tag], profile: Profile) -> dict[str, Bools]:
    """By fault, the wanted rows' cells that have it. The window needs a lookback of FROZEN_ROWS."""
    added = len(tags) - len(profile.ranges)
    spans = [span or (np.nan, np.nan) for span in (*profile.ranges, *[None] * added)]
    low, high = np.array(spans).reshape(-1, 2).T
    numeric = np.array([not tag.categorical for tag in tags], dtype=bool)
    rests = np.array([*profile.rests, *[True] * added], dtype=bool)
    # A number is far off beyond the range's own width (a constant's own size); a category, if it is new.
    with np.errstate(over="ignore"):
        margin = np.where(numeric, np.where(high > low, high - low, np.abs(high)), 0)
        far = (window.x < low - margin) | (window.x > high + margin)
    return {
        MISSING: np.isnan(window.x),
        "frozen": frozen(window) & numeric & ~rests,
        "far outside the training range": far,
    }


def judge(
    window: Window, tags: Sequence[Tag], profile: Profile, matters: Collection[int] | None
) -> list[tuple[Quality, list[str]]]:
    """Each wanted row's quality and reasons. Tags that the training rows never had do not count.

    Too few tags are usable when more than half of all are missing, or every one that matters.
    """
    known = np.zeros(len(tags), dtype=bool)
    known[: len(profile.ranges)] = [span is not None for span in profile.ranges]
    relevant = known & np.array([matters is None or tag in matters for tag in range(len(tags))], dtype=bool)
    faults = tag_faults(window, tags, profile)
    missing = faults[MISSING] & known
    too_few = (2 * missing.sum(axis=1) > known.sum()) | (relevant.any() & missing[:, relevant].all(axis=1))
    stopped = ~window.rows.running[window.at]
    doubtful = (np.logical_or.reduce(list(faults.values())) & relevant).any(axis=1)
    verdicts: list[tuple[Quality, list[str]]] = [("good", []) for _ in range(len(window))]
    for row in np.flatnonzero(stopped | too_few | doubtful):
        grave = {"the plant is not running": stopped[row], "too few tags are usable": too_few[row]}
        reasons = [reason for reason, holds in grave.items() if holds]
        quality: Quality = "bad" if reasons else "uncertain"
        for fault, cells in faults.items():
            named = np.flatnonzero(cells[row] & (known if too_few[row] else relevant))
            reasons += [f"{tags[column].name} is {fault}" for column in named.tolist()]
        verdicts[row] = (quality, reasons)
    return verdicts
