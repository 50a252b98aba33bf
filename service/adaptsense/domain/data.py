"""Tags, rows and labels as strategies see them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Json: TypeAlias = dict[str, Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
# Numbers as float64 with NaN for none, or states as an object array of str with None for none.
Values: TypeAlias = NDArray[Any]

SECOND = 1_000_000
"""Times are microseconds since 1970 in UTC. A sensor without times uses each row's key instead."""
DAY = 86_400 * SECOND
ALWAYS = (-(2**62), 2**62)
"""Before and after every time."""
SPREAD_ROWS = 48
"""A composite sample is represented by at most this many of its rows, evenly spaced."""


@dataclass(frozen=True)
class Tag:
    """An input column. A categorical tag's cells hold an index into `categories`, which only ever grows."""

    name: str
    categories: tuple[str, ...] | None = None
    unit: str | None = None
    unit_changes: tuple[
        tuple[int, str], ...
    ] = ()  # from which times on its readings came in which other unit

    @property
    def categorical(self) -> bool:
        return self.categories is not None


@dataclass(frozen=True)
class Rows:
    """Rows in order of time, then key. A key counts a sensor's rows from 0 in order of arrival."""

    keys: Ints
    times: Ints
    x: Floats  # one column per tag; every cell is finite or NaN
    running: Bools
    starts: Ints | None = None  # with the setting `lot`, the time of the first row of each one's lot

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """One after the other."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        arrays: list[Any] = [None if own[0] is None else np.concatenate(own) for own in columns]
        return cls(*arrays)

    @classmethod
    def merged(cls, parts: Sequence["Rows"]) -> "Rows":
        together = cls.joined(parts)
        return together[np.lexsort((together.keys, together.times))]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: slice | Ints | Bools) -> "Rows":
        starts = None if self.starts is None else self.starts[index]
        return Rows(self.keys[index], self.times[index], self.x[index], self.running[index], starts)

    def before(self, time: int, key: int) -> "Rows":
        first, end = self.times.searchsorted([time, time + 1])
        return self[: first + self.keys[first:end].searchsorted(key)]

    def in_parts(self) -> Iterator["Rows"]:
        count = rows_at_once(self.x.shape[1])
        return (self[first : first + count] for first in range(0, len(self), count))


def rows_at_once(width: int) -> int:
    """How many rows of a long stretch are worked on together, which bounds the memory that takes."""
    return min(250_000 // max(width, 1) + 1, 5000)


@dataclass(frozen=True)
class Window:
    """Wanted rows, `rows[at]`, each preceded in `rows` by the lookback that was asked for, where it exists.

    `rows` may hold more than that, and may skip what lies between two lookbacks. So a result for one
    wanted row may rest only on that row and the `lookback` rows before it.
    """

    rows: Rows
    at: Ints
    # For composite samples: by wanted row, how many rows before it belong to it too. Each has its lookback.
    spans: Ints | None = None
    categorical: tuple[int, ...] = ()  # with spans, the tags that cannot be averaged
    moments: Ints | None = None  # for made-up rows, the times at which they are to be predicted

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, index: slice | Ints | Bools) -> "Window":
        spans, moments = (None if part is None else part[index] for part in (self.spans, self.moments))
        return replace(self, at=self.at[index], spans=spans, moments=moments)

    def spread(self) -> tuple["Window", Callable[[Floats], Floats]]:
        """The single rows that composite samples stand for, and what averages values of those by sample."""
        if self.spans is None or not self.spans.any():
            return self, lambda values: values
        spans = np.minimum(self.spans, self.at)
        counts = np.minimum(spans + 1, SPREAD_ROWS)
        owners = np.repeat(np.arange(len(self)), counts)
        starts = np.cumsum(counts) - counts
        back = (np.arange(len(owners)) - starts[owners] + 0.5) * ((spans + 1) / counts)[owners]

        def mean(values: Floats) -> Floats:
            given = ~np.isnan(values)
            with np.errstate(invalid="ignore"):
                return np.add.reduceat(np.where(given, values, 0), starts) / np.add.reduceat(
                    given * 1, starts
                )

        return Window(self.rows, self.at[owners] - back.astype(np.int64)), mean

    @property
    def x(self) -> Floats:
        """A composite sample has the mean of its rows."""
        if self.spans is None:
            return self.rows.x[self.at]
        single, mean = self.spread()
        x = mean(self.rows.x[single.at])
        x[:, self.categorical] = self.rows.x[self.at][:, self.categorical]
        return x

    @property
    def times(self) -> Ints:
        return self.rows.times[self.at] if self.moments is None else self.moments

    @property
    def starts(self) -> Ints | None:
        """As in Rows."""
        return None if self.rows.starts is None else self.rows.starts[self.at]


@dataclass(frozen=True)
class Labels:
    """One output's usable labels, in the order of their rows."""

    keys: Ints
    y: Values
    batch: Ints  # the batch that first brought each label; the history is batch 0
    seen: Ints  # the batch whose version scores each row; -1 for a row that no version may score
    spans: Ints | None = None  # as in Window; None where no sample is composite

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: slice | Ints | Bools) -> "Labels":
        spans = None if self.spans is None else self.spans[index]
        return Labels(self.keys[index], self.y[index], self.batch[index], self.seen[index], spans)


@dataclass(frozen=True)
class Examples:
    """Labelled rows in time order. No `y` is missing."""

    window: Window
    labels: Labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: slice | Ints | Bools) -> "Examples":
        return Examples(self.window[index], self.labels[index])

    @property
    def x(self) -> Floats:
        return self.window.x

    @property
    def y(self) -> Values:
        return self.labels.y
