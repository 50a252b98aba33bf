"""Which readings are believed, and what stands in for the others. A cell's fate rests on no later row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from adaptsense.core.checks.estimating import estimates
from adaptsense.core.checks.norms import Norms, bounds_of, flat_runs, follows
from adaptsense.core.checks.steps import FAR, Steps
from adaptsense.core.checks.watch import PROVEN, Finding, Watch
from adaptsense.core.data import ALWAYS, Bools, Floats, Ints, Rows, Tag


class Fault(IntEnum):
    """The first ones are used as they are, with doubt. From FAR on, an estimate takes their place."""

    NONE = 0
    OUTSIDE = 1
    DISAGREES = 2
    SHIFTED = 3  # corrected, as the lab has shown to be right
    STEP = 4
    UNIT = 5
    FAR = 6
    FROZEN = 7
    MISSING = 8


@dataclass(frozen=True)
class Screened:
    """The arrays go by row, and by each tag that the watch knows."""

    rows: Rows  # with the believed values, for all tags
    faults: NDArray[np.int8]
    other: Floats  # what a doubtful cell might really be; elsewhere the believed value
    base: Floats  # the readings after the corrections that the lab has confirmed
    error: Floats  # the spread of an estimate; elsewhere 0
    findings: Sequence[Finding] = ()  # the watch's, brought up to these rows, and the new ones


def screen(rows: Rows, tags: Sequence[Tag], watch: Watch, since: int) -> Screened:
    """Rows up to the time `since` were examined before, and go by the watch's findings."""
    notes, norms = watch.notes, watch.norms
    bounds = bounds_of(notes.ranges)
    raw = rows.x[:, : len(notes.ranges)]
    faults = np.zeros(raw.shape, dtype=np.int8)
    x, findings = raw.copy(), list(notes.findings)
    first = int(np.searchsorted(rows.times, since, side="right"))
    if norms is not None:
        findings = _brought_up(replace(rows, x=x), tags, watch, norms, first)
    base, other = x.copy(), x.copy()
    for finding in findings if norms is not None else ():
        span = _mark(finding, rows.times, faults)
        if finding.kind != "frozen" and finding.votes < PROVEN:
            other[span] = raw[span] if finding.votes else finding.corrected(x[span])
    outside = _outside(x, bounds)
    if norms is not None:
        sudden = (faults == Fault.STEP) | (faults == Fault.UNIT) | (np.arange(len(x)) < first)[:, None]
        faults[(outside > FAR) & sudden & (faults != Fault.FROZEN) & ~np.isnan(norms.scale)] = Fault.FAR
    strays = (outside > 0) & (faults == Fault.NONE)
    faults[strays], other[strays] = Fault.OUTSIDE, np.clip(x, *bounds)[strays]
    faults[np.isnan(raw) & ~np.isnan(bounds[0]) & (True if norms is None else ~norms.gappy)] = Fault.MISSING
    error = np.zeros(raw.shape)
    if norms is not None:
        _estimate(norms, rows.times, x, error, faults, notes.reach)
        other = np.where(faults >= Fault.FAR, x, other)
        _disagreements(norms, x, other, faults, first)
    believed = replace(rows, x=np.hstack([x, rows.x[:, x.shape[1] :]]))
    return Screened(believed, faults, other, base, error, findings)


def for_learning(rows: Rows, watch: Watch, *, estimate: bool = True) -> Rows:
    """Rows that were examined before, without their suspect readings. Missing ones stay missing."""
    notes, norms = watch.notes, watch.norms
    if not notes.mends or not len(rows):
        return rows
    raw = rows.x[:, : len(notes.ranges)]
    x, faults = raw.copy(), np.zeros(raw.shape, dtype=np.int8)
    for finding in notes.findings:
        span = _mark(finding, rows.times, faults)
        if finding.is_confirmed:
            x[span] = finding.corrected(x[span])
    far = _outside(x, bounds_of(notes.ranges)) > FAR
    faults[far if norms is None else far & ~np.isnan(norms.scale)] = Fault.FAR
    if not faults.any():
        return rows
    faults[np.isnan(raw)] = Fault.NONE
    if estimate and norms is not None:
        _estimate(norms, rows.times, x, None, faults, notes.reach)
    else:
        x[faults >= Fault.FAR] = np.nan
    return replace(rows, x=np.hstack([x, rows.x[:, x.shape[1] :]]))


def frozen_stretches(rows: Rows, norms: Norms) -> list[Finding]:
    """Each from the row at which it became clear."""
    changes = np.diff(norms.standard(rows.x[:, : len(norms.scale)]), axis=0, prepend=np.nan)
    changes[~follows(rows, norms.spacing)] = np.nan
    frozen = flat_runs(changes, norms.step) >= norms.flat_limit
    found, times = [], rows.times.tolist() if frozen.any() else []
    for tag in np.flatnonzero(frozen.any(axis=0)).tolist():
        edges = np.flatnonzero(np.diff(frozen[:, tag], prepend=False, append=False)).reshape(-1, 2)
        found += [
            Finding("frozen", tag, times[start], times[end] if end < len(times) else None)
            for start, end in edges.tolist()
        ]
    return found


def _brought_up(rows: Rows, tags: Sequence[Tag], watch: Watch, norms: Norms, first: int) -> list[Finding]:
    """Corrects the rows in place by the confirmed findings. Further steps are looked for in the result."""
    notes = watch.notes
    bounds = bounds_of(notes.ranges)

    def steps() -> Steps:
        return Steps(rows, norms, _outside(rows.x, bounds), bounds, first, notes.reach)

    found = [finding for finding in notes.findings if finding.end is not None and not finding.is_confirmed]
    for finding in filter(lambda finding: finding.is_confirmed, notes.findings):
        found.append(finding if finding.end is not None else steps().ended(finding))
        span = _span(found[-1], rows.times)
        rows.x[span] = finding.corrected(rows.x[span])
    lasting = [finding for finding in notes.findings if finding.end is None and not finding.is_confirmed]
    found += steps().findings(tags, [finding for finding in lasting if finding.kind != "frozen"])
    since = int(rows.times[first - 1]) if first else ALWAYS[0]
    still = {finding.tag: finding for finding in lasting if finding.kind == "frozen"}
    for stretch in frozen_stretches(rows, norms):
        if stretch.end is None or stretch.end > since:
            # At the window's start, a freeze that goes on has first to be counted again.
            going_on = stretch.start <= max(
                since, rows.times[min(int(norms.flat_limit[stretch.tag]), len(rows) - 1)]
            )
            earlier = still.pop(stretch.tag, None) if going_on else None
            found.append(replace(earlier, end=stretch.end) if earlier else stretch)
    return found + [replace(finding, end=max(notes.through, finding.start) + 1) for finding in still.values()]


def _span(finding: Finding, times: Ints) -> tuple[slice, int]:
    end = ALWAYS[1] if finding.end is None else finding.end
    return slice(times.searchsorted(finding.start), times.searchsorted(end)), finding.tag


def _mark(finding: Finding, times: Ints, faults: NDArray[np.int8]) -> tuple[slice, int]:
    """Returns the finding's cells."""
    if finding.kind == "frozen":
        fault = Fault.NONE if finding.votes > PROVEN else Fault.FROZEN
    else:
        fault = Fault.SHIFTED if finding.votes else Fault.UNIT if finding.kind == "unit" else Fault.STEP
    span = _span(finding, times)
    faults[span] = np.maximum(faults[span], int(fault))
    return span


def _outside(x: Floats, bounds: Floats) -> Floats:
    """In range widths. A constant tag has no width, so use its size."""
    low, high = bounds / 2
    width = np.where(high > low, high - low, np.abs(high)) + 1e-300
    with np.errstate(over="ignore"):
        return np.fmax(np.maximum(low - x / 2, x / 2 - high) / width, 0)


def _estimate(
    norms: Norms, times: Ints, x: Floats, error: Floats | None, faults: NDArray[np.int8], reach: int
) -> None:
    lost: Bools = (faults >= Fault.FAR) & ~np.isnan(norms.scale)
    if lost.any():
        # A reading in doubt is no ground for an estimate either, as just before a dead one counts as frozen.
        doubted = lost | (faults == Fault.STEP) | (faults == Fault.UNIT)
        values, spreads = (
            part[lost[doubted]] for part in estimates(norms, times, norms.standard(x), doubted, reach)
        )
        columns = np.nonzero(lost)[1]
        x[lost] = norms.centre[columns] + values * norms.scale[columns]
        if error is not None:
            error[lost] = spreads * norms.scale[columns]


def _disagreements(norms: Norms, x: Floats, other: Floats, faults: NDArray[np.int8], first: int) -> None:
    """In each new row, the tag that is furthest from what the others say, if that is incredibly far."""
    start = max(first - 1, 0)
    residuals = norms.standard(x[start:]) - norms.expected_levels(norms.standard(other[start:]))
    sizes = np.abs(residuals)
    if first:  # what was so at the latest label, the model has learnt
        residuals, sizes = residuals[1:], np.fmin(sizes[1:], np.abs(residuals[1:] - residuals[0]))
    excess = np.where(faults[first:] <= Fault.OUTSIDE, np.nan_to_num(sizes / (norms.level_limit + 1e-9)), 0)
    rows = np.flatnonzero((excess > 1).any(axis=1))
    tags = excess[rows].argmax(axis=1) if len(rows) else rows
    allowed = np.sign(residuals[rows, tags]) * norms.level_limit[tags] / 2
    other[first + rows, tags] = x[first + rows, tags] - (residuals[rows, tags] - allowed) * norms.scale[tags]
    faults[first + rows, tags] = np.where(faults[first + rows, tags], Fault.OUTSIDE, Fault.DISAGREES)
