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


def judge(
    window: Window, tags: Sequence[Tag], profile: Profile, matters: Collection[int] | None
) -> list[tuple[Quality, list[str]]]:
    """Each wanted row's quality and reasons. The window needs a lookback of FROZEN_ROWS."""
    known = [column for column, span in enumerate(profile.ranges) if span is not None]
    low, high = np.array([profile.ranges[column] for column in known]).reshape(-1, 2).T
    numeric = np.array([not tags[column].categorical for column in known], dtype=bool)
    rests = np.array([profile.rests[column] for column in known], dtype=bool)
    x = window.x[:, known]
    # A category is new beyond the codes seen; a number is far off beyond the range's own width.
    margin = np.where(numeric, np.where(high > low, high - low, np.inf), 0)
    faults = {
        "is missing": np.isnan(x),
        "is frozen": frozen(window)[:, known] & numeric & ~rests,
        "is far outside the training range": (x < low - margin) | (x > high + margin),
    }
    faulty = np.logical_or.reduce(list(faults.values()))
    relevant = np.array([matters is None or column in matters for column in known], dtype=bool)
    # Frozen and far-off tags are doubtful; only those without a reading count as unusable.
    missing = faults["is missing"]
    too_few = 2 * missing.sum(axis=1) > len(known)
    if relevant.any():
        too_few |= missing[:, relevant].all(axis=1)
    stopped = ~window.rows.running[window.at]
    verdicts: list[tuple[Quality, list[str]]] = [("good", []) for _ in range(len(window))]
    for row in np.flatnonzero(stopped | too_few | (faulty & relevant).any(axis=1)):
        reasons = ["the plant is not running"] * int(stopped[row]) + ["too few tags are usable"] * int(
            too_few[row]
        )
        quality: Quality = "bad" if reasons else "uncertain"
        for fault, cells in faults.items():
            named = np.flatnonzero(cells[row] & (relevant | too_few[row]))
            reasons += [f"{tags[known[column]].name} {fault}" for column in named]
        verdicts[row] = (quality, reasons)
    return verdicts
