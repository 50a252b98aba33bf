"""Tables that wait on disk for the service, and how far each source has read.

A table and the mark that says it was read are stored in one transaction, so a crash neither loses nor repeats
it.
"""

import fcntl
import json
import sqlite3
import threading
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic_core import to_json

from adaptsense.domain.problems import BadInput

TABLE_CELLS = 50_000
"""About the most in one request, so that catching up never holds the service for long."""
_OVERHEAD_BYTES = 200  # of a record, beside its table
_SCHEMA = """
    PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 4194304;
    CREATE TABLE IF NOT EXISTS waiting (id INTEGER PRIMARY KEY, sensor TEXT, due REAL, key TEXT, body BLOB);
    CREATE INDEX IF NOT EXISTS waiting_by_sensor ON waiting (sensor, id);
    CREATE TABLE IF NOT EXISTS marks (source TEXT PRIMARY KEY, mark TEXT);
"""


@dataclass(frozen=True)
class Table:
    call: str  # `predict` or `labels`
    rows: list[dict[str, Any]]
    read: float | None = None  # when it was read live; None for data from the past
    shape: Literal["wide", "long"] | None = None  # given where tables in a row may be joined by their times
    cursor: str | None = None  # a column that is sent only if it is the time
    options: dict[str, str] = field(default_factory=dict)
    corrects: bool = False

    @property
    def cells(self) -> int:
        return len(self.rows) * len(self.rows[0])


class Sink(Protocol):
    """Where sources put what they read."""

    def mark(self, source: str) -> Any:
        """What that source last stored about its progress, or None."""

    def put(
        self, sensors: Sequence[str], tables: Sequence[Table], marks: dict[str, Any], due: float = 0
    ) -> list[str]:
        """Returns the sensors that have no room. If none has, the marks stay as they were."""


@dataclass(frozen=True)
class Waiting:
    id: int
    key: str  # its Idempotency-Key
    table: Table
    last: bool  # no further rows were waiting behind it


class Spool:
    """Thread-safe. Each sensor may have `share` bytes waiting, so that one that is stuck starves no other."""

    def __init__(self, folder: Path, share: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._owner = (folder / "lock").open("w")
        try:
            fcntl.flock(self._owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._owner.close()
            raise BadInput(
                f"another connector is using {folder}; stop it, or rename this one's file"
            ) from None
        self._share, self._lock = share, threading.Lock()
        self._arrivals: dict[str, threading.Event] = {}
        try:
            self._db = sqlite3.connect(folder / "spool.db", check_same_thread=False)
            self._db.executescript(_SCHEMA)
            sizes = "SELECT sensor, sum(length(body) + ?) FROM waiting GROUP BY sensor"
            self._bytes = Counter(dict(self._db.execute(sizes, [_OVERHEAD_BYTES])))
        except sqlite3.DatabaseError as error:
            raise BadInput(f"cannot use {folder / 'spool.db'}: {error}") from None

    def close(self) -> None:
        with self._lock:
            self._db.close()
        self._owner.close()

    def sensors(self) -> list[str]:
        """Those for which something waits."""
        with self._lock:
            return list(+self._bytes)

    def waiting(self) -> dict[str, int]:
        """By sensor, how many tables are due to be sent."""
        with self._lock:
            query = "SELECT sensor, count(*) FROM waiting WHERE due <= ? GROUP BY sensor"
            return dict(self._db.execute(query, [time.time()]))

    def arrival(self, sensor: str) -> threading.Event:
        """Is set whenever a table is put in for that sensor."""
        return self._arrivals.setdefault(sensor, threading.Event())

    def mark(self, source: str) -> Any:
        with self._lock:
            found = self._db.execute("SELECT mark FROM marks WHERE source = ?", [source]).fetchone()
        return found and json.loads(found[0])

    def put(
        self, sensors: Sequence[str], tables: Sequence[Table], marks: dict[str, Any], due: float = 0
    ) -> list[str]:
        """The tables are not sent before the time `due`. Those of one call may pass the share together."""
        bodies = list(map(_packed, tables))
        with self._lock:
            full = [sensor for sensor in sensors if bodies and self._bytes[sensor] >= self._share]
            if not (takers := [sensor for sensor in sensors if sensor not in full]):
                return full
            with self._db:
                records = [(sensor, due, body) for sensor in takers for body in bodies]
                self._db.executemany("INSERT INTO waiting (sensor, due, body) VALUES (?, ?, ?)", records)
                texts = [(source, _json(mark).decode()) for source, mark in marks.items()]
                self._db.executemany("INSERT OR REPLACE INTO marks VALUES (?, ?)", texts)
            self._bytes.update(dict.fromkeys(takers, sum(map(_size, bodies))))
        for sensor in takers:
            self.arrival(sensor).set()
        return full

    def next(self, sensor: str) -> Waiting | float | None:
        """The oldest table that is due; or else the seconds until one is, if any waits.

        It is joined with those behind it where it can be. From then on it never changes, since the service
        may have stored it under its key without our hearing of that.
        """
        with self._lock:
            query = "SELECT id, key, body FROM waiting WHERE sensor = ? AND due <= ? ORDER BY id"
            records = self._db.execute(query, [sensor, time.time()])
            if (first := records.fetchone()) is None:
                soonest = "SELECT min(due) FROM waiting WHERE sensor = ?"
                (due,) = self._db.execute(soonest, [sensor]).fetchone()
                return None if due is None else max(due - time.time(), 0)
            number, key, body = first
            tables, taken, last = [_unpacked(body)], {number: body}, True
            cells = tables[0].cells
            for other, own_key, body in records:
                table = _unpacked(body)
                same = table.shape and (table.call, table.shape) == (tables[0].call, tables[0].shape)
                if key or own_key or not same or cells > TABLE_CELLS:
                    last = table.call != "predict"
                    break
                tables.append(table)
                taken[other], cells = body, cells + table.cells
            records.close()
            table = _joined(tables)
            if key is None:
                key, body = uuid.uuid4().hex, _packed(table) if len(tables) > 1 else taken[number]
                with self._db:
                    self._db.executemany("DELETE FROM waiting WHERE id = ?", [[n] for n in list(taken)[1:]])
                    self._db.execute("UPDATE waiting SET key = ?, body = ? WHERE id = ?", [key, body, number])
                self._bytes[sensor] += _size(body) - sum(map(_size, taken.values()))
        return Waiting(number, key, table, last)

    def done(self, sensor: str, waiting: Waiting, parts: Sequence[Table] = ()) -> None:
        """`parts` take its place at the head of the line. Each gets a key now, so none is joined again."""
        bodies = list(map(_packed, parts))
        with self._lock:
            with self._db:
                (body,) = self._db.execute("SELECT body FROM waiting WHERE id = ?", [waiting.id]).fetchone()
                self._db.execute("DELETE FROM waiting WHERE id = ?", [waiting.id])
                first = "INSERT INTO waiting SELECT coalesce(min(id), 0) - 1, ?, 0, ?, ? FROM waiting"
                self._db.executemany(first, [(sensor, uuid.uuid4().hex, part) for part in reversed(bodies)])
            self._bytes[sensor] += sum(map(_size, bodies)) - _size(body)


def _joined(tables: list[Table]) -> Table:
    """Of two readings of one tag at one time, the later one stands."""
    if tables[0].shape is None:
        return tables[0]
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in (row for table in tables for row in table.rows):
        rows.setdefault((row["time"], row["name"] if tables[0].shape == "long" else None), {}).update(row)
    return replace(tables[-1], rows=list(rows.values()))


def _json(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="strings")


def _packed(table: Table) -> bytes:
    return zlib.compress(_json(vars(table)), 1)


def _unpacked(body: bytes) -> Table:
    return Table(**json.loads(zlib.decompress(body)))


def _size(body: bytes) -> int:
    return len(body) + _OVERHEAD_BYTES
