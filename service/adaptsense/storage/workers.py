"""Workers' heartbeats, on the database's clock, since machines' clocks differ."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, cast, delete, func, insert, select, update

from adaptsense.storage.tables import workers

DEAD_SECONDS = 10


def _clock(connection: Connection) -> ColumnElement[Any]:
    if connection.dialect.name == "sqlite":
        return (func.julianday("now") - 2440587.5) * 86400
    return cast(func.extract("epoch", func.clock_timestamp()), Double)


def beat(connection: Connection, worker: str) -> None:
    if not connection.execute(update(workers).filter_by(id=worker).values(beat=_clock(connection))).rowcount:
        connection.execute(insert(workers).values(id=worker, beat=_clock(connection)))


def alive(connection: Connection) -> set[str]:
    return set(
        connection.scalars(select(workers.c.id).where(workers.c.beat > _clock(connection) - DEAD_SECONDS))
    )


def forget(connection: Connection, worker: str) -> None:
    """Declare a worker dead, and clear away any that have long been."""
    connection.execute(
        delete(workers).where((workers.c.id == worker) | (workers.c.beat < _clock(connection) - 3600))
    )
