"""Connections that notice when PostgreSQL stops answering.

A frozen server's machine still acknowledges every packet, and its own timeouts are frozen with it. Nor can a
statement have a time limit here, since a backup's may rightly take minutes. So a connection that has waited a
while asks whether the server answers a new one.

They also notice a pooler such as PgBouncer, behind which each transaction may get another of the server's
sessions. Nothing may then outlast a transaction: no prepared statement, lock or LISTEN.
"""

import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import psycopg

CONNECT_SECONDS = 3
_PATIENCE = 1.5  # seconds before a waiting connection asks, and for which an answer holds


class Server:
    """Thread-safe."""

    def __init__(self) -> None:
        self._asking, self._asked, self._silent = threading.Lock(), float("-inf"), False

    def connect(self, options: dict[str, Any]) -> psycopg.Connection[Any]:
        options = {"connect_timeout": CONNECT_SECONDS, **options}
        if self._silent and not self.answers(options):
            raise psycopg.OperationalError("the database does not answer")
        try:
            connection = _Connection.connect(**options)
        except psycopg.errors.ConnectionTimeout:
            self._silent, self._asked = True, time.monotonic()
            raise
        connection.server, connection.options = self, options
        if _is_pooled(connection):
            connection.prepare_threshold = None
        return connection

    def doubted(self, waited: float) -> bool:
        return waited > (_PATIENCE / 10 if self._silent else _PATIENCE)

    def answers(self, options: dict[str, Any]) -> bool:
        """A refusal is an answer too. While it is known to be silent, only one caller waits to see."""
        if not self._asking.acquire(blocking=not self._silent):
            return False
        try:
            if time.monotonic() - self._asked > _PATIENCE:
                silent = False
                with suppress(psycopg.OperationalError):
                    try:
                        with closing(psycopg.connect(**options)):
                            pass
                    except psycopg.errors.ConnectionTimeout:
                        silent = True
                self._silent, self._asked = silent, time.monotonic()
            return not self._silent
        finally:
            self._asking.release()


def _is_pooled(connection: psycopg.Connection[Any]) -> bool:
    """A pooler greets its clients with a process id of its own making."""
    connection.autocommit = True
    session = connection.execute("SELECT pg_backend_pid()").fetchone()
    connection.autocommit = False
    return session != (connection.info.backend_pid,)


class _Connection(psycopg.Connection[Any]):
    server: Server | None = None
    options: dict[str, Any]

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """All of psycopg's waiting goes through here, and resumes `gen` ten times a second."""
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, work: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        since, ready = time.monotonic(), None
        while True:
            try:
                wanted = work.send(ready)
            except StopIteration as done:
                return done.value
            if ready := (yield wanted):
                since = time.monotonic()
            elif (
                self.server
                and self.server.doubted(time.monotonic() - since)
                and not self.server.answers(self.options)
            ):
                self.pgconn.finish()
                raise psycopg.OperationalError("the database does not answer")
