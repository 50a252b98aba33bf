"""Alerts that are still to be delivered."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select, update

from adaptsense.domain.data import Json
from adaptsense.storage.database import Stored, now
from adaptsense.storage.tables import messages


def add(connection: Connection, addresses: Iterable[str], message: Json) -> None:
    records = [{"address": address, "created": now(), "due": 0, "message": message} for address in addresses]
    connection.execute(insert(messages), records)


def oldest(connection: Connection, address: str) -> Stored | None:
    return connection.execute(
        select(messages).filter_by(address=address).order_by(messages.c.id).limit(1)
    ).first()


def postpone(connection: Connection, message: int, *, was: int, due: int) -> bool:
    """Whether it was still due at `was`. Of several processes that try this, one succeeds."""
    return bool(connection.execute(update(messages).filter_by(id=message, due=was).values(due=due)).rowcount)


def remove(connection: Connection, message: int) -> None:
    connection.execute(delete(messages).filter_by(id=message))
