"""Stored rows as arrays, with their lookbacks: as they are, or as an earlier batch saw them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import BigInteger, Connection, FromClause, bindparam, select, tuple_, union_all

from adaptsense.domain.data import ALWAYS, Ints, Rows, Window, rows_at_once
from adaptsense.domain.timing import within_lookback
from adaptsense.storage.database import Stored, chunks
from adaptsense.storage.rows import decode
from adaptsense.storage.tables import former_rows, published, published_part, rows
from adaptsense.tables.view.rows import View

_NAMES = ("sensor_id", "key", "time", "running", "x")


class _Queries:
    def __init__(self, table: FromClause) -> None:
        key, time, mine = table.c.key, table.c.time, table.c.sensor_id == bindparam("sensor")
        cells = select(*table.c["key", "time", "running", "x"]).where(mine)
        place = tuple_(bindparam("time", type_=BigInteger), bindparam("key", type_=BigInteger))
        # Adding 0 keeps the planners on the index by time.
        earlier = cells.where(place > tuple_(time, key), key + 0 < bindparam("arrived"))
        self.before = earlier.order_by(time.desc(), key.desc()).limit(bindparam("count"))
        later = cells.where(
            place < tuple_(time, key), time <= bindparam("last"), key + 0 < bindparam("arrived")
        )
        self.after = later.order_by(time, key).limit(bindparam("count"))
        self.by_key = cells.where(key.in_(bindparam("keys", expanding=True)))
        self.places = (
            select(time, key)
            .where(mine, time.between(bindparam("first"), bindparam("last")))
            .order_by(time, key)
        )


_NOW = _Queries(published_part(rows))
_THEN = _Queries(
    union_all(
        select(*rows.c[_NAMES]).where(rows.c.since <= bindparam("batch"), published(rows)),
        select(*former_rows.c[_NAMES]).where(
            former_rows.c.since <= bindparam("batch"), former_rows.c.until > bindparam("batch")
        ),
    ).subquery()
)
_CHANGED = (
    select(former_rows.c.key)
    .where(former_rows.c.sensor_id == bindparam("sensor"), former_rows.c.until > bindparam("batch"))
    .limit(1)
)


@dataclass(frozen=True)
class RowReader:
    connection: Connection
    sensor_id: int
    width: int
    batch: int | None = None  # None for the rows as they are now

    def at(self, batch: int) -> "RowReader":
        """The connection must see one moment."""
        changed = self.connection.scalar(_CHANGED, {"sensor": self.sensor_id, "batch": batch}) is not None
        return RowReader(self.connection, self.sensor_id, self.width, batch if changed else None)

    def read(self, keys: Sequence[int]) -> Rows:
        """These rows, in order of time."""
        parts = [self._rows(self._found("by_key", keys=list(chunk))) for chunk in chunks(keys)]
        return Rows.merged([self._rows([]), *parts])

    def before(self, time: int, key: int, count: int, arrived: int = ALWAYS[1]) -> Rows:
        """The rows just before that place, among those whose key is below `arrived`."""
        return self._rows(self._found("before", time=time, key=key, count=count, arrived=arrived)[::-1])

    def after(self, time: int, key: int, count: int, last: int, arrived: int) -> Rows:
        """The rows just after that place and not after the time `last`, among the same ones."""
        return self._rows(self._found("after", time=time, key=key, count=count, last=last, arrived=arrived))

    def latest(self, count: int, through: int = ALWAYS[1]) -> Rows:
        return self.before(through + 1, -1, count)

    def places(self, first: int, last: int) -> tuple[Ints, Ints]:
        """Times and keys of the rows in that range of time, in order."""
        cells = (cell for row in self._found("places", first=first, last=last) for cell in row)
        times, keys = np.fromiter(cells, dtype=np.int64).reshape(-1, 2).T
        return times, keys

    def window(self, wanted: Rows, keys: Ints, lookback: int, arrived: int) -> Window:
        """`wanted` with each row's lookback among the stored rows whose key is below `arrived`.

        `keys` gives the order of the window's wanted rows. They need not be stored yet.
        """
        held = wanted
        if lookback and len(wanted):
            first, last = int(wanted.times[0]), int(wanted.times[-1])
            parts = [self.before(first, int(wanted.keys[0]), lookback, arrived), wanted]
            if len(wanted) > 1:
                times, others = self.places(first, last)
                keep = (
                    (others < arrived)
                    & ~np.isin(others, wanted.keys)
                    & ((times > first) | (others > wanted.keys[0]))
                )
                times, others = np.append(wanted.times, times[keep]), np.append(wanted.keys, others[keep])
                order = np.lexsort((others, times))
                near = within_lookback(len(order), np.flatnonzero(order < len(wanted)), lookback)
                parts.append(self.read(others[order[near & (order >= len(wanted))]].tolist()))
            held = Rows.merged(parts)
        by_key = np.argsort(held.keys)
        return Window(held, by_key[np.searchsorted(held.keys, keys, sorter=by_key)])

    def seen(self, view: View, stored: Rows, arrived: int = ALWAYS[1]) -> Rows:
        """Stored rows, in order of time, through a view that may need the rows before them."""
        return view.rows(stored, partial(self.before, arrived=arrived))

    def _found(self, query: str, **values: object) -> Sequence[Stored]:
        statement = getattr(_NOW if self.batch is None else _THEN, query)
        return self.connection.execute(
            statement, {"sensor": self.sensor_id, "batch": self.batch, **values}
        ).all()

    def _rows(self, records: Sequence[Stored]) -> Rows:
        keys, times, running, blobs = zip(*records, strict=True) if records else ((), (), (), ())
        return Rows(
            np.array(keys, np.int64),
            np.array(times, np.int64),
            decode(blobs, self.width),
            np.array(running, bool),
        )


def in_pages(read: Callable[[int, int, int], Rows], after: int, width: int) -> Iterator[Rows]:
    """All rows after that time. `read` gets a time, a key and a count, as `RowReader.after` does."""
    place, count = (after, ALWAYS[1]), rows_at_once(width)
    while len(page := read(*place, count)):
        yield page
        if len(page) < count:
            return
        place = int(page.times[-1]), int(page.keys[-1])
