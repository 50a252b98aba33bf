"""Keep a watch up to date: survey the history, and examine the rows that lead up to each new label."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.core.checks.effects import Effects, Watched
from adaptsense.core.checks.lab import LabState
from adaptsense.core.checks.norms import Norms, Range, credible_range
from adaptsense.core.checks.quality import MATERIAL, lining_out
from adaptsense.core.checks.screening import Fault, for_learning, frozen_stretches, screen
from adaptsense.core.checks.voting import voted
from adaptsense.core.checks.watch import Finding, Notes, Watch
from adaptsense.core.data import ALWAYS, Floats, Ints, Labels, Tag, Window
from adaptsense.core.outputs import Output
from adaptsense.core.sharing import digest, shared
from adaptsense.core.strategy import Record, window_of

_LABELS = 5000  # whose rows give the ranges
_ROWS, _CELLS = 20_000, 600_000  # that a survey or an examination reads, at most
_REACH = 45, 1000
_FINDINGS = 60
_SKIPPED = 200
_BLIND = 6  # labels that may be skipped in a row. After that, learning from estimates is the lesser evil
_JUDGED = 30  # of a batch's labels, the latest that are predicted once more


@dataclass(frozen=True)
class Believed:
    """A record as strategies get it: without suspect readings, or labels whose readings were lost."""

    record: Record
    watch: Watch
    hidden: tuple[int, ...] = ()  # tags that the strategy may not use

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.record.tags

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        skipped = self.watch.notes.skipped
        labels = self.record.labels(output, after=after, through=through, last=last and last + len(skipped))
        return labels[~np.isin(labels.keys, skipped)][-(last or 0) :] if skipped else labels

    def window(self, keys: Ints, lookback: int) -> Window:
        window = self.record.window(keys, lookback)
        rows = for_learning(window.rows, self.watch)
        if self.hidden:
            rows = replace(rows, x=np.where(np.isin(np.arange(rows.x.shape[1]), self.hidden), np.nan, rows.x))
        return replace(window, rows=rows)


def survey(record: Record, output: Output, through: int, notes: Notes | None = None) -> Watch:
    """A watch from the labels through that batch. With earlier `notes`, its ranges only widen."""
    labels = record.labels(output, after=-1, through=through, last=_LABELS)
    if not len(labels):
        return Watch(notes or Notes())
    reach, recent = _recent(record, labels)
    labelled = record.window(labels.keys, 0).rows
    fresh = notes is None
    if notes is None:
        spread = (
            np.subtract(*np.quantile(np.clip(labels.y, -1e150, 1e150), [0.84, 0.16])) / 2
            if output.numeric
            else 0
        )
        notes = Notes(through=int(labelled.times[-1]), yardstick=0.4 * float(spread), labels=len(labels))
    believed = [for_learning(rows, Watch(notes), estimate=False) for rows in (recent.rows, labelled)]
    x, at_labels = (rows.x[rows.running] for rows in believed)
    ranges = [
        _union(
            old,
            credible_range(np.append(x[:, c], at_labels[:, c]), at_labels[:, c], categorical=tag.categorical),
        )
        for c, (tag, old) in enumerate(
            zip(record.tags, [*notes.ranges, *[None] * len(record.tags)], strict=False)
        )
    ]
    notes = replace(notes, ranges=tuple(ranges), reach=reach, surveyed=notes.labels)
    norms = _norms(record, recent, notes)
    if fresh:
        frozen = sorted(frozen_stretches(recent.rows, norms), key=lambda f: f.start - (f.end or ALWAYS[1]))
        notes = replace(notes, findings=tuple(frozen[: _FINDINGS // 2]))
        norms = _norms(record, recent, notes) if frozen else norms
    return Watch(notes, norms)


def restored(record: Record, output: Output, through: int, notes: Notes) -> Watch:
    """The watch that a survey gave with these notes."""
    labels = record.labels(output, after=-1, through=through, last=_LABELS)
    return Watch(
        notes, _norms(record, _recent(record, labels)[1], notes) if notes.mends and len(labels) else None
    )


def examined(watched: Watched, record: Record, output: Output, new: Labels, lab: LabState | None) -> Watch:
    """The watch once it has seen the rows up to the new labels, and how the model did on those."""
    watch, notes = watched.watch, watched.watch.notes
    notes = replace(notes, labels=notes.labels + len(new))
    new = new[-max(_row_limit(record) // _rows_between(new), 1) :]
    window = window_of(record, new.keys, new.spans, watched.lookback)
    later = window.times > notes.through
    if not later.any():
        return replace(watch, notes=notes)
    new, window = new[later], window[later]
    effects = watched.examine(window[-_JUDGED:])
    findings, accepted = voted(effects, window.rows, new.y[-1] if output.numeric else None)
    faults = effects.screened.faults
    fresh = (window.rows.times > notes.through) & window.rows.running
    believed = np.where(
        (faults <= Fault.SHIFTED) & fresh[:, None], effects.screened.rows.x[:, : faults.shape[1]], np.nan
    )
    believed = np.where(np.isnan(accepted), believed, accepted)
    notes = replace(
        notes,
        ranges=_widened(notes.ranges, believed),
        findings=_kept(findings),
        through=int(window.times[-1]),
    )
    if output.numeric:
        settled = effects
        if not np.isnan(accepted).all() or any(finding.votes for finding in findings if finding.end is None):
            settled = _again(watched, replace(watch, notes=notes), window[-_JUDGED:])
        silent = lab is not None and int(window.times[0]) - watch.notes.through > lab.patience
        notes = _scored(notes, effects, settled, new[-_JUDGED:], silent)
    return replace(watch, notes=notes)


def needs_survey(watch: Watch, record: Record) -> bool:
    notes = watch.notes
    grown = notes.labels - notes.surveyed >= min(notes.surveyed / 10, 100)
    return grown or watch.norms is None or len(notes.ranges) != len(record.tags)


def _again(watched: Watched, watch: Watch, window: Window) -> Effects:
    """The same rows, by the findings as they now stand."""
    other = replace(watched, watch=watch)
    return Effects(
        other, window.at, screen(window.rows, other.tags, watch, watch.notes.through), window.spans
    )


def _scored(notes: Notes, effects: Effects, settled: Effects, labels: Labels, silent: bool) -> Notes:
    """Which labels cannot be learnt, and whether the model has to prove itself."""
    made = settled.made
    widths = (settled.half_widths if made.high is None else made.high - made.y) + 1e-150
    errors = np.abs(np.clip(labels.y, -1e150, 1e150) - settled.made.y)
    noise = np.sqrt((settled.noise**2).sum(axis=1))
    unusual = lining_out(effects) | (effects.doubt > MATERIAL * effects.half_widths)
    skipped, blind, miss, proving = (
        list(notes.skipped),
        notes.blind,
        notes.miss,
        max(notes.proving, 3 * silent),
    )
    for key, lost, before, flagged in zip(
        labels.keys.tolist(),
        noise > widths,
        (errors / np.hypot(widths, 1.645 * noise)).tolist(),
        unusual,
        strict=True,
    ):
        blind = blind + 1 if lost else 0
        skipped += [key] if 0 < blind <= _BLIND else []
        if min(before, miss) > 2 or (flagged and before > 2):
            proving = 2
        elif before > 4:
            proving = max(proving, 1)
        elif before <= 1.25:
            proving = max(proving - 1, 0)
        miss = min(before, 100)
    notes = replace(notes, skipped=tuple(skipped[-_SKIPPED:]), blind=blind, miss=miss, proving=proving)
    if settled.made.low is not None:
        return notes
    yardstick = float(np.quantile(errors, 0.9)) if len(errors) >= 10 else notes.yardstick
    return replace(notes, miss=0, proving=0, yardstick=yardstick)


def _recent(record: Record, labels: Labels) -> tuple[int, Window]:
    """The reach, which covers the wait for two labels, and the latest labels' rows with that lookback."""
    between = _rows_between(labels)
    reach = int(np.clip(2.5 * between, *_REACH))
    return reach, record.window(labels.keys[-max(_row_limit(record) // min(between, reach), 1) :], reach)


def _rows_between(labels: Labels) -> int:
    return max(int(np.median(np.abs(np.diff(labels.keys[-100:])))), 1) if len(labels) > 1 else 1


def _row_limit(record: Record) -> int:
    return min(_ROWS, _CELLS // max(len(record.tags), 1))


def _norms(record: Record, recent: Window, notes: Notes) -> Norms:
    rows = for_learning(recent.rows, Watch(notes), estimate=False)
    categorical = np.array([tag.categorical for tag in record.tags], dtype=bool)
    key = "norms", digest(rows.times, rows.x, rows.running, categorical)
    return shared(key, lambda: Norms.fit(rows, categorical))


def _union(one: Range, other: Range) -> Range:
    return (min(one[0], other[0]), max(one[1], other[1])) if one and other else one or other


def _widened(ranges: tuple[Range, ...], x: Floats) -> tuple[Range, ...]:
    lows, highs = np.fmin.reduce(x, axis=0).tolist(), np.fmax.reduce(x, axis=0).tolist()
    return tuple(
        _union(old, (low, high) if low == low else None)
        for old, low, high in zip(ranges, lows, highs, strict=True)
    )


def _kept(findings: list[Finding]) -> tuple[Finding, ...]:
    """A step that has ended is of no further use unless the lab had confirmed it. Old freezes go first."""
    useful = [f for f in findings if f.end is None or f.kind == "frozen" or f.votes]
    useful.sort(key=lambda f: (f.end is None, f.kind != "frozen", f.start))
    return tuple(sorted(useful[-_FINDINGS:], key=lambda finding: (finding.start, finding.tag)))
