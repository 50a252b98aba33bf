"""Poll a historian's or a LIMS's database with the user's query."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

from sqlalchemy import URL, Engine, NullPool, bindparam, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError

from adaptsense.connect.config import Sql
from adaptsense.connect.reporting import hide
from adaptsense.connect.sources import Finding, Hub, Link, identity
from adaptsense.connect.spool import TABLE_CELLS, Sink, Table
from adaptsense.domain.names import listing, name_key
from adaptsense.domain.problems import BadInput

MAX_CELLS = 10_000_000
"""In one query's result, which is sorted in memory."""
_CURSORS: dict[str, Callable[[str], Any]] = {
    **{kind.__name__: kind for kind in (int, float, str, Decimal, UUID)},
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "bytes": bytes.fromhex,
}
Rows = list[tuple[Any, ...]]


class SqlLink(Link[Sql]):
    """Each sensor has a cursor of its own, so that one whose buffer is full only falls behind."""

    def __init__(self, source: Sql, hub: Hub) -> None:
        self._url = url = _url(source, hub)
        place = URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database)
        super().__init__(source, hub, f"{place} ({source.send})")

    @cached_property
    def _engine(self) -> Engine:
        try:
            return create_engine(self._url, poolclass=NullPool, hide_parameters=True)
        except ImportError as error:
            raise BadInput(f"its driver is missing; install it with `pip install {error.name}`") from None

    def jobs(self, sink: Sink) -> Sequence[Callable[[], None]]:
        def run() -> None:
            while not self.hub.stop.is_set():
                started = time.monotonic()
                self._catch_up(sink)
                self.troubles.clear("the link")
                self.hub.stop.wait(self.source.every.total_seconds() - (time.monotonic() - started))

        return [run]

    def read_past(self, sink: Sink, span: timedelta) -> None:
        """The query itself says how far back it goes."""
        self._catch_up(sink)

    def check(self) -> Iterator[Finding | Table]:
        names, rows = self._query(None)
        yield Finding(True, f"the query gives {len(rows):,} rows of {listing(names)}")
        if (since := self._greatest(names, rows)) is not None:
            if self._query(since)[1]:
                yield Finding(True, f"it also works with :since = {since}")
            else:
                yield Finding(
                    False, "it would miss rows that share the cursor's value; compare with >= :since"
                )
        if rows:
            yield self._table(names, rows[-5:], None)

    def _catch_up(self, sink: Sink) -> None:
        """Asks again while the cursor moves, so a query may limit its rows."""
        behind = list(self.source.sensors)
        while behind and not self.hub.stop.is_set():
            results: dict[str, tuple[list[str], Rows]] = {}
            behind = [sensor for sensor in behind if self._poll(sink, sensor, results)]

    def _poll(self, sink: Sink, sensor: str, results: dict[str, tuple[list[str], Rows]]) -> bool:
        """Puts in the rows that the previous result did not have. Returns whether the cursor moved."""
        source = self.source
        key = identity(self.name, source.query, source.cursor, sensor)
        mark = sink.mark(key)
        since = mark and mark["since"] and _CURSORS[mark["since"][0]](mark["since"][1])
        if repr(since) not in results:
            results[repr(since)] = self._query(since)
        names, rows = results[repr(since)]
        digests, seen = _digests(rows), set(mark["seen"] if mark else ())
        # At the first poll nothing says how old a row without a time is.
        read = time.time() if mark else None
        new = [row for row, digest in zip(rows, digests, strict=True) if digest not in seen]
        if mark and not new and len(seen) == len(rows):
            return False
        greatest, step = self._greatest(names, rows), max(TABLE_CELLS // len(names), 1)
        moved = greatest is not None and (since is None or greatest > since)
        progress = {"since": _stored(greatest if moved else since), "seen": digests}
        tables = [self._table(names, new[start : start + step], read) for start in range(0, len(new), step)]
        return self.put(sink, [sensor], tables, {key: progress}) and moved

    def _query(self, since: Any) -> tuple[list[str], Rows]:
        """In the cursor's order, so that a correction follows what it corrects. Nothing is ever committed."""
        if (
            self._url.get_backend_name() == "sqlite"
            and not (self.hub.folder / (self._url.database or "")).is_file()
        ):
            raise BadInput("there is no such file")
        statement = text(self.source.query)
        if "since" in statement.compile().params:
            # PostgreSQL cannot tell the type of a bound null in `:since is null`, so that is spelt out.
            statement = statement.bindparams(bindparam("since", since, literal_execute=since is None))
        with self._engine.connect() as connection:
            result = connection.execute(statement)
            names = list(result.keys())
            rows = [tuple(row) for row in result.fetchmany(MAX_CELLS // len(names) + 1)]
        if len(rows) * len(names) > MAX_CELLS:
            raise BadInput(
                f"the query gives over {MAX_CELLS:,} cells; order it by the cursor, and limit its rows"
            )
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise BadInput(f"the query gives two columns named {twice[0]!r}")
        if (at := self._cursor_column(names)) is not None:
            rows.sort(key=lambda row: (row[at] is not None, row[at]))
        return names, rows

    def _cursor_column(self, names: list[str]) -> int | None:
        if self.source.cursor is None:
            return None
        keys = list(map(name_key, names))
        if name_key(self.source.cursor) not in keys:
            raise BadInput(f"the cursor {self.source.cursor!r} is not among the columns {listing(names)}")
        return keys.index(name_key(self.source.cursor))

    def _greatest(self, names: list[str], rows: Rows) -> Any:
        at = self._cursor_column(names)
        return rows[-1][at] if rows and at is not None else None

    def _table(self, names: list[str], rows: Rows, read: float | None) -> Table:
        at = self._cursor_column(names)
        return Table(
            self.source.call,
            [dict(zip(names, map(_cell, row), strict=True)) for row in rows],
            read,
            cursor=None if at is None else names[at],
            options=self.source.options.model_dump(exclude_none=True),
            corrects=self.source.corrections,
        )


def _url(source: Sql, hub: Hub) -> URL:
    try:
        url = make_url(source.url)
    except (ArgumentError, ValueError):
        raise BadInput("a SQL source's `url` must look like postgresql://USER@HOST/NAME") from None
    if url.host and "@" in url.host:
        raise BadInput("a SQL source's password has an @ in it; give it as `password`, outside the `url`")
    hide(url.password or "")
    if url.drivername in ("postgres", "postgresql"):
        patience = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10"}
        url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
    if url.get_backend_name() == "sqlite":
        url = url.set(database=str(hub.folder / (url.database or "")))
    return url.set(password=source.password) if source.password else url


def _digests(rows: Rows) -> list[str]:
    """Equal rows get different ones, by their turn."""
    counts, digests = Counter[bytes](), []
    for row in rows:
        digest = hashlib.blake2b(repr(row).encode(), digest_size=8).digest()
        counts[digest] += 1
        digests.append(f"{digest.hex()}{counts[digest]}")
    return digests


def _stored(cursor: Any) -> list[str] | None:
    if cursor is None:
        return None
    if type(cursor).__name__ not in _CURSORS:
        raise BadInput(f"a cursor must be a time, a number or text, and this is a {type(cursor).__name__}")
    return [type(cursor).__name__, cursor.hex() if isinstance(cursor, bytes) else str(cursor)]


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Decimal):
        return float(value)
    return value.hex() if isinstance(value, bytes) else str(value)
