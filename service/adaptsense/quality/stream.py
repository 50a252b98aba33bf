"""What the checks carry from one row to the next, and the one function that takes it on by further rows.

`fold` gives the same for any grouping of the rows. It works on many rows at once, up to the next one at which
a step begins or ends.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import floor, log10
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import ALWAYS, Bools, Floats, Ints, Rows, Tag
from adaptsense.domain.lots import first_rows
from adaptsense.quality import detectors, steps
from adaptsense.quality.campaigns import Campaign
from adaptsense.quality.detectors import GAP, MOST_ROWS
from adaptsense.quality.drift import STRAYED, SUSPECTED, drift_of
from adaptsense.quality.estimates import Anchors, estimated
from adaptsense.quality.lots import with_doubted_totals
from adaptsense.quality.reference import LEVEL_KEPT, Reference
from adaptsense.quality.screened import (
    Fault,
    Faults,
    Screened,
    by_steps,
    is_far,
    joined,
    recalled,
    with_readings,
)
from adaptsense.quality.watch import PROVEN, Finding, Notes, Watch

WARM_UP_ROWS = 30
"""That a stream needs before its checkpoint, to know where each tag stands."""
_NEVER_FROZEN = -(2**40)  # a count of flat steps that will reach no limit
_FEWEST_ROWS = 16  # that are tried at once
_LASTING_ROWS = 5  # before the checkpoint, whose median surprise may be the new usual
_DEVIATIONS = 4  # of an estimate's error, by which a limit widens


class Stream(NamedTuple):
    """The state after one row. Arrays go by tag, are in standard units, and are never changed."""

    time: int
    step: int  # the time since the row before
    ran: int  # the last time at which the plant ran
    lined_out_at: int
    readings: Floats  # the last two, as they came
    rests: Ints  # flat steps in a row
    mended: Floats  # the last row as it would be without faults
    spreads: Floats | None  # of its estimates, if it has any
    anchors: Anchors
    level: Floats  # the residuals, smoothed over a few rows
    learnt_level: Floats  # the same at the checkpoint's label, which the model has learnt from
    usual_surprise: Floats  # smoothed over many rows, so that a changed relation is no step at each of them
    means: Floats  # the rows, smoothed over many
    strayed: Ints  # the last time at which the residual of that was ordinary
    lost_odds: Floats  # how much later rows have spoken against a step in doubt
    findings: tuple[Finding, ...]  # the steps that last, and those that began or ended since the checkpoint
    campaign: Campaign | None  # where the sensor has grades
    totals: Floats | None = None  # what `with_doubted_totals` carries, where there are lots


def resume(watch: Watch, earlier: Rows, time: int, grade: int | None = None) -> tuple[Stream, Screened]:
    """The stream at that time, which is not after the watch's; and the rows up to then, screened."""
    notes, reference, tags = watch.notes, watch.reference, len(watch.notes.ranges)
    assert reference is not None
    screened, anchors = recalled(earlier, watch, missing_stays=False)
    x = screened.rows.x[:, :tags] + screened.errors * np.isin(screened.faults, (Fault.STEP, Fault.UNIT))
    mended = np.nan_to_num(reference.standard(x[-WARM_UP_ROWS:]))
    level = detectors.smoothed(np.zeros(tags), mended @ reference.to_residuals, LEVEL_KEPT)
    raw = reference.standard(earlier.x[-WARM_UP_ROWS:, :tags])
    _, readings = detectors.rests(np.zeros(tags, np.int64), np.full((2, tags), np.nan), raw, reference.flat)
    lasting = [f for f in notes.findings if f.start <= time and (f.end is None or f.end > time)]
    rests, means, strayed = np.zeros(tags, np.int64), np.full(tags, np.nan), np.full(tags, time)
    usual = np.zeros(tags)
    if time == notes.through:
        means[: len(notes.means)] = notes.means[:tags]
        for array, pairs in ((rests, notes.rests), (strayed, notes.strayed), (usual, notes.surprises)):
            array[[tag for tag, _ in pairs if tag < tags]] = [value for tag, value in pairs if tag < tags]
    for frozen in (finding for finding in lasting if finding.kind == "frozen"):
        at_least = min(reference.rest_limits[1, frozen.tag], -_NEVER_FROZEN)
        rests[frozen.tag] = _NEVER_FROZEN if frozen.votes > PROVEN else max(rests[frozen.tag], at_least)
    means = np.nan_to_num(reference.standard(means))
    lost = screened.faults[-1:] >= Fault.FAR
    last = int(earlier.times[-1]) if len(earlier) else ALWAYS[0]
    stream = Stream(
        last,
        int(np.ptp(earlier.times[-2:])) if len(earlier) else -ALWAYS[0],
        last if earlier.running[-1:].all() else ALWAYS[0],
        ALWAYS[0],
        readings,
        rests,
        mended[-1:].sum(axis=0),
        np.nan_to_num(lost * (reference.standard(x[-1:] + screened.errors[-1:]) - mended[-1:]))[0]
        if lost.any()
        else None,
        anchors,
        level[-1:].sum(axis=0),
        level[-1:].sum(axis=0),
        _usual_surprises(reference, mended, usual),
        means,
        strayed,
        np.zeros(tags),
        tuple(finding for finding in lasting if finding.kind != "frozen"),
        None if grade is None else Campaign(grade).after(earlier.x[-WARM_UP_ROWS:])[0],
    )
    return stream, screened if notes.mends else replace(screened, rows=earlier)


def _usual_surprises(reference: Reference, mended: Floats, usual: Floats) -> Floats:
    """Those that were carried on, unless the last rows, which the lab has seen, were clearly elsewhere."""
    (now, earlier), last = reference.to_surprises, mended[-_LASTING_ROWS - 1 :]
    if len(last) <= _LASTING_ROWS:
        return usual
    lately = np.sort(last[1:] @ now + last[:-1] @ earlier, axis=0)[_LASTING_ROWS // 2]
    return np.where(np.abs(lately - usual) > 1.5 * reference.surprise_spread, lately, usual)


def checkpoint(stream: Stream, watch: Watch) -> Notes:
    """The watch's notes, with what `resume` cannot tell from the rows before. Findings are not touched."""
    assert watch.reference is not None
    means, scales = watch.reference.readings(stream.means), watch.reference.scale
    suspected = drift_of(watch.reference, stream.means, stream.strayed, SUSPECTED)
    surprising = np.flatnonzero(np.abs(stream.usual_surprise) > watch.reference.surprise_spread / 2).tolist()
    return replace(
        watch.notes,
        surprises=tuple((tag, round(float(stream.usual_surprise[tag]), 3)) for tag in surprising),
        drifting=suspected.start if suspected else None,
        through=stream.time,
        rests=tuple((tag, count) for tag, count in enumerate(stream.rests.tolist()) if count > 0),
        # A hundredth of a spread will do, and takes less room.
        means=tuple(
            round(mean, 2 - floor(log10(scale))) if scale > 0 else None
            for mean, scale in zip(means.tolist(), scales.tolist(), strict=True)
        ),
        strayed=tuple((tag, time) for tag, time in enumerate(stream.strayed.tolist()) if time < stream.time),
    )


def fold(watch: Watch, tags: Sequence[Tag], stream: Stream, rows: Rows) -> tuple[Stream, Screened]:
    """The stream after these rows, which follow it in order; and the rows as they are believed."""
    parts, first, count, totals = [], 0, 8 * _FEWEST_ROWS, stream.totals
    judged = np.zeros(len(stream.rests), bool)  # the tags whose step at the row `first` has been dealt with
    while first < len(rows):
        some = rows[first : first + count]
        later, screened, surprises = _advance(watch, stream, some)
        turn = steps.first_turn(watch, tags, surprises, stream.findings, judged)
        done = len(some) if turn is None else turn.row
        if done:
            stream, screened, _ = (
                (later, screened, None) if turn is None else _advance(watch, stream, some[:done])
            )
            parts.append(screened)
            first, judged = first + done, np.zeros_like(judged)
        if turn is not None:
            odds = np.where(turn.tags, 0, stream.lost_odds)
            stream, judged = stream._replace(findings=turn.findings, lost_odds=odds), judged | turn.tags
        count = min(max(4 * done if turn is None else done, _FEWEST_ROWS), MOST_ROWS)
    screened = parts[0] if len(parts) == 1 else joined(parts)
    if rows.starts is not None:
        totals, screened = with_doubted_totals(tags, totals, rows.x, screened)
        stream = stream._replace(totals=totals)
    return stream, screened


def _advance(watch: Watch, stream: Stream, rows: Rows) -> tuple[Stream, Screened, steps.Surprises]:
    """As if no step began or ended in these rows."""
    reference, times = watch.reference, rows.times
    assert reference is not None
    x, errors, faults = by_steps(rows, watch, stream.findings)
    readings = reference.standard(rows.x[:, : x.shape[1]])
    z = reference.standard(x + errors * (faults >= Fault.STEP)) if stream.findings else readings

    # Which readings are lost, and what stands in for them.
    rests, last_readings = detectors.rests(stream.rests, stream.readings, readings, reference.flat)
    missing = np.isnan(x)
    resting = rests >= reference.rest_limits[0]
    outside = (x < watch.bounds[0]) | (x > watch.bounds[1])
    far = is_far(x, watch) if outside.any() else outside
    lost = (resting | missing | (far & (faults >= Fault.STEP))) & reference.checked
    mended, spreads = np.where(reference.checked, z, 0), None
    if lost.any():
        mended, spreads, anchors = estimated(
            reference, stream.anchors, times, np.where(lost, 0, mended), lost
        )
        faults[lost & far] = Fault.FAR
        faults[resting & (faults < Fault.FAR)] = Fault.RESTING
        faults[rests >= reference.rest_limits[1]] = Fault.FROZEN
        faults[missing] = Fault.NONE
        replaced = (faults >= Fault.FAR) | (missing & reference.checked & ~reference.gappy)
        estimates = reference.readings(mended)
        x = np.where(replaced, estimates, x)
        errors = np.where(
            lost, np.nan_to_num(np.hypot(reference.change(estimates, spreads), estimates - x)), errors
        )
    if missing.any():
        faults[missing & ~reference.gappy & ~np.isnan(watch.bounds[0])] = Fault.MISSING
    if outside.any():
        strays = outside & (faults == Fault.NONE)
        faults[strays], errors[strays] = Fault.OUTSIDE, (np.clip(x, *watch.bounds) - x)[strays]

    # What the other tags say of each.
    residuals = mended @ reference.to_residuals
    if spreads is None:
        anchors = Anchors(np.full(len(stream.rests), float(times[-1])), mended[-1], residuals[-1])
    gaps = times - np.append(stream.time, times[:-1])
    stopped, lined_out_at, ran = _stops(watch, stream, rows, gaps, faults)
    counted = 1 if stopped is None else ~stopped[:, None]
    level = detectors.smoothed(stream.level, residuals * counted, LEVEL_KEPT)
    means = detectors.smoothed(stream.means, mended * counted, float(reference.drift_kept))
    ordinary = np.abs(means @ reference.to_residuals) <= STRAYED * reference.drift_limit
    usual, measured = _surprises(reference, stream, rows, gaps, stopped, mended, residuals, spreads)
    campaign, judged = stream.campaign, level
    if campaign is not None:  # in a transition, any move within a tag's range may be meant
        campaign, changing = campaign.after(rows.x)
        np.copyto(measured[1], np.inf, where=changing[:, None] & ~far)
        judged = level * ~changing[:, None]
    if (np.abs(judged) > reference.level_limit).any():
        _mark_disagreements(reference, stream, x, judged, residuals, faults, errors)
    surprises = steps.Surprises(rows, stream.time, x, *measured, lost, far, mended, stream.lost_odds)
    later = Stream(
        int(times[-1]),
        int(gaps[-1]),
        ran,
        int(lined_out_at[-1]),
        last_readings,
        rests[-1],
        mended[-1],
        None if spreads is None or not spreads[-1].any() else spreads[-1],
        anchors,
        level[-1],
        stream.learnt_level,
        usual,
        means[-1],
        np.where(ordinary, times[:, None], stream.strayed).max(axis=0),
        steps.lost_odds(reference, surprises, stream.findings)[-1] if stream.findings else stream.lost_odds,
        stream.findings,
        campaign,
    )
    believed = with_readings(rows, x) if watch.notes.mends else rows
    return later, Screened(believed, faults, errors, times < lined_out_at), surprises


def _stops(
    watch: Watch, stream: Stream, rows: Rows, gaps: Ints, faults: Faults
) -> tuple[Bools | None, Ints, int]:
    """Which rows are of a stop, if any; by row, when the plant has lined out; and when it last ran.

    A stop is a gap in the rows, rows where `running` is false, or rows in which most instruments are dead.
    A lot's first row ends none: the model knows how a lot begins.
    """
    assert watch.reference is not None
    spacing, times = int(watch.reference.spacing), rows.times
    begins = first_rows(rows)
    steady = stream.ran == stream.time and gaps.max() <= GAP * spacing and not begins.any()
    if steady and rows.running.all() and not faults.any():
        return None, np.full(len(times), stream.lined_out_at), int(times[-1])
    dead = ((faults == Fault.FAR) | (faults == Fault.FROZEN)).sum(axis=1)
    stopped = ~rows.running | (dead >= max(3, faults.shape[1] / 2))
    # A lasting change of pace is one gap, and not one at each row.
    broken = gaps // GAP > np.maximum(spacing, np.append(stream.step, gaps[:-1]))
    restarts = ~stopped & ~begins & (broken | np.append(stream.ran != stream.time, stopped[:-1]))
    known = watch.reference.checked.any()  # with too few rows, the plant's pace is not
    waits = range(watch.notes.reach // 3 * spacing, watch.notes.reach * spacing)
    until = detectors.lined_out_at(stream.lined_out_at, stream.ran, times, stopped, restarts & known, waits)
    return stopped, until, int(times[~stopped].max(initial=stream.ran))


def _surprises(
    reference: Reference,
    stream: Stream,
    rows: Rows,
    gaps: Ints,
    stopped: Bools | None,
    mended: Floats,
    residuals: Floats,
    spreads: Floats | None,
) -> tuple[Floats, tuple[Floats, Floats, Bools, Floats]]:
    """The next usual surprise; and the surprises, their limits, which rows follow on, and the tags' moves."""
    (now, earlier), before = reference.to_surprises, np.concatenate([stream.mended[None], mended[:-1]])
    values = mended @ now + before @ earlier
    moves = mended - reference.persistence[0, 0] * before
    apart = gaps / reference.spacing
    limits = reference.jump_limit * np.sqrt(np.maximum(apart, 1))[:, None]
    if spreads is not None or stream.spreads is not None:
        own = np.zeros(mended.shape) if spreads is None else spreads**2
        first = np.zeros(len(now)) if stream.spreads is None else stream.spreads**2
        variance = own @ now**2 + np.vstack([first, own[:-1]]) @ earlier**2
        limits = np.sqrt(limits**2 + _DEVIATIONS**2 * variance)
    follows = apart <= GAP
    if stopped is not None:
        follows &= ~np.append(stream.ran != stream.time, stopped[:-1]) & ~first_rows(rows)
    counted = values if stopped is None else values * (follows & ~stopped)[:, None]
    usual = detectors.smoothed(stream.usual_surprise, counted, float(reference.drift_kept))
    values = values - np.concatenate([stream.usual_surprise[None], usual[:-1]])
    if stopped is not None:
        # After a gap or a stop, only the other tags say what each should read.
        anew = ~follows[:, None]
        widened = 0 if spreads is None else _DEVIATIONS * spreads @ np.abs(reference.to_residuals)
        values, moves = np.where(anew, residuals - stream.learnt_level, values), np.where(anew, mended, moves)
        limits = np.where(anew, reference.residual_limit + widened, limits)
        limits[~rows.running] = np.inf
    return usual[-1], (values, limits, follows, moves)


def _mark_disagreements(
    reference: Reference,
    stream: Stream,
    x: Floats,
    level: Floats,
    residuals: Floats,
    faults: Faults,
    errors: Floats,
) -> None:
    """In place. What was so at the latest label already, the model has learnt."""
    since = level - stream.learnt_level
    news = np.where(np.abs(since) < np.abs(level), since, level) * (faults <= Fault.OUTSIDE)
    tags = detectors.culprits(news, reference.unexplained, reference.level_limit, reference.to_residuals)
    cells = np.flatnonzero(tags >= 0), tags[tags >= 0]
    errors[cells] = reference.change(x, stream.learnt_level - residuals)[cells]
    faults[cells] = np.where(faults[cells], Fault.OUTSIDE, Fault.DISAGREES)
