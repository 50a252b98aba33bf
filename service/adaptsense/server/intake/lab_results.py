"""Keep the lab's results: match them to rows, and tell news from resends and corrections."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import ALWAYS, Ints
from adaptsense.domain.lots import lot_of
from adaptsense.domain.times import microseconds
from adaptsense.domain.timing import LEAST_TOLERANCE, RETIMED
from adaptsense.domain.upload import LabResults, Rejected
from adaptsense.server.intake import lot_results
from adaptsense.server.intake.matching import rows_of_samples
from adaptsense.server.intake.placement import Placed
from adaptsense.storage import results, rows
from adaptsense.storage.codec import to_cells, value_columns, value_of
from adaptsense.storage.database import CHUNK, Stored, now
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.view.labels import IMPOSSIBLE_START, are_sentinels, starts
from adaptsense.tables.view.lot_runs import Runs

KINDS = ("new", "corrected", "withdrawn", "unchanged", "waiting")


@dataclass(frozen=True, slots=True)
class _Sample:
    """Which sample a result is of. Until its row is there, it is known by just the row's id or its time."""

    row_key: int | None
    sampled: int | None
    row_id: str | None = None


@dataclass
class Lab:
    """One request's dealings with a sensor's results. The request's rows are stored already."""

    connection: Connection
    sensor: Sensor
    history: bool
    actor: str
    touched: set[int] = field(default_factory=set)  # keys of the rows whose results changed
    counts: Counter[str] = field(default_factory=Counter)
    rejected: list[Rejected] = field(default_factory=list)
    stored: bool = False  # whether anything was written, for a target or another analyte

    @property
    def _batch(self) -> int:
        return 0 if self.history else self.sensor.batches + 1

    @cached_property
    def _runs(self) -> Runs:
        return lot_results.runs_of(self.connection, self.sensor)

    def follow_lots(self, placed: Placed) -> None:
        """Move the results that name a lot on to its last row."""
        new = placed.in_time_order(np.flatnonzero(placed.new).tolist()) if placed.new.any() else None
        codes = np.zeros(0) if new is None else self.sensor.view.lot_names(new)
        for result, run in lot_results.moves(self.connection, self.sensor, self._runs, codes):
            sampled = result.sampled if result.by_time else run.last
            results.move(
                self.connection,
                {result.id: {"row_key": run.last_key, "sampled": sampled, "batch": self._batch}},
            )
            self.stored = True
            if result.target in self.sensor.settings.targets:
                self.touched |= {run.last_key, result.row_key} - {None}

    def match_waiting(self, placed: Placed) -> None:
        """Attach the results that waited for these rows."""
        matches = []
        if placed.ids is not None:
            by_id = {placed.ids[position]: position for position in np.flatnonzero(placed.new).tolist()}
            for result in results.current(self.connection, self.sensor.id, "row_id", list(by_id)):
                position = by_id[result.row_id]
                matches.append((result, int(placed.keys[position]), int(placed.times[position])))
        if self.sensor.schema.timed:
            times = placed.times[placed.new]
            # A new row can complete the pace of the rows before it, and those after it may be far off.
            first, last = int(times.min()), int(times.max())
            first = min([first, *rows.times_beside(self.connection, self.sensor.id, first, -2)])
            tolerance = self.sensor.settings.label_tolerance
            reach = max(LEAST_TOLERANCE, 10 * (last - first), microseconds(tolerance) if tolerance else 0)
            waiting = results.waiting_between(
                self.connection, self.sensor.id, first, min(last + reach, ALWAYS[1])
            )
            keys = rows_of_samples(self.connection, self.sensor, [result.sampled for result in waiting])
            matches += [
                (result, key, result.sampled)
                for result, key in zip(waiting, keys, strict=True)
                if key is not None
            ]
        moves = {r.id: {"row_key": key, "sampled": time, "batch": self._batch} for r, key, time in matches}
        results.move(self.connection, moves)
        self.stored |= bool(moves)
        self.touched.update(key for r, key, _ in matches if r.target in self.sensor.settings.targets)

    def receive(self, target: str, given: LabResults, placed: Placed) -> None:
        for start in range(0, len(given), CHUNK):
            positions = range(start, min(start + CHUNK, len(given)))
            samples: Sequence[_Sample | None]
            if given.times is None:
                samples = list(self._named_samples(target, given, positions, placed))
                times = [sample.sampled for sample in samples if sample and sample.sampled is not None]
                earlier = self._current(target, "sampled", times)
            else:
                times = given.times[positions].tolist()
                earlier = self._current(target, "sampled", times)
                keys = dict(zip(times, rows_of_samples(self.connection, self.sensor, times), strict=True))
                for position, time in zip(positions, times, strict=True) if self.sensor.view.lot else ():
                    keys[time] = lot_results.timed_row(
                        self._runs, given.samples.get(position), time, keys[time]
                    )
                keys |= {result.sampled: result.row_key for result in earlier}  # a resend keeps its row
                samples = [_Sample(keys[time], time) for time in times]
            self._keep(target, given, positions, samples, earlier)

    def _named_samples(
        self, target: str, given: LabResults, positions: range, placed: Placed
    ) -> Iterator[_Sample | None]:
        """For results that came in a row, or name one by its id. None where that row was rejected."""
        found: list[_Sample | None]
        if given.at is not None:
            found = [
                None
                if position in placed.conflicts and placed.ids is not None
                else _Sample(int(placed.keys[position]), int(placed.times[position]))
                for position in given.at[positions].tolist()
            ]
        else:
            ids = (given.ids or ())[positions.start : positions.stop]
            by_id = rows.find(self.connection, self.sensor.id, "id", ids)
            found = [
                _Sample(row.key, row.time) if (row := by_id.get(name)) else _Sample(None, None, name)
                for name in ids
            ]
        for place, sample in enumerate(found if self.sensor.view.lot else ()):
            lot = lot_of(given.samples.get(positions[place]))
            if sample and lot and (run := self._runs.find(lot, sample.sampled)):
                found[place] = _Sample(run.last_key, run.last)
        # A result that names a row revises that row's latest sample.
        keys = [sample.row_key for sample in found if sample and sample.row_key is not None]
        earlier = sorted(self._current(target, "row_key", keys), key=lambda result: result.sampled)
        latest = {result.row_key: result.sampled for result in earlier}
        for sample in found:
            yield (
                replace(sample, sampled=latest[sample.row_key])
                if sample and sample.row_key in latest
                else sample
            )

    def _keep(
        self,
        target: str,
        given: LabResults,
        positions: range,
        samples: Sequence[_Sample | None],
        earlier: list[Stored],
    ) -> None:
        """`earlier` has the current records with these samples' times."""
        ids = [sample.row_id for sample in samples if sample and sample.row_id is not None]
        current = {_Sample(r.row_key, r.sampled): r for r in earlier}
        current |= {_Sample(None, None, r.row_id): r for r in self._current(target, "row_id", ids)}
        live = self._labelled_live(samples)
        is_target = target in self.sensor.settings.targets
        sentinels = are_sentinels(self.sensor.settings, given.values[positions])
        records, replaced, received = [], [], now()
        cells = to_cells(given.values[positions])
        elsewhere = self._retimed(target, given, positions)
        for position, sample, value, sentinel in zip(positions, samples, cells, sentinels, strict=True):
            old, qualifier = current.get(sample) if sample else None, given.qualifiers.get(position)
            if sample is None or (sentinel and old is not None):
                continue
            began = old.began if old else None  # a correction need not repeat it
            if given.began is not None:
                began, possible = _start(given.began[[position]], sample.sampled)
                if not possible:
                    self.rejected.append(Rejected(int(given.lines[position]), target, IMPOSSIBLE_START))
                    continue
            former = None if sentinel else elsewhere.get(position)
            if value is None and qualifier and not (old or former):
                continue  # the lab retracted a result that never came here
            kind = _kind(old, sample, value, qualifier, sample.row_key in live)
            if kind == "unchanged" and old and old.began != began:
                kind = "waiting" if sample.row_key is None else "corrected"
            if former is not None and former.id not in replaced and sample.row_key not in live:
                kind = "withdrawn" if value is None else "waiting" if sample.row_key is None else "corrected"
                replaced.append(former.id)
                self.touched |= {former.row_key} - {None} if is_target else set()
            if is_target and not sentinel:
                if kind in KINDS:
                    self.counts[kind] += 1
                else:
                    self.rejected.append(Rejected(int(given.lines[position]), target, kind))
            if kind == "unchanged" or kind not in KINDS:
                continue
            if old is not None:
                replaced.append(old.id)
            if sample.row_key is not None and is_target:
                self.touched.add(sample.row_key)
            records.append(
                {"sensor_id": self.sensor.id, "target": target, "qualifier": qualifier, "received": received}
                | {
                    "row_key": sample.row_key,
                    "row_id": sample.row_id,
                    "sampled": sample.sampled,
                    "began": began,
                }
                | {"sample": given.samples.get(position) or (old.sample if old else None)}
                | {"by_time": old.by_time if old else given.times is not None, "current": True}
                | {"batch": old.batch if old else self._batch, "entered_by": self.actor or None}
                | value_columns(value)
            )
        results.add(self.connection, records, replaced)
        self.stored |= bool(records)

    def _retimed(self, target: str, given: LabResults, positions: range) -> dict[int, Stored]:
        """By position, the standing record of the same sample, where the lab has since corrected its time."""
        named = {given.samples[position]: position for position in positions if position in given.samples}
        records = defaultdict(list)
        for record in results.of_samples(self.connection, self.sensor.id, target, list(named)):
            records[named[record.sample]].append(record)
        found = {}
        for position, own in records.items():
            standing = [record for record in own if record.current]
            if given.times is None or len(standing) != 1 or standing[0].sampled is None:
                continue
            shift, (value,) = (
                abs(standing[0].sampled - int(given.times[position])),
                to_cells(given.values[[position]]),
            )
            # An id that keeps coming with new times and new values names a place, and not a sample.
            unique = len({record.sampled for record in own}) == 1
            if shift and (value in (None, value_of(standing[0])) or (unique and shift < RETIMED)):
                found[position] = standing[0]
        return found

    def _labelled_live(self, samples: Sequence[_Sample | None]) -> set[int]:
        """The history may not revise what batches, sent before it was complete, have labelled."""
        if not (self.history and self.sensor.batches):
            return set()
        keys = [sample.row_key for sample in samples if sample and sample.row_key is not None]
        return {
            key for key, row in rows.find(self.connection, self.sensor.id, "key", keys).items() if row.batch
        }

    def _current(self, target: str, column: str, values: Sequence[Any]) -> list[Stored]:
        return [
            r for r in results.current(self.connection, self.sensor.id, column, values) if r.target == target
        ]


def _start(began: Ints, sampled: int | None) -> tuple[int | None, bool]:
    """One sample's start, or None unless it is a composite; and whether that can be."""
    if sampled is None:
        return None, True
    (start,), (possible,) = (part.tolist() for part in starts(began, np.array([sampled])))
    return None if start == sampled else start, possible


def _kind(
    old: Stored | None, sample: _Sample, value: float | str | None, qualifier: str | None, live: bool
) -> str:
    """One of KINDS, or else why the result is rejected."""
    if old is not None and value_of(old) == value and (value is None or old.qualifier == qualifier):
        return "unchanged"
    if value is None:
        return "there is no such result to withdraw" if old is None or live else "withdrawn"
    if live:
        return "a batch has labelled this row already"
    return "waiting" if sample.row_key is None else "corrected" if old else "new"
