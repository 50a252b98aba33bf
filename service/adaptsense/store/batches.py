"""Batches. Number 0 is the history."""

from typing import Any

import numpy as np
from sqlalchemy import Connection, insert, select, update

from adaptsense.core.data import Ints
from adaptsense.core.metrics import Tally
from adaptsense.store import codec
from adaptsense.store.database import Stored
from adaptsense.store.tables import batches

NO_HORIZON = -(2**62)


def get(connection: Connection, sensor_id: int, number: int) -> Stored | None:
    return connection.execute(select(batches).filter_by(sensor_id=sensor_id, number=number)).first()


def add(connection: Connection, sensor_id: int, number: int, **values: Any) -> None:
    connection.execute(insert(batches), {"sensor_id": sensor_id, "number": number, **values})


def change(connection: Connection, sensor_id: int, number: int, **values: Any) -> None:
    connection.execute(update(batches).filter_by(sensor_id=sensor_id, number=number).values(values))


def horizons(connection: Connection, sensor_id: int) -> Ints:
    """By batch, the latest sample time in it and all before it."""
    query = select(batches.c.horizon).filter_by(sensor_id=sensor_id).order_by(batches.c.number)
    return np.maximum.accumulate(np.array(connection.scalars(query).all(), dtype=np.int64))


def served_total(connection: Connection, sensor_id: int) -> Tally:
    query = select(batches.c.served).filter_by(sensor_id=sensor_id).order_by(batches.c.number)
    return sum((codec.load(Tally, served) for served in connection.scalars(query)), Tally())
