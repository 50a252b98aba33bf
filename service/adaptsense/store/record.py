"""A stored sensor as the step function reads it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.data import Ints, Labels, Tag, Values, Window
from adaptsense.core.outputs import Output
from adaptsense.core.problems import Interrupted
from adaptsense.store import batches, labels, rows
from adaptsense.store.codec import to_values, value_of
from adaptsense.store.database import Stored
from adaptsense.store.sensors import Sensor


@dataclass(frozen=True)
class StoredRecord:
    """What a batch saw never changes, so each read can take a short connection of its own."""

    connect: Callable[[], AbstractContextManager[Connection]]
    sensor: Sensor
    batch: int

    @cached_property
    def stored(self) -> Stored:
        with self.connect() as connection:
            stored = batches.get(connection, self.sensor.id, self.batch)
        if stored is None:
            raise Interrupted(f"the sensor {self.sensor.name} was deleted")
        return stored

    @cached_property
    def _touched(self) -> list[Stored]:
        if not self.batch:
            return []
        with self.connect() as connection:
            return labels.rows_touched(connection, self.sensor.id, self.batch)

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.sensor.schema.tags[: self.stored.tags]

    def at(self, batch: int) -> "StoredRecord":
        return replace(self, batch=batch)

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        with self.connect() as connection:
            return labels.usable(
                connection, self.sensor.id, output, after=after, through=through, at=self.batch, last=last
            )

    def window(self, keys: Ints, lookback: int) -> Window:
        width, arrived = self.stored.tags, self.stored.rows
        with self.connect() as connection:
            wanted = rows.read(connection, self.sensor.id, keys, width)
            return rows.window(connection, self.sensor.id, wanted, keys, lookback, arrived)

    def revised(self, output: Output, *, after: int) -> int | None:
        with self.connect() as connection:
            return labels.earliest_revised(connection, self.sensor.id, output, after=after, at=self.batch)

    def due(self) -> tuple[Ints, Ints]:
        due = [(row.key, row.seen) for row in self._touched if row.batch == self.batch]
        keys, seen = np.array(due, dtype=np.int64).reshape(-1, 2).T
        return keys, seen

    def rescored(self) -> Sequence[int]:
        return sorted({row.batch for row in self._touched if 0 < row.batch < self.batch})

    def truth(self, output: Output, keys: Ints) -> Values:
        with self.connect() as connection:
            found = labels.of_rows(connection, self.sensor.id, keys.tolist(), at=self.batch)
        by_key = {label.row_key: value_of(label) for label in found if label.output == output.name}
        return to_values([by_key.get(key) for key in keys.tolist()], numeric=output.numeric)
