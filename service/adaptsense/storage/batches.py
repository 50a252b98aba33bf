"""Batches. Number 0 is the history."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, func, insert, select, update

from adaptsense.domain.data import Ints
from adaptsense.online.lane import NEW_VIEW
from adaptsense.online.metrics import ServedTally
from adaptsense.storage import codec
from adaptsense.storage.database import Stored
from adaptsense.storage.tables import batches

NO_HORIZON = -(2**62)
_LAST = 2**31 - 1
_ONE = select(batches).filter_by(sensor_id=bindparam("sensor"), number=bindparam("number"))
_INSERT = insert(batches)
# Adding 0 keeps the planners on the index of the few batches that changed rows.
_REREAD = select(func.min(batches.c.reread)).where(
    batches.c.sensor_id == bindparam("sensor"),
    (batches.c.number + 0).between(bindparam("first"), bindparam("last")),
    batches.c.reread >= NEW_VIEW,
)


def get(connection: Connection, sensor_id: int, number: int) -> Stored | None:
    return connection.execute(_ONE, {"sensor": sensor_id, "number": number}).first()


def add(connection: Connection, sensor_id: int, number: int, **values: Any) -> None:
    connection.execute(_INSERT, {"sensor_id": sensor_id, "number": number, **values})


def change(connection: Connection, sensor_id: int, number: int, **values: Any) -> None:
    connection.execute(update(batches).filter_by(sensor_id=sensor_id, number=number).values(values))


def earliest_reread(connection: Connection, sensor_id: int, *, after: int, at: int) -> int | None:
    return connection.scalar(_REREAD, {"sensor": sensor_id, "first": after + 1, "last": at})


def last_unpaused(connection: Connection, sensor_id: int) -> int:
    query = select(batches.c.number).filter_by(sensor_id=sensor_id, paused=False)
    return connection.scalar(query.order_by(batches.c.number.desc()).limit(1)) or 0


def row_counts(connection: Connection, sensor_id: int) -> Ints:
    """By batch, how many rows had come."""
    query = select(batches.c.rows).filter_by(sensor_id=sensor_id).order_by(batches.c.number)
    return np.array(connection.scalars(query).all(), dtype=np.int64)


def horizon_through(connection: Connection, sensor_id: int, number: int) -> int:
    query = select(func.max(batches.c.horizon)).filter_by(sensor_id=sensor_id)
    return connection.execute(query.where(batches.c.number <= number)).scalar_one() or 0


def lower_horizons(connection: Connection, sensor_id: int, standing: Mapping[int, int], lost: int) -> None:
    """Once labels sampled at `lost` or later are gone, go by the sample times that still stand, by batch."""
    mine = select(batches.c.number, batches.c.horizon).filter_by(sensor_id=sensor_id)
    latest = NO_HORIZON
    for number, horizon in connection.execute(mine.order_by(batches.c.number)).all():
        latest = max(latest, standing.get(number, latest))
        if horizon >= lost and horizon > latest:
            change(connection, sensor_id, number, horizon=latest)


def horizons(connection: Connection, sensor_id: int) -> Ints:
    """By batch, the latest sample time in it and all before it."""
    query = select(batches.c.horizon).filter_by(sensor_id=sensor_id).order_by(batches.c.number)
    return np.maximum.accumulate(np.array(connection.scalars(query).all(), dtype=np.int64))


def served_tallies(
    connection: Connection, sensor_id: int, first: int = 0, last: int = _LAST
) -> dict[int, ServedTally]:
    query = (
        select(batches.c.number, batches.c.served)
        .filter_by(sensor_id=sensor_id)
        .where(batches.c.number.between(first, last))
        .order_by(batches.c.number)
    )
    return {number: codec.load_served(served) for number, served in connection.execute(query)}


def served_total(connection: Connection, sensor_id: int, first: int = 0, last: int = _LAST) -> ServedTally:
    return sum(served_tallies(connection, sensor_id, first, last).values(), ServedTally())
