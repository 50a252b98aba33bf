"""Learn from the history what is credible, and give strategies only what is believed."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from adaptsense.domain.analysers import analyser_columns
from adaptsense.domain.data import ALWAYS, Floats, Ints, Labels, Rows, Tag, Window
from adaptsense.domain.lots import LotTag
from adaptsense.domain.outputs import Output
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Record
from adaptsense.quality.calibration import credible_range, union
from adaptsense.quality.lots import allowing_for_recipe, ordinary_ranges
from adaptsense.quality.reference import Reference, rests_in
from adaptsense.quality.screened import for_learning, frozen_stretches, without_estimates
from adaptsense.quality.watch import Notes, Watch
from adaptsense.support.sharing import digest, shared

MOST_FINDINGS = 60
_LABELS = 5000  # whose rows give the ranges
_ROWS, _CELLS = 20_000, 600_000  # that are read at once, at most
_SIGN_FROM = 5  # labels
_REACH = 45, 1000  # rows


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


class Surveyed(Record, Protocol):
    @property
    def settings(self) -> SensorSettings: ...


def survey(record: Surveyed, output: Output, through: int, notes: Notes | None = None) -> Watch:
    """A watch from the labels through that batch. With earlier `notes`, its ranges only widen."""
    labels = record.labels(output, after=-1, through=through, last=_LABELS)
    recent, between, reach = _recent(record, labels)
    labelled, first = record.window(labels.keys, 0).rows, notes is None
    if notes is None:
        y = np.clip(labels.y, -1e150, 1e150) if output.numeric else np.zeros(1)
        spread = float(np.subtract(*np.quantile(y, [0.84, 0.16]))) / 2
        notes = Notes(
            through=int(labelled.times.max(initial=ALWAYS[0])), yardstick=0.4 * spread, labels=len(labels)
        )
    believed = (without_estimates(rows, Watch(notes)) for rows in (recent, labelled))
    x, at_labels = (rows.x[rows.running] for rows in believed)
    old = [*notes.ranges, *[None] * len(record.tags)]
    ranges = tuple(
        union(
            old[c],
            credible_range(np.append(x[:, c], at_labels[:, c]), at_labels[:, c], categorical=tag.categorical),
        )
        for c, tag in enumerate(record.tags)
    )
    if recent.starts is not None:
        ranges = tuple(map(union, ranges, ordinary_ranges(without_estimates(recent, Watch(notes)))))
    notes = replace(notes, ranges=ranges, reach=reach, surveyed=notes.labels)
    notes = replace(notes, never_negative=output.numeric and _stops_at_zero(labels.y))
    reference = _reference(record, recent, between, notes)
    if first and len(recent):
        rests = rests_in(reference.standard(recent.x), reference.flat)
        limits = reference.rest_limits[1]
        frozen = frozen_stretches(rests >= limits, recent.times, limits)
        longest = sorted(frozen, key=lambda finding: finding.start - (finding.end or ALWAYS[1]))
        resting = tuple((tag, count) for tag, count in enumerate(rests[-1].tolist()) if count)
        notes = replace(notes, findings=tuple(longest[: MOST_FINDINGS // 2]), rests=resting)
        reference = _reference(record, recent, between, notes) if frozen else reference
    return Watch(notes, reference)


def restored(record: Surveyed, output: Output, through: int, notes: Notes) -> Watch:
    """The watch that a survey gave with these notes."""
    recent, between, _ = _recent(record, record.labels(output, after=-1, through=through, last=_LABELS))
    return Watch(notes, _reference(record, recent, between, notes))


def is_due(watch: Watch, record: Record) -> bool:
    notes = watch.notes
    grown = notes.labels - notes.surveyed >= min(notes.surveyed / 10, 100)
    return grown or len(notes.ranges) != len(record.tags)


def row_limit(tags: int) -> int:
    return min(_ROWS, _CELLS // max(tags, 1))


def _stops_at_zero(y: Floats) -> bool:
    """No label is negative, and the lowest is nearer to zero than to the highest."""
    return bool(len(y) >= _SIGN_FROM and 0 <= y.min() < y.max() / 2)


def _recent(record: Record, labels: Labels) -> tuple[Rows, int, int]:
    """The rows that lead up to the latest labels; how many lie between two labels; and the reach."""
    between = max(int(np.median(np.abs(np.diff(labels.keys[-100:])))), 1) if len(labels) > 1 else 1
    reach = int(np.clip(2.5 * between, *_REACH))
    count = max(row_limit(len(record.tags)) // min(between, reach), 1)
    return record.window(labels.keys[-count:], reach).rows, between, reach


def _reference(record: Surveyed, recent: Rows, between: int, notes: Notes) -> Reference:
    tags = record.tags[: len(notes.ranges)]
    rows = without_estimates(recent, Watch(notes))
    rows = replace(rows, x=rows.x[:, : len(tags)])
    # A drift must not become the new usual, until it has lasted for half of these rows.
    if notes.drifting is not None and (sound := rows.times.searchsorted(notes.drifting)) > len(rows) / 2:
        rows = rows[:sound]
    # An analyser has checks of its own, and its calibration gas must cast no doubt on other tags.
    analysers = analyser_columns(record.settings, tags)
    unchecked = np.array([tag.categorical or at in analysers for at, tag in enumerate(tags)], dtype=bool)
    unchecked |= np.array([isinstance(tag, LotTag) for tag in tags], dtype=bool)
    key = "reference", between, digest(rows.times, rows.x, rows.running, unchecked)
    return shared(key, lambda: allowing_for_recipe(Reference.fit(rows, unchecked, between), rows))
