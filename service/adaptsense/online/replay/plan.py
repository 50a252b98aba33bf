"""How a backtest splits its rows into history and batches."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Ints, Values
from adaptsense.domain.lots import first_rows
from adaptsense.domain.outputs import present
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.timing import delay_of, seen_by, spacing_of
from adaptsense.online.replay.dataset import Dataset

MOST_BATCHES = 1000
"""By default, results are grouped only as far as it takes to stay within this many batches."""


@dataclass(frozen=True)
class Plan:
    train: float = 0.7  # a share below 1, or a number of rows
    batches: int | None = None  # by default, results come one at a time
    batch_size: int | None = None  # in place of `batches`; an incomplete last batch is kept
    most: int = MOST_BATCHES  # where neither is given

    def __post_init__(self) -> None:
        if self.batches and self.batch_size:
            raise BadInput("give --batches or --batch-size, not both")
        if not 0 <= self.train < 1e10 or (self.train >= 1 and self.train % 1):
            raise BadInput("--train takes a share below 1, or a whole number of rows")
        if any(count is not None and count < 1 for count in (self.batches, self.batch_size)):
            raise BadInput("--batches and --batch-size must be at least 1")

    def history_rows(self, count: int) -> int:
        if count < 2:
            raise BadInput("a backtest needs rows to learn from, and later ones to score")
        rows = count - round(round(1 - self.train, 12) * count) if self.train < 1 else int(self.train)
        if not 0 < rows < count:
            raise BadInput(f"--train {self.train:g} leaves no history or nothing to score among {count} rows")
        return rows

    def split(
        self, dataset: Dataset, labels: Mapping[str, Values], settings: SensorSettings
    ) -> tuple[Ints, Ints]:
        """By row: the batch that brings its label, and the batch whose version scores it.

        As in the service, a stretch of rows without any label makes no batch.
        """
        count, times = len(dataset), dataset.rows.times
        start, lots = self.history_rows(count), _lots(dataset)
        if lots is not None:
            if not len(firsts := np.flatnonzero(np.diff(lots)) + 1):
                raise BadInput("the rows are all of one lot, and a backtest splits between lots")
            start = int(firsts[np.abs(firsts - start).argmin()])
        held_out = np.arange(start, count)
        batch = np.zeros(count, dtype=np.int64)
        known = dataset.sampled
        delay = delay_of(settings, timed=dataset.timed, spacing=spacing_of(times[:start]))
        if dataset.reported is not None and settings.label_delay is None:
            known = dataset.reported
        labelled = np.logical_or.reduce([present(values) for values in labels.values()])
        late = known[:start] + delay >= times[start]
        batch[:start][late] = 1
        if self.batch_size:
            batch[start:] = 1 + (held_out - start) // self.batch_size
        elif self.batches is None:
            coming = np.flatnonzero(labelled & np.append(late, np.ones(len(held_out), dtype=bool)))
            batch[coming[np.argsort(known[coming], kind="stable")]] = 1 + np.arange(len(coming)) // max(
                -(-len(coming) // self.most), 1
            )
        elif self.batches > len(held_out):
            raise BadInput(f"{len(held_out)} held-out rows cannot make {self.batches} batches")
        else:
            for number, rows in enumerate(np.array_split(held_out, self.batches), 1):
                batch[rows] = number
        if lots is not None and (self.batches or self.batch_size):  # a lot is in the batch of its middle row
            batch[start:] = batch[(lots.searchsorted(lots) + lots.searchsorted(lots, "right") - 1) // 2][
                start:
            ]
        numbers = np.unique(batch[labelled])
        if numbers[0] != 0:
            raise BadInput(
                "no label is known by the end of the rows to learn from; "
                "the backtest needs earlier results, more such rows, or a shorter `label_delay`"
            )
        if not labelled[start:].any():
            raise BadInput(
                "no held-out row has a label; the backtest needs later results, or fewer rows to learn from"
            )
        batch = np.where(labelled, np.searchsorted(numbers, batch), -1)
        horizons = np.full(len(numbers), np.iinfo(np.int64).min)
        np.maximum.at(horizons, batch[labelled], known[labelled])
        seen = seen_by(times, np.maximum.accumulate(horizons), delay)
        seen[:start] = -1
        return batch, seen


def _lots(dataset: Dataset) -> Ints | None:
    """By row, the number of its lot. The rows between two lots go with the earlier."""
    if dataset.rows.starts is None:
        return None
    return np.maximum(first_rows(dataset.rows).cumsum(), 1)
