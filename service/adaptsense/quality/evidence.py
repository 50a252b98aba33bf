"""Take a watch on to the latest labels: follow the rows up to them, and weigh what they show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Floats, Ints, Labels
from adaptsense.quality.calibration import Range, union
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.effects import Effects
from adaptsense.quality.following import Place, RowSource, screened_through
from adaptsense.quality.lab import LabState
from adaptsense.quality.quality import MATERIAL
from adaptsense.quality.screened import Fault, frozen_stretches, recalled
from adaptsense.quality.settling import settled
from adaptsense.quality.stream import checkpoint
from adaptsense.quality.survey import MOST_FINDINGS, row_limit
from adaptsense.quality.watch import PROVEN, Finding, Notes, Watch

_JUDGED = 30  # of a batch's labels, the latest that are predicted once more
_REMEMBERED_SKIPS = 200
_MOST_SKIPS = 6  # labels in a row, or a dead instrument would stop all learning
_MET, _MISSED, _WILD = 1.25, 2, 4  # a label's distance from its prediction, in half-widths


def examined(model: CheckedModel, source: RowSource, new: Labels, times: Ints, lab: LabState | None) -> Watch:
    """The watch once it has seen the rows up to the new labels, and how the model did on those.

    `times` are those of the labels' rows, and `lab` is the lab's state before them.
    """
    watch, before = model.watch, model.watch.notes
    if before.never_negative and (new.y < 0).any():
        watch = replace(watch, notes=(before := replace(before, never_negative=False)))
    counted, later = before.labels + len(new), times > before.through
    if not later.any():
        return replace(watch, notes=replace(before, labels=counted))
    silent = lab is not None and int(times[later][0]) - before.through > lab.patience
    new, end = new[later], int(times[-1])
    # All rows since the checkpoint, and enough before it to tell a step's new gain.
    count = min(int(np.ptp(new.keys)) + before.reach, row_limit(len(model.tags))) + model.model.lookback
    place = screened_through(model, source, end, count + (0 if new.spans is None else int(new.spans.max())))
    rows = place.recent.rows
    new = new[np.isin(new.keys, rows.keys)][-_JUDGED:]
    effects = Effects(model, place.recent, np.flatnonzero(np.isin(rows.keys, new.keys)), new.spans)

    findings, true = _findings(before, place, model), np.full(place.recent.faults.shape, np.nan)
    raw = source.until(end, len(rows)) if any(finding.end is None for finding in findings) else None
    if raw is not None:
        findings, true = settled(effects, raw, findings, None if new.y.dtype == object else new.y[-1])
    sound = (place.recent.faults <= Fault.SHIFTED) & ((rows.times > before.through) & rows.running)[:, None]
    believed = np.where(np.isnan(true) & sound, rows.x[:, : sound.shape[1]], true)
    notes = checkpoint(place.stream, watch)
    notes = replace(notes, labels=counted, ranges=_widened(notes.ranges, believed), findings=_kept(findings))
    if new.y.dtype != object:
        after = effects
        if raw is not None and (not np.isnan(true).all() or any(f.votes for f in findings if f.end is None)):
            again, _ = recalled(raw, replace(watch, notes=notes), missing_stays=False)
            after = replace(effects, screened=again) if notes.mends else effects
        notes = _scored(replace(notes, proving=max(notes.proving, PROVEN * silent)), effects, after, new)
    return replace(watch, notes=notes)


def _findings(before: Notes, place: Place, model: CheckedModel) -> list[Finding]:
    """Those that had ended, the stream's steps, and the stretches in which a tag was frozen. Oldest first."""
    times, limits = place.recent.rows.times, model.reference.rest_limits[1]
    first = int(times.searchsorted(before.through, side="right"))
    frozen = place.recent.faults == Fault.FROZEN
    frozen[:first] = False
    found = [finding for finding in before.findings if finding.end is not None]
    lasting = {f.tag: f for f in before.findings if f.end is None and f.kind == "frozen"}
    for stretch in frozen_stretches(frozen, times, limits):
        goes_on = frozen[first, stretch.tag] and stretch.tag in lasting
        found.append(replace(lasting.pop(stretch.tag), end=stretch.end) if goes_on else stretch)
    # A freeze that the lab has shown to be true is no fault, and lasts for as long as the tag rests.
    found += [
        f if place.stream.rests[f.tag] < 0 else replace(f, end=before.through + 1) for f in lasting.values()
    ]
    return sorted([*found, *place.stream.findings], key=lambda finding: (finding.start, finding.tag))


def _scored(notes: Notes, effects: Effects, after: Effects, labels: Labels) -> Notes:
    """Which labels cannot be learnt, and whether the model has to prove itself.

    `after` has the readings as the latest label has settled them.
    """
    made = after.made
    widths = (after.half_widths if made.high is None else made.high - made.y) + 1e-150
    errors = np.abs(np.clip(labels.y, -1e150, 1e150) - made.y)
    noise = np.sqrt((after.noise**2).sum(axis=1))
    flagged = effects.screened.lining_out[effects.at] | (effects.doubt > MATERIAL * effects.half_widths)
    skipped, blind, last, proving = list(notes.skipped), notes.blind, notes.miss, notes.proving
    for row, miss in enumerate((errors / np.hypot(widths, 1.645 * noise)).tolist()):
        blind = blind + 1 if noise[row] > widths[row] else 0
        skipped += [int(labels.keys[row])] if 0 < blind <= _MOST_SKIPS else []
        if miss > _MISSED and (last > _MISSED or flagged[row]):
            proving = 2
        elif miss > _WILD:
            proving = max(proving, 1)
        elif miss <= _MET:
            proving = max(proving - 1, 0)
        last = round(min(miss, 100), 3)
    notes = replace(
        notes, skipped=tuple(skipped[-_REMEMBERED_SKIPS:]), blind=blind, miss=last, proving=proving
    )
    if made.low is not None:
        return notes
    yardstick = float(np.quantile(errors, 0.9)) if len(errors) >= 10 else notes.yardstick
    return replace(notes, miss=0, proving=0, yardstick=yardstick)


def _widened(ranges: Sequence[Range], x: Floats) -> tuple[Range, ...]:
    lows, highs = np.fmin.reduce(x, axis=0).tolist(), np.fmax.reduce(x, axis=0).tolist()
    return tuple(
        union(old, (low, high) if low == low else None)
        for old, low, high in zip(ranges, lows, highs, strict=True)
    )


def _kept(findings: list[Finding]) -> tuple[Finding, ...]:
    """Where there are too many, old freezes go first."""
    findings = sorted(findings, key=lambda f: (f.end is None, f.kind != "frozen", f.start))[-MOST_FINDINGS:]
    return tuple(sorted(findings, key=lambda finding: (finding.start, finding.tag)))
