"""The detectors. Each takes what it carries and any number of rows, and gives a value for each row and tag.

Readings are in standard units. A detector's last row is what it carries on.
"""

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints

GAP = 5
"""A step between rows of more than this many usual steps is a gap."""
MOST_ROWS = 1024
"""That `smoothed` takes at once, before its powers would overflow."""
_STRAIGHT = 0.01  # two steps that differ by less than this share are on one line


def rests(counts: Ints, earlier: Floats, z: Floats, flat: Floats) -> tuple[Ints, Floats]:
    """How many steps in a row were no larger than `flat`; and the last two readings, which are the next
    call's `earlier`.

    The count waits at a missing reading, and on a straight line such as a historian draws between readings.
    """
    both, missing = np.concatenate([earlier, z]), np.isnan(z)
    if missing.any():
        last_given = np.maximum.accumulate(np.where(np.isnan(both), 0, np.arange(len(both))[:, None]))
        both = np.take_along_axis(both, last_given, axis=0)
    steps = both[1:] - both[:-1]
    sizes = np.abs(steps[1:])
    straight = np.abs(steps[1:] - steps[:-1]) < _STRAIGHT * sizes
    total = ((sizes <= flat) & ~(straight | missing)).cumsum(axis=0)
    at_last_move = np.maximum.accumulate(np.where(sizes > flat, total, -1))
    return np.where(at_last_move < 0, counts + total, total - at_last_move), both[-2:]


def smoothed(start: Floats, values: Floats, kept: float) -> Floats:
    """The exponentially weighted mean (Roberts 1959), which keeps that share of itself at each row."""
    if len(values) > MOST_ROWS:
        first = smoothed(start, values[:MOST_ROWS], kept)
        return np.concatenate([first, smoothed(first[-1], values[MOST_ROWS:], kept)])
    faded = kept ** np.arange(1, len(values) + 1)[:, None]
    return faded * (start + (1 - kept) * (values / faded).cumsum(axis=0))


def lost_odds(start: Floats, evidence: Floats) -> Floats:
    """How far the sum of each row's log likelihood ratio has fallen from its highest (Page 1954)."""
    total = evidence.cumsum(axis=0) - start
    return np.maximum.accumulate(np.maximum(total, 0)) - total


def culprits(residuals: Floats, spreads: Floats, limits: Floats, spill: Floats) -> Ints:
    """By row, the one tag whose fault would explain the residuals that pass their limits; else -1.

    A fault in tag j adds `spill[j]` to all residuals. If many still pass their limits without it, the plant
    itself has moved.
    """
    beyond = np.abs(residuals) > limits
    found = np.full(len(residuals), -1)
    if len(rows := np.flatnonzero(beyond.any(axis=1))):
        own, limits = residuals[rows], np.broadcast_to(limits, residuals.shape)[rows]
        worst = np.where(beyond[rows], np.abs(own) / spreads, 0).argmax(axis=1)
        left = own - own[np.arange(len(rows)), worst, None] * spill[worst]
        others = (beyond[rows] & (np.abs(left) > limits)).sum(axis=1)
        found[rows] = np.where(others < max(2, residuals.shape[1] // 5), worst, -1)
    return found


def lined_out_at(until: int, ran: int, times: Ints, stopped: Bools, restarts: Bools, waits: range) -> Ints:
    """By row, the time from which the plant counts as lined out. It last ran at the time `ran`.

    A restart takes as long as its stop lasted, within `waits`.
    """
    last_run = np.maximum.accumulate(np.append(ran, np.where(stopped, ran, times)))[:-1]
    ends = times + np.clip(times - last_run, waits.start, waits.stop)
    return np.maximum.accumulate(np.where(restarts, ends, until))
