"""Which of an output's labels are believed, and from which batch on.

The backtest folds a ledger over all of a file's labels. The service loads the latest for each batch.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import ALWAYS, Bools, Ints, Values
from adaptsense.quality.lab import REMEMBERED, LabState, lab_state, settle

UNBELIEVED = -1


@dataclass(frozen=True)
class Ledger:
    """Labels in time order. A batch needs only the held ones, and the last REMEMBERED believed ones."""

    keys: Ints  # of their rows
    times: Ints
    y: Values
    came: Ints  # the batch that brought each
    learnt: Ints  # the batch from which each is believed, or UNBELIEVED
    held: tuple[int, ...] = ()  # the keys of those that wait for later results to settle them

    @classmethod
    def unjudged(cls, keys: Ints, times: Ints, y: Values, came: Ints) -> "Ledger":
        return cls(keys, times, y, came, np.full(len(keys), UNBELIEVED))

    def judged(self, batch: int, new: Bools, accepted: Collection[int] = ()) -> "Ledger":
        """After a batch that brings the `new` labels. A person has vouched for those with `accepted` keys."""
        if self.y.dtype == object:  # a state is always credible
            return replace(self, learnt=np.where(new, batch, self.learnt))
        waiting = [int(np.argmax(self.keys == key)) for key in self.held]
        places = np.append(np.array(waiting, np.int64), np.flatnonzero(new))
        believed, keys = self.y[(self.learnt != UNBELIEVED) & ~new], self.keys[places].tolist()
        settled = settle(believed, keys, self.y[places], len(waiting), accepted)
        unbelieved, learnt = {*settled.held, *settled.set_aside}, self.learnt.copy()
        learnt[places] = [UNBELIEVED if key in unbelieved else batch for key in keys]
        return replace(self, learnt=learnt, held=tuple(settled.held))

    def lab(
        self, spacing_at: Callable[[int], int], *, timed: bool, batch: int = ALWAYS[1]
    ) -> LabState | None:
        """By the labels that had come at that batch. `spacing_at` gives the rows' usual step up to a time."""
        known = np.flatnonzero(self.came <= batch)[-REMEMBERED:]
        if not len(known):
            return None
        times = self.times[known]
        spacing = spacing_at(int(times[-1])) if timed else 0
        return lab_state(times, self.came[known], self.held, spacing=spacing, timed=timed)
