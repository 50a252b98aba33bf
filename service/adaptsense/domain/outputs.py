"""What a sensor's models predict, and how targets turn into states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Bools, Floats, Values

LEVELS = ("low", "normal", "high")
STATE = "state"


@dataclass(frozen=True)
class Output:
    """What one model predicts: a numeric target or, when classifying, the joined state of all targets."""

    name: str
    numeric: bool
    limits: tuple[float, float] | None = None  # of a numeric output
    ordinal: bool = False  # every state is one of LEVELS per target, joined by "-"

    def blank(self, count: int) -> Values:
        return np.full(count, np.nan) if self.numeric else np.full(count, None, dtype=object)


def present(values: Values) -> Bools:
    """Where a number or a state is given."""
    return np.not_equal(values, np.array(None)) if values.dtype == object else ~np.isnan(values)


def states_of(values: Floats, limits: tuple[float, float]) -> Values:
    """A value on a limit is normal."""
    states = np.array(LEVELS, dtype=object)[1 + (values > limits[1]).astype(int) - (values < limits[0])]
    states[np.isnan(values)] = None
    return states


def join_states(parts: Sequence[Values]) -> Values:
    """The joined state of several targets; none where any of them is missing."""
    return np.array(
        [None if None in row else "-".join(row) for row in zip(*parts, strict=True)], dtype=object
    )
