"""Steps in a tag's readings that neither its history nor the other tags explain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adaptsense.core.checks.norms import Norms, follows
from adaptsense.core.checks.watch import Finding
from adaptsense.core.data import Bools, Floats, Ints, Rows, Tag

FAR = 0.5
"""A reading that a step takes more than this many range widths outside its range is not believed."""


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
        x, seen = self.rows.x[:, confirmed.tag], follows(self.rows, self.norms.spacing)
        jumps = np.diff(x, prepend=np.nan)
        over = self._ends(confirmed, jumps, seen & (self.outside[:, confirmed.tag] <= 0.25))
        ends = np.flatnonzero(over & (np.arange(len(x)) >= self.first))
        return replace(confirmed, end=int(self.rows.times[ends[0]])) if len(ends) else confirmed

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
            yield from self._follow(
                tag, by_tag.get(tag), jumps, np.flatnonzero(starts[:, tag]), seen, units[:, tag]
            )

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
        self, tag: int, finding: Finding | None, jumps: Floats, starts: Ints, seen: Bools, units: Bools
    ) -> Iterator[Finding]:
        x, times, outside = self.rows.x[:, tag], self.rows.times, self.outside[:, tag]
        place = self.first
        while True:
            if finding is None:
                # A step from outside the range towards it is a fault's end, whose start was not seen.
                back = (
                    seen[starts]
                    & (outside[starts - 1] > np.maximum(2 * outside[starts], 0.1))
                    & ~units[starts]
                )
                if not len(later := starts[(starts >= place) & ~back]):
                    return
                at = int(later[0])
                before, after = float(x[at] - jumps[at]), float(x[at])
                finding = Finding("unit" if units[at] else "step", tag, int(times[at]), None, before, after)
                place = at + 1
            over = self._ends(finding, jumps, seen)
            # A further step adds to this one. A new unit's ordinary steps are larger too, but not that large.
            further = starts[
                (np.abs(jumps[starts]) > abs(finding.after - finding.before) / 4) | units[starts]
            ]
            ends = np.union1d(np.flatnonzero(over), further)
            if not len(ends := ends[ends >= place]):
                yield finding
                return
            at, place = int(ends[0]), int(ends[0]) + 1
            yield replace(finding, end=int(times[at]))
            before = float(finding.corrected(x[at] - jumps[at]))
            again = replace(finding, start=int(times[at]), before=before, after=float(x[at]))
            finding = None if over[at] and outside[at] <= FAR else again

    def _ends(self, finding: Finding, jumps: Floats, seen: Bools) -> Bools:
        """Where the readings can be believed again."""
        x, inside = self.rows.x[:, finding.tag], self.outside[:, finding.tag] <= 0.1
        (low, high), jump = self.bounds[:, finding.tag], finding.after - finding.before
        corrected, margin = finding.corrected(x), 0.25 * (high - low)
        absurd = (corrected < low - margin) | (corrected > high + margin)
        ends = inside & absurd
        if jump:
            ends |= seen & (jumps * np.sign(jump) < -abs(jump) / 2)
        if not finding.votes:
            ends |= inside & (self.rows.times - finding.start > self.reach * self.norms.spacing)
        return ends & (self.rows.times > finding.start)
