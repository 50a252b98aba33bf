"""A large upload on SQLite, which must not keep the one writer from the other sensors.

Its new rows, results and labels are committed in pieces as a draft, which no reader sees: see
`tables.published`. Its first change to anything that readers do see starts the last piece, whose commit
publishes all of it. A draft that never gets there has changed nothing, and is simply deleted.

There is one draft at a time, and its sensor's other writers wait for its end.
"""

import errno
import fcntl
import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, event, func, insert, select, update
from sqlalchemy.exc import IntegrityError, OperationalError

from adaptsense.domain.problems import Conflict
from adaptsense.storage.database import Database
from adaptsense.storage.tables import DRAFTED, UNPUBLISHED_NAME, audit, drafts, metadata, sensors

log = logging.getLogger(__name__)

_PIECE_SECONDS = 0.05
_POLL_SECONDS = 0.02
_DELETED_AT_ONCE = 500
_SPARE_BYTES = 16 << 20
"""A draft stops short of filling the disk, since deleting it takes room too, as do all other writes."""


@contextmanager
def write(
    database: Database, sensor: str, *, large: bool, wait: bool = True, commit: bool = True
) -> Iterator[Connection]:
    """As `Database.write`, for changes to that sensor alone. It need not exist yet.

    Without `wait`, it is written in one piece if another draft is under way.
    """
    with _only_draft(database, wait=wait) if large and database.sqlite else nullcontext(False) as drafting:
        if not drafting:
            with database.write(commit=commit) as connection:
                yield connection
            return
        _discard(database)
        try:
            with database.write(commit=commit) as connection:
                draft = _Draft(database, connection, sensor)
                event.listen(connection, "before_cursor_execute", draft.before_statement)
                yield connection
        except BaseException:
            _discard_if_possible(database)
            raise
        _discard_if_possible(database)  # that of a dry run


def wait_for(database: Database, sensor_id: int) -> None:
    """Return once the sensor has no draft. One that nobody is writing any more is deleted."""
    while True:
        with database.read() as connection:
            if connection.scalar(select(drafts.c.sensor_id)) != sensor_id:
                return
        with _only_draft(database, wait=False) as abandoned:
            if abandoned:
                _discard(database)
        time.sleep(_POLL_SECONDS)


def tidy(database: Database) -> None:
    """Give back the room of a draft that a crash or a full disk left behind."""
    if database.sqlite:
        with _only_draft(database, wait=False) as abandoned:
            if abandoned:
                _discard_if_possible(database)


class _Draft:
    """Watches a transaction's statements, and ends a piece when it is time and nothing would show."""

    _may_pause: bool  # False in the last piece

    def __init__(self, database: Database, connection: Connection, name: str) -> None:
        self._database, self._connection, self._name = database, connection, name
        self._before = self._sensor()  # None for a new sensor
        self._last_published = {
            table.name: connection.scalar(
                select(func.coalesce(func.max(serial), -1)).filter_by(sensor_id=self._before["id"])
            )
            if self._before
            else -1
            for table, serial in DRAFTED.items()
        }
        self._note_last_entry()
        self._begin_piece()

    def before_statement(
        self, connection: Connection, cursor: Any, sql: str, values: Any, context: Any, many: bool
    ) -> None:
        if not self._may_pause:
            return
        if not (sql.startswith("SELECT") or self._stays_hidden(context)):
            self._may_pause = False
        elif time.monotonic() - self._began > _PIECE_SECONDS:
            self._may_pause = False  # the pause has statements of its own
            self._pause()
            self._begin_piece()

    def _stays_hidden(self, context: Any) -> bool:
        table = getattr(context.compiled and context.compiled.statement, "table", None)
        if self._before is None:  # all of a new sensor is hidden with it, but a job would be run
            return table in metadata.tables.values()
        return bool(context.isinsert and table in (*DRAFTED, audit)) or (
            context.isupdate and table is sensors
        )

    def _begin_piece(self) -> None:
        self._began = time.monotonic()
        self._may_pause = True

    def _note_last_entry(self) -> None:
        """Later entries of the audit log are this upload's, for as long as it has the writer."""
        self._last_entry = self._connection.scalar(select(func.max(audit.c.id))) or 0

    def _pause(self) -> None:
        """Commit and let others write. Meanwhile the sensor's record and the audit log are as they were."""
        if (changed := self._sensor()) is None:
            return
        if shutil.disk_usage(_folder(self._database)).free < _SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        execute, its_record = self._connection.execute, update(sensors).filter_by(id=changed["id"])
        entries = execute(delete(audit).where(audit.c.id > self._last_entry).returning(audit)).all()
        execute(its_record.values(self._before or {"name": UNPUBLISHED_NAME}))
        execute(insert(drafts).values(sensor_id=changed["id"], **self._last_published))
        with self._database.aside(self._connection):
            time.sleep(0.001)  # or this thread would take the next turn too
        execute(delete(drafts))
        self._note_last_entry()
        try:
            execute(its_record.values(changed))
        except IntegrityError:
            raise Conflict(f"a sensor named {self._name!r} was created meanwhile") from None
        for entry in sorted(entries, key=lambda entry: entry.id):
            execute(insert(audit).values({**entry._asdict(), "id": None}))

    def _sensor(self) -> dict[str, Any] | None:
        record = self._connection.execute(select(sensors).filter_by(name=self._name)).first()
        return None if record is None else record._asdict()


@contextmanager
def _only_draft(database: Database, *, wait: bool) -> Iterator[bool]:
    """Whether the right to write a draft was had: a lock on the database's folder, which a kill gives up."""
    folder = os.open(_folder(database), os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            locked = True
        except BlockingIOError:
            locked = False
        yield locked
    finally:
        os.close(folder)


def _folder(database: Database) -> Path:
    return Path(str(database.url.database)).resolve().parent


def _discard(database: Database) -> None:
    """In short transactions. What is left stays hidden until the last."""
    with database.read() as connection:
        if (draft := connection.execute(select(drafts)).mappings().first()) is None:
            return
    for table, serial in DRAFTED.items():
        its_own = table.c.sensor_id == draft["sensor_id"]
        with database.read() as connection:
            hidden = connection.scalars(select(serial).where(its_own, serial > draft[table.name])).all()
        for start in range(0, len(hidden), _DELETED_AT_ONCE):
            with database.write() as connection:
                connection.execute(
                    delete(table).where(its_own, serial.in_(hidden[start : start + _DELETED_AT_ONCE]))
                )
            time.sleep(0.001)
    with database.write() as connection:
        connection.execute(delete(drafts))
        connection.execute(delete(sensors).filter_by(name=UNPUBLISHED_NAME))


def _discard_if_possible(database: Database) -> None:
    try:
        _discard(database)
    except OperationalError as error:
        log.warning("an unfinished upload stays hidden until it can be deleted: %s", error.orig)
