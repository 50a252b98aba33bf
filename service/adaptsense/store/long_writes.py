"""A long change to one sensor, which on SQLite must not keep the one writer from the other sensors.

So it commits piece by piece, with notes on how to undo each piece, and the sensor's own writers wait for its
end. The last piece drops the notes. If that never comes, whoever finds them next undoes the pieces.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, event, exists, func, insert, select, update

from adaptsense.store import undoing
from adaptsense.store.database import Database, new_stamp
from adaptsense.store.tables import metadata, replies, sensors, undo

_PIECE_SECONDS = 0.05
_UNDOABLE = set(metadata.tables.values()) - {undo, replies}
_PUBLISHING = {"started", "batches"}  # lanes set to work as soon as they see these columns change
_UNFINISHED = select(undo.c.sensor).order_by(undo.c.id).limit(1)


@contextmanager
def write(database: Database, sensor: str, *, long: bool, commit: bool = True) -> Iterator[Connection]:
    """As `Database.write`. Readers may see the records of a `long` change before its end."""
    if not (long and database.sqlite):
        with database.write(commit=commit) as connection:
            yield connection
        return
    with none_under_way(database):
        try:
            with database.write(commit=commit) as connection:
                connection.detach()  # so that its triggers end with it
                for table in _UNDOABLE:
                    for statement in undoing.triggers(table):
                        connection.exec_driver_sql(statement)
                connection.execute(insert(undo).values(sensor=sensor))
                connection.info["long"] = True
                event.listen(connection, "before_cursor_execute", _Pieces(database, sensor).before_statement)
                yield connection
                _restamp(connection, sensor)
                connection.execute(delete(undo))
        finally:
            _undo(database)


def unfinished(connection: Connection) -> str | None:
    """The sensor that has a long change under way, or one that a crash broke off."""
    return connection.scalar(_UNFINISHED)


def wait_for(database: Database, connection: Connection, sensor: str) -> None:
    """Inside a write transaction, wait for the end of another connection's long change to the sensor."""
    while "long" not in connection.info and unfinished(connection) == sensor:
        with database.aside(connection):
            settle(database)


def settle(database: Database) -> None:
    """If a long change is unfinished, wait for its end, or undo it where a crash broke it off."""
    with database.read() as connection:
        if unfinished(connection) is None:
            return
    with none_under_way(database):
        pass


@contextmanager
def none_under_way(database: Database) -> Iterator[None]:
    """Waits for the present long change or undoes a broken one, and keeps the next from starting."""
    if not database.sqlite:
        yield
        return
    # All processes share a lock on the database's folder, and a killed one loses it.
    folder = os.open(Path(str(database.url.database)).resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        _undo(database)
        yield
    finally:
        os.close(folder)


@dataclass
class _Pieces:
    database: Database
    sensor: str
    last: bool = False  # this piece holds something that others must not see before the end
    began: float = field(default_factory=time.monotonic)

    def before_statement(
        self, connection: Connection, cursor: Any, sql: str, values: Any, context: Any, many: bool
    ) -> None:
        """A piece ends only before a query or a list of new records.

        So a row and its copy in `former_rows` always change together.
        """
        reads = sql.startswith("SELECT")
        if not reads:
            table = getattr(context.compiled and context.compiled.statement, "table", None)
            publishes = table is sensors and context.isupdate and _PUBLISHING & set(context.compiled.params)
            self.last |= bool(publishes) or table not in _UNDOABLE
        due = not self.last and time.monotonic() - self.began > _PIECE_SECONDS
        if due and (reads or (many and context.isinsert)):
            with self.database.aside(connection):
                time.sleep(0.001)  # or this thread would take the next turn too
            cursor.execute("INSERT INTO undo (sensor) VALUES (?)", (self.sensor,))
            self.began = time.monotonic()


def _undo(database: Database) -> None:
    """The latest piece first, each in a transaction of its own."""
    while True:
        with database.read() as connection:
            if (sensor := unfinished(connection)) is None:
                return
        with database.write() as connection:
            start = connection.scalar(select(func.max(undo.c.id)).where(undo.c.sensor.is_not(None)))
            notes = select(undo.c.statement).where(undo.c.id > start).order_by(undo.c.id.desc())
            cursor = connection.connection.cursor()
            cursor.execute("PRAGMA defer_foreign_keys=ON")
            for statement in connection.scalars(notes).all():
                cursor.execute(statement)
            _restamp(connection, sensor)
            connection.execute(delete(undo).where(undo.c.id >= start))
        time.sleep(0.001)


def _restamp(connection: Connection, sensor: str) -> None:
    """So that nobody relies on what they worked out from a half-changed sensor."""
    changed = exists().where(undo.c.statement.is_not(None))
    connection.execute(update(sensors).filter_by(name=sensor).where(changed).values(stamp=new_stamp()))
