"""API keys. Only their SHA-256 digests are stored."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal, get_args

from sqlalchemy import Connection, bindparam, insert, select, update

from adaptsense.storage.database import Stored, now
from adaptsense.storage.tables import keys

Scope = Literal["read", "write", "admin"]


@dataclass(frozen=True)
class Key:
    id: int
    name: str
    scope: Scope
    sensor: str | None

    def allows(self, scope: Scope) -> bool:
        """Each scope includes the ones before it."""
        return get_args(Scope).index(self.scope) >= get_args(Scope).index(scope)

    @property
    def actor(self) -> str:
        """How the audit log names this key."""
        return f"{self.name} (key {self.id})"


_LIVE = select(*keys.c["id", "name", "scope", "sensor"]).where(
    keys.c.revoked.is_(None), keys.c.expires.is_(None) | (keys.c.expires > bindparam("now"))
)
_FIND = _LIVE.where(keys.c.digest == bindparam("digest"))


def same_name(one: str, other: str) -> bool:
    """As a reader of the audit log would take them: case and spacing make no difference."""
    return one.casefold().split() == other.casefold().split()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def find(connection: Connection, secret: str) -> Key | None:
    found = connection.execute(_FIND, {"digest": _digest(secret), "now": now()}).first()
    return None if found is None else Key(*found)


def lock_live(connection: Connection) -> list[Key]:
    """The keys that work. Other callers wait until the transaction ends."""
    connection.execute(select(keys.c.id).order_by(keys.c.id).limit(1).with_for_update())
    return [Key(*found) for found in connection.execute(_LIVE, {"now": now()})]


def maker_of(connection: Connection, key: Key) -> str | None:
    return connection.scalar(select(keys.c.made_by).filter_by(id=key.id))


def add(
    connection: Connection,
    secret: str,
    name: str,
    scope: Scope,
    sensor: str | None,
    *,
    made_by: str,
    expires: int | None = None,
) -> Key:
    values = {"name": name, "digest": _digest(secret), "scope": scope, "sensor": sensor, "created": now()}
    values |= {"made_by": made_by, "expires": expires}
    return Key(
        connection.execute(insert(keys).values(values).returning(keys.c.id)).scalar_one(), name, scope, sensor
    )


def every(connection: Connection) -> list[Stored]:
    return list(
        connection.execute(
            select(
                *keys.c["id", "name", "scope", "sensor", "created", "made_by", "expires", "revoked"]
            ).order_by(keys.c.id)
        )
    )


def revoke(connection: Connection, **which: Any) -> int:
    return connection.execute(update(keys).filter_by(revoked=None, **which).values(revoked=now())).rowcount
