"""Where a step that nothing explains begins, and where the readings themselves show that it is over."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Bools, Floats, Rows, Tag
from adaptsense.quality import detectors
from adaptsense.quality.calibration import FALSE_ALARMS
from adaptsense.quality.reference import Reference
from adaptsense.quality.watch import Finding, Watch

_SURE = float(-np.log(FALSE_ALARMS))  # the log odds that a step just past its limit is the instrument's
_SURER = 10  # times, at most, for a larger step


class Surprises(NamedTuple):
    """What the stream made of some rows, by row and tag. From `values` on, they are in standard units."""

    rows: Rows  # as they came
    since: int  # the time of the row before them
    x: Floats  # after the corrections that the lab has confirmed
    values: Floats
    limits: Floats
    follows: Bools  # by row: it comes after another, without a gap or a stop
    moves: Floats  # what each tag's own last reading does not explain
    lost: Bools
    far: Bools
    mended: Floats
    lost_odds: Floats  # by tag, before these rows


class Turn(NamedTuple):
    """A row at which steps begin or end."""

    row: int
    tags: Bools
    findings: tuple[Finding, ...]  # all of them, from that row on


def lost_odds(reference: Reference, surprises: Surprises, findings: Sequence[Finding]) -> Floats:
    """By row and tag, how far the log odds have fallen that its step in doubt is the instrument's.

    A tag that really moved drifts back to its usual place, or draws its neighbours after it. One that is off
    by an offset does neither (Wald's sequential test).
    """
    _, before = reference.to_surprises
    pull = _sizes(reference, findings, kinds=("step",)) * (1 + before.diagonal())
    evidence = pull * (surprises.values + pull / 2) / reference.lasting_spread**2
    counted = surprises.follows[:, None] & ~surprises.lost & surprises.rows.running[:, None]
    return detectors.lost_odds(surprises.lost_odds, np.where(counted, evidence, 0))


def first_turn(
    watch: Watch, tags: Sequence[Tag], surprises: Surprises, findings: Sequence[Finding], judged: Bools
) -> Turn | None:
    """`judged` are the tags that have had their turn at the first row."""
    reference, values, limits = watch.reference, surprises.values, surprises.limits
    assert reference is not None
    units = _unit_changes(tags, surprises)
    beyond = np.abs(values) > limits
    if not (findings or units is not None or beyond.any()):
        return None
    usable = ~surprises.lost & reference.checked
    usable[0] &= ~judged
    # A tag that stays put while its neighbours move has not stepped.
    own = np.where(usable & (values * surprises.moves > values**2 / 3), values, 0)
    culprits = detectors.culprits(own, reference.surprise_spread, limits, reference.to_surprises[0])
    jumps = (culprits[:, None] == np.arange(len(judged))) | (beyond & usable & surprises.far)
    if units is not None:
        jumps |= units & usable
    sizes = _sizes(reference, findings, kinds=("step", "unit"))
    # The way back needs less proof than a new step.
    undone = usable & (values * sizes < -(sizes**2) / 2) & (np.abs(values) > limits / 2)
    odds = _SURE * np.clip(np.abs(sizes) / reference.jump_limit, 1, _SURER)
    real = usable & (lost_odds(reference, surprises, findings) > odds)
    repaired = usable & _is_repaired(reference, surprises, findings)
    turns = jumps | undone | real | repaired
    if not turns.any():
        return None
    row = int(turns.any(axis=1).argmax())
    # A step's end surprises its neighbours too, so it is dealt with before any other is believed.
    ending = (undone | repaired)[row]
    chosen = ending if ending.any() else turns[row]
    time, kept = int(surprises.rows.times[row]), list(findings)
    for tag in np.flatnonzero(chosen).tolist():
        ended = [f for f in kept if f.tag == tag and f.end is None and (repaired[row, tag] or not f.votes)]
        kept = [replace(f, end=time) if f in ended else f for f in kept]
        size = sizes[tag] + values[row, tag]
        over = abs(size) < max(limits[row, tag], abs(sizes[tag]) / 4) and not surprises.far[row, tag]
        new_unit = units is not None and units[row, tag]
        if not repaired[row, tag] and (new_unit or ((jumps | undone)[row, tag] and not over)):
            after = float(surprises.x[row, tag])
            before = after + float(reference.change(surprises.x[row], np.full(len(sizes), -size))[tag])
            kept.append(Finding("unit" if new_unit else "step", tag, time, None, before, after))
    # One that has ended unconfirmed corrects nothing, and is of no further use.
    return Turn(row, chosen, tuple(f for f in kept if f.end is None or f.votes))


def _sizes(reference: Reference, findings: Sequence[Finding], kinds: Sequence[str]) -> Floats:
    """By tag, its step in doubt, in standard units."""
    sizes = np.zeros(len(reference.scale))
    for finding in findings:
        if finding.is_in_doubt and finding.kind in kinds and reference.checked[finding.tag]:
            ends = np.repeat([[finding.before], [finding.after]], len(sizes), axis=1)
            sizes[finding.tag] = np.diff(reference.standard(ends)[:, finding.tag])[0]
    return np.clip(sizes, -1e100, 1e100)


def _is_repaired(reference: Reference, surprises: Surprises, findings: Sequence[Finding]) -> Bools:
    """Where a corrected tag jumps, and would not without its correction."""
    repaired = np.zeros(surprises.values.shape, bool)
    if tags := [finding.tag for finding in findings if finding.votes and finding.end is None]:
        raw = reference.standard(surprises.rows.x[:, : len(reference.scale)])
        sizes, uncorrected = np.abs(surprises.values), np.abs(surprises.values + raw - surprises.mended)
        repaired[:, tags] = ((sizes > surprises.limits / 2) & (uncorrected < sizes / 2))[:, tags]
    return repaired


def _unit_changes(tags: Sequence[Tag], surprises: Surprises) -> Bools | None:
    """The first reading in each new unit, if these rows have any."""
    times, found = surprises.rows.times, None
    for column, tag in enumerate(tags[: surprises.x.shape[1]]):
        for time, _ in tag.unit_changes:
            found = np.zeros(surprises.x.shape, bool) if found is None else found
            found[:, column] |= (np.append(surprises.since, times[:-1]) < time) & (time <= times)
    return found
