"""A sensor's rows as a version sees them now: the stored ones, and those of a request among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Rows
from adaptsense.server.serving.latest_rows import stored_before
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader, in_pages
from adaptsense.tables.view.rows import View


@dataclass(frozen=True)
class LiveRows:
    """`sent` are in order of time. Each takes the place of any stored row with its key."""

    connection: Connection
    sensor: Sensor
    view: View
    sent: Rows | None = None

    def until(self, time: int, count: int) -> Rows:
        rows = self._reader.before(time + 1, -1, count, self.sensor.rows)
        if self.sent is not None:
            end = int(self.sent.times.searchsorted(time, side="right"))
            rows = self._with(rows, self.sent[max(end - count, 0) : end])[-count:]
        return self._seen(rows)

    def between(self, after: int, through: int) -> Iterator[Rows]:
        for rows in self._between(after, through):
            yield from map(self._seen, rows.in_parts())

    def _seen(self, rows: Rows) -> Rows:
        return self.view.rows(rows, self._before)

    def _before(self, time: int, key: int, count: int) -> Rows:
        rows = stored_before(self._reader, self.sensor, time, key, count)
        if self.sent is None:
            return rows
        return self._with(rows, self.sent.before(time, key)[-count:])[-count:]

    def _between(self, after: int, through: int) -> Iterator[Rows]:
        sent = self.sent
        if sent is not None and not after < sent.times[0] <= sent.times[-1] <= through:
            sent = sent[slice(*sent.times.searchsorted([after, through], side="right"))]
        if self.sensor.newest is not None and self.sensor.newest > after:  # a live row needs no query
            read = partial(self._reader.after, last=through, arrived=self.sensor.rows)
            for page in in_pages(read, after, self.sensor.width):
                if sent is not None:
                    end = int(sent.times.searchsorted(page.times[-1], side="right"))
                    page, sent = self._with(page, sent[:end]), sent[end:]
                yield page
        if sent is not None:
            yield sent

    @property
    def _reader(self) -> RowReader:
        return RowReader(self.connection, self.sensor.id, self.sensor.width)

    def _with(self, stored: Rows, sent: Rows) -> Rows:
        assert self.sent is not None
        return Rows.merged([stored[~np.isin(stored.keys, self.sent.keys)], sent])
