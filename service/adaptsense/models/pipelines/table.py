"""Training data as pipelines see it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Tag, Values, Window

Target: TypeAlias = Literal["numeric", "binary", "nominal"]

HOLD_ROWS = 20
"""How far back `last-known` looks for a tag's last reading."""


@dataclass(frozen=True)
class Shape:
    """What decides which pipelines suit some data, and what they cost."""

    rows: int
    numeric: int  # columns
    categorical: int
    states: int  # 0 for a numeric target
    gaps: bool = False  # in a numeric column

    @property
    def columns(self) -> int:
        return self.numeric + self.categorical

    @property
    def target(self) -> Target:
        return "numeric" if not self.states else "binary" if self.states <= 2 else "nominal"


@dataclass(frozen=True, eq=False)
class Table:
    """Labelled rows in time order, which nobody changes. With `states`, `y` holds indexes into them."""

    x: Floats
    y: Floats
    categorical: Bools  # by column
    states: tuple[str, ...] = ()

    @classmethod
    def of(cls, x: Floats, y: Values, tags: Sequence[Tag] = ()) -> "Table":
        """`y` holds numbers or states, none missing. Columns beyond `tags` are numeric."""
        categorical = np.zeros(x.shape[1], dtype=bool)
        categorical[: len(tags)] = [tag.categorical for tag in tags[: x.shape[1]]]
        x = np.where(np.isfinite(x), x, np.nan)
        if y.dtype != object:
            return cls(x, y.astype(float), categorical)
        states, codes = np.unique(y.astype(str), return_inverse=True)
        return cls(x, codes.astype(float), categorical, tuple(states.tolist()))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | slice) -> "Table":
        return Table(self.x[rows], self.y[rows], self.categorical, self.states)

    @cached_property
    def shape(self) -> Shape:
        """Columns without any reading do not count."""
        missing = np.isnan(self.x)
        used = ~missing.all(axis=0)
        numeric = used & ~self.categorical
        counts = int(numeric.sum()), int((used & self.categorical).sum())
        return Shape(len(self), *counts, len(self.states), bool(missing[:, numeric].any()))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.x.shape, self.states)).encode())
        for array in (self.x, self.y, self.categorical):
            digest.update(array.tobytes())
        return digest.hexdigest()


def held(window: Window) -> Floats:
    """The wanted rows, each gap filled with the tag's last reading in the HOLD_ROWS rows before."""
    x = window.x
    for back in range(1, HOLD_ROWS + 1):
        gaps = np.isnan(x)
        if not gaps.any():
            break
        x = np.where(gaps, window.rows.x[np.maximum(window.at - back, 0)], x)
    return x
