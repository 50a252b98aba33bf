"""Errors as sums, which add up over batches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Bools, Json, Values
from adaptsense.domain.outputs import Output, join_states, present
from adaptsense.domain.strategy import Estimates

_LARGEST = 1e150  # so that squares and their sums stay finite
Confusion = Mapping[str, Mapping[str, int]]
"""Counts by true state, then by predicted state."""


class Sums(NamedTuple):
    """One numeric target's residuals (prediction minus label), and the mean and spread of its labels.

    It is stored as a list, so new fields go last.
    """

    rows: int = 0
    absolute: float = 0
    signed: float = 0
    squared: float = 0
    mean: float = 0
    spread: float = 0  # sum of squared deviations from the mean
    intervals: int = 0
    covered: int = 0
    good_intervals: int = 0  # the same two, among the predictions whose quality was good
    good_covered: int = 0
    relative_rows: int = 0  # those whose label is not zero
    relative: float = 0  # their absolute residuals, each as a share of its label

    def __add__(self, other: "Sums") -> "Sums":  # type: ignore[override]
        rows = self.rows + other.rows
        shift, share = other.mean - self.mean, other.rows / max(rows, 1)
        return Sums(
            rows,
            self.absolute + other.absolute,
            self.signed + other.signed,
            self.squared + other.squared,
            self.mean + shift * share,
            self.spread + other.spread + shift * shift * self.rows * share,
            self.intervals + other.intervals,
            self.covered + other.covered,
            self.good_intervals + other.good_intervals,
            self.good_covered + other.good_covered,
            self.relative_rows + other.relative_rows,
            self.relative + other.relative,
        )


def _added(one: Confusion, other: Confusion) -> Confusion:
    total = {state: dict(row) for state, row in one.items()}
    for state, row in other.items():
        counts = total.setdefault(state, {})
        for guess, count in row.items():
            counts[guess] = counts.get(guess, 0) + count
    return total


def _states(confusion: Confusion) -> int:
    return sum(sum(row.values()) for row in confusion.values())


def _wrong(confusion: Confusion) -> int:
    return _states(confusion) - sum(row.get(state, 0) for state, row in confusion.items())


@dataclass(frozen=True)
class Tally:
    rows: int = 0
    sums: Mapping[str, Sums] = field(default_factory=dict)  # by numeric target that has a scored row
    confusion: Confusion = field(default_factory=dict)  # of the joined state
    grades: Mapping[str, "Tally"] = field(default_factory=dict)  # the same, over each grade's rows
    own_states: Mapping[str, Confusion] = field(default_factory=dict)  # read these as `confusions`

    def __add__(self, other: "Tally") -> "Tally":
        sums, confusions = dict(self.sums), dict(self.confusions)
        for name, own in other.sums.items():
            sums[name] = sums.get(name, Sums()) + own
        for name, confusion in other.confusions.items():
            confusions[name] = _added(confusions.get(name, {}), confusion)
        grades = {grade: self.grades.get(grade, Tally()) + own for grade, own in other.grades.items()}
        joined = _added(self.confusion, other.confusion)
        return Tally(self.rows + other.rows, sums, joined, {**self.grades, **grades}, confusions)

    @property
    def confusions(self) -> Mapping[str, Confusion]:
        """By numeric target with limits. Earlier releases stored only the joined one: a lone target's own."""
        if not self.own_states and self.confusion and len(self.sums) == 1:
            return dict.fromkeys(self.sums, self.confusion)
        return self.own_states

    @property
    def states(self) -> int:
        return _states(self.confusion)

    @property
    def wrong(self) -> int:
        return _wrong(self.confusion)

    def errors(self) -> Json:
        """The figures that users see. One that does not apply is None."""
        mae, rmse, bias, r2, coverage, good_coverage = {}, {}, {}, {}, {}, {}
        for name, s in self.sums.items():
            mae[name], rmse[name], bias[name] = (
                s.absolute / s.rows,
                sqrt(s.squared / s.rows),
                s.signed / s.rows,
            )
            r2[name] = max(1 - s.squared / s.spread, -_LARGEST) if s.spread else None
            if s.intervals:
                coverage[name] = s.covered / s.intervals
            if s.good_intervals:
                good_coverage[name] = s.good_covered / s.good_intervals
        return {
            "rows": self.rows,
            "error_rate": self.wrong / self.states if self.confusion else None,
            "results": {name: s.rows for name, s in self.sums.items()} or None,
            "error_rates": {name: _wrong(own) / _states(own) for name, own in self.confusions.items()}
            or None,
            "mae": mae or None,
            "relative_error": {
                name: s.relative / s.relative_rows for name, s in self.sums.items() if s.relative_rows
            }
            or None,
            "rmse": rmse or None,
            "bias": bias or None,
            "r2": r2 or None,
            "coverage": coverage or None,
            "good_coverage": good_coverage or None,
        }

    def errors_by_grade(self) -> Json:
        return {grade: own.errors() for grade, own in sorted(self.grades.items())}


@dataclass(frozen=True)
class ServedTally:
    """What clients got, and the last lab value known at each of those predictions, on the same results."""

    served: Tally = field(default_factory=Tally)
    last_value: Tally = field(default_factory=Tally)

    def __add__(self, other: "ServedTally") -> "ServedTally":
        return ServedTally(self.served + other.served, self.last_value + other.last_value)

    def errors(self) -> Json:
        return {**self.served.errors(), "last_value": self.last_value.errors()}

    def errors_by_grade(self) -> Json:
        return {
            grade: ServedTally(own, self.last_value.grades.get(grade, Tally())).errors()
            for grade, own in sorted(self.served.grades.items())
        }


def state_of(outputs: Sequence[Output], values: Mapping[str, Values], grades: Values | None) -> Values | None:
    """Rows' states, given each output's values; None for a sensor that has no states."""
    parts = [
        output.limits.states(values[output.name], grades) if output.limits else values[output.name]
        for output in outputs
        if output.limits or not output.numeric
    ]
    return join_states(parts) if parts else None


def tally(
    outputs: Sequence[Output],
    predicted: Mapping[str, Estimates],
    truth: Mapping[str, Values],
    grades: Values | None = None,
) -> Tally:
    """A row counts for each output that has both a prediction and a label."""

    def among(rows: Bools) -> Tally:
        kept = {o.name: np.where(rows, truth[o.name], o.blank(len(rows))) for o in outputs}
        return _tally(outputs, predicted, kept, grades)

    whole = _tally(outputs, predicted, truth, grades)
    if grades is None:
        return whole
    by_grade = {grade: among(grades == grade) for grade in dict.fromkeys(grades) if grade is not None}
    return replace(whole, grades={grade: own for grade, own in by_grade.items() if own.rows})


def _tally(
    outputs: Sequence[Output],
    predicted: Mapping[str, Estimates],
    truth: Mapping[str, Values],
    grades: Values | None,
) -> Tally:
    scored = {
        output.name: present(predicted[output.name].y) & present(truth[output.name]) for output in outputs
    }
    sums = {}
    for output in outputs:
        rows, made = scored[output.name], predicted[output.name]
        if output.numeric and rows.any():
            y = np.clip(truth[output.name][rows], -_LARGEST, _LARGEST)
            residuals = np.clip(made.y[rows], -_LARGEST, _LARGEST) - y
            good = np.zeros(len(y), dtype=bool) if made.good is None else made.good[rows]
            bounded = inside = np.zeros(len(y), dtype=bool)
            if made.low is not None and made.high is not None:
                bounded, inside = present(made.low[rows]), (made.low[rows] <= y) & (y <= made.high[rows])
            intervals, covered, good_intervals, good_covered = (
                int(each.sum()) for each in (bounded, inside, good & bounded, good & inside)
            )
            shares = np.abs(residuals[y != 0]) / np.maximum(np.abs(y[y != 0]), 1 / _LARGEST)
            spread = float(((y - y.mean()) ** 2).sum()) if np.ptp(y) else 0.0
            totals = (
                np.abs(residuals).sum(),
                residuals.sum(),
                (residuals**2).sum(),
                y.mean() if spread else y[0],
            )
            absolute, signed, squared, mean = map(float, totals)
            sums[output.name] = Sums(
                *(len(y), absolute, signed, squared, mean, spread),
                *(intervals, covered, good_intervals, good_covered),
                *(len(shares), float(np.minimum(shares, _LARGEST).sum())),
            )
    guessed = {name: made.y for name, made in predicted.items()}

    def confusion_of(among: Sequence[Output]) -> Confusion:
        return _confusion(state_of(among, truth, grades), state_of(among, guessed, grades))

    return Tally(
        int(np.logical_or.reduce(list(scored.values())).sum()),
        sums,
        confusion_of(outputs),
        own_states={o.name: own for o in outputs if o.limits and (own := confusion_of([o]))},
    )


def _confusion(true: Values | None, guessed: Values | None) -> Confusion:
    confusion: dict[str, dict[str, int]] = {}
    if true is not None and guessed is not None:
        for (state, guess), count in Counter(zip(true, guessed, strict=True)).items():
            if state is not None and guess is not None:
                confusion.setdefault(state, {})[guess] = count
    return confusion
