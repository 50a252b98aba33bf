"""What a sensor's models predict, and how targets turn into states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from adaptsense.domain.data import Bools, Floats, Values
from adaptsense.domain.grades import grade_key

LEVELS = ("low", "normal", "high")
STATE = "state"
Ends = tuple[float | None, float | None]
"""A low and a high limit. A one-sided specification has None for the other."""


@dataclass(frozen=True)
class Limits:
    """One target's specification."""

    usual: Ends | None  # for the rows whose grade has none of its own
    by_grade: Mapping[str, Ends] = field(default_factory=dict, hash=False)  # by `grade_key`

    def ends(self, grades: Values | None) -> Floats:
        """The low and the high limits, with a column for each row or one for all.

        An open end is infinite, and a row without any limit has NaN.
        """
        if grades is None or not self.by_grade:
            return np.array(_numbers(self.usual))[:, None]
        own = {
            grade: _numbers(self.usual if grade is None else self.by_grade.get(grade_key(grade), self.usual))
            for grade in set(grades)
        }
        return np.array([own[grade] for grade in grades]).reshape(-1, 2).T

    def states(self, values: Floats, grades: Values | None) -> Values:
        """A value on a limit is normal."""
        low, high = self.ends(grades)
        states = np.array(LEVELS, dtype=object)[1 + (values > high).astype(int) - (values < low)]
        states[np.isnan(values) | np.isnan(low)] = None
        return states


def _numbers(ends: Ends | None) -> tuple[float, float]:
    if ends is None:
        return np.nan, np.nan
    return -np.inf if ends[0] is None else ends[0], np.inf if ends[1] is None else ends[1]


@dataclass(frozen=True)
class Output:
    """What one model predicts: a numeric target or, when classifying, the joined state of all targets."""

    name: str
    numeric: bool
    limits: Limits | None = None  # of a numeric output
    ordinal: bool = False  # every state is one of LEVELS per target, joined by "-"

    def blank(self, count: int) -> Values:
        return np.full(count, np.nan) if self.numeric else np.full(count, None, dtype=object)


def present(values: Values) -> Bools:
    """Where a number or a state is given."""
    return np.not_equal(values, np.array(None)) if values.dtype == object else ~np.isnan(values)


def join_states(parts: Sequence[Values]) -> Values:
    """The joined state of several targets; none where any of them is missing."""
    return np.array(
        [None if None in row else "-".join(row) for row in zip(*parts, strict=True)], dtype=object
    )
