"""A record with other labels than the lab gave, and the rows from which those are worked out."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Ints, Labels, Tag, Window
from adaptsense.domain.outputs import Output
from adaptsense.domain.strategy import Record


@dataclass(frozen=True)
class Relabelled:
    record: Record
    known: Labels  # in place of all that the record has through that batch
    through: int
    hidden: tuple[int, ...]  # columns whose readings are left out

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.record.tags

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        if after >= self.through:
            return self.record.labels(output, after=after, through=through, last=last)
        return self.known[(self.known.batch > after) & (self.known.batch <= through)][-(last or 0) :]

    def window(self, keys: Ints, lookback: int) -> Window:
        window = self.record.window(keys, lookback)
        if not self.hidden:
            return window
        x = window.rows.x.copy()
        x[:, self.hidden] = np.nan
        return replace(window, rows=replace(window.rows, x=x))


def rows_around(record: Record, labels: Labels, before: int, after: int) -> Window:
    """The labels' rows, with about so many rows on either side, but none after the latest label's.

    A backtest has such rows and a service may not have them yet, so nothing may rest on them.
    """
    ends = np.unique(np.append(labels.keys, np.minimum(labels.keys + after, labels.keys.max())))
    longest = 0 if labels.spans is None else int(labels.spans.max())
    wide = record.window(ends, before + after + longest)
    at = wide.at[ends.searchsorted(labels.keys)]
    return replace(wide, rows=wide.rows[: at.max() + 1], at=at, spans=labels.spans)
