"""How earlier lots went on from the age that the present one has. A lot's tags do not stay where they are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Floats, Ints, Rows, Window
from adaptsense.quality.checked_model import CheckedModel

LEAST_LOTS = 5
_POINTS = 40  # rows of a lot that are predicted
_LOTS = 40


class Course(NamedTuple):
    """By coming age, and last for the lot's end."""

    values: Floats
    sizes: Floats  # that the promised share of lots stayed within
    end: int  # the age at which the lot should end


@dataclass(frozen=True)
class Courses:
    """By earlier lot: some of its ages, which are times since its start, and the predictions there."""

    ages: list[Ints]
    values: list[Floats]

    @classmethod
    def measure(cls, checked: CheckedModel, rows: Rows) -> "Courses":
        """The first and the last lot in these believed rows may not be whole, and are left out."""
        assert rows.starts is not None
        lots = [
            np.flatnonzero((rows.starts == start) & rows.running) for start in np.unique(rows.starts)[1:-1]
        ]
        lots = [own[np.unique(np.linspace(0, len(own) - 1, _POINTS).astype(int))] for own in lots if len(own)]
        if len(lots := lots[-_LOTS:]) < LEAST_LOTS:
            return cls([], [])
        made = checked.strategy.predict(checked.model, Window(rows, np.concatenate(lots))).y
        values = np.split(made, np.cumsum([len(own) for own in lots])[:-1])
        return cls([rows.times[own] - rows.starts[own] for own in lots], values)

    def following(self, age: int, value: float, coming: Ints, coverage: float) -> Course | None:
        """For a lot that has this value at this age. None with too few lots to go by."""
        if not self.ages:
            return None
        lengths = np.array([own[-1] for own in self.ages])
        alike = np.argsort(-lengths, kind="stable")[: max(int((lengths > age).sum()), LEAST_LOTS)].tolist()
        wanted = np.array([age, *coming, max(lengths.max(), age)])
        table = np.array([np.interp(wanted, self.ages[lot], self.values[lot]) for lot in alike])
        # A lot that is ahead may go on to gain more, or less. Only as much of that is believed as lots show.
        leads, rises = table[:, 0] - table[:, 0].mean(), table[:, 1:] - table[:, :1]
        spreads = rises - rises.mean(axis=0)
        slopes = leads @ spreads / (leads @ leads + 1e-300)
        explained = slopes**2 * (leads @ leads)
        chance = ((spreads**2).sum(axis=0) - explained) / (len(alike) - 2)
        slopes *= np.maximum(1 - 2 * chance / (explained + 1e-300), 0)
        lead = np.clip(value - table[:, 0].mean(), leads.min(), leads.max())
        misses = np.abs(spreads - np.outer(leads, slopes)) * (1 + 2 / len(alike))
        sizes = np.quantile(misses, min(coverage * (1 + 1 / len(alike)), 1), axis=0)
        end = max(int(np.median(lengths[alike])), age)
        return Course(value + rises.mean(axis=0) + slopes * lead, sizes, end)
