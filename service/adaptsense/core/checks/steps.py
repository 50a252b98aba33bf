"""Steps in a tag's readings that neither its history nor the other tags explain."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import copysign, inf

import numpy as np

from adaptsense.core.checks.norms import Norms, follows
from adaptsense.core.checks.watch import Finding
from adaptsense.core.data import Bools, Floats, Rows, Tag

FAR = 0.5
"""A reading that a step takes more than this many range widths outside its range is not believed."""
# Plain numbers, since a tag's steps are followed row by row: its time and value, how far it is outside its
# range, its unexplained jump, whether it follows a reading, whether it starts a step, and a new unit.
_Reading = tuple[int, float, float, float, bool, bool, bool]


@dataclass(frozen=True)
class Steps:
    """The rows' readings, and what is known about them. Only steps from row `first` on are new."""

    rows: Rows
    norms: Norms
    outside: Floats  # by cell, how many range widths it lies outside its range
    bounds: Floats
    first: int
    reach: int

    def ended(self, confirmed: Finding) -> Finding:
        """A step that the lab has confirmed lasts until the instrument is put right."""
        tag, jumps = confirmed.tag, np.diff(self.rows.x[:, confirmed.tag], prepend=np.nan)
        seen = follows(self.rows, self.norms.spacing) & (self.outside[:, tag] <= 0.25)
        none = np.zeros(len(seen), bool)
        at, _ = self._end(confirmed, self._readings(tag, jumps, seen, none, none), self.first)
        return replace(confirmed, end=int(self.rows.times[at])) if at < len(seen) else confirmed

    def findings(self, tags: Sequence[Tag], lasting: Sequence[Finding]) -> Iterator[Finding]:
        """The unconfirmed `lasting` ones, ended if they have ended here, and the new ones."""
        z, times = self.norms.standard(self.rows.x), self.rows.times
        changes = np.diff(z, axis=0, prepend=np.nan)
        changes[~follows(self.rows, self.norms.spacing)] = np.nan
        surprises, starts = self._surprises(changes)
        # After a gap, nothing shows how a far reading got there. It counts as a step from the expected one.
        unseen = np.isnan(changes) & (self.outside > FAR) & ~np.isnan(z) & self.rows.running[:, None]
        if 0 < self.first < len(z):  # the same holds where it was far already at the latest label
            unseen[self.first] |= (self.outside[self.first - 1 : self.first + 1] > FAR).all(axis=0)
        if unseen.any():
            expected = self.norms.expected_levels(np.where(self.outside > FAR, 0, z))
            surprises, starts = np.where(unseen, z - expected, surprises), starts | unseen
        units = np.zeros_like(starts)
        for column, each in enumerate(tags[: z.shape[1]]):
            for time in (time for time, _ in each.unit_changes if times[0] < time <= times[-1]):
                units[np.searchsorted(times, time), column] = not np.isnan(self.norms.scale[column])
        starts = (starts | units) & ~np.isnan(z)
        starts[: self.first] = False
        by_tag = {finding.tag: finding for finding in lasting}
        for tag in sorted({*by_tag, *np.flatnonzero(starts.any(axis=0)).tolist()}):
            jumps = np.nan_to_num(surprises[:, tag]) * self.norms.scale[tag]
            seen = ~np.isnan(changes[:, tag])
            yield from self._follow(tag, by_tag.get(tag), jumps, starts[:, tag], seen, units[:, tag])

    def _surprises(self, changes: Floats) -> tuple[Floats, Bools]:
        """What the other tags do not explain of each step, and where that is incredible."""
        norms = self.norms
        apart = np.sqrt(np.maximum(np.diff(self.rows.times, prepend=self.rows.times[0]) / norms.spacing, 1))
        limits = norms.step_limit * apart[:, None]
        surprises = changes - norms.expected_changes(changes)
        starts = np.zeros(changes.shape, dtype=bool)
        rows = np.flatnonzero((np.abs(surprises) > limits).any(axis=1))
        rows, mended = rows[rows >= self.first], np.nan_to_num(changes)
        # One tag's fault surprises its neighbours too. So take the worst out of each row, and look again.
        while len(rows):
            own, left = mended[rows], surprises[rows]
            excess = np.where((left * own > left**2 / 3) & ~starts[rows], np.abs(left) / limits[rows], 0)
            rows, worst = rows[excess.max(axis=1) > 1], excess.argmax(axis=1)[excess.max(axis=1) > 1]
            starts[rows, worst] = True
            expected = norms.expected_changes(mended[rows])[np.arange(len(rows)), worst]
            mended[rows, worst] = np.clip(expected, -4 * norms.step[worst], 4 * norms.step[worst])
            surprises[rows] = changes[rows] - norms.expected_changes(mended[rows])
        return surprises, starts

    def _follow(
        self, tag: int, finding: Finding | None, jumps: Floats, starts: Bools, seen: Bools, units: Bools
    ) -> Iterator[Finding]:
        outside = self.outside[:, tag]
        # A step from outside the range towards it is a fault's end, whose start was not seen.
        back = seen & (np.roll(outside, 1) > np.maximum(2 * outside, 0.1)) & ~units
        beginnings, place = np.flatnonzero(starts & ~back).tolist(), self.first
        readings = self._readings(tag, jumps, seen, starts, units)
        while True:
            if finding is None:
                if (later := bisect_left(beginnings, place)) == len(beginnings):
                    return
                time, x, _, jump, _, _, unit = readings[beginnings[later]]
                finding, place = (
                    Finding("unit" if unit else "step", tag, time, None, x - jump, x),
                    beginnings[later] + 1,
                )
            at, over = self._end(finding, readings, place)
            if at == len(readings):
                yield finding
                return
            (time, x, beyond, jump, *_), place = readings[at], at + 1
            yield replace(finding, end=time)
            ended = over and beyond <= FAR
            finding = (
                None if ended else replace(finding, start=time, before=finding.corrected(x - jump), after=x)
            )

    def _readings(self, tag: int, jumps: Floats, seen: Bools, starts: Bools, units: Bools) -> list[_Reading]:
        columns = (self.rows.times, self.rows.x[:, tag], self.outside[:, tag], jumps, seen, starts, units)
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def _end(self, finding: Finding, readings: list[_Reading], place: int) -> tuple[int, bool]:
        """The next row at which the finding ends, and whether the readings can be believed again there.

        If not, a further step adds to it. A new unit's ordinary steps are larger too, but not that large.
        """
        size, way = abs(finding.after - finding.before), copysign(1, finding.after - finding.before)
        low, high = self.bounds[:, finding.tag].tolist()
        low, high = low - (high - low) / 4, high + (high - low) / 4
        expiry = inf if finding.votes else finding.start + self.reach * int(self.norms.spacing)
        for at in range(place, len(readings)):
            time, x, beyond, jump, seen, steps, unit = readings[at]
            undone = seen and size and jump * way < -size / 2
            believable = beyond <= 0.1 and (
                time > expiry or finding.corrected(x) < low or finding.corrected(x) > high
            )
            if (undone or believable) and time > finding.start:
                return at, True
            if steps and (unit or abs(jump) > size / 4):
                return at, False
        return len(readings), False
