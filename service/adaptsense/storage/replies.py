"""Replies to requests that carried an Idempotency-Key."""

from sqlalchemy import Connection, bindparam, delete, insert, select

from adaptsense.domain.data import Json
from adaptsense.storage.database import Stored, now
from adaptsense.storage.tables import replies

_GET = select(replies.c.digest, replies.c.reply).filter_by(
    sensor_id=bindparam("sensor"), key=bindparam("key")
)
_INSERT = insert(replies)


def get(connection: Connection, sensor_id: int, key: str) -> Stored | None:
    return connection.execute(_GET, {"sensor": sensor_id, "key": key}).first()


def add(connection: Connection, sensor_id: int, key: str, digest: str, reply: Json) -> None:
    connection.execute(
        _INSERT,
        {"sensor_id": sensor_id, "key": key, "digest": digest, "received": now(), "reply": reply},
    )


def prune(connection: Connection, sensor_id: int, *, before: int) -> None:
    connection.execute(delete(replies).where(replies.c.sensor_id == sensor_id, replies.c.received < before))
