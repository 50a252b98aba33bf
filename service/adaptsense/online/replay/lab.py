"""The checks on a file's lab results, batch by batch."""

import numpy as np

from adaptsense.domain.data import Ints, Values
from adaptsense.domain.outputs import present
from adaptsense.domain.timing import spacing_of
from adaptsense.online.ledger import UNBELIEVED, Ledger
from adaptsense.online.replay.dataset import Dataset
from adaptsense.quality.lab import LabState


def checked(dataset: Dataset, y: Values, batches: Ints) -> tuple[Ints, list[LabState | None]]:
    """By row, the batch from which its label is believed, or -1; and by batch, the lab's state."""
    keys, times = np.flatnonzero(present(y) & (batches >= 0)), dataset.rows.times

    def spacing_at(time: int) -> int:
        return spacing_of(times[: times.searchsorted(time, side="right")])

    ledger, states = Ledger.unjudged(keys, times[keys], y[keys], batches[keys]), []
    for batch in range(batches.max() + 1):
        ledger = ledger.judged(batch, ledger.came == batch)
        states.append(ledger.lab(spacing_at, timed=dataset.timed, batch=batch))
    learnt = np.full(len(y), UNBELIEVED)
    learnt[keys] = ledger.learnt
    return learnt, states
