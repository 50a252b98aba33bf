"""A stored sensor as the step function reads it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from cachetools import LRUCache
from sqlalchemy import Connection

from adaptsense.domain.data import Ints, Labels, Rows, Tag, Values, Window
from adaptsense.domain.outputs import Output
from adaptsense.domain.problems import Deleted
from adaptsense.domain.settings.sensor import JUDGEMENTS, SensorSettings
from adaptsense.quality.lab import LabState
from adaptsense.storage import batches, labels
from adaptsense.storage.codec import lab_of, to_values, value_of
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader, in_pages
from adaptsense.support.sharing import size_of
from adaptsense.tables.view.inheriting import Origin, inherited
from adaptsense.tables.view.rows import View

T = TypeVar("T")
_ROWS_TOGETHER = 64
Memo = LRUCache[tuple[object, ...], Any]


def new_memo() -> Memo:
    return LRUCache(64_000_000, size_of)  # bytes, which hold the largest window that a fit reads


@dataclass(frozen=True)
class StoredRecord:
    """The rows and labels of one batch, which never change.

    So each read can take a short connection of its own, and lanes that take the same step can share a `memo`.
    """

    connect: Callable[[], AbstractContextManager[Connection]]
    sensor: Sensor
    batch: int
    lane_revision: int = 1  # a lane that was added later learns old batches by the settings of its start
    inherited: View | None = None  # in place of the batch's own view
    memo: Memo = field(default_factory=new_memo)

    def _read(self, key: tuple[object, ...], work: Callable[[Connection], T]) -> T:
        if (key := (self.batch, *key)) in self.memo:
            return self.memo[key]
        with self.connect() as connection:
            found = work(connection)
        with suppress(ValueError):  # too large to keep
            self.memo[key] = found
        return found

    def preload(self) -> None:
        """Read into the memo what every lane asks for in a usual step."""
        keys, _ = self.due()
        before = self.at(self.batch - 1).stored.number
        self.reread(after=before)
        self.times(keys)
        for output in self.settings.outputs:
            self.truth(output, keys)
            self.revised(output, after=before)
            self.labels(output, after=before, through=self.batch)

    @cached_property
    def stored(self) -> Stored:
        stored = self._read(("batch",), lambda c: batches.get(c, self.sensor.id, self.batch))
        if stored is None:
            raise Deleted(f"the sensor {self.sensor.name} was deleted")
        return stored

    @cached_property
    def _touched(self) -> list[Stored]:
        if not self.batch:
            return []
        return self._read(("touched",), lambda c: labels.rows_touched(c, self.sensor.id, self.batch))

    @cached_property
    def settings(self) -> SensorSettings:
        """How long a search may take is no matter of the past, so that follows today's settings."""
        sensor, revision = self.sensor, self.stored.revision
        if revision == sensor.revision:
            return sensor.settings
        with self.connect() as connection:
            then = sensor.settings_at(connection, revision)
            learning = sensor.settings_at(connection, max(revision, self.lane_revision))
        seconds = {
            name: getattr(sensor.settings.search, name) for name in ("initial_seconds", "batch_seconds")
        }
        judgements = {name: getattr(then, name) for name in JUDGEMENTS}
        return learning.model_copy(update=judgements | {"search": learning.search.model_copy(update=seconds)})

    @cached_property
    def view(self) -> View:
        sensor, key = self.sensor, (self.stored.revision, self.stored.tags)
        if key not in sensor.definition.views:
            sensor.definition.views[key] = View(self.settings, sensor.schema.columns[: self.stored.tags])
        return sensor.definition.views[key]

    @property
    def tags(self) -> tuple[Tag, ...]:
        return (self.inherited or self.view).tags

    @cached_property
    def origin(self) -> Origin:
        with self.connect() as connection:
            horizon = batches.horizon_through(connection, self.sensor.id, self.batch)
        return Origin(self.settings, self.stored.tags, horizon)

    def for_version(self, batch: int) -> "StoredRecord":
        then = self.at(batch)
        if then.stored.revision == self.stored.revision:
            return self
        return replace(self, inherited=inherited(then.origin, self.settings, self.view.columns))

    def at(self, batch: int) -> "StoredRecord":
        return replace(self, batch=batch)

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        if last and (whole := self.memo.get((self.batch, "labels", output, after, through, None))):
            return cast(Labels, whole)[-last:]
        return self._read(
            ("labels", output, after, through, last),
            lambda c: labels.usable(
                c, self.sensor.id, output, after=after, through=through, at=self.batch, last=last
            ),
        )

    def window(self, keys: Ints, lookback: int) -> Window:
        def read(reader: RowReader) -> Window:
            stored = reader.window(reader.read(keys.tolist()), keys, lookback, self.stored.rows)
            return Window(reader.seen(self.inherited or self.view, stored.rows, self.stored.rows), stored.at)

        return self._rows(("window", keys.tobytes(), lookback), read)

    def times(self, keys: Ints) -> Ints:
        return self.window(keys, 0).times

    def until(self, time: int, count: int) -> Rows:
        """Lanes ask for different counts. Reading somewhat more lets them share one query."""
        view, arrived = self.inherited or self.view, self.stored.rows
        read = -(-count // _ROWS_TOGETHER) * _ROWS_TOGETHER
        rows = self._rows(
            ("until", time, read), lambda r: r.seen(view, r.before(time + 1, -1, read, arrived), arrived)
        )
        return rows[max(len(rows) - count, 0) :]

    def between(self, after: int, through: int) -> Iterator[Rows]:
        view, arrived = self.inherited or self.view, self.stored.rows

        def page(*place: int) -> Rows:
            time, key, count = place
            return self._rows(
                ("after", *place, through),
                lambda r: r.seen(view, r.after(time, key, count, through, arrived), arrived),
            )

        return in_pages(page, after, self.stored.tags)

    def _rows(self, key: tuple[object, ...], read: Callable[[RowReader], T]) -> T:
        """An inherited view is one lane's own, so what it shows is not shared."""

        def work(connection: Connection) -> T:
            return read(RowReader(connection, self.sensor.id, self.stored.tags).at(self.batch))

        if self.inherited:
            with self.connect() as connection:
                return work(connection)
        return self._read((id(self.view), *key), work)

    def lab(self, output: Output) -> LabState | None:
        return lab_of(self.stored.lab, output.name)

    def reread(self, *, after: int) -> int | None:
        return self._read(
            ("reread", after),
            lambda c: batches.earliest_reread(c, self.sensor.id, after=after, at=self.batch),
        )

    def revised(self, output: Output, *, after: int) -> int | None:
        return self._read(
            ("revised", output, after),
            lambda c: labels.earliest_revised(c, self.sensor.id, output, after=after, at=self.batch),
        )

    def due(self) -> tuple[Ints, Ints]:
        due = [(row.key, row.seen) for row in self._touched if row.batch == self.batch]
        keys, seen = np.array(due, dtype=np.int64).reshape(-1, 2).T
        return keys, seen

    def rescored(self) -> Sequence[int]:
        return sorted({row.batch for row in self._touched if 0 < row.batch < self.batch})

    def spans(self, output: Output, keys: Ints) -> Ints | None:
        spans = [label.span if label else 0 for label in self._to_score(output, keys)]
        return np.array(spans, np.int64) if any(spans) else None

    def truth(self, output: Output, keys: Ints) -> Values:
        return to_values(
            [label and value_of(label) for label in self._to_score(output, keys)], numeric=output.numeric
        )

    def _to_score(self, output: Output, keys: Ints) -> list[Stored | None]:
        found = self._read(
            ("to score", output, keys.tobytes()),
            lambda c: labels.to_score(c, self.sensor.id, output, keys.tolist(), at=self.batch),
        )
        return list(map(found.get, keys.tolist()))
