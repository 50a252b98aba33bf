"""Connections and transactions."""

import errno
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import URL, Connection, Row, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from adaptsense.domain.problems import BadInput
from adaptsense.support.packing import json_text

CHUNK = 5000
"""Values per IN list and rows per INSERT; both databases limit a statement's parameters."""
_BUSY_MS = 120_000
T = TypeVar("T")
Stored: TypeAlias = Row[*tuple[Any, ...]]
"""One record as a query returned it."""


def now() -> int:
    return time.time_ns() // 1000


def new_stamp() -> int:
    """For a sensor's definition. It is random, since a count would repeat after a rollback or a restore."""
    return secrets.randbits(62)


def chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(values), CHUNK):
        yield values[start : start + CHUNK]


def disk_trouble(error: BaseException) -> str | None:
    """What to tell people, if the error means that there is no room to write."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    no_room = getattr(cause, "errno", None) == errno.ENOSPC or getattr(cause, "sqlstate", None) == "53100"
    if code == sqlite3.SQLITE_FULL or no_room:
        return "the disk is full"
    return "the disk is full or failing" if code == sqlite3.SQLITE_IOERR else None


class Database:
    """Thread-safe.

    A committed transaction survives power loss, unless the file is only scratch and not `durable`.
    """

    def __init__(self, url: str, *, durable: bool = True) -> None:
        self.url = _checked(url)
        self.sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            self.url,
            pool_size=8,
            max_overflow=48,
            pool_timeout=120,
            hide_parameters=True,
            json_serializer=json_text,
        )
        # SQLite's own waiting polls and is unfair, so this process's writers queue here first.
        self._turn = threading.Lock()
        if self.sqlite:
            event.listen(self.engine, "connect", partial(_configure_sqlite, durable))
        else:
            from adaptsense.storage.postgres import Server

            server = Server()
            event.listen(
                self.engine, "do_connect", lambda dialect, record, _, options: server.connect(options)
            )

    def read(self) -> Connection:
        """Each statement sees what was committed before it. Streaming a result needs a `snapshot`."""
        connection = self.engine.connect()
        # On PostgreSQL a transaction costs two round trips, and its rollback drops the prepared statements.
        return connection if self.sqlite else connection.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """All statements see one moment."""
        with self.engine.connect() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, *, commit: bool = True) -> Iterator[Connection]:
        """One transaction. Whoever changes a sensor's data locks that sensor first."""
        with self._turn if self.sqlite else nullcontext(), self.engine.connect() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if commit:
                connection.commit()

    @contextmanager
    def aside(self, connection: Connection) -> Iterator[None]:
        """Inside `write` on SQLite: commit what is done so far, and let others write meanwhile."""
        driver = connection.connection
        driver.commit()
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()
        driver.cursor().execute("BEGIN IMMEDIATE")

    def close(self) -> None:
        self.engine.dispose()


def _checked(url: str) -> URL:
    advice = "ADAPTSENSE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise BadInput(advice) from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise BadInput(advice)
    return parsed


def _configure_sqlite(durable: bool, connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    for pragma in (
        f"busy_timeout={_BUSY_MS}",
        "journal_mode=WAL",
        f"synchronous={'FULL' if durable else 'OFF'}",
        "fullfsync=ON",
        "foreign_keys=ON",
        "journal_size_limit=67108864",
    ):
        connection.execute(f"PRAGMA {pragma}")
