"""The checks on lab results, batch by batch, as the service makes them."""

import numpy as np

from adaptsense.core.checks.lab import REMEMBERED, LabState, lab_state, settle_batches
from adaptsense.core.data import Ints, Values
from adaptsense.core.outputs import present
from adaptsense.core.timing import SPACING_ROWS, spacing_of
from adaptsense.replay.dataset import Dataset


def checked(dataset: Dataset, y: Values, batches: Ints) -> tuple[Ints, list[LabState | None]]:
    """By row, the batch from which its label is believed, or -1; and by batch, the lab's state."""
    keys = np.flatnonzero(present(y) & (batches >= 0))
    came, times = batches[keys], dataset.rows.times
    learnt, holds = (came, {}) if y.dtype == object else settle_batches(y[keys], came)
    held, states = list[int](), list[LabState | None]()
    for batch in range(int(batches.max()) + 1):
        held = holds.get(batch, held)
        if not len(known := np.flatnonzero(came <= batch)[-REMEMBERED:]):
            states.append(None)
            continue
        last = int(keys[known[-1]]) + 1
        spacing = spacing_of(times[max(last - SPACING_ROWS, 0) : last])
        states.append(
            lab_state(
                times[keys[known]], came[known], keys[held].tolist(), spacing=spacing, timed=dataset.timed
            )
        )
    by_row = np.full(len(y), -1)
    by_row[keys] = learnt
    return by_row, states
