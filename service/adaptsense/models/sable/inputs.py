"""From tags to the numeric inputs of experts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from adaptsense.domain.data import Bools, Examples, Floats, Ints, Tag
from adaptsense.models.numerics import ROUNDING, divide

NUMERIC = -1
MOST_CATEGORIES = 24
LARGEST = 1e36
"""A larger reading counts as missing, and one below its inverse as 0, which keeps all sums finite."""
WILD = 20
ABSURD = 1000
REGIME = 0.1


@dataclass(frozen=True, eq=False)
class Inputs:
    """One input per numeric tag, and one of 0 or 1 per category. Inputs are only ever appended."""

    columns: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))  # tag; category or NUMERIC

    def __len__(self) -> int:
        return len(self.columns)

    def extended(self, tags: Sequence[Tag], x: Floats) -> "Inputs":
        """With the tags and categories that first have a value in `x`, commoner categories first."""
        added = []
        for index in np.flatnonzero(~np.isnan(x).all(axis=0)).tolist():
            held = self.columns[self.columns[:, 0] == index, 1].tolist()
            codes = [NUMERIC]
            if tags[index].categorical:
                cells = x[~np.isnan(x[:, index]), index].astype(np.int64)
                seen, first, counts = np.unique(cells, return_index=True, return_counts=True)
                codes = seen[np.lexsort((first, -counts))].tolist()
            added += [(index, code) for code in codes if code not in held][: MOST_CATEGORIES - len(held)]
        return Inputs(np.vstack([self.columns, np.array(added, np.int64).reshape(-1, 2)]))

    def earlier_values(self, before: "Inputs") -> Floats:
        """What each appended input was until now: 0 for a known tag's new category, and else unknown."""
        return np.where(np.isin(self.columns[len(before) :, 0], before.columns[:, 0]), 0.0, np.nan)

    def read(self, x: Floats) -> Floats:
        tags, codes = self.columns.T
        cells = _flushed(x[:, tags])
        return np.where(np.abs(cells) <= LARGEST, np.where(codes == NUMERIC, cells, cells == codes), np.nan)

    def table(self, examples: Examples) -> Floats:
        return np.column_stack([self.read(examples.x), _flushed(examples.y).clip(-LARGEST, LARGEST)])


def _flushed(values: Floats) -> Floats:
    return np.where(np.abs(values) < 1 / LARGEST, 0, values)


def tamed(earlier: Floats, batch: Floats) -> tuple[Floats, Floats]:
    """Both tables, with wild inputs made missing and the rows of wild labels left out.

    A new label must be wild within its batch too, so that a real jump of the target is learnt at once.
    """
    table = np.vstack([earlier, batch])
    wild = np.column_stack([_wild(column) for column in table.T])
    wild[len(earlier) :, -1] &= _wild(batch[:, -1])
    table[wild] = np.nan
    earlier, batch = (part[~np.isnan(part[:, -1])] for part in np.split(table, [len(earlier)]))
    return earlier, batch


def _wild(column: Floats) -> Bools:
    """Where a value is WILD times as far from the median as nine in ten of the distinct values are.

    Counting each value once keeps a sentinel from hiding itself, and the rare moves of a set point tame.
    Far values in a share REGIME of the rows are a way of running the plant, unless ABSURD times as far.
    """
    distinct = np.unique(column[~np.isnan(column)])
    if len(distinct) < 3:
        return np.zeros(len(column), bool)
    middle = (distinct[len(distinct) // 2] + distinct[(len(distinct) - 1) // 2]) / 2
    distances = np.sort(np.abs(distinct - middle))
    usual = distances[9 * (len(distances) - 1) // 10]
    far = divide(np.abs(column - middle), usual * (usual > ROUNDING * abs(middle)))
    return far > (WILD if np.mean((far > WILD) & (far <= ABSURD)) < REGIME else ABSURD)
