"""Which rows a lot has, for the lab results that name it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptsense.domain.data import ALWAYS, rows_at_once
from adaptsense.domain.names import word_key
from adaptsense.tables.view.rows import Before, View


@dataclass(frozen=True)
class Run:
    """Consecutive rows with one lot's name. A plant may use that name again."""

    code: float  # as the lot's column holds it
    first: int  # a time
    last: int
    last_key: int
    is_over: bool  # another lot has followed

    def ended_before(self, time: int) -> bool:
        """Until another lot has begun, its rows may only be late."""
        return self.is_over and self.last < time


class Runs:
    """Reads back from the newest row, and only as far as it must."""

    def __init__(self, view: View, before: Before) -> None:
        self._view, self._before = view, before
        self._unread, self._read = self.newest_first(), defaultdict[float, list[Run]](list)

    def find(self, name: str, time: int | None = None) -> Run | None:
        """The latest run of that name; with a time, the latest that had begun by then."""
        if (code := self._code(name)) is None:
            return None
        latest = ALWAYS[1] if time is None else time
        while not (found := [run for run in self._read[code] if run.first <= latest]):
            if (run := next(self._unread, None)) is None:
                return None
            self._read[run.code].append(run)
        return found[0]

    def name(self, code: float) -> str:
        return f"{code:.17g}" if self._categories is None else self._categories[int(code)]

    def newest_first(self) -> Iterator[Run]:
        run, place, count = None, (ALWAYS[1], -1), 256
        while len(rows := self._before(*place, count)):
            place, count = (
                (int(rows.times[0]), int(rows.keys[0])),
                min(4 * count, rows_at_once(rows.x.shape[1])),
            )
            codes = self._view.lot_names(rows)
            rows, codes = rows[~np.isnan(codes)], codes[~np.isnan(codes)]
            firsts = np.flatnonzero(np.diff(codes, prepend=np.nan))
            for first, last in zip(firsts[::-1], np.append(firsts, len(codes))[:0:-1] - 1, strict=True):
                if run and run.code == codes[first]:
                    run = replace(run, first=int(rows.times[first]))
                    continue
                yield from [run] if run else []
                times = rows.times[[first, last]].tolist()
                run = Run(float(codes[first]), times[0], times[1], int(rows.keys[last]), run is not None)
        yield from [run] if run else []

    @cached_property
    def _categories(self) -> tuple[str, ...] | None:
        return self._view.known[self._view.lot].categories if self._view.lot else ()

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {word_key(word): float(code) for code, word in enumerate(self._categories or ())}

    def _code(self, name: str) -> float | None:
        """A name such as 007 is stored as the number that it is."""
        if (code := self._codes.get(word_key(name))) is None:
            with suppress(ValueError):
                number = float(name)
                spelled = str(int(number)) if number.is_integer() else str(number)
                return number if self._categories is None else self._codes.get(spelled)
        return code
