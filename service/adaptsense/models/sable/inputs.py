"""From raw tags to the numeric inputs of experts, for the paper's method."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from adaptsense.domain.data import Examples, Floats, Ints, Tag

NUMERIC = -1
MOST_CATEGORIES = 24
LARGEST = 1e36
"""A larger reading counts as missing, and one below its inverse as 0, which keeps all sums finite."""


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
