"""Between a table's targets and what WEKA learns and answers."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.weka.wire import Arrays


@dataclass(frozen=True, eq=False)
class Decoder:
    """WEKA learns only the states that occur, or numbers standardised so that units do not matter."""

    seen: Ints  # the states that occur; empty for numbers
    usual: Floats  # the share of each of the table's states, or the mean and the standard deviation

    @classmethod
    def fit(cls, y: Floats, states: int, spread: float) -> "Decoder":
        if not states:
            return cls(
                np.zeros(0, dtype=np.int64), np.array([(y / len(y)).sum() if np.ptp(y) else y[0], spread])
            )
        counts = np.bincount(y.astype(int), minlength=states)
        return cls(np.flatnonzero(counts), counts / len(y))

    @property
    def arrays(self) -> Arrays:
        return {"seen": self.seen, "usual": self.usual}

    def encode(self, y: Floats) -> Floats:
        if self.seen.size:
            return np.searchsorted(self.seen, y).astype(float)
        return (y - self.usual[0]) / self.usual[1]

    def __call__(self, raw: Floats) -> Floats:
        """Values, or probabilities by state. Where WEKA has no answer: the mean, or the states' shares."""
        if not self.seen.size:
            with np.errstate(over="ignore"):
                values = raw[:, 0] * self.usual[1] + self.usual[0]
            return np.where(np.isfinite(values), values, self.usual[0])
        probabilities = np.zeros((len(raw), len(self.usual)))
        probabilities[:, self.seen] = np.maximum(raw[:, : len(self.seen)], 0)
        totals = probabilities.sum(axis=1)
        unanswered = ~(np.isfinite(totals) & (totals > 0))
        probabilities[unanswered], totals[unanswered] = self.usual, 1
        return probabilities / totals[:, None]
