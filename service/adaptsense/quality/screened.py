"""Rows with each reading's fault; and past rows as the findings of the checks show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from adaptsense.domain.data import ALWAYS, Bools, Floats, Ints, Rows
from adaptsense.quality.estimates import Anchors, estimated
from adaptsense.quality.watch import PROVEN, Finding, Watch

Faults: TypeAlias = NDArray[np.int8]


class Fault(IntEnum):
    """The model gets the first ones as they are. From FAR on, an estimate takes their place."""

    NONE = 0
    OUTSIDE = 1
    DISAGREES = 2
    SHIFTED = 3  # corrected, as the lab has shown to be right
    STEP = 4
    UNIT = 5
    RESTING = 6
    FAR = 7
    FROZEN = 8
    MISSING = 9


WORDS = {
    Fault.OUTSIDE: "outside the training range",
    Fault.DISAGREES: "at odds with the other tags",
    Fault.SHIFTED: "shifted",
    Fault.STEP: "off by a step that nothing explains",
    Fault.UNIT: "in another unit",
    Fault.RESTING: "standing still",
    Fault.FAR: "far outside the training range",
    Fault.FROZEN: "frozen",
    Fault.MISSING: "missing",
}


@dataclass(frozen=True)
class Screened:
    """`faults` and `errors` go by row, and by each tag that the watch knows."""

    rows: Rows  # with the believed values, for all tags
    faults: Faults
    # Before RESTING, what a doubtful reading may be short of. From there on, the spread of the value's error.
    errors: Floats
    lining_out: Bools  # by row: the plant has not settled since a stop

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Ints) -> "Screened":
        return Screened(self.rows[index], self.faults[index], self.errors[index], self.lining_out[index])


def joined(parts: Sequence[Screened]) -> Screened:
    arrays = [(each.faults, each.errors, each.lining_out) for each in parts]
    return Screened(
        Rows.joined([each.rows for each in parts]), *map(np.concatenate, zip(*arrays, strict=True))
    )


def with_readings(rows: Rows, x: Floats) -> Rows:
    """With these in place of its first tags' readings. Tags that came later stay as they are."""
    wide = x if x.shape == rows.x.shape else np.hstack([x, rows.x[:, x.shape[1] :]])
    return Rows(rows.keys, rows.times, wide, rows.running, rows.starts)


def span_of(finding: Finding, times: Ints) -> tuple[slice, int]:
    """The finding's cells."""
    end = ALWAYS[1] if finding.end is None else finding.end
    return slice(times.searchsorted(finding.start), times.searchsorted(end)), finding.tag


def by_steps(rows: Rows, watch: Watch, findings: Sequence[Finding]) -> tuple[Floats, Floats, Faults]:
    """The readings after the corrections that the lab has confirmed, their errors, and their faults."""
    x = rows.x[:, : len(watch.notes.ranges)].copy()
    errors, faults = np.zeros(x.shape), np.zeros(x.shape, np.int8)
    for finding in findings:
        if finding.kind != "frozen" and (finding.end is None or finding.end > rows.times[0]):
            span = span_of(finding, rows.times)
            shift = np.nan_to_num(finding.corrected(x[span]) - x[span])
            if finding.votes:
                x[span] += shift
                errors[span], faults[span] = -shift * (finding.votes < PROVEN), Fault.SHIFTED
            else:
                errors[span], faults[span] = shift, Fault.UNIT if finding.kind == "unit" else Fault.STEP
    return x, errors, faults


def is_far(x: Floats, watch: Watch) -> Bools:
    return (x < watch.far_bounds[0]) | (x > watch.far_bounds[1])


def recalled(rows: Rows, watch: Watch, *, missing_stays: bool) -> tuple[Screened, Anchors]:
    """Rows that the checks have been through, by the watch's findings. Without a reference, a suspect
    reading becomes missing."""
    reference, anchors = watch.reference, Anchors.none(len(watch.notes.ranges))
    x, errors, faults = by_steps(rows, watch, watch.notes.findings if len(rows) else ())
    faults[is_far(x, watch)] = Fault.FAR
    for finding in watch.notes.findings:
        if finding.kind == "frozen" and finding.votes <= PROVEN:
            faults[span_of(finding, rows.times)] = Fault.FROZEN
    missing = np.isnan(x)
    faults[missing] = Fault.NONE
    if reference is None:
        x[faults >= Fault.FAR] = np.nan
    elif len(rows) and (not missing_stays or (faults >= Fault.FAR).any()):
        faults[missing & reference.checked & ~reference.gappy & (not missing_stays)] = Fault.MISSING
        lost = (faults >= Fault.FAR) & reference.checked
        z = np.nan_to_num(reference.standard(x + errors * (faults >= Fault.STEP)))
        z, spreads, anchors = estimated(reference, anchors, rows.times, z, lost | missing & reference.checked)
        x[lost] = reference.readings(z)[lost]
        errors[lost] = reference.change(x, spreads)[lost]
    return Screened(with_readings(rows, x), faults, errors, np.zeros(len(rows), bool)), anchors


def for_learning(rows: Rows, watch: Watch) -> Rows:
    """Past rows without their suspect readings. Missing ones stay missing."""
    return recalled(rows, watch, missing_stays=True)[0].rows if watch.notes.mends else rows


def without_estimates(rows: Rows, watch: Watch) -> Rows:
    return for_learning(rows, replace(watch, reference=None))


def frozen_stretches(frozen: Bools, times: Ints, limits: Floats) -> list[Finding]:
    """Each from where its tag began to rest, which is its limit of rows before it counted as frozen."""
    found = []
    for tag in np.flatnonzero(frozen.any(axis=0)).tolist():
        edges = np.flatnonzero(np.diff(frozen[:, tag], prepend=False, append=False)).reshape(-1, 2)
        for first, end in edges.tolist():
            start = int(times[int(max(first - limits[tag] + 1, 0))])
            found.append(Finding("frozen", tag, start, int(times[end]) if end < len(times) else None))
    return found
