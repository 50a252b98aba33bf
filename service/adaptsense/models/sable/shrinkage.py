"""How far to trust the slopes that one batch suggests.

Within a short batch, tags move little and together, so plain PLS finds large slopes that fail on the next
one. How much to shrink them, and towards what, is found by letting recent blocks of rows predict their
successors.
"""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.models.numerics import divide, filled, first_best
from adaptsense.models.pls import Summary

STRENGTHS = 10.0 ** np.array([1, 0.5, 0, -0.5, -1, -1.5, -2, -2.5, -3, -4, -5, -7])
"""The ridges that are tried, per row of a block."""
BLOCKS = 8
SHORTEST_BLOCK = 10
DISCOUNT = 0.8


@dataclass(frozen=True, eq=False)
class Shrinkage:
    ridge: float  # on standardised inputs, so it weighs as much as this many rows
    anchor: Floats  # the slopes to shrink towards, in the units of the tags


def choose_shrinkage(recent: Floats, new: int, spread: Floats, *, anchor: bool) -> Shrinkage:
    """Choose for a batch that is the last `new` rows of `recent`, whose columns have this `spread`.

    The anchor is zero or, if `anchor` allows and it did better, the slopes of the rows before the batch.
    """
    count, zero = len(recent), np.zeros(len(spread) - 1)
    if count < SHORTEST_BLOCK or not spread[-1] or not spread[:-1].any():
        return Shrinkage(0.1, zero)
    gains = divide(1.0, spread)
    table = recent * gains
    size = min(max(new, SHORTEST_BLOCK), count // 2)
    # The latest block also tests itself, since only it can show a change that has just happened.
    trials = [(count - size, count - size // 3, count)]
    trials += [(end - 2 * size, end - size, end) for end in range(count, 2 * size - 1, -size)][:BLOCKS]
    losses = np.zeros((2, len(STRENGTHS)))
    anchors = {0: zero}
    for age, (start, split, end) in enumerate(trials):
        if start not in anchors:
            anchors[start] = (
                _ridge(Summary.of(table[:start]), zero[None], np.ones(1))[0, 0] if anchor else zero
            )
        block = Summary.of(table[start:split])
        slopes = _ridge(block, np.array([zero, anchors[start]]), size * STRENGTHS)
        ahead = filled(table[split:end] - block.mean)
        errors = np.abs(slopes @ ahead[:, :-1].T - ahead[:, -1]).mean(axis=-1)
        losses += DISCOUNT**age * np.log(errors + 1e-6)
    anchored, strength = divmod(int(first_best(losses.ravel(), 1e-6)), len(STRENGTHS))
    slopes = anchors[count - size] * gains[:-1] * spread[-1]
    return Shrinkage(size * STRENGTHS[strength], slopes if anchored else zero)


def _ridge(summary: Summary, anchors: Floats, ridges: Floats) -> Floats:
    """Ridge regression's slopes, by anchor and then by ridge."""
    x, y = summary.root[:, :-1], summary.root[:, -1]
    left, values, right = np.linalg.svd(x, full_matrices=False)
    along = (y - anchors @ x.T) @ left
    return anchors[:, None] + along[:, None] * (values / (values**2 + ridges[:, None])) @ right
