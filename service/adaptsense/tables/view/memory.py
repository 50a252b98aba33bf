"""What a row takes from the rows before it: lags, moving means, totals, and its lot's age.

Every sum is made in an order that rests on the row's own past alone. So a value is the same to the last bit,
wherever the stretch of rows that it was worked out in began.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from adaptsense.domain.data import SECOND, Bools, Floats, Ints, Rows
from adaptsense.domain.lots import LONGEST_LOT, LONGEST_PAUSE, NO_LOT

_HOUR = 3600 * SECOND


class Memory:
    """Of consecutive rows. Nothing reaches back past the start of a row's lot."""

    def __init__(self, rows: Rows, names: Floats | None) -> None:
        """`names` is the lot's column, if the sensor has one."""
        self._rows, self._places = rows, np.arange(len(rows))
        self._names = None if names is None else _through_pauses(names)
        self._unsure = (
            0 if names is None else int(np.argmax(np.append(~np.isnan(names[:LONGEST_PAUSE]), True)))
        )

    @cached_property
    def firsts(self) -> Ints:
        """The first row of each lot, and of each stretch between lots."""
        if self._names is None:
            return self._places[:1]
        return np.flatnonzero(self._names != np.append(np.nan, self._names[:-1]))

    def whole_from(self, reach: int) -> int:
        """The first row that earlier rows than these would not change. Formulas look `reach` rows back."""
        if self._names is None:
            return reach
        sure = self.firsts[self.firsts > self._unsure]
        return int(sure.min(initial=LONGEST_PAUSE + LONGEST_LOT + reach))

    @cached_property
    def starts(self) -> Ints:
        """By row, the time of its lot's first row."""
        return np.where(self._in_lot, self._rows.times[self._places - self._before], NO_LOT)

    @property
    def ages(self) -> Floats:
        """In hours or, where rows have no times, in rows."""
        ages = (self._rows.times - self.starts) / _HOUR if self._timed else self._before
        return np.where(self._in_lot, ages, np.nan)

    def lag(self, values: Floats, rows: int) -> Floats:
        return self._earlier(values, rows, np.nan)

    def moving_mean(self, values: Floats, rows: int) -> Floats:
        """Of the readings that there are among so many rows."""
        given = ~np.isnan(values)
        return self._moving_sum(np.where(given, values, 0), rows) / self._moving_sum(given * 1.0, rows)

    def total(self, values: Floats, rows: int | None = None) -> Floats:
        """Each reading times the hours since the row before, over so many rows or else the lot so far.

        Over a lot, the last reading stands in for a missing one. Over rows, the total is then missing.
        """
        if rows is not None:
            return self._moving_sum(values * self._steps, rows)
        last = np.maximum.accumulate(np.where(np.isnan(values), -1, self._places))
        known = (last >= self._places - self._before) & self._in_lot
        parts = np.where(known, values[last], 0) * self._steps
        for first, end in pairwise([*self.firsts.tolist(), len(parts)]):
            parts[first:end] = parts[first:end].cumsum()
        return np.where(known & np.isfinite(parts), parts, np.nan)

    @cached_property
    def _timed(self) -> bool:
        return not np.array_equal(self._rows.times, self._rows.keys)

    @cached_property
    def _before(self) -> Ints:
        """By row, how many rows of its lot came before it."""
        return self._places - np.repeat(self.firsts, np.diff(self.firsts, append=len(self._places)))

    @cached_property
    def _in_lot(self) -> Bools:
        return (self._before < LONGEST_LOT) & (self._names is not None and np.isfinite(self._names))

    @cached_property
    def _steps(self) -> Floats:
        if not self._timed:
            return np.ones(len(self._places))
        return np.diff(self._rows.times, prepend=self._rows.times[:1]) / _HOUR * (self._before > 0)

    def _earlier(self, values: Floats, rows: int, otherwise: float) -> Floats:
        return np.where(self._before >= rows, values[np.maximum(self._places - rows, 0)], otherwise)

    def _moving_sum(self, values: Floats, rows: int) -> Floats:
        """From sums over 1, 2, 4… rows, since a difference of running sums depends on where those began."""
        sums, done = np.zeros(len(values)), 0
        for bit in range(rows.bit_length()):
            if rows >> bit & 1:
                sums, done = sums + self._earlier(values, done, 0), done + (1 << bit)
            values = values + self._earlier(values, 1 << bit, 0)
        return sums


def _through_pauses(names: Floats) -> Floats:
    """With a short run of rows that name no lot taken as part of the lot before. Infinity is for no lot."""
    places = np.arange(len(names))
    last = np.maximum.accumulate(np.where(np.isnan(names), -1, places))
    return np.where((last >= 0) & (places - last <= LONGEST_PAUSE), names[last], np.inf)
