"""Keep the lab's results: match them to rows, and tell news from resends and revisions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.timing import match, tolerance_of
from adaptsense.core.upload import LabResults, Rejected
from adaptsense.service.intake.placement import Placed
from adaptsense.store import results, rows
from adaptsense.store.codec import to_cells, value_columns, value_of
from adaptsense.store.database import CHUNK, Stored, now
from adaptsense.store.sensors import Sensor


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
    touched: set[int] = field(default_factory=set)  # keys of the rows whose results changed
    counts: Counter[str] = field(default_factory=Counter)
    rejected: list[Rejected] = field(default_factory=list)

    def match_waiting(self, placed: Placed, newest_before: int | None) -> None:
        """Attach the results that waited for these rows."""
        matches = []
        if placed.ids is not None:
            by_id = {placed.ids[position]: position for position in np.flatnonzero(placed.new).tolist()}
            for result in results.current(self.connection, self.sensor.id, "row_id", list(by_id)):
                position = by_id[result.row_id]
                matches.append((result.id, int(placed.keys[position]), int(placed.times[position])))
        if self.sensor.schema.timed:
            times = placed.times[placed.new]
            first = min(int(times.min()), newest_before or int(times.min()))
            last = int(times.max()) + tolerance_of(
                self.sensor.settings, rows.spacing(self.connection, self.sensor.id)
            )
            waiting = results.waiting_between(self.connection, self.sensor.id, first, last)
            keys = self._match([result.sampled for result in waiting])
            matches += [
                (result.id, key, result.sampled)
                for result, key in zip(waiting, keys, strict=True)
                if key is not None
            ]
        results.attach(self.connection, matches)
        self.touched.update(key for _, key, _ in matches)

    def receive(self, target: str, given: LabResults, placed: Placed) -> None:
        for start in range(0, len(given), CHUNK):
            positions = range(start, min(start + CHUNK, len(given)))
            samples = list(self._samples(target, given, positions, placed))
            self._keep(target, given, positions, samples)

    def _samples(
        self, target: str, given: LabResults, positions: range, placed: Placed
    ) -> Iterator[_Sample | None]:
        """None for a result whose own row was rejected."""
        if given.times is not None:
            times = given.times[positions].tolist()
            known = {result.sampled: result.row_key for result in self._current(target, "sampled", times)}
            for time, key in zip(times, self._match(times), strict=True):
                yield _Sample(known.get(time, key), time)
            return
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
        self, target: str, given: LabResults, positions: range, samples: Sequence[_Sample | None]
    ) -> None:
        times = [sample.sampled for sample in samples if sample and sample.sampled is not None]
        ids = [sample.row_id for sample in samples if sample and sample.row_id is not None]
        current = {_Sample(r.row_key, r.sampled): r for r in self._current(target, "sampled", times)}
        current |= {_Sample(None, None, r.row_id): r for r in self._current(target, "row_id", ids)}
        live = self._labelled_live(samples)
        records, replaced, received = [], [], now()
        for position, sample, value in zip(
            positions, samples, to_cells(given.values[positions]), strict=True
        ):
            if sample is None:
                continue
            old, qualifier = current.get(sample), given.qualifiers.get(position)
            if old is not None and (value_of(old), old.qualifier) == (value, qualifier):
                self.counts["unchanged"] += 1
                continue
            if (old is None and value is None) or sample.row_key in live:
                reason = (
                    "a batch has labelled this row already"
                    if value is not None
                    else "there is no such result to withdraw"
                )
                self.rejected.append(Rejected(int(given.lines[position]), target, reason))
                continue
            if old is not None:
                replaced.append(old.id)
            if sample.row_key is not None:
                self.touched.add(sample.row_key)
            kind = (
                "withdrawn"
                if value is None
                else "waiting"
                if sample.row_key is None
                else "corrected"
                if old
                else "new"
            )
            self.counts[kind] += 1
            records.append(
                {
                    "sensor_id": self.sensor.id,
                    "target": target,
                    "qualifier": qualifier,
                    "current": True,
                    "received": received,
                }
                | {"row_key": sample.row_key, "row_id": sample.row_id, "sampled": sample.sampled}
                | value_columns(value)
            )
        results.add(self.connection, records, replaced)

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

    def _match(self, samples: Sequence[int]) -> list[int | None]:
        """The key of each sample time's row."""
        sensor = self.sensor
        if not samples or sensor.newest is None or not sensor.schema.timed:
            return [None] * len(samples)
        spacing = rows.spacing(self.connection, sensor.id)
        tolerance = tolerance_of(sensor.settings, spacing)
        # Read the stretches of rows just before the samples, not all that lies between them.
        ordered = np.sort(samples)
        stretches = np.split(ordered, np.flatnonzero(np.diff(ordered) > tolerance) + 1)
        found = [
            rows.places(self.connection, sensor.id, int(s[0]) - tolerance, int(s[-1])) for s in stretches
        ]
        times, keys = (np.concatenate(part) for part in zip(*found, strict=True))
        at = match(times, np.array(samples), tolerance=tolerance, spacing=spacing, newest=sensor.newest)
        return [int(keys[index]) if index >= 0 else None for index in at]
