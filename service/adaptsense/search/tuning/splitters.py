"""Ways to split labelled rows, which are in time order, into folds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from adaptsense.domain.data import Ints, Values


@dataclass(frozen=True, eq=False)
class Split:
    """The positions of the rows to learn from, and of those to predict."""

    train: Ints
    test: Ints


@dataclass(frozen=True)
class Shuffled:
    """Each row is tested once, and each fold gets its share of every state."""

    folds: int
    shuffles: ClassVar = True

    def split(self, y: Values, states: bool, rng: np.random.Generator) -> list[Split]:
        order, count = rng.permutation(len(y)), min(self.folds, len(y))
        if states:
            order = order[np.argsort(y[order], kind="stable")]
        fold = np.empty(len(y), dtype=int)
        fold[order] = np.arange(len(y)) % count
        return [Split(np.flatnonzero(fold != own), np.flatnonzero(fold == own)) for own in range(count)]


@dataclass(frozen=True)
class TimeOrdered:
    """Blocks of the later half, the latest first, each predicted from all rows before it."""

    folds: int
    most_tested: int | None = None  # rows, over all folds
    shuffles: ClassVar = False

    def split(self, y: Values, states: bool, rng: np.random.Generator) -> list[Split]:
        first = max(len(y) // 2, len(y) - (self.most_tested or len(y)))
        return blocks(np.unique(np.linspace(first, len(y), self.folds + 1).astype(int)).tolist())


def blocks(cuts: list[int]) -> list[Split]:
    """Time-ordered splits that test the rows between these positions."""
    return [Split(np.arange(first), np.arange(first, end)) for first, end in pairwise(cuts)][::-1]
